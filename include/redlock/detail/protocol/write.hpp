#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/text.hpp>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// `Guard::write`: the user's commands, which run only while the key holds the token.
namespace redlock::detail {

using Commands = std::vector<std::vector<std::string>>;

/// How a message refers to the command at `index`.
inline std::string describe_command(std::size_t index, std::string_view name,
                                    std::string_view key) {
    return "command " + std::to_string(index + 1) + " (" + in_quotes(name) + " on " +
           in_quotes(key) + ')';
}

/// Throws `std::invalid_argument` unless a hold of `config` can run `commands`. The server does
/// nothing else while it runs them, and its Lua takes only so many arguments.
inline void check_write(const LockConfig& config, const Commands& commands, bool in_cluster) {
    require_argument(config.topology != Topology::quorum,
                     "write() cannot use a quorum, whose servers share no data");
    require_argument(!config.kind.shared(),
                     "write() needs an exclusive hold, and not a reader's or a permit");
    require_argument(commands.size() <= 10'000, "a write has more than 10,000 commands");
    std::size_t words = 0;
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < commands.size(); ++index) {
        const std::vector<std::string>& command = commands[index];
        require_argument(command.size() >= 2, "each command of a write needs a name and a key");
        const char* const fault =
            command.size() > 5'000     ? " has more than 5,000 words"
            : command[1] == config.key ? " would change the lock's own key"
            : in_cluster && slot_of(command[1]) != slot_of(config.key)
                ? " is in another Cluster slot than the lock; give both keys one hash tag, as in "
                  "\"{stock}:lock\" and \"{stock}:count\""
                : nullptr;
        if (fault != nullptr) {
            throw std::invalid_argument{
                "redlock: " + describe_command(index, command[0], command[1]) + fault};
        }
        words += command.size();
        for (const std::string& word : command) {
            bytes += word.size();
        }
    }
    require_argument(words <= 100'000, "a write has more than 100,000 words");
    require_argument(bytes <= std::size_t{16} << 20U, "a write is longer than 16 MiB");
}

/// The keys are the lock's and each command's. After the token, each command has the number of its
/// words but the key, and those words. Replies 0 if the hold is not ours, and otherwise {1}, or
/// {1, the number of the command that failed, its error, its name}.
inline Request write_request(const LockConfig& config, std::string_view token,
                             const Commands& commands) {
    static constinit ScriptSource source{lua::basics, R"lua(
        if peek('GET', key) ~= token then return 0 end
        local at = 2
        for index = 2, #KEYS do
            local last = at + tonumber(ARGV[at])
            local reply = redis.pcall(ARGV[at + 1], KEYS[index], unpack(ARGV, at + 2, last))
            if type(reply) == 'table' and reply.err then
                -- A replica has changed nothing, and the Client can look for the master.
                if index == 2 and reply.err:find('READONLY You') then return reply end
                return {1, index - 1, reply.err, ARGV[at + 1]}
            end
            at = last + 1
        end
        return {1}
    )lua"};
    Request request{.script = source.script(),
                    .keys = 1 + commands.size(),
                    .words = {config.key},
                    .repeatable = false,
                    .replicas = config.replicas,
                    .grants = true};
    for (const std::vector<std::string>& command : commands) {
        request.words.add(command[1]);
    }
    request.words.add(token);
    for (const std::vector<std::string>& command : commands) {
        request.words.add(std::to_string(command.size() - 1));
        request.words.add(command[0]);
        for (std::size_t index = 2; index < command.size(); ++index) {
            request.words.add(command[index]);
        }
    }
    return request;
}

} // namespace redlock::detail
