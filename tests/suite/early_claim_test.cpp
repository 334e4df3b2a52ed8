// The next waiter's check-in stands as a claim, which a release answers with a grant.

#include "suite/queue.hpp"

#include <redlock/detail/protocol/script.hpp>

namespace suite {

class QueueClaim : public Queue {
protected:
    /// Where the time until which a claim stands begins, in a queue entry.
    static std::size_t until_in(const std::string& entry) { return entry.find(" x ") + 4; }

    static bool claims(const std::string& entry) {
        return entry.substr(until_in(entry), 14) != std::string(14, '0') &&
               entry[until_in(entry)] == '0';
    }

    /// Leaves `mutex` waiting first in the queue, told that it is next. Returns the holder's guard.
    Guard put_next(Mutex<redlock::FixedBackoff>& mutex) {
        Guard held = first.acquire();
        auto ahead = waiting_for(holder);
        EXPECT_TRUE(listening(1));
        waiter = std::async(std::launch::async, [this, &mutex] {
            return mutex.try_acquire_for(30s, stop.get_token());
        });
        EXPECT_TRUE(listening(2));
        EXPECT_FALSE(claims(entries().back()));
        held.release();
        return ahead.get();
    }

    /// Waits for the first waiter's claim, and moves its end by centuries, so that no test depends
    /// on its own speed. With `digit` '9' it goes on standing, and with '0' it has run out.
    std::string settle_claim(char digit) {
        EXPECT_TRUE(eventually([&] { return claims(entries().at(0)); }));
        const std::string queue = "k" + redlock::detail::companion_suffix("k", "queue");
        const Reply stored = redis({"ZRANGEBYSCORE", queue, "0", "+inf", "WITHSCORES"});
        std::string entry = stored[0].text;
        entry[until_in(entry) + 1] = digit;
        redis({"ZADD", queue, stored[1].text, entry});
        redis({"ZREM", queue, stored[0].text});
        return entry;
    }

    [[nodiscard]] long messages() const { return redis.calls("publish") + redis.calls("spublish"); }

