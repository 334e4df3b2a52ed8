#pragma once

#include <redlock/detail/fake/key.hpp>
#include <redlock/detail/protocol/adopt.hpp>
#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/write.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace redlock::detail {

/// What a `testing::Fake` stores beside its keys.
struct FakeData {
    std::int64_t last_fence = 0;
    Commands writes; ///< What `Guard::write` has run.
};

/// Does to a `FakeKey` what one request's script would do to a server, and gives the same reply.
class FakeScript {
public:
    FakeScript(const Request& request, FakeKey& key, FakeData& data) noexcept
        : request_{request}, key_{key}, data_{data} {}

    /// Nothing if it is not a request about a lock.
    std::optional<Reply> run() {
        if (request_.script == nullptr) {
            return request_.words[0] == "SET" ? std::optional{set(word(2), word(5))} : std::nullopt;
        }
        const auto& known = immortal<Table>().by_digest;
        const auto found = known.find(request_.script->digest);
        return found == known.end() ? std::nullopt : std::optional{(this->*found->second)()};
    }

private:
    /// Each script is recognised by the digest of a sample request.
    struct Table {
        Table() {
            const LockConfig plain{"k", Kind::exclusive(), {}, Topology::context};
            const auto add = [this](const Request& sample, Reply (FakeScript::*action)()) {
                by_digest.emplace(sample.script->digest, action);
            };
            add(check_in_request(plain, "", {}), &FakeScript::check_in);
            add(release_request(plain, ""), &FakeScript::release);
            add(release_request(plain, "", "waiter"), &FakeScript::release);
            add(linger_request(plain, "", {}), &FakeScript::linger);
            add(renew_request(plain, "", {}), &FakeScript::renew);
            add(verify_request(plain, ""), &FakeScript::verify);
            add(adopt_request(plain, "", ""), &FakeScript::adopt);
            add(downgrade_request(plain, "", ""), &FakeScript::downgrade);
            add(fence_request(plain, "", "", ""), &FakeScript::fence);
            add(inspect_request(plain), &FakeScript::inspect);
            add(force_release_request(plain), &FakeScript::force_release);
            add(revoke_request(plain, ""), &FakeScript::revoke);
            add(write_request(plain, "", {}), &FakeScript::write);
        }

        std::map<std::string, Reply (FakeScript::*)()> by_digest;
    };

    [[nodiscard]] std::string word(std::size_t index) const {
        return index < request_.words.size() ? std::string{request_.words[index]} : "";
    }

    /// The script's ARGV[index].
    [[nodiscard]] std::string arg(std::size_t index) const {
        return word(request_.keys + index - 1);
    }
    [[nodiscard]] std::string token() const { return arg(1); }
    [[nodiscard]] std::string mode() const { return arg(2).empty() ? "x" : arg(2); }
    static Duration millis(const std::string& digits) { return Millis{std::stoll(digits)}; }
    static Reply answer(bool yes) { return {.number = yes ? 1 : 0}; }

    Reply set(const std::string& token, const std::string& ttl) {
        const bool free = !key_.taken();
        if (free) {
            key_.admit(token, {"x"}, millis(ttl));
        }
        return answer(free);
    }

    Reply check_in() {
        const Duration ttl = millis(arg(3));
        const std::string name = arg(4);
        const FakeKey::Want want{mode(), mode() == "x" || arg(8).empty() ? 1 : std::stoi(arg(8))};
        if (key_.holds("next " + name, want.mode)) {
            key_.move("next " + name, token(), ttl);
        }
        if (key_.holds(token(), want.mode)) {
            key_.prolong(token(), ttl);
            return answer(true);
        }
        key_.serve(name);
        const FakeKey::Waiter* const first = key_.first();
        const bool barrier = !name.empty() && name != token() && want.mode == "x";
        const bool our_turn = first == nullptr || first->name == name;
        if ((our_turn || barrier) && key_.has_room(want)) {
            key_.admit(token(), want, ttl);
            key_.dequeue(name);
            key_.serve();
            return answer(true);
        }
        const bool polls = (first != nullptr && first->barrier) || (our_turn && !key_.hands_over());
        const std::string obstacle = key_.obstacle();
        const std::int64_t ticket =
            name.empty()
                ? 0
                : key_.enqueue({name, want, arg(6), Clock::now() + millis(arg(7)), barrier},
                               std::stoll(arg(5)));
        return {.items = {{},
                          {.number = ticket},
                          {.number = key_.soonest_end()},
                          {.number = polls ? 1 : 0},
                          {.number = key_.micros()},
                          {.text = obstacle}}};
    }

    Reply release() {
        const bool held = key_.holds(token(), mode()) && key_.remove(token());
        key_.remove("next " + token());
        key_.remove("next " + arg(3));
        const bool waited = key_.dequeue(arg(3)) != 0;
        key_.serve();
        if (waited && !key_.hands_over()) {
            key_.wake_first();
        }
        return answer(held);
    }

    Reply linger() {
        const bool held = key_.holds(arg(3), mode());
        if (held) {
            key_.move(arg(3), token(), std::min(millis(arg(4)), key_.left_to(arg(3))));
            key_.wake_first();
        }
        return answer(held);
    }

    Reply verify() { return answer(key_.holds(token(), mode())); }

    Reply renew() {
        const bool held = key_.holds(token(), mode());
        if (held) {
            key_.prolong(token(), millis(arg(3)));
        }
        return answer(held);
    }

    Reply adopt() {
        if (key_.holds(arg(4), mode())) {
            key_.move(arg(4), token(), key_.left_to(arg(4)));
        }
        return renew();
    }

    Reply downgrade() {
        if (key_.holds(arg(4), "x")) {
            key_.remove_all();
            key_.admit(token(), {mode()}, millis(arg(3)));
            key_.serve();
        }
        return renew();
    }

    Reply fence() { return {.number = key_.holds(token(), mode()) ? ++data_.last_fence : 0}; }

    Reply inspect() { return key_.describe(); }

    Reply force_release() {
        const bool existed = key_.taken();
        key_.remove_all();
        key_.serve();
        return answer(existed);
    }

    Reply revoke() {
        const bool held = key_.remove(token());
        key_.serve();
        return answer(held);
    }

    Reply write() {
        if (!key_.holds(token(), "x")) {
            return answer(false);
        }
        for (std::size_t index = 1, at = 2; index < request_.keys; ++index) {
            const std::size_t last = at + std::stoul(arg(at));
            std::vector<std::string> command{arg(at + 1), word(index)};
            for (at += 2; at <= last; ++at) {
                command.push_back(arg(at));
            }
            data_.writes.push_back(std::move(command));
        }
        return answer(true);
    }

    const Request& request_;
    FakeKey& key_;
    FakeData& data_;
};

} // namespace redlock::detail
