// What is particular to a caller's own hiredis context.

#include "suite/common.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace suite {

class Borrowed : public OneServer {
protected:
    Context context = redis.context();
};

TEST_F(Borrowed, AFreeLockIsThePlainRecipeInTwoRequestsAndNoThread) {
    const int threads = count_entries("/proc/self/task");
    Mutex mutex{context.get(), "k", {.ttl = 1'234ms}};
    Monitor monitor{redis};
    for (const std::string script : {"\"EVAL\"", "\"EVALSHA\""}) {
        Guard guard = mutex.acquire();
        EXPECT_LE(count_entries("/proc/self/task"), threads);
        guard.release();
        const Words requests = monitor.take();
        ASSERT_EQ(requests.size(), 2U);
        EXPECT_EQ(requests[0], R"("SET" "k" ")" + guard.token() + R"(" "NX" "PX" "1234")");
        EXPECT_TRUE(requests[1].starts_with(script));
        EXPECT_TRUE(requests[1].ends_with(R"("1" "k" ")" + guard.token() + '"'));
    }
}

TEST_F(Borrowed, ANullOrNonBlockingContextIsRefused) {
    EXPECT_TRUE(refused([] { const Mutex mutex{nullptr, "k"}; }, "null"));
    const Context async{::redisConnectNonBlock("127.0.0.1", redis.port())};
    EXPECT_TRUE(refused([&] { const Mutex mutex{async.get(), "k"}; }, "non-blocking"));
}

TEST_F(Borrowed, AContextThatNeverConnectedIsUnreachable) {
    const Port unused;
    const Context failed = support::connect(unused.number());
    Mutex mutex{failed.get(), "k"};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { mutex.lock(); }, {"refused"}));
}

// A peer that resets the connection causes no SIGPIPE. One that had closed it in good order does.
TEST_F(Borrowed, AWriteToAPeerThatHasClosedIsAnErrorNotASignal) {
    const Context tcp = redis.context();
    const Context local{::redisConnectUnix(redis.socket().c_str())};
    for (redisContext* const closed : {tcp.get(), local.get()}) {
        ASSERT_EQ(command(closed, {"QUIT"}).text, "OK");
        Mutex mutex{closed, std::string(std::size_t{6} << 20U, 'k')};
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); }));
    }
}

TEST_F(Borrowed, ItsSettingsAreKeptAndItStaysUsable) {
    command(context.get(), {"SELECT", "3"});
    const int flags = ::fcntl(context->fd, F_GETFL);
    Mutex mutex{context.get(), "k", {.waiting = Waiting::queue}};
    const Guard guard = mutex.acquire();
    EXPECT_FALSE(mutex.try_lock_for(30ms));
    EXPECT_EQ(command(context.get(), {"GET", "k"}).text, guard.token());
    EXPECT_FALSE(exists());
    EXPECT_EQ(::fcntl(context->fd, F_GETFL), flags);
    timeval timeout{};
    socklen_t size = sizeof timeout;
    ::getsockopt(context->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &size);
    EXPECT_EQ(timeout.tv_sec, 20);
}

TEST_F(Borrowed, ADeadlineLetsTheRequestInFlightFinish) {
    const Context slow = support::connect(proxy().port());
    proxy().delay(Direction::replies, 200ms);
    redis({"SET", "k", "someone"});
    Mutex mutex{slow.get(), "k", {.io_timeout = 10s}};
    EXPECT_FALSE(mutex.try_lock_for(10ms));
    EXPECT_EQ(command(slow.get(), {"PING"}).text, "PONG");
}

TEST_F(Borrowed, AnAbandonedReplyCannotBeReadEvenIfTheErrorIsCleared) {
    Mutex mutex{context.get(), "k", {.io_timeout = 500ms}};
    redis.freeze();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { mutex.lock(); }));
    redis.resume();
    EXPECT_NE(context->err, 0);
    context->err = 0;
    EXPECT_EQ(command(context.get(), {"PING"}).type, Reply::Type::error);

    ASSERT_EQ(::redisReconnect(context.get()), REDIS_OK);
    EXPECT_EQ(mutex.acquire().release(), Release::released);
}

TEST_F(Borrowed, AnotherCommandsReplyIsNeverTakenForAGrant) {
    redis({"SET", "k", "someone"});
    Mutex mutex{context.get(), "k"};
    ::redisAppendCommand(context.get(), "SET other 1");
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }, {"pipeline"}));
    EXPECT_EQ(command(context.get(), {"MULTI"}).text, "OK"); // The reply to the SET.

    const Context in_multi = redis.context();
    command(in_multi.get(), {"MULTI"});
    EXPECT_TRUE(fails_with(Errc::server, [&] { Mutex{in_multi.get(), "k"}.lock(); }, {"MULTI"}));
}

