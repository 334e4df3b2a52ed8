#include "suite/common.hpp"

#include <regex>
#include <sstream>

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

TEST(Plugin, WithHiddenVisibilityItExportsOnlyTheErrorAndItsCategory) {
    const Scratch scratch;
    Process lister{{"nm", "--dynamic", "--defined-only", "--just-symbols", REDLOCK_PLUGIN},
                   scratch / "symbols"};
    ASSERT_EQ(lister.wait(), 0);
    std::istringstream symbols{read_file(scratch / "symbols")};
    // A mangled name starts with capitals that say what kind of symbol it is, and then its scope.
    const std::regex ours{"^_Z[A-Z]+7redlock"};
    const std::regex shared{"^_Z[A-Z]+7redlock(5Error|6detail13ErrorCategory|14error_category)"};
    int exported = 0;
    for (std::string symbol; std::getline(symbols, symbol);) {
        if (std::regex_search(symbol, ours)) {
            ++exported;
            EXPECT_TRUE(std::regex_search(symbol, shared)) << symbol;
        }
    }
    EXPECT_GT(exported, 0);
}

TEST(Plugin, ItsErrorsCompareEqualToTheProgramsCodes) {
    Redis redis;
    redis.kill();
    Process host{[&] { // In a child, so that the plugin is never loaded when another test starts.
        const auto lock_once = reinterpret_cast<void (*)(const char*)>(
            ::dlsym(::dlopen(REDLOCK_PLUGIN, RTLD_NOW), "lock_once"));
        return fails_with(Errc::unreachable, [&] { lock_once(redis.url().c_str()); }) ? 0 : 1;
    }};
    EXPECT_EQ(host.wait(), 0);
}

} // namespace suite
