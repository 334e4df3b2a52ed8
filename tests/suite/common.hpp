#pragma once

#include "support/client.hpp"
#include "support/failover.hpp"
#include "support/monitor.hpp"
#include "support/proxy.hpp"
#include "support/wait.hpp"

#include <redlock/detail/protocol/slots.hpp>
#include <redlock/redlock.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace suite {

using namespace support;
using redlock::Client;
using redlock::Errc;
using redlock::Event;
using redlock::Guard;
using redlock::Mutex;
using redlock::Options;
using redlock::Release;
using redlock::Waiting;
using Direction = Proxy::Direction;
using Flow = Proxy::Flow;
using Mishap = Proxy::Mishap;
using Shape = Deployment::Shape;

/// How far past its bound a call may run on a noisy machine, in milliseconds.
inline constexpr long slack = 1'500;

/// Whether `call` throws `redlock::Error` with that code and with each of `words` in its message.
inline testing::AssertionResult fails_with(Errc code, const std::function<void()>& call,
                                           const Words& words = {}) {
    try {
        call();
    } catch (const redlock::Error& error) {
        const std::string what = error.what();
        const bool worded = std::all_of(words.begin(), words.end(), [&](const std::string& word) {
            return what.find(word) != std::string::npos;
        });
        return (error.code() == code && worded ? testing::AssertionSuccess()
                                               : testing::AssertionFailure())
               << what;
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

/// Whether `call` throws `std::invalid_argument` with `word` in its message.
inline testing::AssertionResult refused(const std::function<void()>& call,
                                        const std::string& word) {
    try {
        call();
    } catch (const std::invalid_argument& error) {
        const std::string what = error.what();
        return (what.find(word) != std::string::npos ? testing::AssertionSuccess()
                                                     : testing::AssertionFailure())
               << what;
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

/// Whether a guard came, which is then released.
inline bool granted(const Guard& guard) { return guard.valid(); }

/// Whether `condition` holds for all of `span`.
inline bool throughout(std::chrono::milliseconds span, const std::function<bool()>& condition) {
    return !eventually([&] { return !condition(); }, span);
}

template <class Lock> std::size_t waiters_of(Lock& lock) {
    return lock.holder().value_or(redlock::Holder{}).waiters;
}

/// Whether the last waiter in the queue of `key` has subscribed, so that a release can wake it.
inline bool last_waiter_can_be_woken(const Redis& redis, const std::string& key) {
    const std::string queue = key + redlock::detail::companion_suffix(key, "queue");
    return redis({"ZRANGE", queue, "-1", "-1"})[0].text.find(":wake:") != std::string::npos;
}

/// Waits for `lock` on another thread.
template <class Lock> std::future<Guard> waiting_for(Lock& lock) {
    return std::async(std::launch::async, [&lock] { return lock.try_acquire_for(30s); });
}

/// Starts `call`, and gives its result or its exception to a future.
template <class T> std::future<T> started(redlock::Async<T> call) {
    std::promise<T> promise;
    std::future<T> result = promise.get_future();
    std::move(call).start(
        [promise = std::move(promise)](std::exception_ptr error, T value) mutable {
            error ? promise.set_exception(std::move(error)) : promise.set_value(std::move(value));
        });
    return result;
}

template <class T> T wait_for_result(redlock::Async<T> call) {
    return started(std::move(call)).get();
}

/// Collects events from any thread.
class EventLog {
public:
    [[nodiscard]] std::function<void(const Event&)> sink() {
        return [this](const Event& event) {
            const std::lock_guard lock{mutex_};
            events_.push_back(event);
        };
    }

    [[nodiscard]] std::vector<Event> of(Event::Kind kind) {
        const std::lock_guard lock{mutex_};
        std::vector<Event> found = events_;
        std::erase_if(found, [kind](const Event& event) { return event.kind != kind; });
        return found;
    }

private:
    std::mutex mutex_;
    std::vector<Event> events_;
};

/// One server of the test's own, and a proxy in front of it.
class OneServer : public testing::Test {
protected:
    [[nodiscard]] std::string value(const std::string& key = "k") const {
        return redis({"GET", key}).text;
    }
    [[nodiscard]] bool exists(const std::string& key = "k") const {
        return redis({"EXISTS", key}).number == 1;
    }
    [[nodiscard]] long connections() const {
        return std::stol(redis.info("connected_clients")) - 1;
    }
    /// Made on first use, since tests that fork want no thread before that.
    Proxy& proxy() { return proxy_ ? *proxy_ : proxy_.emplace(redis.port()); }

    Redis redis;

private:
    std::optional<Proxy> proxy_;
};

} // namespace suite
