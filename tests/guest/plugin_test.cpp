#include "suite/common.hpp"

#include <dlfcn.h>

namespace suite {

TEST(Plugin, NoThreadOutlivesTheLastGuardSoThePluginCanBeUnloaded) {
    const Redis redis;
    Process host{[&] {
        for (int round = 0; round < 3; ++round) {
            void* const plugin = ::dlopen(REDLOCK_PLUGIN, RTLD_NOW);
            reinterpret_cast<void (*)(const char*)>(::dlsym(plugin, "wait_for_a_loss"))(
                redis.url().c_str());
            ::dlclose(plugin);
            if (::dlopen(REDLOCK_PLUGIN, RTLD_NOW | RTLD_NOLOAD) != nullptr) {
                return 2; // It is still loaded, so this test would prove nothing.
            }
            std::this_thread::sleep_for(30ms);
        }
        return count_entries("/proc/self/task") == 1 ? 0 : 1;
    }};
    EXPECT_EQ(host.wait(), 0);
}

} // namespace suite
