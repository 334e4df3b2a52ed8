#include "compat/peer_process.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <string>

namespace compat {

using namespace support;

/// Processes of today's release and of a past one on the key "k", in either role.
class SharedKeys : public testing::TestWithParam<Pairing> {
protected:
    /// Today's release stands in for 0.1.0 in a role that came with 0.2.0.
    static std::string newer(const std::string& release) {
        return release == "0.1.0" ? "today" : release;
    }

    /// Starts `count` more peers whose releases alternate, beginning with that of `other`.
    [[nodiscard]] std::list<PeerProcess> alternating(std::size_t count,
                                                     const std::string& waiting = "queue") const {
        std::list<PeerProcess> peers;
        while (peers.size() < count) {
            peers.emplace_back(peers.size() % 2 == 0 ? other_release : one_release, redis, waiting);
        }
        return peers;
    }

    /// Whether the queue comes to have `count` entries that contain `text`. By default those are
    /// the waiters that listen on a channel.
    [[nodiscard]] bool queued(long count, const std::string& text = ":wake:") const {
        return eventually([&] {
            long found = 0;
            for (const Reply& queue : redis({"KEYS", "k:redlock:queue:*"}).items) {
                for (const Reply& entry : redis({"ZRANGEBYSCORE", queue.text, "0", "+inf"}).items) {
                    found += entry.text.find(text) != std::string::npos ? 1 : 0;
                }
            }
            return found == count;
        });
    }

