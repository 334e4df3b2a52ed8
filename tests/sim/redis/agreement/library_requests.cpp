// The library's real scripts, with random arguments of the kind that it sends.

#include "sim/redis/agreement/programs.hpp"

#include <redlock/detail/protocol/adopt.hpp>
#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/write.hpp>

namespace agreement {
namespace {

using namespace redlock::detail;

std::string companion(std::string_view purpose) {
    return lock_key + companion_suffix(lock_key, purpose);
}

std::string token_of(std::size_t actor) {
    return std::string(32, static_cast<char>('a' + actor)) + (actor % 4 == 3 ? ":" : "+") + "owner";
}

/// An actor always wants the same kind of hold, so that its requests follow on from each other.
Kind kind_of(std::size_t actor, bool permits) {
    if (permits) {
        return actor == 0 ? Kind::exclusive() : Kind::permit(3, actor == 1 ? 2 : 1);
    }
    return actor < 2 ? Kind::reader() : actor == 2 ? Kind::writer() : Kind::exclusive();
}

Request check_in(Dice& dice, const LockConfig& config, const std::string& token, std::int64_t now) {
    const std::string ticket = dice.one_in(6) ? std::to_string(now * 1000 - 500'000) : "0";
    QueueEntry waiter{token, ticket, "", Millis{dice.pick({1000, 2000})}};
    if (dice.one_in(4)) {
        const std::string name = (config.kind.shared() ? "poller " : "writer ") + token;
        waiter.name = dice.one_in(2) ? std::string_view{name} : "";
        return check_in_request(config, token, waiter);
    }
    std::string address = dice.word({"p", "s"}) + "7" + dice.word(all_channels()).substr(3);
    if (EarlyClaim::possible(config) && !dice.one_in(3)) {
        address = EarlyClaim{}.next_address(config, token, address, true);
        waiter.claim_for = dice.one_in(3) ? Millis{0} : EarlyClaim::window(config);
    }
    waiter.wake_address = address;
    return check_in_request(config, token, waiter);
}

Commands guarded_commands(Dice& dice, std::int64_t now) {
    Commands commands;
    for (const std::size_t count = dice.below(4); commands.size() < count;) {
        if (Words command = data_command(dice, now); command.size() >= 2) {
            commands.push_back(std::move(command));
        }
    }
    return commands;
}

Request any_request(Dice& dice, std::int64_t now) {
    const std::size_t actor = dice.below(5);
    const std::string token = token_of(actor);
    const std::string other = token_of(dice.below(5));
    const bool permits = now / 20'000 % 3 == 0;
    const LockConfig config{
        lock_key,
        kind_of(actor, permits),
        {.ttl = Millis{dice.pick({300, 3000})},
         .waiting = dice.one_in(8) ? redlock::Waiting::poll : redlock::Waiting::queue},
        Topology::master};
    switch (dice.below(38)) {
    case 0: return set_request(config, token);
    case 1: return watchful_set_request(config, token);
    case 2: return renew_request(config, token, config.ttl);
    case 3: return verify_request(config, token);
    case 4: return linger_request(config, token, Millis{200});
    case 5: return force_release_request(config);
    case 6: return inspect_request(config);
    case 7: return adopt_request(config, token, other);
    case 8:
        return downgrade_request({lock_key, Kind::reader(), {}, Topology::master}, token, other);
    case 9: return fence_request(config, token, companion("fence"), dice.word({"0", "12"}));
    case 10: return unchecked_fence_request(config, companion("fence"));
    case 11: return inspect_request(config, Detail::summary);
    case 12: return revoke_request(config, token);
    case 13: return forget_age_request(config, token);
    case 14:
    case 15: return record_age_request(config, token, Millis{100}, config.ttl);
    case 16:
    case 17: return write_request(config, token, guarded_commands(dice, now));
    default: break;
    }
    return dice.one_in(2) ? check_in(dice, config, token, now)
                          : release_request(config, token, dice.one_in(3) ? token : "");
}

} // namespace

Words all_keys() {
    return {"{k}a",
            "{k}b",
            "{k}c",
            lock_key,
            companion("queue"),
            companion("fence"),
            companion("since")};
}

Words library_request(Dice& dice, std::int64_t now) {
    Request request = any_request(dice, now);
    if (request.companion_optional && dice.one_in(10)) {
        request.drop_companion();
    }
    Words words;
    if (request.script != nullptr) {
        words = dice.one_in(8) ? Words{"EVAL", request.script->text}
                               : Words{"EVALSHA", request.script->digest};
        words.push_back(std::to_string(request.keys));
    }
    for (std::size_t index = 0; index < request.words.size(); ++index) {
        words.emplace_back(request.words[index]);
    }
    return words;
}

} // namespace agreement