    Mutex<> holder{Client{redis.url()}, "k", {.owner = "holder"}};
    Mutex<redlock::FixedBackoff> next{Client{proxy().url()}, "k", {.owner = "next"}, never_polls};
    std::stop_source stop;
    std::future<Guard> waiter;
};

TEST_F(QueueClaim, AReleaseGrantsAStandingClaimAndTheWaiterNeedsNoRequest) {
    Guard held = put_next(next);
    settle_claim('9');
    proxy().set(Direction::requests, Flow::stall);
    const Stopwatch since_claim;
    EXPECT_EQ(waiter.wait_for(50ms), std::future_status::timeout);
    EXPECT_EQ(held.release(), Release::released);
    Guard guard = waiter.get();
    ASSERT_TRUE(guard.valid());
    EXPECT_EQ(value(), guard.token());
    EXPECT_GT(redis({"PTTL", "k"}).number, 25'000);
    const long elapsed = since_claim.ms();
    EXPECT_LE(guard.remaining().count(), 30'000 - 350 - elapsed); // It counts from the check-in.
    proxy().set(Direction::requests, Flow::pass);
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(QueueClaim, AClaimStandsForATenthOfTheTtlAndAtMostATenthOfASecond) {
    for (const auto& [ttl, window] : {std::pair{30'000ms, 100}, std::pair{500ms, 50}}) {
        Mutex mutex{Client{redis.url()}, "k", {.ttl = ttl}, never_polls};
        Guard held = put_next(mutex);
        std::string entry;
        EXPECT_TRUE(eventually([&] { return claims(entry = entries().at(0)); }));
        const long long checked_in = std::stoll(entry.substr(2)) - 2'000;
        EXPECT_EQ(std::stoll(entry.substr(until_in(entry), 14)) - checked_in, window);
        held.release();
        EXPECT_TRUE(granted(waiter.get()));
    }
}

TEST_F(QueueClaim, AClaimThatHasRunOutGetsOnlyAReservation) {
    Guard held = put_next(next);
    settle_claim('0');
    proxy().set(Direction::requests, Flow::stall);
    held.release();
    EXPECT_LE(redis({"PTTL", "k"}).number, 1'000);
    proxy().set(Direction::requests, Flow::pass);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(QueueClaim, AGrantWhoseMessageIsLostIsFoundByTheNextCheckIn) {
    Guard held = put_next(next);
    settle_claim('9');
    proxy().silence("subscribe");
    held.release();
    const std::string token = value();
    const Guard guard = waiter.get();
    EXPECT_TRUE(guard.valid());
    EXPECT_EQ(guard.token(), token);
}

TEST_F(QueueClaim, AWaiterThatGivesUpAsItIsGrantedPassesTheKeyOn) {
    Guard held = put_next(next);
    auto last = waiting_for(first);
    EXPECT_TRUE(eventually([&] { return entries().size() == 2; }));
    settle_claim('9');
    proxy().silence("subscribe");
    held.release();
    stop.request_stop();
    waiter.get().release();
    EXPECT_EQ(last.wait_for(5s), std::future_status::ready);
}

TEST_F(QueueClaim, AClaimantThatNoLongerListensIsSkipped) {
    Guard held = put_next(next);
    settle_claim('9');
    proxy().refuse(true);
    proxy().cut();
    const std::string entry = entries().at(0);
    const std::size_t suffix = entry.find(":redlock:wake:");
    const std::string channel = 'k' + entry.substr(suffix, entry.find(' ', suffix) - suffix);
    EXPECT_TRUE(eventually([&] {
        return redis({"PUBSUB", "NUMSUB", channel})[1].number +
                   redis({"PUBSUB", "SHARDNUMSUB", channel})[1].number ==
               0;
    }));
    held.release();
    EXPECT_FALSE(exists());
    proxy().refuse(false);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(QueueClaim, AReleaseThatMayNotPublishOnlyReserves) {
    Guard held = put_next(next);
    redis({"ACL", "SETUSER", "mute", "on", ">pw", "~*", "resetchannels", "+@all"});
    held = Mutex{Client{redis.url(), {.user = "mute", .password = "pw"}}, "k"}.adopt(held.detach());
    settle_claim('9');
    proxy().set(Direction::requests, Flow::stall);
    EXPECT_EQ(held.release(), Release::released);
    EXPECT_LE(redis({"PTTL", "k"}).number, 1'000);
    proxy().set(Direction::requests, Flow::pass);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(QueueClaim, WhatAnEavesdropperHasHeardDoesNotLetItForgeAGrant) {
    Guard held = put_next(next);
    const std::string entry = settle_claim('9');
    const std::size_t suffix = entry.find(":redlock:wake:");
    const std::string channel = 'k' + entry.substr(suffix, entry.find(' ', suffix) - suffix);
    const std::string digits = entry.substr(until_in(entry), suffix - until_in(entry));
    const std::string verb = entry[until_in(entry) - 1] == 's' ? "SPUBLISH" : "PUBLISH";
    proxy().set(Direction::requests, Flow::stall); // So the same claim stands throughout.
    for (const std::string& proof :
         {redlock::detail::sha1_hex(digits.substr(14)), digits, std::string{}}) {
        EXPECT_EQ(redis({verb, channel, (digits + ' ').append(proof)}).number, 1);
    }
    proxy().set(Direction::requests, Flow::pass);
    EXPECT_EQ(waiter.wait_for(300ms), std::future_status::timeout);
    held.release();
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(QueueClaim, AWaiterThatNeedsReplicasIsNotInvitedToClaim) {
    Mutex mutex{Client{redis.url()}, "k", {.replicas = 1}, never_polls};
    const Guard held = put_next(mutex);
    EXPECT_EQ(messages(), 1);
    EXPECT_NE(entries().at(0)[until_in(entries().at(0))], '0');
    stop.request_stop();
    EXPECT_FALSE(granted(waiter.get()));
}

TEST_F(QueueClaim, AWaiterClaimsAsItJoinsOnlyBehindAWaiterOfItsOwnClient) {
    Guard held = first.acquire();
    std::list<std::future<Guard>> waiters;
    std::vector<bool> claimed;
    Mutex other{Client{redis.url()}, "k"};
    for (Mutex<>* const mutex : {&holder, &holder, &other, &holder}) {
        waiters.push_back(waiting_for(*mutex));
        ASSERT_TRUE(listening(waiters.size()));
        claimed.push_back(claims(entries().back()));
    }
    EXPECT_EQ(std::vector(claimed.begin() + 1, claimed.end()), (std::vector{true, false, false}));
    held.release();
    for (std::future<Guard>& each : waiters) {
        EXPECT_TRUE(granted(each.get()));
    }
}

TEST_F(QueueClaim, AStandingClaimIsNotInvitedAgainUnlessTheNextHoldIsShort) {
    const std::string queue = "k" + redlock::detail::companion_suffix("k", "queue");
    const Context listener = redis.context();
    command(listener.get(), {"SUBSCRIBE", "k:redlock:wake:0"});
    const auto join = [&](const std::string& place, const char* until, const char* ttl) {
        redis({"ZADD", queue, place,
               "1 99999999999999 x p" + (until + std::string{ttl}) + "0000000001" + place +
                   ":redlock:wake:0 waiter" + place});
    };
    const char* const stands = "09999999999999";
    for (const auto& [ttl, until, sent] :
         {std::tuple{"00000030000", stands, 1}, std::tuple{"00000000999", stands, 2},
          std::tuple{"00000030000", "00000000000001", 2}}) {
        redis({"DEL", "k", queue});
        Guard held = first.acquire();
        join("1", stands, ttl);
        join("2", until, "00000030000");
        const long before = messages();
        held.release();
        EXPECT_EQ(messages() - before, sent) << ttl << ' ' << until;
    }
}

TEST_F(QueueClaim, AnAsynchronousCallTakesAGrantToo) {
    Guard held = first.acquire();
    auto ahead = waiting_for(holder);
    ASSERT_TRUE(listening(1));
    std::promise<Guard> promise;
    waiter = promise.get_future();
    next.async_acquire().start(
        [promise = std::move(promise)](const std::exception_ptr&, Guard guard) mutable {
            promise.set_value(std::move(guard));
        });
    ASSERT_TRUE(listening(2));
    held.release();
    held = ahead.get();
    settle_claim('9');
    proxy().set(Direction::requests, Flow::stall);
    held.release();
    EXPECT_EQ(waiter.wait_for(5s), std::future_status::ready);
    proxy().set(Direction::requests, Flow::pass);
    EXPECT_EQ(waiter.get().release(), Release::released);
}

} // namespace suite
