#include "torture/sets.hpp"

#include "support/redis.hpp"

#include <stdexcept>
#include <unordered_map>

namespace torture {

Sets::Sets(const std::string& socket) : context_{::redisConnectUnix(socket.c_str()), ::redisFree} {
    const char* const script = R"lua(
        if tonumber(ARGV[1]) < (tonumber(redis.call('HGET', KEYS[1], 'fence')) or 0) then return false end
        redis.call('HSET', KEYS[1], 'fence', ARGV[1])
        if ARGV[2] then redis.call('HSET', KEYS[1], ARGV[2], ARGV[3], 'newest', ARGV[2]) end
        return redis.call('HGET', KEYS[1], 'newest') or '')lua";
    script_ = support::command(context_.get(), {"SCRIPT", "LOAD", script}).text;
}

std::optional<std::string> Sets::read(int set, std::uint64_t fence) {
    return fenced(set, fence, {});
}

bool Sets::write(int set, std::uint64_t fence, const std::string& as_read, std::int64_t number) {
    return fenced(set, fence, {std::to_string(number), as_read}).has_value();
}

std::vector<std::int64_t> Sets::members(int set) {
    const support::Reply all = support::command(context_.get(), {"HGETALL", std::to_string(set)});
    std::unordered_map<std::string, std::string> links;
    for (std::size_t index = 0; index + 1 < all.items.size(); index += 2) {
        links[all[index].text] = all[index + 1].text;
    }
    std::vector<std::int64_t> numbers;
    for (std::string link = links["newest"]; !link.empty(); link = links[link]) {
        numbers.push_back(std::stoll(link));
    }
    return numbers;
}

std::optional<std::string> Sets::fenced(int set, std::uint64_t fence,
                                        const std::vector<std::string>& update) {
    support::Words words{"EVALSHA", script_, "1", std::to_string(set), std::to_string(fence)};
    words.insert(words.end(), update.begin(), update.end());
    const support::Reply reply = support::command(context_.get(), words);
    if (reply.type == support::Reply::Type::error) {
        throw std::runtime_error{"the sets' server: " + reply.text};
    }
    return reply.type == support::Reply::Type::nil ? std::nullopt : std::optional{reply.text};
}

} // namespace torture
