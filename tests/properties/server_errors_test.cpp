// The table of error replies, against the words of each server and proxy. It needs no server.

#include "properties/generators.hpp"

#include <redlock/detail/net/server_errors.hpp>

#include <vector>

namespace properties {

using namespace redlock::detail;

/// `error` as Redis 6.2, Redis 7 and 8, and Valkey give it when it is raised in a script.
std::vector<std::string> in_scripts(const std::string& error, bool has_code, int line = 3) {
    const std::string digest(40, 'f');
    const std::string at = std::to_string(line);
    const std::string old =
        "ERR Error running script (call to f_" + digest + "): @user_script:" + at + ": ";
    const std::string coded = has_code ? error : "ERR " + error;
    return {old + "@user_script: " + at + (has_code ? ": -" : ": ") + error, old + error,
            coded + " script: " + digest + ", on @user_script:" + at + '.',
            coded + " script: on @user_script:" + at + '.'};
}

struct Meaning {
    const char* error;
    Cause cause;
    bool passes;
    bool may_have_run;
};

void expect_meaning(const std::string& error, const Meaning& meaning) {
    const ServerError read = read_error(error);
    EXPECT_EQ(read.fault.cause, meaning.cause) << error;
    EXPECT_EQ(read.fault.transient(), meaning.passes) << error;
    EXPECT_EQ(read.may_have_run, meaning.may_have_run) << error;
}

TEST(ServerErrors, ABareErrorSaysWhetherItPassesAndWhetherTheRequestRan) {
    for (const Meaning& meaning : std::vector<Meaning>{
             {"MOVED 1 ::1:7000", Cause::redirect, false, false},
             {"ASK 1 :7000", Cause::redirect, false, false},
             {"TRYAGAIN Multiple keys request during rehashing of slot", Cause::split, true, false},
             {"LOADING Valkey is loading the dataset in memory", Cause::unready, true, false},
             {"BUSY Redis is busy running a script.", Cause::unready, true, false},
             {"BUSYKEY Target key name already exists.", Cause::other, false, true},
             {"CLUSTERDOWN Hash slot not served", Cause::unready, true, false},
             {"MASTERDOWN Link with MASTER is down", Cause::unready, true, false},
             {"ERR max number of clients + cluster connections reached", Cause::full, true, false},
             {"UNBLOCKED force unblock from blocking operation", Cause::unready, true, true},
             {"REDIRECT 127.0.0.1:7000", Cause::read_only, false, false},
             {"ERR WAIT cannot be used with replica instances.", Cause::read_only, false, false},
             {"NOAUTH Authentication required.", Cause::credentials, false, false},
             {"ERR invalid password", Cause::credentials, false, false},
             {"NOPERM No permissions to access a key", Cause::forbidden, false, false},
             {"NOSCRIPT No matching script.", Cause::no_script, false, false},
             {"WRONGTYPE Operation against a key", Cause::wrong_type, false, false},
             {"ERR unknown command `PING`, with args beginning with: ", Cause::unknown_command,
              false, false},
             {"unsupported command 'WAIT'", Cause::unknown_command, false, false},
             {"ERR unknown subcommand 'SLOTS'. Try CLUSTER HELP.", Cause::unsupported, false,
              false},
             {"ERR Connection timed out", Cause::proxy, true, true},
             {"ERR Connection refused", Cause::proxy, true, true},
             {"ERR unknown", Cause::proxy, true, true},
             {"upstream failure", Cause::proxy, true, true},
             {"no upstream host", Cause::proxy, true, true},
             {"ERR something new", Cause::other, false, true},
             {"", Cause::other, false, true}}) {
        expect_meaning(meaning.error, meaning);
    }
}

TEST(ServerErrors, ARefusedWriteMeansTheSameInAScript) {
    for (const Meaning& meaning : std::vector<Meaning>{
             {"NOREPLICAS Not enough good replicas to write.", Cause::unready, true, false},
             {"READONLY You can't write against a read only replica.", Cause::read_only, false,
              false},
             {"OOM command not allowed when used memory > 'maxmemory'.", Cause::exhausted, false,
              false},
             {"MISCONF Errors writing to the AOF file: No space left on device", Cause::exhausted,
              false, false}}) {
        expect_meaning(meaning.error, meaning);
        for (const std::string& error : in_scripts(meaning.error, true)) {
            expect_meaning(error, meaning);
        }
    }
}

TEST(ServerErrors, AScriptThatFailsPartWayMayHaveWritten) {
    for (const Meaning& meaning : std::vector<Meaning>{
             {"Lua script attempted to access a non local key in a cluster node", Cause::split,
              true, true},
             {"Script attempted to access a non local key in a cluster node", Cause::split, true,
              true},
             {"Unable to execute command 'zrem' in script because undeclared keys were accessed",
              Cause::split, true, true},
             {"Lua script attempted to execute a command while the cluster is down", Cause::unready,
              true, true},
             {"Script attempted to execute a write command while the cluster is down and readonly",
              Cause::unready, true, true},
             {"Script attempted to access a slot not served", Cause::unready, true, true},
             {"The user executing the script can't run this command or subcommand",
              Cause::forbidden, false, true},
             {"ACL failure in script: No permissions to access a key", Cause::forbidden, false,
              true},
             {"Unknown Redis command called from Lua script", Cause::unsupported, false, true},
             {"Unknown command called from script", Cause::unsupported, false, true},
             {"WRONGTYPE Operation against a key", Cause::wrong_type, false, true},
             {"Script attempted to access nonexistent global variable 'x'", Cause::other, false,
              true}}) {
        for (const std::string& error :
             in_scripts(meaning.error, meaning.cause == Cause::wrong_type)) {
            expect_meaning(error, meaning);
        }
    }
}

TEST(ServerErrors, TheCommandThatAScriptLacksIsNamed) {
    const std::string script =
        "local a\nlocal b = redis.call('TIME')\nredis.call('A', redis.call('B'))\n";
    const auto message = [&](int line, std::size_t form) {
        return read_error(in_scripts("Unknown command called from script", false, line)[form],
                          script)
            .fault.text;
    };
    for (std::size_t form = 0; form < 4; ++form) {
        EXPECT_TRUE(message(2, form).ends_with("command is TIME)")) << message(2, form);
        for (const int line : {1, 3, 4, 99}) {
            EXPECT_FALSE(contains(message(line, form), "command is")) << message(line, form);
        }
    }
    EXPECT_TRUE(contains(read_error("ERR unknown command 'EVAL'", script).fault.text,
                         "scripts are disabled"));
}

RC_GTEST_PROP(ServerErrors, QuotedArgumentsAreNeitherObeyedNorRepeated, ()) {
    const std::string argument{
        server_errors::rows[between(0, std::ssize(server_errors::rows) - 1)].start};
    const ServerError read = read_error("ERR unknown command 'AUTH', with args beginning with: '" +
                                        argument + " on @user_script:1. hunter2'");
    RC_ASSERT(read.fault.cause == Cause::unknown_command);
    RC_ASSERT_FALSE(read.may_have_run || contains(read.fault.text, "hunter2"));
}

} // namespace properties
