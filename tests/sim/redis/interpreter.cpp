#include "sim/redis/interpreter.hpp"

#include "sim/redis/resp.hpp"

#include <redlock/detail/protocol/script.hpp>

#ifdef REDLOCK_LUA_5_4
#include <lua5.4/lua.hpp>
#else
#include <lua5.1/lua.hpp>
#endif

#include <cstdlib>
#include <stdexcept>

namespace sim::redis {
namespace {

#ifdef REDLOCK_LUA_5_4
/// Dragonfly and Garnet have Lua 5.4, which tells 1 from 1.0. Dragonfly makes a string of a float
/// that a script returns, and Garnet spells a number in a command as `tostring` does.
constexpr bool has_integers = true;
bool is_float(lua_State* lua, int index) { return lua_isinteger(lua, index) == 0; }
void open_library(lua_State* lua, const luaL_Reg& library) {
    luaL_requiref(lua, library.name, library.func, 1);
    lua_pop(lua, 1);
}
#else
constexpr bool has_integers = false;
bool is_float(lua_State* /*lua*/, int /*index*/) { return false; }
void open_library(lua_State* lua, const luaL_Reg& library) {
    lua_pushcfunction(lua, library.func);
    lua_call(lua, 0, 0);
}
#endif

/// Takes away what Redis does not offer, and what would make a run depend on more than its seed.
constexpr const char* sandbox = R"lua(
    dofile, loadfile, print, math.random, math.randomseed = nil
    function redis.error_reply(text) return {err = text} end
    function redis.status_reply(text) return {ok = text} end
    KEYS, ARGV, unpack = {}, {}, unpack or table.unpack
    setmetatable(_G, {
        __index = function(_, name)
            error("Script attempted to access nonexistent global variable '" .. name .. "'", 2)
        end,
        __newindex = function() error('Attempt to modify a readonly table', 2) end})
)lua";

std::string string_at(lua_State* lua, int index) {
    std::size_t size = 0;
    const char* const bytes = lua_tolstring(lua, index, &size);
    return bytes != nullptr ? std::string{bytes, size} : "";
}

void push(lua_State* lua, const Reply& reply) {
    switch (reply.type) {
    case Reply::Type::nil: lua_pushboolean(lua, 0); break;
    case Reply::Type::number: lua_pushinteger(lua, reply.number); break;
    case Reply::Type::text: lua_pushlstring(lua, reply.text.data(), reply.text.size()); break;
    case Reply::Type::status:
    case Reply::Type::error:
        lua_newtable(lua);
        lua_pushlstring(lua, reply.text.data(), reply.text.size());
        lua_setfield(lua, -2, reply.type == Reply::Type::error ? "err" : "ok");
        break;
    case Reply::Type::array:
        lua_newtable(lua);
        for (int index = 0; const Reply& item : reply.items) {
            push(lua, item);
            lua_rawseti(lua, -2, ++index);
        }
        break;
    }
}

/// A string in the table on top of the stack.
std::optional<std::string> string_field(lua_State* lua, const char* name) {
    lua_getfield(lua, -1, name);
    auto value =
        lua_type(lua, -1) == LUA_TSTRING ? std::optional{string_at(lua, -1)} : std::nullopt;
    lua_pop(lua, 1);
    return value;
}

/// The value on top of the stack. A number is truncated, and an array ends at its first nil.
Reply top_as_reply(lua_State* lua) {
    switch (lua_type(lua, -1)) {
    case LUA_TBOOLEAN: return lua_toboolean(lua, -1) != 0 ? number(1) : Reply{};
    case LUA_TNUMBER:
        return is_float(lua, -1) ? text(string_at(lua, -1))
                                 : number(static_cast<std::int64_t>(lua_tonumber(lua, -1)));
    case LUA_TSTRING: return text(string_at(lua, -1));
    case LUA_TTABLE: break;
    default: return {};
    }
    if (const auto problem = string_field(lua, "err")) {
        return error(*problem);
    }
    if (const auto word = string_field(lua, "ok")) {
        return status(*word);
    }
    Reply result = array({});
    lua_checkstack(lua, 2);
    for (int index = 1; lua_rawgeti(lua, -1, index), !lua_isnil(lua, -1); ++index) {
        result.items.push_back(top_as_reply(lua));
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    return result;
}

void set_global(lua_State* lua, const char* name, std::span<const std::string> words) {
    lua_createtable(lua, static_cast<int>(words.size()), 0);
    for (int index = 0; const std::string& word : words) {
        lua_pushlstring(lua, word.data(), word.size());
        lua_rawseti(lua, -2, ++index);
    }
    lua_setglobal(lua, name);
}

/// The line that the script has reached.
int current_line(lua_State* lua) {
    lua_Debug frame{};
    for (int level = 1; lua_getstack(lua, level, &frame) != 0; ++level) {
        lua_getinfo(lua, "Sl", &frame);
        if (frame.source[0] == '@') {
            return frame.currentline;
        }
    }
    return 0;
}

int push_sha1(lua_State* lua) {
    push(lua, text(redlock::detail::sha1_hex(string_at(lua, 1))));
    return 1;
}

} // namespace

Interpreter::Interpreter() : lua_{luaL_newstate(), lua_close} {
    lua_State* const lua = lua_.get();
    for (const luaL_Reg library : {luaL_Reg{"_G", luaopen_base},
                                   {"table", luaopen_table},
                                   {"string", luaopen_string},
                                   {"math", luaopen_math}}) {
        open_library(lua, library);
    }
    lua_newtable(lua);
    for (const luaL_Reg entry :
         {luaL_Reg{"call", call}, {"pcall", protected_call}, {"sha1hex", push_sha1}}) {
        lua_pushlightuserdata(lua, this);
        lua_pushcclosure(lua, entry.func, 1);
        lua_setfield(lua, -2, entry.name);
    }
    lua_setglobal(lua, "redis");
    // The faults that tests/sim/plant puts into scripts ask for this.
    if (const char* const planted = std::getenv("REDLOCK_PLANTED")) {
        lua_pushstring(lua, planted);
        lua_setglobal(lua, "planted");
    }
    if (luaL_dostring(lua, sandbox)) {
        throw std::logic_error{string_at(lua, -1)};
    }
}

std::variant<std::string, Interpreter::Failure> Interpreter::compile(const std::string& script) {
    if (const auto known = digests_.find(script); known != digests_.end()) {
        return known->second;
    }
    lua_State* const lua = lua_.get();
    if (luaL_loadbuffer(lua, script.data(), script.size(), "@user_script") != 0) {
        Failure failure{string_at(lua, -1)};
        lua_pop(lua, 1);
        return failure;
    }
    const std::string& digest = digests_[script] = redlock::detail::sha1_hex(script);
    lua_setfield(lua, LUA_REGISTRYINDEX, digest.c_str());
    return digest;
}

std::variant<Reply, Interpreter::Failure> Interpreter::run(const std::string& digest,
                                                           std::span<const std::string> keys,
                                                           std::span<const std::string> arguments,
                                                           Server& server) {
    lua_State* const lua = lua_.get();
    server_ = &server;
    set_global(lua, "KEYS", keys);
    set_global(lua, "ARGV", arguments);
    lua_pushlightuserdata(lua, this);
    lua_pushcclosure(lua, note_failure, 1);
    lua_getfield(lua, LUA_REGISTRYINDEX, digest.c_str());
    std::variant<Reply, Failure> outcome;
    if (lua_pcall(lua, 0, 1, -2) == 0) {
        outcome = top_as_reply(lua);
    } else {
        outcome = failure_;
    }
    lua_settop(lua, 0);
    return outcome;
}

Interpreter& Interpreter::of(lua_State* lua) {
    return *static_cast<Interpreter*>(lua_touserdata(lua, lua_upvalueindex(1)));
}

Reply Interpreter::run_command() {
    lua_State* const lua = lua_.get();
    Words words;
    for (int index = 1; index <= lua_gettop(lua); ++index) {
        if (lua_type(lua, index) == LUA_TNUMBER && !has_integers) {
            words.push_back(server_->spell(lua_tonumber(lua, index)));
        } else if (lua_isstring(lua, index) != 0) {
            words.push_back(string_at(lua, index));
        } else {
            return server_->bad_argument(current_line(lua));
        }
    }
    return words.empty() ? server_->bad_argument(current_line(lua))
                         : server_->call(words, current_line(lua));
}

int Interpreter::protected_call(lua_State* lua) {
    push(lua, of(lua).run_command());
    return 1;
}

int Interpreter::call(lua_State* lua) {
    // lua_error is a longjmp, so nothing with a destructor may be alive when it is called.
    {
        const Reply reply = of(lua).run_command();
        if (reply.type != Reply::Type::error) {
            push(lua, reply);
            return 1;
        }
        push(lua, text(of(lua).raised_ = reply.text));
    }
    return lua_error(lua);
}

int Interpreter::note_failure(lua_State* lua) {
    const bool is_reply = lua_istable(lua, -1);
    const std::string what = is_reply ? string_field(lua, "err").value_or("") : string_at(lua, -1);
    of(lua).failure_ = {what, current_line(lua), is_reply || what == of(lua).raised_};
    return 1;
}

} // namespace sim::redis
