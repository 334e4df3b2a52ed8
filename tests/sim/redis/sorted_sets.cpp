// The commands for sorted sets.

#include "sim/redis/commands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace sim::redis {
namespace {

using Ranking = std::vector<std::pair<double, std::string>>;

double to_score(const std::string& word, const char* complaint) {
    char* end = nullptr;
    const double score = std::strtod(word.c_str(), &end);
    if (word.empty() || word.front() == ' ' || end != word.c_str() + word.size() ||
        std::isnan(score)) {
        throw Refusal{complaint};
    }
    return score;
}

/// The members in order.
Ranking ranking(const Call& call) {
    Ranking members;
    if (const auto* const set = call.value<SortedSet>()) {
        for (const auto& [member, score] : *set) {
            members.emplace_back(score, member);
        }
    }
    std::sort(members.begin(), members.end());
    return members;
}

/// The members with scores from the command's third word to its fourth, in order.
Ranking ranking_by_score(const Call& call) {
    const auto bound = [](const std::string& word, double inwards) {
        const bool open = word.starts_with('(');
        const double score = to_score(word.substr(open ? 1 : 0), "ERR min or max is not a float");
        return open ? std::nextafter(score, inwards) : score;
    };
    const double least = bound(call.words[2], HUGE_VAL);
    const double most = bound(call.words[3], -HUGE_VAL);
    Ranking members = ranking(call);
    std::erase_if(members,
                  [&](const auto& member) { return member.first < least || member.first > most; });
    return members;
}

Reply listing(const Call& call, std::span<const Ranking::value_type> members, bool with_scores) {
    Reply reply = array({});
    for (const auto& [score, member] : members) {
        reply.items.push_back(text(member));
        if (with_scores) {
            reply.items.push_back(text(spell(score, call.server().settings.version)));
        }
    }
    return reply;
}

Reply remove_members(const Call& call, std::span<const std::string> members) {
    auto set = call.copy<SortedSet>();
    std::size_t removed = 0;
    for (const std::string& member : members) {
        removed += set.erase(member);
    }
    if (removed > 0 && set.empty()) {
        call.put(std::nullopt);
    } else if (removed > 0) {
        call.update(std::move(set));
    }
    return count(removed);
}

Reply zadd(const Call& call) {
    Names options;
    std::size_t index = 2;
    for (std::string word; word = call.keyword(index),
                           word == "nx" || word == "xx" || word == "gt" || word == "lt";) {
        options.insert(word);
        ++index;
    }
    if (index == call.words.size() || (call.words.size() - index) % 2 != 0) {
        throw Refusal{syntax_error};
    }
    if (options.contains("nx") && options.contains("xx")) {
        throw Refusal{"ERR XX and NX options at the same time are not compatible"};
    }
    if (options.size() - options.count("xx") > 1) {
        throw Refusal{"ERR GT, LT, and/or NX options at the same time are not compatible"};
    }
    Ranking given;
    for (; index < call.words.size(); index += 2) {
        given.emplace_back(to_score(call.words[index], "ERR value is not a valid float"),
                           call.words[index + 1]);
    }
    auto set = call.copy<SortedSet>();
    const std::size_t size = set.size();
    bool changed = false;
    for (const auto& [score, member] : given) {
        const auto old = set.find(member);
        if (old == set.end() ? !options.contains("xx")
                             : !options.contains("nx") && score != old->second &&
                                   !options.contains(score < old->second ? "gt" : "lt")) {
            set[member] = score;
            changed = true;
        }
    }
    if (changed) {
        call.update(set);
    }
    return count(set.size() - size);
}

Reply zscore(const Call& call) {
    const auto* const set = call.value<SortedSet>();
    if (set == nullptr || !set->contains(call.words[2])) {
        return {};
    }
    return text(spell(set->at(call.words[2]), call.server().settings.version));
}

Reply zrange(const Call& call) {
    const bool with_scores = call.keyword(4) == "withscores";
    if (call.words.size() != (with_scores ? 5 : 4)) {
        throw Refusal{syntax_error};
    }
    index_range(call, 0); // A bad number is reported before a wrong type.
    const Ranking members = ranking(call);
    const auto [first, end] = index_range(call, members.size());
    return listing(call, std::span{members}.subspan(first, end - first), with_scores);
}

Reply zrangebyscore(const Call& call) {
    bool with_scores = false;
    // A negative offset skips everything, and a negative limit is none.
    std::size_t offset = 0;
    std::size_t limit = SIZE_MAX;
    for (std::size_t index = 4; index < call.words.size(); ++index) {
        if (call.keyword(index) == "withscores") {
            with_scores = true;
        } else if (call.keyword(index) == "limit" && index + 2 < call.words.size()) {
            offset = static_cast<std::size_t>(to_integer(call.words[++index]));
            limit = static_cast<std::size_t>(to_integer(call.words[++index]));
        } else {
            throw Refusal{syntax_error};
        }
    }
    const Ranking members = ranking_by_score(call);
    const auto rest = std::span{members}.subspan(std::min(offset, members.size()));
    return listing(call, rest.first(std::min(limit, rest.size())), with_scores);
}

Reply zremrangebyscore(const Call& call) {
    Words members;
    for (const auto& [score, member] : ranking_by_score(call)) {
        members.push_back(member);
    }
    return remove_members(call, members);
}

Reply zrem(const Call& call) { return remove_members(call, std::span{call.words}.subspan(2)); }
Reply zcard(const Call& call) { return count(call.copy<SortedSet>().size()); }
Reply zcount(const Call& call) { return count(ranking_by_score(call).size()); }

} // namespace

std::span<const Command> sorted_set_commands() {
    static constexpr std::array commands{
        Command{"zadd", -4, KeyWords::second, writes | grows, zadd},
        Command{"zscore", 3, KeyWords::second, reads, zscore},
        Command{"zrange", -4, KeyWords::second, reads, zrange},
        Command{"zrangebyscore", -4, KeyWords::second, reads, zrangebyscore},
        Command{"zremrangebyscore", 4, KeyWords::second, writes, zremrangebyscore},
        Command{"zrem", -3, KeyWords::second, writes, zrem},
        Command{"zcard", 2, KeyWords::second, reads, zcard},
        Command{"zcount", 4, KeyWords::second, reads, zcount},
    };
    return commands;
}

} // namespace sim::redis
