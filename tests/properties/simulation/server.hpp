#pragma once

#include "properties/simulation/dice.hpp"

#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/release.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace simulation {

/// What a request asks of the server.
enum class Verb { set, check_in, release, force_release, renew, fence, unchecked_fence, inspect };

inline Verb verb_of(const Request& request) {
    static const std::map<const Script*, Verb> verbs = [] {
        const LockConfig plain{"k", Kind::exclusive(), {}, Topology::context};
        return std::map<const Script*, Verb>{
            {nullptr, Verb::set},
            {watchful_set_request(plain, "").script, Verb::set},
            {check_in_request(plain, "", {}).script, Verb::check_in},
            {release_request(plain, "").script, Verb::release},
            {release_request(plain, "", "waiter").script, Verb::release},
            {force_release_request(plain).script, Verb::force_release},
            {renew_request(plain, "", 1s).script, Verb::renew},
            {fence_request(plain, "", "", "").script, Verb::fence},
            {unchecked_fence_request(plain, "").script, Verb::unchecked_fence},
            {inspect_request(plain).script, Verb::inspect}};
    }();
    return verbs.at(request.script);
}

/// What a script finds in `ARGV[number]`, or nothing.
inline std::string argument(const Request& request, std::size_t number) {
    const std::size_t index = request.keys + number - (request.script != nullptr ? 1 : 0);
    return std::string{index < request.words.size() ? request.words[index] : ""};
}

inline std::string token_of(const Request& request) { return argument(request, 1); }

inline bool is_attempt(const Request& request) {
    return verb_of(request) == Verb::set || verb_of(request) == Verb::check_in;
}

/// What the server has for one call.
struct Stored {
    struct Place {
        std::string wake_address;
        Time claims_until;
    };

    std::map<std::string, Time> holds;        ///< When each ends, by token.
    std::map<std::string, Time> reservations; ///< When each ends, by the waiter's name.
    std::map<std::string, Place> places;      ///< By the waiter's name. They never expire here.
};

/// What the scripts do for the call under test. Its rivals are left to chance.
class Server {
public:
    Server(Dice& dice, const LockConfig& config, const Time& now)
        : counters(config.topology == Topology::quorum ? 3 : 1), dice_{dice}, config_{config},
          now_{now} {}

    Result run(const Request& request) {
        expire();
        const std::string token = token_of(request);
        switch (verb_of(request)) {
        case Verb::set: return has_room() ? hold(token, config_.ttl) : refusal(false);
        case Verb::check_in: return check_in(request);
        case Verb::release: return release(request);
        case Verb::force_release: ++forced; return number(1);
        case Verb::renew:
            return stored.holds.contains(token) ? hold(token, millis(request, 3)) : number(0);
        case Verb::fence: return stored.holds.contains(token) ? draw(request) : number(0);
        case Verb::unchecked_fence: return draw(request);
        case Verb::inspect: break;
        }
        return {};
    }

    /// A rival releases the key to our waiter, if it has one. Returns the message's proof, which is
    /// empty for a reservation; or nothing if no message is published.
    std::optional<std::string> hand_over() {
        expire();
        const bool is_barrier = config_.kind.bars_readers && !config_.queued;
        if (stored.places.empty() || !stored.holds.empty() || is_barrier) {
            return std::nullopt;
        }
        const auto [name, place] = *stored.places.begin();
        const bool claims = claim_stands();
        stored.places.erase(name);
        if (claims) {
            hold(name, config_.ttl);
            return proof_for(name, place.wake_address);
        }
        stored.reservations[name] = now_ + 1s;
        return place.wake_address.empty() ? std::nullopt : std::optional<std::string>{""};
    }

    [[nodiscard]] bool claim_stands() const {
        return !stored.places.empty() && now_ < stored.places.begin()->second.claims_until;
    }

    /// What the grant of a check-in says, as docs/format.md gives it.
    static std::string proof_for(const std::string& token, const std::string& wake_address) {
        const std::size_t from = 1 + ClaimDigits::until;
        return sha1_hex(token.substr(0, 32) +
                        wake_address.substr(from, wake_address.find(':') - from));
    }

    /// A holder draws a fence on a majority, and writes at least `floor` there.
    Result draw(std::int64_t floor) {
        Result result{.yes = true};
        const std::size_t absent = counters.size() == 1 ? 1 : dice_.below(counters.size() + 1);
        for (std::size_t index = 0; index < counters.size(); ++index) {
            if (std::int64_t& counter = counters[index]; index != absent) {
                counter = floor > 0 ? std::max(counter, floor) : counter + 1;
                (counters.size() == 1 ? result.reply : result.replies.emplace_back()) = {
                    Reply::Type::number, counter};
            }
        }
        return result;
    }

    void expire() {
        const auto ended = [this](const auto& entry) { return entry.second <= now_; };
        std::erase_if(stored.holds, ended);
        std::erase_if(stored.reservations, ended);
    }

    Stored stored;
    std::vector<std::int64_t> counters; ///< The fence counter of each server.
    int released = 0;                   ///< How many holds a release has removed.
    int forced = 0;                     ///< How often a forced release has run.

private:
    static Result number(std::int64_t value) {
        return {.reply = {Reply::Type::number, value}, .yes = value > 0};
    }

    static Millis millis(const Request& request, std::size_t number) {
        return Millis{parse_number(argument(request, number), 0, 1'000'000'000).value_or(0)};
    }

    bool has_room() {
        const bool ours = !stored.holds.empty() || !stored.reservations.empty();
        return (config_.kind.shared() || !ours) && dice_.chance(free_percent_);
    }

    Result hold(const std::string& token, Millis ttl) {
        stored.holds[token] = std::max(stored.holds[token], now_ + ttl);
        return number(1);
    }

    Result draw(const Request& request) { return draw(std::stoll(argument(request, 3))); }

    Result check_in(const Request& request) {
        const std::string token = token_of(request);
        const std::string name = argument(request, 4);
        const bool queues = request.keys == 2 && !name.empty();
        if (stored.reservations.erase(name) > 0 || stored.holds.contains(token) || has_room()) {
            stored.places.erase(queues ? name : "");
            return hold(token, millis(request, 3));
        }
        if (queues) {
            stored.places[name] = {argument(request, 6), now_ + millis(request, 8)};
        }
        return refusal(queues);
    }

    Result release(const Request& request) {
        const std::string token = token_of(request);
        const std::string name = argument(request, 3);
        stored.places.erase(request.keys == 2 ? name : "");
        stored.reservations.erase(token);
        stored.reservations.erase(name);
        const bool held = stored.holds.erase(token) > 0;
        released += held ? 1 : 0;
        return number(held ? dice_.one_of({1, 2}) : 0);
    }

    /// The fields of an `Advice`.
    Result refusal(bool queued) {
        Result result{.reply = {Reply::Type::array}};
        for (const int field : {0, queued ? 77 : 0, queued ? dice_.one_of({-1, 5, 30'000}) : -1,
                                queued ? dice_.one_of({0, 0, 0, 0, 1, 2}) : 1, queued ? 1 : 0}) {
            result.reply.items.push_back({Reply::Type::number, field});
        }
        const std::string rival(32, dice_.one_of({'a', 'b', 'c'}));
        result.reply.items.push_back({Reply::Type::text, 0, rival + dice_.one_of({'+', '+', ':'})});
        return result;
    }

    Dice& dice_;
    const LockConfig& config_;
    const Time& now_;
    int free_percent_ = dice_.one_of({0, 0, 10, 50});
};

} // namespace simulation
