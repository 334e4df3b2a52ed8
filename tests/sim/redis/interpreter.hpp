#pragma once

#include "sim/redis/host.hpp"

#include <memory>
#include <span>

struct lua_State;

namespace sim::redis {

/// Lua 5.1 with the `redis` table. Scripts can keep no state, so all servers share one. With
/// REDLOCK_LUA_5_4 defined, it is the Lua of Dragonfly and Garnet.
class Interpreter {
public:
    /// What a running script needs of its server.
    class Server {
    public:
        virtual ~Server() = default;
        /// Runs the command of a `redis.call` or `redis.pcall` on that line of the script.
        virtual Reply call(const Words& words, int line) = 0;
        /// The error for a call with an argument that is neither a string nor a number.
        virtual Reply bad_argument(int line) = 0;
        /// A number as an argument of a command.
        [[nodiscard]] virtual std::string spell(double number) const = 0;
    };

    /// An error that ended a script.
    struct Failure {
        std::string text{};
        int line = 0;
        bool from_command = false;
    };

    Interpreter();

    /// Returns the script's digest.
    std::variant<std::string, Failure> compile(const std::string& script);
    /// Runs a script that has been compiled.
    std::variant<Reply, Failure> run(const std::string& digest, std::span<const std::string> keys,
                                     std::span<const std::string> arguments, Server& server);

private:
    static Interpreter& of(lua_State* lua);
    static int call(lua_State* lua);
    static int protected_call(lua_State* lua);
    static int note_failure(lua_State* lua);
    Reply run_command();

    std::unique_ptr<lua_State, void (*)(lua_State*)> lua_;
    std::map<std::string, std::string, std::less<>> digests_; ///< By the script's text.
    Server* server_ = nullptr;
    std::string raised_; ///< The last error that `redis.call` raised.
    Failure failure_;
};

} // namespace sim::redis
