// EVAL, and the checks that Redis makes of each command in a script.

#include "sim/redis/commands.hpp"

#include <array>

namespace sim::redis {
namespace {

class RunningScript final : public Interpreter::Server {
public:
    explicit RunningScript(const Call& eval) : eval_{eval}, settings_{eval.server().settings} {}

    Reply call(const Words& words, int line) override {
        const Call call{eval_.step, eval_.client, words, &eval_.words};
        const Command* const command = find_command(call);
        const auto refusal = objection(command, call);
        Reply reply = refusal ? refuse(*refusal, line) : invoke(*command, call);
        has_written_ = has_written_ || (!refusal && command->has(writes));
        if (call.world().host.tracing()) {
            call.world().trace(call.server(), "    " + describe(words) + " -> " + describe(reply));
        }
        return reply;
    }

    Reply bad_argument(int line) override {
        return refuse(old() ? "ERR Lua redis() command arguments must be strings or integers"
                            : "ERR Lua redis lib command arguments must be strings or integers",
                      line);
    }

    [[nodiscard]] std::string spell(double number) const override {
        return redis::spell(number, settings_.version);
    }

private:
    [[nodiscard]] bool old() const { return settings_.version == Version::v6_2; }

    /// Redis 6.2 puts the line first, so that the error's code is buried.
    [[nodiscard]] Reply refuse(const std::string& refusal, int line) const {
        if (!old()) {
            return error(refusal);
        }
        return error("@user_script: " + std::to_string(line) + ": " +
                     (refusal.starts_with("ERR ") ? refusal.substr(4) : '-' + refusal));
    }

    [[nodiscard]] std::optional<std::string> objection(const Command* command,
                                                       const Call& call) const {
        const std::string script = old() ? "Lua script" : "script";
        if (command == nullptr) {
            return "ERR Unknown Redis command called from " + script;
        }
        if (!fits_arity(*command, call)) {
            return "ERR Wrong number of args calling Redis command " +
                   std::string{old() ? "From " : "from "} + script;
        }
        if (command->has(not_in_scripts)) {
            return old() ? "ERR This Redis command is not allowed from scripts"
                         : "ERR This Redis command is not allowed from script";
        }
        if (const auto name = forbidden(*command, call)) {
            return settings_.version == Version::v8
                       ? "ERR ACL failure in script: User " + settings_.user +
                             " has no permissions to run the '" + *name + "' command"
                       : "ERR The user executing the script can't run this command or subcommand";
        }
        // Redis 6.2 lets a script write whatever min-replicas-to-write says.
        const bool checked = command->has(writes) && (!old() || call.server().master);
        if (auto refusal = checked ? write_refusal(call.step) : std::nullopt) {
            return refusal;
        }
        // A script is never stopped halfway for want of memory.
        if (command->has(grows) && settings_.out_of_memory && !call.server().master &&
            !has_written_) {
            return out_of_memory;
        }
        if (const auto elsewhere = redirect(*command, call)) {
            return not_local(elsewhere->kind, call);
        }
        return std::nullopt;
    }

    [[nodiscard]] std::string not_local(Redirect::Kind kind, const Call& call) const {
        if (settings_.version == Version::v8 && kind == Redirect::Kind::try_again) {
            return "ERR Unable to execute command '" + call.keyword(0) +
                   "' in script because undeclared keys were accessed during rehashing of the slot";
        }
        if (settings_.version == Version::v8 && kind == Redirect::Kind::cross_slot) {
            return "ERR Command '" + call.keyword(0) +
                   "' in script attempted to access keys that don't hash to the same slot";
        }
        return std::string{old() ? "ERR Lua script" : "ERR Script"} + " attempted to " +
               (kind == Redirect::Kind::down ? "execute a command while the cluster is down"
                                             : "access a non local key in a cluster node");
    }

    const Call& eval_;
    const Settings& settings_;
    bool has_written_ = false;
};

std::string load_script(const Call& call, const std::string& script) {
    const auto compiled = call.world().interpreter.compile(script);
    if (const auto* const failure = std::get_if<Interpreter::Failure>(&compiled)) {
        throw Refusal{"ERR Error compiling script (new function): " + failure->text};
    }
    return *call.server().scripts.insert(std::get<std::string>(compiled)).first;
}

Reply eval(const Call& call) {
    const bool old = call.server().is(Version::v6_2);
    const std::int64_t keys = to_integer(call.words[2]);
    if (keys < 0 || keys > std::ssize(call.words) - 3) {
        throw Refusal{keys < 0 ? "ERR Number of keys can't be negative"
                               : "ERR Number of keys can't be greater than number of args"};
    }
    const std::string digest =
        call.keyword(0) == "eval" ? load_script(call, call.words[1]) : call.keyword(1);
    if (!call.server().scripts.contains(digest)) {
        throw Refusal{"NOSCRIPT No matching script. Please use EVAL."};
    }
    const auto rest = std::span{call.words}.subspan(3);
    const auto split = static_cast<std::size_t>(keys);
    RunningScript running{call};
    auto outcome =
        call.world().interpreter.run(digest, rest.first(split), rest.subspan(split), running);
    if (auto* const reply = std::get_if<Reply>(&outcome)) {
        return std::move(*reply);
    }
    const auto& failure = std::get<Interpreter::Failure>(outcome);
    const std::string place = "@user_script:" + std::to_string(failure.line);
    if (old) {
        return error("ERR Error running script (call to f_" + digest + "): " + place + ": " +
                     failure.text);
    }
    return error((failure.from_command ? "" : "ERR ") + failure.text + " script: " + digest +
                 ", on " + place + '.');
}

Reply script(const Call& call) {
    if (call.keyword(1) == "load" && call.words.size() == 3) {
        return text(load_script(call, call.words[2]));
    }
    if (call.keyword(1) != "flush") {
        throw call.unknown_subcommand();
    }
    call.server().scripts.clear();
    return ok();
}

} // namespace

std::span<const Command> script_commands() {
    static constexpr std::array commands{
        Command{"evalsha", -3, KeyWords::counted, not_in_scripts, eval},
        Command{"eval", -3, KeyWords::counted, not_in_scripts, eval},
        Command{"script", -2, KeyWords::none, not_in_scripts | has_subcommands, script},
    };
    return commands;
}

} // namespace sim::redis
