#pragma once

#include "sim/redis/world.hpp"

#include <span>

/// What a command is, and what its handler has to work with.
namespace sim::redis {

/// A handler throws this to answer with an error.
struct Refusal {
    std::string error;
};

inline constexpr const char* syntax_error = "ERR syntax error";
inline constexpr const char* no_cluster = "ERR This instance has cluster support disabled";
inline constexpr const char* not_an_integer = "ERR value is not an integer or out of range";

std::string lower_case(std::string_view word);
/// Accepts only the shortest spelling, as Redis does.
std::int64_t to_integer(std::string_view word, const char* complaint = not_an_integer);
/// A score in a reply, or a Lua number in a command.
std::string spell(double number, Version version);

/// One command, from a client or from its script.
struct Call {
    Step& step;
    Client& client;
    const Words& words;
    const Words* script = nullptr; ///< The EVAL that makes this call, if one does.

    [[nodiscard]] World& world() const { return step.world; }
    [[nodiscard]] Server& server() const { return step.server; }
    /// A word in lower case, or "" if the command has no such word.
    [[nodiscard]] std::string keyword(std::size_t index) const {
        return index < words.size() ? lower_case(words[index]) : "";
    }
    [[nodiscard]] Refusal wrong_arity() const;
    [[nodiscard]] Refusal unknown_subcommand() const;

    /// The entry of the key that is the command's second word.
    [[nodiscard]] const Entry* entry() const { return step.find(client.database, words[1]); }
    /// Its value, or null if there is no such key. Throws if it is of another type.
    template <class Value> [[nodiscard]] const Value* value() const {
        const Entry* const found = entry();
        if (found != nullptr && !std::holds_alternative<Value>(found->value)) {
            throw Refusal{"WRONGTYPE Operation against a key holding the wrong kind of value"};
        }
        return found != nullptr ? &std::get<Value>(found->value) : nullptr;
    }
    /// A copy of its value, or an empty one.
    template <class Value> [[nodiscard]] Value copy() const {
        const Value* const found = value<Value>();
        return found != nullptr ? *found : Value{};
    }
    void put(std::optional<Entry> next) const {
        step.put(client.database, words[1], std::move(next));
    }
    /// Changes its value, and keeps its expiry.
    template <class Value> void update(Value next) const {
        const Entry* const found = entry();
        put(Entry{std::move(next), found != nullptr ? found->expires_at : std::nullopt});
    }
};

enum Trait : unsigned {
    reads = 1U << 0U,  ///< Its keys are tracked.
    writes = 1U << 1U, ///< A replica refuses it.
    grows = 1U << 2U,  ///< A server that is out of memory refuses it.
    not_in_scripts = 1U << 3U,
    before_login = 1U << 4U,
    while_loading = 1U << 5U,
    while_subscribed = 1U << 6U,
    on_sentinels = 1U << 7U,
    only_on_sentinels = 1U << 8U,
    sharded = 1U << 9U, ///< It names shard channels in place of keys, and needs Redis 7.
    has_subcommands = 1U << 10U,
};

enum class KeyWords { none, second, all, counted };

struct Command {
    std::string_view name;
    int arity; ///< The number of words, or if it is negative, the least number.
    KeyWords keys;
    unsigned traits;
    Reply (*run)(const Call&);

    [[nodiscard]] bool has(unsigned any_of) const { return (traits & any_of) != 0; }
};

std::span<const Command> key_commands();
std::span<const Command> value_commands();
std::span<const Command> sorted_set_commands();
std::span<const Command> pubsub_commands();
std::span<const Command> script_commands();
std::span<const Command> connection_commands();
std::span<const Command> server_commands();
Reply wait_command(const Call& call);
Reply cluster_command(const Call& call);
Reply sentinel_command(const Call& call);

/// The positions from `start` to `stop`, as LRANGE and ZRANGE read them, as a half-open range.
std::pair<std::size_t, std::size_t> index_range(const Call& call, std::size_t size);

// dispatch.cpp

/// Null if this server has no such command.
const Command* find_command(const Call& call);
bool fits_arity(const Command& command, const Call& call);
/// The name under which an ACL forbids the call, if one does.
std::optional<std::string> forbidden(const Command& command, const Call& call);
std::optional<Redirect> redirect(const Command& command, const Call& call);
/// The error of a server that takes no writes just now.
std::optional<std::string> write_refusal(const Step& step);
inline constexpr const char* out_of_memory =
    "OOM command not allowed when used memory > 'maxmemory'.";
/// Runs a command that has passed the checks.
Reply invoke(const Command& command, const Call& call);
/// Checks and runs a client's command, as one step.
Reply dispatch(World& world, Client& client, const Words& words);

} // namespace sim::redis
