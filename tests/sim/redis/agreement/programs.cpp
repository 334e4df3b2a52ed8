#include "sim/redis/agreement/programs.hpp"

#include <sstream>

namespace agreement {
namespace {

/// Fills in each placeholder of a form, such as "GET key".
Words fill(Dice& dice, const std::string& form, std::int64_t now) {
    const std::map<std::string, Words> choices{
        {"key", {"{k}a", "{k}b", "{k}c"}},
        {"value", {"one", "", "7", "-3", "007", "9223372036854775807", "two words"}},
        {"amount", {"1", "5", "-2", "1.5", "9223372036854775807"}},
        {"ttl", {"1", "2", "40", "900", "30000", "30000", "0", "-1", "x"}},
        {"time", {std::to_string(now + 1), std::to_string(now + 50), std::to_string(now + 5000)}},
        {"past", {"0", "1", std::to_string(now), std::to_string(now - 1)}},
        {"index", {"0", "0", "1", "2", "-1", "-1", "-2", "63", "-63", "x"}},
        {"member", {"m", "n", "o", "at m", ""}},
        {"score", {"0", "1", "1", "2.5", "0.1", "-1790000000000001", "1790000000000001", "x"}},
        {"bound", {"0", "1", "(1", "2.5", "-inf", "+inf", "+inf", "1790000000000001", "x"}},
        {"condition", {"NX", "XX", "nx"}},
        {"comparison", {"NX", "XX", "GT", "LT"}},
    };
    Words words;
    std::istringstream parts{form};
    for (std::string part; parts >> part;) {
        words.push_back(choices.contains(part) ? dice.word(choices.at(part)) : part);
    }
    return words;
}

const Words corners_of_lua{
    "return {1, 2.9, -2.9, 'x', true, false, {ok = 'fine'}, {}, {{3}}, nil, 4}",
    "return redis.call('TIME')",
    "return redis.sha1hex(ARGV[1])",
    "return {err = 'MINE an error of its own'}",
    "return redis.error_reply('MINE another')",
    "return redis.status_reply('FINE')",
    "return {tostring(1790000000000001), string.format('%.0f', 1790000000000001)}",
    "redis.call('SET', KEYS[1], 1790000000000001) return redis.call('GET', KEYS[1])",
    "redis.call('SET', KEYS[1], 0.1) return redis.call('GET', KEYS[1])",
    "local reply = redis.call('SET', KEYS[1], 'v', 'NX') return {type(reply), reply}",
    "local a = 1\nreturn (ARGV[9]):sub(1)",

    "return redis.call('GET', {})",
    "return redis.pcall('SET', KEYS[1], false)",
    "return redis.call('NOSUCH')",
    "return redis.call('SUBSCRIBE', 'c')",
    "return {pcall(function() return redis.call('INCR', KEYS[1]) end)}",
    "return redis.call('PUBSUB', 'NUMSUB', '{k}c1')",
    "return redis.call('PUBLISH', '{k}c1', 'from a script')",
};

} // namespace

Words data_command(Dice& dice, std::int64_t now) {
    static const Words forms{"GET key",
                             "GET",
                             "SET key value",
                             "SET key value condition",
                             "SET key value KEEPTTL",
                             "SET key value condition PX ttl",
                             "SET key value PX ttl",
                             "SET key value PXAT time",
                             "SET key value EX ttl",
                             "SET key value PX",
                             "SET key value NX XX",
                             "DEL key",
                             "DEL key key",
                             "EXISTS key",
                             "EXISTS key key",
                             "PTTL key",
                             "PEXPIRE key ttl",
                             "PEXPIREAT key time",
                             "PEXPIREAT key past",
                             "PERSIST key",
                             "TYPE key",
                             "GETRANGE key index index",
                             "INCR key",
                             "DECR key",
                             "INCRBY key amount",
                             "APPEND key value",
                             "RPUSH key value value",
                             "LRANGE key index index",
                             "ZADD key score member",
                             "ZADD key score member score member",
                             "ZADD key comparison score member",
                             "ZADD key comparison comparison score member",
                             "ZADD key score member score",
                             "ZSCORE key member",
                             "ZREM key member member",
                             "ZCARD key",
                             "ZCOUNT key bound bound",
                             "ZRANGE key index index",
                             "ZRANGE key index index WITHSCORES",
                             "ZRANGEBYSCORE key bound bound",
                             "ZRANGEBYSCORE key bound bound WITHSCORES LIMIT index index",
                             "ZREMRANGEBYSCORE key bound bound",
                             "TIME",
                             "NOSUCH key value"};
    return fill(dice, dice.word(forms), now);
}

Words data_script(Dice& dice, std::int64_t now) {
    Words words{"EVAL", dice.word(corners_of_lua), "1", "{k}a", "an argument"};
    if (dice.one_in(4)) {
        return words;
    }
    words = {"EVAL", "local replies = {}\n", "1", "{k}a"};
    for (std::size_t left = 1 + dice.below(3); left > 0; --left) {
        const Words command = data_command(dice, now);
        words[1] += "replies[#replies + 1] = redis." + dice.word({"call", "pcall"}) +
                    "(unpack(ARGV, " + std::to_string(words.size() - 3) + ", " +
                    std::to_string(words.size() - 4 + command.size()) + "))\n";
        words.insert(words.end(), command.begin(), command.end());
    }
    words[1] += "return replies";
    return words;
}

Words all_channels() { return {"{k}c1", "{k}c2"}; }

Words subscription(Dice& dice) {
    return {dice.word({"SUBSCRIBE", "SSUBSCRIBE", "SUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE",
                       "SUNSUBSCRIBE"}),
            dice.word(all_channels())};
}

Words publication(Dice& dice) {
    const std::string channel = dice.word(all_channels());
    return dice.one_in(3) ? Words{"PUBSUB", dice.word({"NUMSUB", "SHARDNUMSUB"}), channel}
                          : Words{dice.word({"PUBLISH", "SPUBLISH"}), channel, "news"};
}

} // namespace agreement
