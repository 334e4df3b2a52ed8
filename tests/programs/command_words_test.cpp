// The command speaks of its own flags: in its messages, its help and its man page.

#include "cli/wording.hpp"
#include "programs/program.hpp"
#include "support/deployment.hpp"
#include "support/sentinels.hpp"

#include <regex>
#include <set>

namespace programs {

class CommandWords : public WithCommand {
protected:
    static std::set<std::string> matches(const std::string& text, const std::regex& pattern) {
        return {std::sregex_token_iterator{text.begin(), text.end(), pattern}, {}};
    }

    /// The names in `text` that only a C++ program has.
    static std::set<std::string> cpp_names(const std::string& text) {
        static const std::regex name{
            R"(\b(\w*Options|Client|Waiting)::\w+|\b\w+Options\b|\b(check|fence)\(\)|Semaphore|)"
            R"(\b(a|this|The) Client\b|Clients|\b(map_address|\w+_file|m\w\w_hold)\b|replicas = )"};
        return matches(text, name);
    }

    /// Whether the command names `flag`, and nothing of C++, and exits with `status`.
    testing::AssertionResult names(const std::string& flag, int status, const Words& words) const {
        Program program = redlock(words);
        const testing::AssertionResult ended = program.ends(status, {flag});
        return testing::AssertionResult{ended && cpp_names(program.output()).empty()}
               << ended.message();
    }
};

TEST_F(CommandWords, ErrorsNameItsFlags) {
    const Redis other;
    const Words job{"k", "-c", "true"};
    const Words quorum{"--url", redis.url(), "--url", other.url()};
    EXPECT_TRUE(names("--url", 70, {"list", "--url", redis.url() + ',' + other.address()}));
    EXPECT_TRUE(names("--permits", 64, Words{"run", "--permits", "2"} + quorum + job));
    EXPECT_TRUE(names("--hold-at-least", 64, Words{"run", "--hold-at-least", "999d"} + job));
    EXPECT_TRUE(names("--cacert", 64, {"list", "--cacert", "/no/such"}));
    EXPECT_TRUE(names("--cert-key", 64, {"list", "--cert-key", "/no/such"}));
    EXPECT_TRUE(names("--help", 64, {"list", "--url", redis.url() + "?colour=red"}));
    EXPECT_TRUE(names("--cacert", 64, {"list", "--url", redis.url() + "?ssl_ca_certs=file"}));
    EXPECT_TRUE(
        names("--map-address", 64, {"list", "--direct", "--url", sentinel_url({other.address()})}));

    const Redis secure{{"tls-auth-clients no"}, {"pw", std::make_shared<const Certificates>()}};
    const std::string authority = secure.security().certificates->authority();
    EXPECT_TRUE(names("--cacert", 77, {"list", "--url", secure.url()}));
    EXPECT_TRUE(
        names("--sni", 77, {"list", "--url", secure.url(), "--cacert", authority, "--sni", "b"}));
    redis({"CONFIG", "SET", "requirepass", "pw"});
    EXPECT_TRUE(names("REDLOCK_PASSWORD", 77, {"list"}));
}

TEST_F(CommandWords, TheMistakesOfAFirstConnectionAreNamed) {
    const Redis secure{{}, {"pw", std::make_shared<const Certificates>()}};
    EXPECT_TRUE(names("rediss://", 69, {"list", "--url", "redis://" + secure.address()}));
    const auto one = sentinel_of(redis.port());
    const auto two = sentinel_of(redis.port());
    EXPECT_TRUE(names("redis+sentinel://", 70, {"list", "--url", one->url()}));
    EXPECT_TRUE(names("redis+sentinel://", 70, {"list", "--url", one->url(), "--url", two->url()}));
    EXPECT_TRUE(names("default:", 77, {"list", "--url", "redis://:pw@" + redis.address()}));
}

TEST_F(CommandWords, AWaitThatCannotReachAnAnnouncedAddressNamesItsFlags) {
    const Port inner;
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1",
                                     "cluster-announce-port " + std::to_string(inner.number())});
    const Program waiter = run("true", {"--url", node->url(), "-w", "1m"});
    EXPECT_TRUE(waiter.prints("--direct or --map-address"));
    EXPECT_TRUE(cpp_names(waiter.output()).empty()) << waiter.output();
}

TEST_F(CommandWords, FindingsNameItsFlags) {
    const auto replica = replica_of(redis);
    EXPECT_TRUE(names("--replicas 1", 0, {"check"}));
    EXPECT_TRUE(names("--replicas 2", 78, {"check", "--json", "--replicas", "2"}));
    redis({"ACL", "SETUSER", "default", "resetkeys", "~k"});
    EXPECT_TRUE(names("redlock check KEY", 0, {"check"}));
    EXPECT_TRUE(names("REDLOCK_FENCE", 0, {"check", "k"}));
}

