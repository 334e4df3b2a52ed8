#pragma once

#include "support/redis.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace torture {

/// The resource that the locks guard: sets of numbers, on a server that is spared the faults.
///
/// A set is a chain, known by its newest number. A write links a number to the set as it was read,
/// so, like writing the whole set back, it drops whatever has been added since. A set refuses a
/// read or write whose fence is lower than one that it has seen; with a fence of 0 it refuses
/// nothing.
class Sets {
public:
    explicit Sets(const support::Redis& server) : context_{server.context()} {}

    [[nodiscard]] std::optional<std::string> read(int set, std::uint64_t fence) {
        const support::Reply reply = fenced(set, fence, {});
        return reply.type == support::Reply::Type::nil ? std::nullopt : std::optional{reply.text};
    }

    [[nodiscard]] bool write(int set, std::uint64_t fence, const std::string& as_read,
                             std::int64_t number) {
        return fenced(set, fence, {std::to_string(number), as_read}).type !=
               support::Reply::Type::nil;
    }

    [[nodiscard]] std::vector<std::int64_t> members(int set) {
        const auto field = [&](const std::string& name) {
            return support::command(context_.get(), {"HGET", std::to_string(set), name}).text;
        };
        std::vector<std::int64_t> numbers;
        for (std::string link = field("newest"); !link.empty(); link = field(link)) {
            numbers.push_back(std::stoll(link));
        }
        return numbers;
    }

private:
    support::Reply fenced(int set, std::uint64_t fence, const support::Words& update) {
        const char* const script = R"lua(
            if tonumber(ARGV[1]) < (tonumber(redis.call('HGET', KEYS[1], 'fence')) or 0) then return false end
            redis.call('HSET', KEYS[1], 'fence', ARGV[1])
            if ARGV[2] then redis.call('HSET', KEYS[1], ARGV[2], ARGV[3], 'newest', ARGV[2]) end
            return redis.call('HGET', KEYS[1], 'newest') or '')lua";
        support::Words words{"EVAL", script, "1", std::to_string(set), std::to_string(fence)};
        words.insert(words.end(), update.begin(), update.end());
        support::Reply reply = support::command(context_.get(), words);
        if (reply.type == support::Reply::Type::error) {
            throw std::runtime_error{"the sets' server: " + reply.text};
        }
        return reply;
    }

    support::Context context_;
};

} // namespace torture