    Redis redis;
    const std::string one_release = GetParam().one;
    const std::string other_release = GetParam().other;
    PeerProcess one{one_release, redis};
    PeerProcess other{other_release, redis};
};

INSTANTIATE_TEST_SUITE_P(Releases, SharedKeys,
                         testing::Values(Pairing{"0.1.0", "today"}, Pairing{"today", "0.1.0"},
                                         Pairing{"0.2.0", "today"}, Pairing{"today", "0.2.0"}),
                         pairing_name);

TEST_P(SharedKeys, AHoldOfAnyKindExcludesEveryKindThatCannotShareWithIt) {
    const Words kinds{"mutex", "writer", "reader", "permit"};
    for (const std::string& held : kinds) {
        for (const std::string& wanted : kinds) {
            SCOPED_TRACE(testing::Message{} << held << ", then " << wanted);
            const bool shares = held == wanted && (held == "reader" || held == "permit");
            ASSERT_EQ(one.ask("try " + held), "held");
            ASSERT_EQ(other.ask("try " + wanted), shares ? "held" : "busy");
            ASSERT_EQ(one.ask("release"), "released");
            if (!shares) {
                ASSERT_EQ(other.ask("try " + wanted), "held");
            }
            ASSERT_EQ(other.ask("release"), "released");
        }
    }
}

TEST_P(SharedKeys, AContendedCounterLosesNoUpdate) {
    for (const std::string waiting : {"queue", "poll"}) {
        SCOPED_TRACE(waiting);
        redis({"DEL", "counter"});
        auto peers = alternating(4, waiting);
        // Each peer answers once first, so that all are running when the counting starts.
        for (PeerProcess& peer : peers) {
            ASSERT_EQ(peer.ask("holder"), "nobody");
        }
        for (PeerProcess& peer : peers) {
            peer.send("count 100");
        }
        for (PeerProcess& peer : peers) {
            ASSERT_EQ(peer.answer(), "counted");
        }
        EXPECT_EQ(redis({"GET", "counter"}).text, "400");
    }
}

TEST_P(SharedKeys, WaitersOfBothReleasesAreServedInOrderOfArrival) {
    ASSERT_EQ(one.ask("try mutex"), "held");
    auto waiters = alternating(6);
    long waiting = 0;
    for (PeerProcess& waiter : waiters) {
        waiter.send("acquire mutex");
        ASSERT_TRUE(queued(++waiting));
    }
    const std::string expected = one.ask("token") + " 6";
    EXPECT_EQ(one.ask("holder"), expected);
    EXPECT_EQ(other.ask("holder"), expected);

    // A waiter that was served out of turn would keep the lock, so the next in turn would not
    // answer.
    ASSERT_EQ(one.ask("release"), "released");
    for (PeerProcess& waiter : waiters) {
        ASSERT_EQ(waiter.answer(), "held") << "with " << waiting << " still to be served";
        ASSERT_TRUE(queued(--waiting));
        ASSERT_EQ(waiter.ask("release"), "released");
    }
    EXPECT_EQ(one.ask("holder"), "nobody");
}

TEST_P(SharedKeys, AReleaseWakesTheWaiterAndReservesTheKeyInAFormThatItAccepts) {
    ASSERT_EQ(one.ask("try mutex"), "held");
    other.send("acquire mutex");
    ASSERT_TRUE(queued(1));

    // A waiter that did not recognise its reservation would still get in once that had expired.
    // So the reservation is made permanent while the waiter is frozen.
    other.process().freeze();
    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(redis({"PERSIST", "k"}).number, 1);
    const std::string reservation = redis({"GET", "k"}).text;
    EXPECT_NE(redis({"INFO", "commandstats"}).text.find("publish:calls=1,"), std::string::npos);

    other.process().resume();
    ASSERT_EQ(other.answer(), "held");
    EXPECT_EQ(reservation, "next " + other.ask("token"));
}

TEST_P(SharedKeys, AReleaseOfEitherKindServesAWaiterThatHasClaimedEarly) {
    PeerProcess holder{newer(one_release), redis};
    PeerProcess claimant{newer(other_release), redis};
    ASSERT_EQ(holder.ask("try mutex"), "held");
    one.send("acquire mutex");
    ASSERT_TRUE(queued(1));
    claimant.send("acquire mutex");
    ASSERT_TRUE(queued(2));
    ASSERT_EQ(holder.ask("release"), "released");
    ASSERT_EQ(one.answer(), "held");
    ASSERT_TRUE(queued(0, std::string(19, '0'))); // The claim has a time.

    // The claim is made to last, so that the test does not depend on its own speed.
    claimant.process().freeze();
    const std::string queue = redis({"KEYS", "k:redlock:queue:*"})[0].text;
    const Reply stored = redis({"ZRANGEBYSCORE", queue, "0", "+inf", "WITHSCORES"});
    std::string entry = stored[0].text;
    entry[entry.find(" x ") + 5] = '9';
    redis({"ZADD", queue, stored[1].text, entry});
    redis({"ZREM", queue, stored[0].text});

    ASSERT_EQ(one.ask("release"), "released");
    const std::string value = redis({"GET", "k"}).text;
    claimant.process().resume();
    ASSERT_EQ(claimant.answer(), "held");
    EXPECT_EQ(value, (one_release == "0.1.0" ? "next " : "") + claimant.ask("token"));
    EXPECT_GT(redis({"PTTL", "k"}).number, 60'000);
    EXPECT_EQ(claimant.ask("release"), "released");
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_P(SharedKeys, AWaiterOfTheFirstReleaseIsNotToldThatItIsNext) {
    PeerProcess last{"0.1.0", redis};
    ASSERT_EQ(one.ask("try mutex"), "held");
    other.send("acquire mutex");
    ASSERT_TRUE(queued(1));
    last.send("acquire mutex");
    ASSERT_TRUE(queued(2));
    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(other.answer(), "held");
    EXPECT_NE(redis({"INFO", "commandstats"}).text.find("publish:calls=1,"), std::string::npos);
    ASSERT_EQ(other.ask("release"), "released");
    EXPECT_EQ(last.answer(), "held");
}

TEST_P(SharedKeys, EitherReleaseServesTheEntryOfAReaderThatPolls) {
    PeerProcess reader{newer(other_release), redis, "poll"};
    ASSERT_EQ(one.ask("try writer"), "held");
    reader.send("acquire reader");
    // Each adoption looks to the reader like another writer's turn.
    ASSERT_TRUE(eventually([&] {
        EXPECT_EQ(one.ask("adopt writer " + one.ask("detach")), "held");
        return !redis({"KEYS", "k:redlock:queue:*"}).items.empty();
    }));
    ASSERT_TRUE(queued(1, " r - poller "));
    ASSERT_EQ(one.ask("release"), "released");
    EXPECT_EQ(other.ask("try writer"), "busy");
    ASSERT_EQ(reader.answer(), "held");
    EXPECT_EQ(reader.ask("release"), "released");
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_P(SharedKeys, FencesRiseEvenWhenTheLastOneIsAheadOfTheClock) {
    ASSERT_EQ(one.ask("try mutex"), "held");
    const auto first = std::stoull(one.ask("fence"));
    ASSERT_EQ(one.ask("release"), "released");

    // The clock alone would make fences rise. With the stored fence an hour ahead, they rise only
    // if each release reads what the other wrote.
    const Reply keys = redis({"KEYS", "k:redlock:fence:*"});
    ASSERT_EQ(keys.items.size(), 1U);
    ASSERT_EQ(redis({"GET", keys.items[0].text}).text, std::to_string(first));
    auto last = first + 3'600'000'000;
    redis({"SET", keys.items[0].text, std::to_string(last)});

    for (PeerProcess* peer : {&other, &one, &other, &one}) {
        ASSERT_EQ(peer->ask("try mutex"), "held");
        EXPECT_EQ(peer->ask("fence"), std::to_string(++last));
        ASSERT_EQ(peer->ask("release"), "released");
    }
}

TEST_P(SharedKeys, AWriterWaitsForTheReadersOfBothReleases) {
    PeerProcess writer{other_release, redis};
    ASSERT_EQ(one.ask("try reader"), "held");
    ASSERT_EQ(other.ask("try reader"), "held");
    writer.send("acquire writer");
    ASSERT_TRUE(queued(1));

    ASSERT_EQ(other.ask("release"), "released");
    EXPECT_TRUE(queued(1));
    EXPECT_FALSE(writer.has_answered());
    ASSERT_EQ(one.ask("release"), "released");
    EXPECT_EQ(writer.answer(), "held");
}

TEST_P(SharedKeys, AWaitingWriterHoldsBackLaterReadersUntilItHasWritten) {
    ASSERT_EQ(one.ask("try reader"), "held");
    other.send("acquire writer");
    ASSERT_TRUE(queued(1));
    auto readers = alternating(2);
    for (PeerProcess& reader : readers) {
        ASSERT_EQ(reader.ask("try reader"), "busy");
        reader.send("acquire reader");
    }
    ASSERT_TRUE(queued(3));

    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(other.answer(), "held");
    EXPECT_TRUE(queued(2));
    ASSERT_EQ(other.ask("release"), "released");
    for (PeerProcess& reader : readers) {
        EXPECT_EQ(reader.answer(), "held");
    }
}

TEST_P(SharedKeys, AWriterThatPollsHoldsBackLaterReadersToo) {
    PeerProcess writer{other_release, redis, "poll"};
    PeerProcess reader{one_release, redis};
    ASSERT_EQ(one.ask("try reader"), "held");
    writer.send("acquire writer");
    ASSERT_TRUE(queued(1, " b "));
    EXPECT_EQ(reader.ask("try reader"), "busy");

    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(writer.answer(), "held");
    ASSERT_EQ(writer.ask("release"), "released");
    EXPECT_EQ(reader.ask("try reader"), "held");
}

TEST_P(SharedKeys, PermitsOfBothReleasesCountTowardsOneLimit) {
    ASSERT_EQ(one.ask("try permit"), "held");
    ASSERT_EQ(other.ask("try permit"), "held");
    auto waiters = alternating(2);
    long waiting = 0;
    for (PeerProcess& waiter : waiters) {
        ASSERT_EQ(waiter.ask("try permit"), "busy");
        waiter.send("acquire permit");
        ASSERT_TRUE(queued(++waiting));
    }

    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(waiters.front().answer(), "held");
    EXPECT_TRUE(queued(1));
    EXPECT_FALSE(waiters.back().has_answered());
    ASSERT_EQ(other.ask("release"), "released");
    EXPECT_EQ(waiters.back().answer(), "held");
}

TEST_P(SharedKeys, ContendedPermitsReachTheLimitAndNeverExceedIt) {
    ASSERT_EQ(one.ask("try mutex"), "held");
    auto peers = alternating(6);
    for (PeerProcess& peer : peers) {
        peer.send("crowd 100");
    }
    ASSERT_TRUE(queued(6));
    ASSERT_EQ(one.ask("release"), "released");

    int most = 0;
    for (PeerProcess& peer : peers) {
        const std::string seen = peer.answer();
        ASSERT_TRUE(seen == "1" || seen == "2") << seen;
        most = std::max(most, std::stoi(seen));
    }
    EXPECT_EQ(most, 2);
}

TEST_P(SharedKeys, ADetachedHoldOfAnyKindIsAdoptedOnceByTheOtherRelease) {
    for (const std::string kind : {"mutex", "writer", "reader", "permit"}) {
        SCOPED_TRACE(kind);
        ASSERT_EQ(one.ask("try " + kind), "held");
        const std::string adopt = "adopt " + kind + " " + one.ask("detach");
        ASSERT_EQ(other.ask(adopt), "held");
        EXPECT_EQ(one.ask(adopt), "busy");
        EXPECT_EQ(one.ask("try mutex"), "busy");
        ASSERT_EQ(other.ask("release"), "released");
        EXPECT_EQ(one.ask("holder"), "nobody");
    }
}

} // namespace compat
