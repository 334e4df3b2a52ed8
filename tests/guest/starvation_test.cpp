// What callers and holders get when the process has no thread, descriptor or memory left.

#include "suite/common.hpp"

#include <cstdlib>
#include <new>

#include <sys/resource.h>
#include <unistd.h>

namespace {

/// This many allocations of the calling thread succeed, and the next one fails. Negative: none
/// fails.
thread_local long allocations_left = -1;
/// The same for all the library's threads together.
std::atomic<long> background_allocations_left{-1};
std::atomic<bool> background_has_no_memory{false};
thread_local bool is_test_thread = false;

} // namespace

void* operator new(std::size_t size) {
    const bool fails = is_test_thread
                           ? allocations_left-- == 0
                           : background_allocations_left-- == 0 || background_has_no_memory;
    void* const memory = fails ? nullptr : std::malloc(size);
    return memory != nullptr ? memory : throw std::bad_alloc{};
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
    std::free(memory);
}

namespace suite {

class Starvation : public OneServer {
protected:
    Starvation() { is_test_thread = true; }

    static void limit(decltype(RLIMIT_NPROC) resource) {
        // The limit on threads does not bind root.
        const bool unprivileged = ::geteuid() != 0 || ::setuid(65'534) == 0;
        const rlimit none{};
        if (!unprivileged || ::setrlimit(resource, &none) != 0) {
            throw std::runtime_error{"cannot set the limit"};
        }
    }

    /// Whether `call` returns or throws one of the two exceptions that a caller is promised.
    template <class Call> static bool ends_honestly(Call call) {
        try {
            call();
        } catch (const std::bad_alloc&) {
        } catch (const redlock::Error&) {
        } catch (...) {
            return false;
        }
        return true;
    }

    [[nodiscard]] bool keys_go() const {
        return eventually([&] { return redis({"DBSIZE"}).number == 0; }, 5s);
    }
};

TEST_F(Starvation, ALossIsAnnouncedWhenNoThreadCanBeStarted) {
    Process child{[&] {
        const Guard guard = Mutex{Client{redis.url()}, "k", {.ttl = 1s}}.acquire();
        const std::stop_token lost = guard.lost_token();
        const Context admin = redis.context();
        limit(RLIMIT_NPROC);
        command(admin.get(), {"DEL", "k"});
        return eventually([&] { return lost.stop_requested(); }, 5s) ? 0 : 1;
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST_F(Starvation, WithNoThreadOrDescriptorToBeHadAnAcquireThrowsAnErrorAndTakesNoKey) {
    for (const auto& [resource, word] :
         {std::pair{RLIMIT_NPROC, "thread"}, std::pair{RLIMIT_NOFILE, "descriptor"}}) {
        Process child{[&, resource = resource, word = word] {
            Mutex mutex{Client{redis.url()}, "k"};
            limit(resource);
            return fails_with(Errc::unreachable, [&] { mutex.lock(); }, {word}) &&
                           fails_with(Errc::unreachable,
                                      [&] { (void)started(mutex.async_acquire()); }, {word})
                       ? 0
                       : 1;
        }};
        EXPECT_EQ(child.wait(), 0) << word;
        EXPECT_FALSE(exists());
    }
}

TEST_F(Starvation, WhicheverOfACallersAllocationsFailsItGetsAnExceptionAndLeavesNoKey) {
    const Context context = redis.context();
    const Client client{redis.url()};
    const auto use = [](const redlock::detail::Server& server) {
        Mutex mutex{
            server, "k", {.ttl = 1h, .waiting = Waiting::queue, .on_event = [](const Event&) {}}};
        {
            const std::lock_guard lock{mutex};
            (void)mutex.guard().extend(1h);
            (void)mutex.try_acquire_for(1ms);
        }
        (void)redlock::acquire_all(server, {"a", "b"}, {.ttl = 1h});
    };
    for (const redlock::detail::Server& server :
         std::vector<redlock::detail::Server>{context.get(), client}) {
        long count = 0;
        for (bool one_failed = true; one_failed; ++count) {
            allocations_left = count;
            const bool honest = ends_honestly([&] { use(server); });
            one_failed = std::exchange(allocations_left, -1) < 0;
            ASSERT_TRUE(honest && keys_go()) << count << ": " << redis({"RANDOMKEY"}).text;
            ASSERT_EQ(command(context.get(), {"PING"}).text, "PONG") << count;
        }
        EXPECT_GT(count, 50);
    }
}

TEST_F(Starvation, WhicheverBackgroundAllocationFailsEachHandlerIsCalledAndNoKeyIsLeft) {
    const Client client{redis.url()};
    Mutex mutex{client, "k", {.ttl = 1h, .on_event = [](const Event&) {}}};
    long count = 0;
    for (bool one_failed = true; one_failed; ++count) {
        background_allocations_left = count;
        ASSERT_TRUE(ends_honestly([&] {
            Guard guard = wait_for_result(mutex.async_acquire());
            (void)wait_for_result(mutex.async_try_acquire_for(2ms));
            (void)wait_for_result(guard.async_release());
        }));
        ASSERT_TRUE(keys_go()) << count;
        one_failed = background_allocations_left.exchange(-1) < 0;
    }
    EXPECT_GT(count, 20); // How many there are depends on how far the short wait gets.
}

TEST_F(Starvation, AHolderIsToldOfItsLossWhenTheBackgroundHasNoMemoryAtAll) {
    const Client client{redis.url()};
    const Guard guard = Mutex{client, "k", {.ttl = 900ms}}.acquire();
    const std::stop_token lost = guard.lost_token();
    background_has_no_memory = true;
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }, 5s));
    background_has_no_memory = false;
    const Guard later = Mutex{client, "other", {.ttl = 1'500ms}}.acquire();
    EXPECT_TRUE(throughout(2s, [&] { return later.valid(); }));
}

} // namespace suite
