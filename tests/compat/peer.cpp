// A user of the key "k" that obeys lines on its standard input, and answers each with one line.
// It is compiled against each past release and against today's headers, so it may use only the
// public API of release 0.1.0, except where it first asks whether a newer name exists.
//
//     peer PORT queue|poll
//
// With `queue` it locks through a Client, and with `poll` through a borrowed context.
//
//     request             answer
//     try KIND            held, or busy
//     acquire KIND        held, or busy after a minute
//     adopt KIND TOKEN    held, or busy if the key does not hold TOKEN
//     release             released, or not released
//     token, detach       the hold's token
//     fence               the hold's fence
//     holder              the token in the key and the number of waiters, or nobody
//     count ROUNDS        counted, after adding ROUNDS to the key "counter" under the mutex
//     crowd ROUNDS        the most permits that it saw in use while it held one, ROUNDS times
//
// KIND is mutex, writer, reader, or permit, of which there are two. An exception's text is the
// answer to the request that threw it. From 0.2.0 on there are the request `downgrade`, and the
// kinds `both`, which is two permits, and `cron`, a mutex with a `min_hold` of two seconds. Only
// today's release has the request `revoke TOKEN`, which answers revoked or not revoked, and the
// kind `fenced`, a mutex that draws its fence with the lock.

#include <redlock/redlock.hpp>

#include <hiredis/hiredis.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

using namespace std::chrono_literals;

namespace {

template <class Semaphore>
redlock::Guard both_permits(Semaphore& semaphore, std::chrono::seconds wait) {
    if constexpr (requires { semaphore.acquire_many(2); }) {
        return semaphore.try_acquire_many_for(2, wait);
    }
    return {};
}

template <class SharedMutex> redlock::Guard downgraded(SharedMutex& mutex, redlock::Guard writer) {
    if constexpr (requires { mutex.downgrade({}); }) {
        return mutex.downgrade(std::move(writer));
    }
    return {};
}

template <class Options> Options with_min_hold(Options options) {
    if constexpr (requires { options.min_hold; }) {
        options.min_hold = 2s;
    }
    return options;
}

template <class Options> Options with_fence(Options options) {
    if constexpr (requires { options.fenced; }) {
        options.fenced = true;
    }
    return options;
}

template <class Mutex> bool revoked(Mutex& mutex, const std::string& token) {
    if constexpr (requires { mutex.revoke(token); }) {
        return mutex.revoke(token);
    }
    return false;
}

class Peer {
public:
    /// `server` is what the locks use. `context` reaches the counters on the same server.
    template <class Server>
    Peer(const Server& server, redisContext* context)
        : context_{context}, mutex_{server, "k", options()}, shared_{server, "k", options()},
          semaphore_{server, "k", 2, options()}, cron_{server, "k", with_min_hold(options())},
          fenced_{server, "k", with_fence(options())} {}

    void serve() {
        for (std::string line; std::getline(std::cin, line);) {
            try {
                std::cout << answer(line) << std::endl;
            } catch (const std::exception& error) {
                std::cout << error.what() << std::endl;
            }
        }
    }

private:
    /// The ttl outlasts every wait in the tests, so that no expiry can pass for a release.
    static redlock::Options options() { return {.ttl = 10min}; }