TEST_F(Borrowed, AMissingPasswordAReplicaAndAClusterAreEachNamed) {
    const Redis guarded{{}, {.password = "secret"}};
    const Context stranger = support::connect(guarded.port());
    EXPECT_TRUE(fails_with(Errc::denied, [&] { Mutex{stranger.get(), "k"}.lock(); }, {"NOAUTH"}));

    const Guard held = Mutex{context.get(), "k"}.acquire();
    const Redis replica{{"replicaof 127.0.0.1 " + std::to_string(redis.port())}};
    ASSERT_TRUE(eventually([&] { return replica({"EXISTS", "k"}).number == 1; }));
    const Context reader = replica.context();
    EXPECT_TRUE(fails_with(Errc::server, [&] { Mutex{reader.get(), "k"}.lock(); }, {"READONLY"}));
    redlock::Semaphore permits{reader.get(), "k", 2};
    EXPECT_TRUE(fails_with(Errc::server, [&] { (void)permits.try_acquire(); }, {"READONLY"}));

    const Deployment cluster{Shape::cluster};
    const Context wrong = cluster.servers()[3]->context();
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               Mutex{wrong.get(), "k"}.lock();
                           },
                           {"MOVED", "Client"}));
}

TEST_F(Borrowed, AnAclThatForbidsReadingIsNotTakenForALoss) {
    EventLog log;
    Guard guard = Mutex{context.get(), "k", {.on_event = log.sink()}}.acquire();
    redis({"ACL", "SETUSER", "default", "-get"});
    EXPECT_TRUE(fails_with(Errc::denied, [&] { guard.extend(1min); }));
    EXPECT_TRUE(guard.valid());
    EXPECT_EQ(guard.release(), Release::unknown);
    EXPECT_EQ(log.of(Event::Kind::error).at(1).error, Errc::denied);
}

TEST_F(Borrowed, AContextWithItsOwnReplyFunctionsIsRefusedWheneverItGetsThem) {
    Mutex mutex{context.get(), "k"};
    redisReplyObjectFunctions own = *context->reader->fn;
    own.createString = [](const redisReadTask*, char*, std::size_t) -> void* { return nullptr; };
    redisReplyObjectFunctions* const standard = std::exchange(context->reader->fn, &own);
    EXPECT_TRUE(refused([&] { const Mutex other{context.get(), "k"}; }, "reply functions"));
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }, {"reply functions"}));
    context->reader->fn = standard;
    EXPECT_TRUE(granted(mutex.acquire()));
}

#if HIREDIS_MAJOR >= 1
TEST_F(Borrowed, AContextThatTakesItsPushesInBandIsRefused) {
    redisOptions options{};
    REDIS_OPTIONS_SET_TCP(&options, "127.0.0.1", redis.port());
    options.options |= REDIS_OPT_NO_PUSH_AUTOFREE;
    const Context in_band{::redisConnectWithOptions(&options)};
    EXPECT_TRUE(refused([&] { const Mutex mutex{in_band.get(), "k"}; }, "redisSetPushCallback"));
}

TEST_F(Borrowed, Resp3PushesGoToTheCallersCallback) {
    int pushes = 0;
    context->privdata = &pushes;
    ::redisSetPushCallback(context.get(), [](void* count, void* reply) {
        ++*static_cast<int*>(count);
        ::freeReplyObject(reply);
    });
    command(context.get(), {"HELLO", "3"});
    command(context.get(), {"CLIENT", "TRACKING", "on"});
    command(context.get(), {"GET", "watched"});
    redis({"SET", "watched", "1"});
    Mutex mutex{context.get(), "k", {.waiting = Waiting::queue}};
    Guard guard = mutex.acquire();
    EXPECT_EQ(pushes, 1);
    EXPECT_FALSE(mutex.try_lock_for(20ms));
    EXPECT_EQ(guard.release(), Release::released);
}

// hiredis_ssl works this way, and writing to its socket directly would send plain text.
TEST_F(Borrowed, AContextWithItsOwnTransportDoesItsOwnIo) {
    static const redisContextFuncs* plain = context->funcs;
    static redisContextFuncs counting = *plain;
    counting.free_privctx = nullptr;
    counting.write = [](redisContext* self) {
        ++*static_cast<int*>(self->privctx);
        return plain->write(self);
    };
    int writes = 0;
    context->privctx = &writes;
    context->funcs = &counting;
    Mutex mutex{context.get(), "k", {.io_timeout = 500ms}};
    EXPECT_EQ(mutex.acquire().release(), Release::released);
    EXPECT_EQ(writes, 2);
    EXPECT_EQ(command(context.get(), {"PING"}).text, "PONG");

    redis({"CONFIG", "SET", "client-query-buffer-limit", "1mb"});
    Mutex large{context.get(), std::string(std::size_t{8} << 20U, 'k'), {.io_timeout = 10s}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { large.lock(); }));
}
#endif

} // namespace suite
