// Several keys at once, on every deployment.

#include "suite/contract.hpp"

namespace suite {

class AcquireAll : public Family {
protected:
    [[nodiscard]] Words keys() const { return {key + ":c", key + ":a", key + ":b", key + ":a"}; }

    template <class Retry = redlock::ExponentialBackoff>
    static std::vector<Guard> acquire_all(const redlock::detail::Server& way, const Words& names,
                                          const Options& options = {}, const Retry& retry = {},
                                          const std::stop_token& stop = {}) {
        return GetParam().async
                   ? wait_for_result(redlock::async_acquire_all(way, names, options, retry, stop))
                   : redlock::acquire_all(way, names, options, retry, stop);
    }

    [[nodiscard]] bool is_free(const std::string& suffix) {
        Mutex mutex{server(), key + suffix};
        return eventually([&] { return !mutex.holder(); }, 5s);
    }
};

INSTANTIATE_TEST_SUITE_P(Every, AcquireAll, testing::ValuesIn(cases_with_async({Form::mutex})),
                         testing::PrintToStringParamName{});

TEST_P(AcquireAll, TakesEachKeyOnceInSortedOrder) {
    std::vector<Guard> guards = acquire_all(server(), keys(), tuned());
    ASSERT_EQ(guards.size(), 3U);
    EXPECT_EQ(guards[0].key() + guards[1].key() + guards[2].key(),
              key + ":a" + key + ":b" + key + ":c");
    EXPECT_TRUE(std::all_of(guards.begin(), guards.end(), granted));
    EXPECT_FALSE(Mutex(server(), key + ":b").try_lock());
    guards.clear();
    EXPECT_TRUE(is_free(":a") && is_free(":b") && is_free(":c"));
    EXPECT_TRUE(acquire_all(server(), {}).empty());
}

TEST_P(AcquireAll, CallersWithOppositeOrdersDoNotDeadlock) {
    const auto rounds = [&](const Words& order) {
        return std::async([order, way = server(), options = tuned()] {
            std::size_t holds = 0;
            for (int round = 0; round < 20; ++round) {
                holds += acquire_all(way, order, options).size();
            }
            return holds;
        });
    };
    auto forwards = rounds({key + ":a", key + ":b"});
    auto backwards = rounds({key + ":b", key + ":a"});
    EXPECT_EQ(forwards.get() + backwards.get(), 80U);
}

TEST_P(AcquireAll, AFailureOrAStopPartWayLeavesNoneHeld) {
    const Guard last = Mutex{server(), key + ":c", tuned()}.acquire();
    const auto way = server();
    EXPECT_TRUE(fails_with(
        Errc::timeout,
        [&] { (void)acquire_all(way, keys(), tuned(), redlock::FixedBackoff{.max_wait = 300ms}); },
        {key + ":c"}));
    EXPECT_TRUE(is_free(":a") && is_free(":b"));

    std::stop_source stop;
    auto cancelled = std::async([&] {
        return fails_with(Errc::cancelled,
                          [&] { (void)acquire_all(way, keys(), tuned(), {}, stop.get_token()); });
    });
    Mutex second{server(), key + ":b"};
    EXPECT_TRUE(eventually([&] { return second.holder().has_value(); }));
    stop.request_stop();
    EXPECT_TRUE(cancelled.get());
    EXPECT_TRUE(refused([&] { (void)acquire_all(way, {key + ":a", ""}); }, "empty"));
    EXPECT_TRUE(is_free(":a") && is_free(":b"));
}

TEST_P(AcquireAll, AKeyThatExpiresDuringTheWaitIsTakenAgain) {
    const Guard last =
        Mutex{server(), key + ":c", tuned({.ttl = 1'500ms, .renew = false})}.acquire();
    std::vector<Guard> guards = acquire_all(server(), keys(), tuned({.ttl = 1s, .renew = false}));
    for (Guard& guard : guards) {
        EXPECT_TRUE(guard.extend(10s));
    }
}

TEST_P(AcquireAll, OneBudgetCoversAllKeys) {
    const Guard one = Mutex{server(), key + ":a", tuned({.ttl = 600ms, .renew = false})}.acquire();
    const Guard two = Mutex{server(), key + ":b", tuned()}.acquire();
    EventLog log;
    const redlock::FixedBackoff retry{.interval = 100ms, .max_attempts = 10};
    const auto way = server();
    EXPECT_TRUE(fails_with(Errc::timeout, [&] {
        (void)acquire_all(way, keys(), tuned({.on_event = log.sink()}), retry);
    }));
    EXPECT_EQ(log.of(Event::Kind::gave_up).at(0).attempts, 10);
    EXPECT_LT(log.of(Event::Kind::gave_up).at(0).waited, 900ms + std::chrono::milliseconds{slack});
}

} // namespace suite
