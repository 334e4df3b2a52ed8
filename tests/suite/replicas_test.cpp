// Options::replicas: nothing counts until it is acknowledged.

#include "suite/common.hpp"

namespace suite {

class Replicas : public OneServer {
protected:
    Replicas() {
        // The stream of writes can start up to a second after the link is up.
        wait_for("the replica", [&] { return replica.info("master_link_status") == "up"; });
        redis({"SET", "probe", "seen"});
        wait_for("replication", [&] { return replica({"GET", "probe"}).text == "seen"; });
    }

    Redis replica{{"replicaof 127.0.0.1 " + std::to_string(redis.port())}};
    Context context = redis.context();
    std::vector<redlock::detail::Server> ways{context.get(), Client{redis.url()}};
};

TEST_F(Replicas, AGrantIsOnTheReplicaWhenItIsReturned) {
    for (const auto& server : ways) {
        Guard guard = Mutex{server, "k", {.replicas = 1, .io_timeout = 10s}}.acquire();
        EXPECT_EQ(replica({"GET", "k"}).text, guard.token());
        EXPECT_TRUE(guard.extend(1h));
        EXPECT_GT(replica({"PTTL", "k"}).number, 60'000);
    }
}

TEST_F(Replicas, AnUnacknowledgedGrantIsTakenBack) {
    replica.freeze();
    const Options options{.replicas = 1, .io_timeout = 1'500ms};
    for (const auto& server : ways) {
        const Stopwatch watch;
        EXPECT_TRUE(fails_with(Errc::not_replicated,
                               [&] {
                                   Mutex{server, "k", options}.lock();
                               },
                               {redis.address(), "0 of 1"}));
        EXPECT_LT(watch.ms(), 1'500 + slack);
        EXPECT_FALSE(exists());
        redlock::Semaphore permits{server, "k", 2, options};
        EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { (void)permits.acquire(); }));
        EXPECT_FALSE(exists());
    }
    EXPECT_EQ(context->err, 0);
}

TEST_F(Replicas, ABusyLockIsStillJustBusy) {
    replica.freeze();
    command(context.get(), {"SET", "k", "someone"});
    EXPECT_FALSE(Mutex(context.get(), "k", {.replicas = 1}).try_lock());
}

TEST_F(Replicas, AnUnacknowledgedExtendOrFenceDoesNotCount) {
    for (const auto& server : ways) {
        Guard guard = Mutex{server, "k", {.replicas = 1}}.acquire();
        replica.freeze();
        EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { guard.extend(1h); }));
        // The server has nothing to lengthen now, and still must not vouch for the replica.
        EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { guard.extend(10min); }));
        EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { (void)guard.fence(); }));
        EXPECT_LT(guard.remaining(), 30s);
        replica.resume();
        EXPECT_GT(guard.fence(), 0U);
    }
}

TEST_F(Replicas, AGrantOnANewConnectionIsWrittenAgainSoThatWaitCoversIt) {
    Mutex mutex{Client{proxy().url()}, "k", {.replicas = 1}};
    replica.freeze();
    proxy().on_request("NX", Mishap::cut_after);
    EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { mutex.lock(); }));
    EXPECT_FALSE(exists());
}

TEST_F(Replicas, UnacknowledgedRenewalsLoseTheirHoldsAndHoldUpNoOthers) {
    std::vector<Guard> careful(20);
    for (std::size_t index = 0; index < careful.size(); ++index) {
        careful[index] =
            Mutex{ways[1], std::to_string(index), {.ttl = 2s, .replicas = 1}}.acquire();
    }
    const Guard carefree = Mutex{ways[1], "k", {.ttl = 2s}}.acquire();
    EXPECT_TRUE(
        throughout(2'200ms, [&] { return std::all_of(careful.begin(), careful.end(), granted); }));
    replica.freeze();
    EXPECT_TRUE(eventually([&] { return std::none_of(careful.begin(), careful.end(), granted); }));
    EXPECT_TRUE(throughout(500ms, [&] { return carefree.valid(); }));
}

TEST(ReplicasOnAContext, AGrantWhoseWaitGoesUnansweredIsTakenBack) {
    const Redis redis;
    Proxy proxy{redis.port()};
    const Context context = connect(proxy.port());
    Mutex mutex{context.get(), "k", {.replicas = 1, .io_timeout = 600ms}};
    proxy.on_request("WAIT", Mishap::lose_replies);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); }));
    EXPECT_TRUE(eventually([&] { return redis({"EXISTS", "k"}).number == 0; }, 5s));
}

} // namespace suite
