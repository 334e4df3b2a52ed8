// Host names that are slow, that have several addresses, or that follow a primary.

#include "suite/common.hpp"
#include "suite/names.hpp"

#include <utility>

#include <sys/socket.h>
#include <unistd.h>

namespace suite {

/// A loopback port at which a connection is neither accepted nor refused, because its backlog is
/// full.
class SilentPort {
public:
    SilentPort() {
        const sockaddr_in address = loopback(number());
        const auto* const where = reinterpret_cast<const sockaddr*>(&address);
        if (::bind(listener_, where, sizeof address) != 0 || ::listen(listener_, 0) != 0 ||
            ::connect(filler_, where, sizeof address) != 0) {
            throw std::system_error{errno, std::generic_category(), "a silent port"};
        }
    }
    SilentPort(const SilentPort&) = delete;
    SilentPort& operator=(const SilentPort&) = delete;
    ~SilentPort() {
        ::close(filler_);
        ::close(listener_);
    }

    [[nodiscard]] int number() const { return port_.number(); }

private:
    Port port_;
    int listener_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int filler_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class Names : public OneServer {};

TEST_F(Names, NoOtherServerOfAQuorumWaitsForASlowName) {
    const Redis second;
    Redis third;
    Name name{{third.port()}};
    const Client client = Client::quorum({name.url(), redis.url(), second.url()});
    const Options options{.ttl = 1'200ms, .io_timeout = 1s};
    const Guard held = Mutex{client, "held", options}.acquire();
    name.delay(10s);
    third.kill();
    Mutex mutex{client, "k", options};
    EXPECT_NO_THROW(EXPECT_TRUE(throughout(1'500ms, [&] {
        return mutex.try_acquire().release() == Release::released && held.valid();
    })));
    name.delay(0s);
}

TEST_F(Names, ADeadServerIsRedialledWithBackoffAndFoundAgain) {
    Redis second;
    Redis third;
    const Name name{{third.port()}};
    Mutex mutex{Client::quorum({name.url(), redis.url(), second.url()}), "k"};
    third.kill();
    for (const Stopwatch watch; watch.elapsed() < 1s;) {
        ASSERT_EQ(mutex.try_acquire().release(), Release::released);
    }
    EXPECT_LT(name.lookups(), 30);
    third.start();
    second.kill();
    EXPECT_TRUE(granted(mutex.try_acquire()));
}

TEST_F(Names, ConnectionsShareOneLookup) {
    Name name{{redis.port()}};
    Mutex mutex{Client{name.url()}, "k", {.ttl = 600ms}};
    const Guard guard = mutex.acquire();
    auto waiter = std::async([&] { return mutex.try_lock_for(400ms); });
    EXPECT_TRUE(eventually([&] { return connections() >= 2; }));
    EXPECT_FALSE(waiter.get());
    EXPECT_EQ(name.lookups(), 1);
}

TEST_F(Names, AHoldOutlivesADisconnectWhileItsNameCannotBeResolved) {
    for (const std::chrono::milliseconds delay : {0s, 10s}) {
        Name name{{redis.port()}};
        const Guard guard = Mutex{Client{name.url()}, "k", {.ttl = 1'200ms}}.acquire();
        name.fail_lookups();
        name.delay(delay);
        EXPECT_TRUE(throughout(1'500ms, [&] {
            redis({"CLIENT", "KILL", "TYPE", "normal"});
            std::this_thread::sleep_for(300ms);
            return guard.valid();
        }));
        name.delay(0s);
    }
}

TEST_F(Names, TheAddressOfANameThatIsGoneIsNotUsedAgain) {
    Name name{{redis.port()}};
    Mutex mutex{Client{name.url()}, "k", {.io_timeout = 400ms}};
    name.lead_to({});
    redis({"CLIENT", "KILL", "TYPE", "normal"});
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); },
                           {name.host(), "cannot resolve"}));
}

TEST_F(Names, TheNextAddressIsTriedWhileTheFirstIsSilent) {
    const SilentPort silent;
    const Port closed;
    const Name name{{silent.number(), closed.number(), redis.port()}};
    const Stopwatch watch;
    const Client client{name.url(), {.connect_timeout = 5s}};
    EXPECT_LT(watch.ms(), 250 + slack);
    // Later connections start at the address that has worked.
    Mutex mutex{client, "k"};
    const Stopwatch again;
    for (int round = 0; round < 10; ++round) {
        redis({"CLIENT", "KILL", "TYPE", "normal"});
        EXPECT_FALSE(mutex.holder());
    }
    EXPECT_LT(again.ms(), 10 * 250);
}