TEST_F(CommandWords, AKeyThatLooksLikeANameOfTheLibraryIsLeftAsItIs) {
    redis({"ACL", "SETUSER", "default", "resetkeys", "~k"});
    const std::string key = R"(a" ClientOptions::direct check() )";
    const std::string shown = R"("a\" ClientOptions::direct check() ")";
    EXPECT_TRUE(redlock({"status", key}).ends(77, {shown}));
    EXPECT_TRUE(redlock({"check", key}).ends(78, {shown}));
    for (const char* const text :
         {R"(the server's no to the 'a\" min_hold b' key)", "/run/min_hold: refused",
          "min_hold.example:6379", "min_hold:6379", "Client sent AUTH"}) {
        EXPECT_EQ(cli::reworded(text), text);
    }
    EXPECT_EQ(cli::reworded(R"(the server's \" min_hold)"), R"(the server's \" --hold-at-least)");
}

TEST_F(CommandWords, EverySettingInTheMessagesAboutServersHasAWordOfTheCommand) {
    const std::regex literal{R"("([^"\\\n]|\\.)*")"};
    const std::regex seam{R"("\s*\n\s*")"};
    int reworded = 0;
    for (const auto& file :
         std::filesystem::recursive_directory_iterator{REDLOCK_SOURCE "/include/redlock/detail"}) {
        const std::string path = file.path();
        if (!file.is_regular_file() || !(has(path, "/detail/net/") || has(path, "/detail/route/") ||
                                         has(path, "/detail/check/"))) {
            continue;
        }
        const std::string source = std::regex_replace(read_file(file.path()), seam, "");
        for (const std::string& quoted : matches(source, literal)) {
            const std::string text = quoted.substr(1, quoted.size() - 2);
            // Such a name is advice about contexts or linking TLS, which the command never meets.
            if (!has(text, "redlock::")) {
                EXPECT_TRUE(cpp_names(cli::reworded(text)).empty()) << file.path() << ": " << text;
                reworded += cli::reworded(text) != text ? 1 : 0;
            }
        }
    }
    EXPECT_GT(reworded, 20);
}

TEST_F(CommandWords, HelpStartsWithUsageAndExamplesAndNamesTimesAndVariables) {
    Program all = redlock({"--help"});
    ASSERT_TRUE(
        all.ends(0, {"Examples:", "1h30m", "REDIS_URL", "REDLOCK_PASSWORD", "REDLOCK_FENCE"}));
    EXPECT_EQ(all.lines().front(), "Usage: redlock run [OPTION...] KEY -- COMMAND...");
    EXPECT_LT(all.output().find("--token"), all.output().find("--force"));
    Program of_run = redlock({"run", "--help"});
    ASSERT_TRUE(of_run.ends(0, {"Examples:", "1h30m", "REDIS_URL", "--cacert"}));
    EXPECT_EQ(of_run.lines().front(), all.lines().front());
    EXPECT_LT(of_run.output().find("--wait TIME"), of_run.output().find("--url URL"));
    EXPECT_TRUE(
        redlock({"release", "-h"}).ends(0, {"Usage: redlock release --token", "last resort"}));
}

TEST_F(CommandWords, TheManPageAndTheManualHaveTheFlagsOfHelp) {
    std::string help;
    for (const char* const verb :
         {"--help", "run", "status", "list", "watch", "release", "check"}) {
        Program program = redlock({verb, "--help"});
        ASSERT_TRUE(program.ends(0));
        help += program.output();
    }
    const std::regex flag{R"(--[a-z][-a-z]*|\B-[a-zA-Z]\b|RED[A-Z]+_[A-Z_]+)"};
    const std::set<std::string> flags = matches(help, flag);
    EXPECT_GT(flags.size(), 30U);
    const std::string page = read_file(REDLOCK_SOURCE "/examples/cli/redlock.1");
    EXPECT_EQ(matches(std::regex_replace(page, std::regex{R"(\\f[BIR]|\\(-))"}, "$1"), flag),
              flags);
    const std::set<std::string> manual =
        matches(read_file(REDLOCK_SOURCE "/docs/command.md"), flag);
    for (const std::string& name : flags) {
        EXPECT_TRUE(manual.contains(name)) << name;
    }
}

TEST_F(CommandWords, TheManPageIsInstalledWithTheCommand) {
    const Scratch prefix;
    ASSERT_TRUE((Program{{REDLOCK_CMAKE, "--install", std::filesystem::path{binary}.parent_path(),
                          "--prefix", prefix.path()}}
                     .ends(0, {"bin/redlock"})));
    EXPECT_TRUE(read_file(prefix / "share/man/man1/redlock.1").starts_with(".TH REDLOCK 1"));
}

} // namespace programs
