// How many round trips a caller waits for, to take a free lock with its fence and release it.

#include "bench/bench.hpp"
#include "support/proxy.hpp"
#include "support/redis.hpp"

#include <redlock/redlock.hpp>

#include <cstdio>
#include <memory>
#include <stdexcept>

namespace bench {

namespace {

/// A fence that does not rise ends the run, so no row can be fast by skipping its work.
std::function<void()> with_rising_fences(std::function<std::uint64_t()> cycle) {
    return [cycle = std::move(cycle), last = std::uint64_t{0}]() mutable {
        const std::uint64_t fence = cycle();
        if (fence <= last) {
            throw std::runtime_error{"a fence did not rise"};
        }
        last = fence;
    };
}

std::function<void()> fenced_cycle(const std::string& url, const std::string& key,
                                   const redlock::Options& options) {
    const auto mutex = std::make_shared<redlock::Mutex<>>(redlock::Client{url}, key, options);
    return with_rising_fences([mutex] { return mutex->acquire().fence(); });
}

/// A lock with a counter for its fence, written by hand on hiredis.
class FencedByHand {
public:
    FencedByHand(int port, std::string key)
        : context_{support::connect(port)}, key_{std::move(key)},
          acquire_{load("return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', 30000) and "
                        "redis.call('INCR', KEYS[2])")},
          release_{load("return redis.call('GET', KEYS[1]) == ARGV[1] and "
                        "redis.call('DEL', KEYS[1])")} {}

    /// Three requests, each of which waits for its reply.
    std::uint64_t in_turn() {
        const std::string token = std::to_string(++tokens_);
        const bool taken = ask({"SET", key_, token, "NX", "PX", "30000"}).text == "OK";
        const auto fence = taken ? ask({"INCR", key_ + ":fence"}).number : 0;
        ask({"EVALSHA", release_, "1", key_, token});
        return static_cast<std::uint64_t>(fence);
    }

    /// One script takes the lock and the fence. The reply to the release is read a cycle later.
    std::uint64_t pipelined() {
        const std::string token = std::to_string(++tokens_);
        ::redisAppendCommand(context_.get(), "EVALSHA %s 2 %s %s:fence %s", acquire_.c_str(),
                             key_.c_str(), key_.c_str(), token.c_str());
        flush();
        if (tokens_ > 1) {
            next_number();
        }
        const std::uint64_t fence = next_number();
        ::redisAppendCommand(context_.get(), "EVALSHA %s 1 %s %s", release_.c_str(), key_.c_str(),
                             token.c_str());
        flush();
        return fence;
    }

private:
    support::Reply ask(const support::Words& words) {
        return support::command(context_.get(), words);
    }
    std::string load(const char* script) { return ask({"SCRIPT", "LOAD", script}).text; }
    void flush() { ::redisBufferWrite(context_.get(), nullptr); }

    std::uint64_t next_number() {
        void* raw = nullptr;
        ::redisGetReply(context_.get(), &raw);
        const redlock::detail::RawReply reply{static_cast<redisReply*>(raw)};
        return reply ? static_cast<std::uint64_t>(reply->integer) : 0;
    }

    support::Context context_;
    std::string key_;
    std::string acquire_;
    std::string release_;
    long tokens_ = 0;
};

} // namespace

void round_trips() {
    const support::Redis redis;
    support::Proxy link{redis.port()};
    link.delay(support::Proxy::Direction::both, std::chrono::microseconds{2500});
    const support::Context pinger = support::connect(link.port());
    FencedByHand plain{link.port(), "a"};
    FencedByHand tight{link.port(), "b"};
    const std::vector<std::function<void()>> cycles{
        [&] { support::command(pinger.get(), {"PING"}); },
        with_rising_fences([&] { return plain.in_turn(); }),
        with_rising_fences([&] { return tight.pipelined(); }),
        fenced_cycle(link.url(), "c", {}),
        fenced_cycle(link.url(), "d", {.fenced = true}),
        fenced_cycle(link.url(), "e", {.background_release = true}),
        fenced_cycle(link.url(), "f", {.background_release = true, .fenced = true})};
    const std::vector<const char*> names{"One `PING`",
                                         "Hand-written hiredis, three requests in turn",
                                         "Hand-written, with one script and a pipelined release",
                                         "Client",
                                         "With `fenced`",
                                         "With `background_release`",
                                         "With both"};

    const auto times = interleave(cycles, 15, 20);
    std::puts("| Lock, fence and unlock | Milliseconds | Round trips |\n| --- | --- | --- |");
    for (std::size_t index = 0; index < cycles.size(); ++index) {
        std::printf("| %s | %.2f | %.2f |\n", names.at(index), 1e3 * median(times[index]),
                    ratio(times[index], times[0]));
    }
}

} // namespace bench
