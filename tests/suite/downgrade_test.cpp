// `SharedMutex::downgrade`, on every deployment.

#include "suite/contract.hpp"

#include <array>

namespace suite {

using redlock::SharedMutex;

TEST_P(Family, ADowngradedWriterReadsWithNoOtherWriterInBetween) {
    EventLog log;
    SharedMutex mutex{server(), key, tuned({.on_event = log.sink()})};
    SharedMutex other{server(), key, tuned()};
    Guard writer = mutex.acquire();
    const std::uint64_t written = writer.fence();
    auto next_writer = waiting_for(other);
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));

    Guard reader = mutex.downgrade(std::move(writer));
    EXPECT_FALSE(writer); // NOLINT(bugprone-use-after-move)
    EXPECT_GT(reader.fence(), written);
    EXPECT_EQ(mutex.holder()->kind, redlock::Holder::Kind::shared);
    EXPECT_EQ(next_writer.wait_for(100ms), std::future_status::timeout);
    EXPECT_EQ(reader.release(), Release::released);
    EXPECT_TRUE(granted(next_writer.get()));
    EXPECT_EQ(log.of(Event::Kind::acquired).size(), 2U);
    EXPECT_EQ(log.of(Event::Kind::released).size(), 2U);
    EXPECT_TRUE(nothing_left());
}

TEST_P(Family, ADowngradeLetsWaitingReadersIn) {
    SharedMutex mutex{server(), key, tuned()};
    SharedMutex other{server(), key, tuned()};
    Guard writer = mutex.acquire();
    auto waiter = std::async([&] { return other.try_acquire_shared_for(30s); });
    ASSERT_TRUE(!queued() || eventually([&] { return waiters_of(mutex) == 1; }));
    const Guard reader = mutex.downgrade(std::move(writer));
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_TRUE(reader.valid());
    const auto soon = std::chrono::system_clock::now() + 30s;
    EXPECT_TRUE(granted(other.try_acquire_shared_until(soon)));
    ASSERT_TRUE(other.try_lock_shared_until(soon));
    other.unlock_shared();
}

TEST_P(Family, AWriterThatHasEndedIsNotDowngradedAndHarmsNobody) {
    SharedMutex mutex{server(), key, tuned()};
    Guard writer = mutex.acquire();
    const std::stop_token lost = writer.lost_token();
    mutex.force_unlock();
    Guard successor = mutex.acquire();
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)mutex.downgrade(std::move(writer)); }));
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_EQ(successor.release(), Release::released);
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)mutex.downgrade(std::move(successor)); }));
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)mutex.downgrade({}); }));
    EXPECT_TRUE(nothing_left());
}

TEST_P(Family, TheGuardOfAReaderOrOfAnotherKeyIsNotDowngradedAndIsKept) {
    SharedMutex mutex{server(), key, tuned()};
    SharedMutex elsewhere{server(), key + "x", tuned()};
    for (Guard& guard : std::array{mutex.acquire_shared(), elsewhere.acquire()}) {
        EXPECT_TRUE(refused([&] { (void)mutex.downgrade(std::move(guard)); }, "writer"));
        EXPECT_TRUE(guard.valid());
    }
}

using Downgrade = OneServer;

TEST_F(Downgrade, OneWhoseReplyIsCutOffGetsTheReadersHoldThatItMade) {
    SharedMutex mutex{Client{proxy().url()}, "k"};
    (void)mutex.downgrade(mutex.acquire()); // The server learns the script.
    Guard writer = mutex.acquire();
    proxy().on_request("EVALSHA", Mishap::cut_after);
    Guard reader = mutex.downgrade(std::move(writer));
    EXPECT_EQ(mutex.holder()->token, reader.token());
    EXPECT_EQ(reader.release(), Release::released);
    EXPECT_FALSE(exists());
}

TEST_F(Downgrade, OneThatGetsNoAnswerThrowsAndLeavesNoKey) {
    SharedMutex mutex{Client{redis.url()}, "k", {.io_timeout = 200ms}};
    Guard writer = mutex.acquire();
    redis.freeze();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.downgrade(std::move(writer)); }));
    redis.resume();
    EXPECT_TRUE(eventually([&] { return !exists(); }, 10s));
}

} // namespace suite