    std::string answer(const std::string& line) {
        std::string verb;
        std::string argument;
        std::string token;
        std::istringstream{line} >> verb >> argument >> token;
        if (verb == "try" || verb == "acquire" || verb == "adopt") {
            guard_ = verb == "adopt" ? adopt(argument, token)
                                     : acquire(argument, verb == "try" ? 0s : 60s);
            return guard_ ? "held" : "busy";
        }
        if (verb == "release") {
            return guard_.release() == redlock::Release::released ? "released" : "not released";
        }
        if (verb == "downgrade") {
            guard_ = downgraded(shared_, std::move(guard_));
            return guard_ ? "held" : "busy";
        }
        if (verb == "revoke") {
            return revoked(mutex_, argument) ? "revoked" : "not revoked";
        }
        if (verb == "token") {
            return guard_.token();
        }
        if (verb == "detach") {
            return guard_.detach();
        }
        if (verb == "fence") {
            return std::to_string(guard_.fence());
        }
        if (verb == "holder") {
            const auto holder = mutex_.holder();
            return holder ? holder->token + " " + std::to_string(holder->waiters) : "nobody";
        }
        if (verb == "count") {
            count(std::stoi(argument));
            return "counted";
        }
        if (verb == "crowd") {
            return std::to_string(crowd(std::stoi(argument)));
        }
        throw std::invalid_argument{"unknown request: " + line};
    }

    redlock::Guard acquire(const std::string& kind, std::chrono::seconds wait) {
        if (kind == "mutex") {
            return mutex_.try_acquire_for(wait);
        }
        if (kind == "writer") {
            return shared_.try_acquire_for(wait);
        }
        if (kind == "reader") {
            return shared_.try_acquire_shared_for(wait);
        }
        if (kind == "permit") {
            return semaphore_.try_acquire_for(wait);
        }
        if (kind == "both") {
            return both_permits(semaphore_, wait);
        }
        if (kind == "cron") {
            return cron_.try_acquire_for(wait);
        }
        if (kind == "fenced") {
            return fenced_.try_acquire_for(wait);
        }
        throw std::invalid_argument{"unknown kind: " + kind};
    }

    redlock::Guard adopt(const std::string& kind, const std::string& token) {
        if (kind == "mutex") {
            return mutex_.adopt(token);
        }
        if (kind == "writer") {
            return shared_.adopt(token);
        }
        if (kind == "reader") {
            return shared_.adopt_shared(token);
        }
        if (kind == "permit") {
            return semaphore_.adopt(token);
        }
        throw std::invalid_argument{"unknown kind: " + kind};
    }

    /// Reads, pauses and writes, which loses an update whenever two peers do it at once.
    void count(int rounds) {
        for (int round = 0; round < rounds; ++round) {
            const std::lock_guard lock{mutex_};
            const long long value = command("INCRBY counter 0");
            std::this_thread::sleep_for(1ms);
            command("SET counter " + std::to_string(value + 1));
        }
    }

    long long crowd(int rounds) {
        long long most = 0;
        for (int round = 0; round < rounds; ++round) {
            const redlock::Guard permit = semaphore_.acquire();
            most = std::max(most, command("INCR inside"));
            std::this_thread::sleep_for(1ms);
            command("DECR inside");
        }
        return most;
    }

    /// Sends a command to the server, and returns the reply's number if it has one.
    long long command(const std::string& text) {
        const std::unique_ptr<redisReply, void (*)(void*)> reply{
            static_cast<redisReply*>(::redisCommand(context_, text.c_str())), &::freeReplyObject};
        if (!reply || reply->type == REDIS_REPLY_ERROR) {
            throw std::runtime_error{text + " failed"};
        }
        return reply->integer;
    }

    redisContext* context_;
    redlock::Mutex<> mutex_;
    redlock::SharedMutex<> shared_;
    redlock::Semaphore<> semaphore_;
    redlock::Mutex<> cron_;
    redlock::Mutex<> fenced_;
    redlock::Guard guard_;
};

} // namespace

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "usage: peer PORT queue|poll\n";
        return 2;
    }
    const std::string port = argv[1];
    const std::unique_ptr<redisContext, void (*)(redisContext*)> context{
        ::redisConnect("127.0.0.1", std::stoi(port)), &::redisFree};
    if (std::string{argv[2]} == "poll") {
        Peer{context.get(), context.get()}.serve();
    } else {
        Peer{redlock::Client{"redis://127.0.0.1:" + port}, context.get()}.serve();
    }
}
