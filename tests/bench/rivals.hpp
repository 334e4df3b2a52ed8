#pragma once

#include "support/redis.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

#include <poll.h>
#include <unistd.h>

/// Locks written by hand on hiredis, as tightly as they usually are.
namespace bench {

/// SET NX PX, and a compare-and-delete by its digest. A busy lock is tried again every 5 ms.
class Polling {
public:
    explicit Polling(int port, const std::string& after_release = {})
        : context_{support::connect(port)},
          digest_{support::command(context_.get(),
                                   {"SCRIPT", "LOAD",
                                    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end " +
                                        after_release + " return redis.call('DEL', KEYS[1])"})
                      .text} {}

    bool try_lock() {
        token_ = next_token();
        return checked(::redisCommand(context_.get(), "SET k %s NX PX 30000", token_.c_str())) ==
               REDIS_REPLY_STATUS;
    }

    void lock() {
        while (!try_lock()) {
            std::this_thread::sleep_for(std::chrono::milliseconds{5});
        }
    }

    void unlock() {
        checked(
            ::redisCommand(context_.get(), "EVALSHA %s 1 k %s", digest_.c_str(), token_.c_str()));
    }

protected:
    [[nodiscard]] redisContext* context() const { return context_.get(); }
    [[nodiscard]] const char* digest() const { return digest_.c_str(); }
    std::string next_token() { return prefix_ + std::to_string(++count_); }

    static int checked(void* raw) {
        const redlock::detail::RawReply reply{static_cast<redisReply*>(raw)};
        if (!reply || reply->type == REDIS_REPLY_ERROR) {
            throw std::runtime_error{"a hand-written lock's request failed"};
        }
        return reply->type;
    }

private:
    support::Context context_;
    std::string digest_;
    std::string prefix_ = std::to_string(::gettid()) + ':';
    std::string token_;
    long count_ = 0;
};

/// The same two requests for keys that nobody else wants: `count` keys at a time, pipelined.
class OwnKey : public Polling {
public:
    OwnKey(int port, int first, int count) : Polling{port}, first_{first}, count_{count} {}

    void cycle() {
        const std::string token = next_token();
        for (int key = first_; key < first_ + count_; ++key) {
            ::redisAppendCommand(context(), "SET %d %s NX PX 30000", key, token.c_str());
        }
        read_replies();
        for (int key = first_; key < first_ + count_; ++key) {
            ::redisAppendCommand(context(), "EVALSHA %s 1 %d %s", digest(), key, token.c_str());
        }
        read_replies();
    }

private:
    void read_replies() {
        for (int read = 0; read < count_; ++read) {
            void* reply = nullptr;
            ::redisGetReply(context(), &reply);
            checked(reply);
        }
    }

    int first_;
    int count_;
};

/// Polling, but a release publishes and every waiter tries again.
class Stampede : public Polling {
public:
    explicit Stampede(int port)
        : Polling{port, "redis.call('PUBLISH', 'released', '')"}, channel_{support::connect(port)} {
        support::command(channel_.get(), {"SUBSCRIBE", "released"});
    }

    void lock() {
        for (drain(0); !try_lock(); drain(100)) {
        }
    }

private:
    void drain(int patience_ms) {
        pollfd polled{channel_->fd, POLLIN, 0};
        if (::poll(&polled, 1, patience_ms) > 0) {
            ::redisBufferRead(channel_.get());
        }
        for (void* message = nullptr;
             ::redisGetReplyFromReader(channel_.get(), &message) == REDIS_OK &&
             message != nullptr;) {
            checked(message);
        }
    }

    support::Context channel_;
};

} // namespace bench
