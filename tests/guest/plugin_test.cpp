#include "suite/common.hpp"

#include <dlfcn.h>
#include <sched.h>

namespace suite {

TEST(Plugin, NoThreadOutlivesTheLastGuardSoThePluginCanBeUnloaded) {
    const Redis redis;
    Process host{[&] {
        // On one core, a thread that the plugin has left behind cannot finish before it is
        // unloaded.
        cpu_set_t one{};
        CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
        ::sched_setaffinity(0, sizeof one, &one);
        for (int round = 0; round < 10; ++round) {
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