TEST_F(Names, ASlowFirstAddressIsNotGivenUpForOneThatRefuses) {
    const SilentPort silent;
    const Port closed;
    const Name name{{silent.number(), closed.number()}};
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               const Client client{name.url(), {.connect_timeout = 600ms}};
                           },
                           {"no connection in time"}));
}

TEST_F(Names, AnAddressThatAcceptsButNeverAnswersIsPassedOver) {
    const Name name{{proxy().port(), redis.port()}};
    Mutex mutex{Client{name.url()}, "k", {.io_timeout = 200ms}};
    proxy().set(Direction::both, Flow::drop);
    EXPECT_TRUE(granted(mutex.try_acquire_for(10s)));
}

/// A primary and its replica behind one name, as a hosted service gives them.
class NamedPrimary : public OneServer {
protected:
    NamedPrimary() {
        wait_for("a replica", [&] { return replica.info("master_link_status") == "up"; });
    }

    /// Swaps the two servers' roles. Connections to the old primary stay open.
    void fail_over() { support::fail_over(replica, {.master = &redis}); }

    /// The same for a test that needs no data on the new primary, and much quicker.
    void swap_roles() {
        replica({"REPLICAOF", "NO", "ONE"});
        redis({"REPLICAOF", "127.0.0.1", std::to_string(replica.port())});
    }

    Redis replica{{"replicaof 127.0.0.1 " + std::to_string(redis.port())}};
    Name name{{redis.port()}};
};

TEST_F(NamedPrimary, CallsRideOutTheTimeUntilTheNameFollows) {
    const Client client{name.url()};
    const Guard kept = Mutex{client, "kept", {.ttl = 4s}}.acquire();
    Mutex mutex{client, "k", {.ttl = 1h, .io_timeout = 300ms}};
    Guard guard = mutex.acquire();
    Mutex elsewhere{Client{name.url()}, "k"}; // Its Client has only ever waited.
    auto waiter = waiting_for(elsewhere);
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    fail_over();
    EXPECT_EQ(guard.release(), Release::unknown);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); }, {"READONLY"}));
    EXPECT_EQ(waiter.wait_for(900ms), std::future_status::timeout);
    name.lead_to({replica.port()});
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_TRUE(eventually([&] { return replica({"PTTL", "kept"}).number > 3'500; }));
    EXPECT_TRUE(kept.valid());
    EXPECT_LT(name.lookups(), 200);
}

TEST_F(NamedPrimary, TheSubscriptionMovesWithTheOtherConnections) {
    Mutex holder{Client{name.url()}, "k"};
    Guard guard = holder.acquire();
    Mutex mutex{Client{name.url()}, "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return redis.channels() == 1; }));
    fail_over();
    name.lead_to({replica.port()});
    EXPECT_TRUE(eventually([&] { return replica.channels() == 1 && redis.channels() == 0; }, 5s));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(Names, TheSubscriptionFollowsAForwarderThatBreaksOnlyOtherConnections) {
    const Redis next;
    for (const Redis* const server : {&std::as_const(redis), &next}) {
        (*server)({"SET", "k", "foreign"});
    }
    Mutex mutex{Client{proxy().url()}, "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return redis.channels() == 1; }));
    proxy().lead_to(next.port());
    redis({"CLIENT", "KILL", "TYPE", "normal"});
    EXPECT_TRUE(eventually([&] { return next.channels() == 1 && redis.channels() == 0; }, 5s));
    next({"DEL", "k"});
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(NamedPrimary, ANameWithBothServersFindsThePrimary) {
    name.lead_to({redis.port(), replica.port()});
    Mutex mutex{Client{name.url()}, "k"};
    EXPECT_TRUE(granted(mutex.try_acquire()));
    ASSERT_TRUE(eventually([&] { return replica({"DBSIZE"}).number == 0; }));
    swap_roles();
    EXPECT_TRUE(granted(mutex.try_acquire()));
}

TEST_F(NamedPrimary, AQuorumRidesItOutToo) {
    Mutex mutex{Client::quorum({name.url()}), "k"};
    EXPECT_TRUE(granted(mutex.try_acquire()));
    swap_roles();
    auto waiter = waiting_for(mutex);
    EXPECT_EQ(waiter.wait_for(300ms), std::future_status::timeout);
    name.lead_to({replica.port()});
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(NamedPrimary, ANameThatHasNeverTakenAWriteFailsAtOnce) {
    name.lead_to({replica.port()});
    Mutex mutex{Client{name.url()}, "k"};
    EXPECT_FALSE(mutex.holder() || mutex.force_unlock()); // Neither of them writes.
    const Stopwatch watch;
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }, {"READONLY", "primary"}));
    EXPECT_LT(watch.ms(), slack);
}

} // namespace suite
