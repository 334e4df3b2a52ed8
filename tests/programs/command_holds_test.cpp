// What someone on call does: find the hold that is stuck, and end that one and no other.

#include "programs/program.hpp"

#include <redlock/client.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>

#include <regex>

namespace programs {

class CommandHolds : public WithCommand {
protected:
    [[nodiscard]] std::string output_of(const Words& words) const {
        Program program = redlock(words);
        EXPECT_TRUE(program.ends(0));
        return program.output();
    }

    /// The token of `owner` as `status` prints it, with its quotes.
    [[nodiscard]] std::string shown_token(const std::string& owner,
                                          const Words& options = {}) const {
        const std::string status = output_of(Words{"status", "k"} + options);
        std::smatch token;
        EXPECT_TRUE(
            std::regex_search(status, token, std::regex{"\"[0-9a-f]{32}." + owner + "[^\"]*\""}))
            << status;
        return token.str();
    }

    [[nodiscard]] Program release(const std::string& token, const Words& options = {}) const {
        return redlock(Words{"release", "--token", token, "k"} + options);
    }
};

TEST_F(CommandHolds, AJobsAgeCountsFromItsStartAndIsShownFromItsFirstRenewal) {
    const Stopwatch watch;
    const Program job = run(idle, {"--ttl", "4s", "--owner", "web1"});
    ASSERT_TRUE(job.prints("started"));
    redlock::Mutex mutex{redlock::Client{redis.url()}, "k"};
    ASSERT_TRUE(eventually([&] { return mutex.holder().value().age.has_value(); }));
    const std::string status = output_of({"status", "k"});
    EXPECT_TRUE(std::regex_search(status, std::regex{R"(web1" for \d+\.\ds, \d\.\ds left)"}))
        << status;
    const std::string table = output_of({"list"});
    EXPECT_TRUE(std::regex_search(table, std::regex{R"(AGE +LEFT.*\n.*web1 +\d+\.\ds +\d\.\ds)"}))
        << table;
    for (const char* const verb : {"status", "list"}) {
        const std::string json = output_of({verb, "--json", "k"});
        EXPECT_TRUE(json_is(
            json, "[450 <= o['age_ms'] <= " + std::to_string(watch.ms()) + " for o in data]",
            "[True]"))
            << json;
    }
}

TEST_F(CommandHolds, StatusShowsEveryHolder) {
    const redlock::Client client{redis.url()};
    redlock::Guard two = redlock::Semaphore{client, "k", 5, {.owner = "a"}}.acquire_many(2);
    const redlock::Guard one =
        redlock::Semaphore{client, "k", 5, {.ttl = 1h, .owner = "b"}}.acquire();
    ASSERT_TRUE(eventually([&] { return two.extend(30s) && client.list().at(0).holder.age; }));
    EXPECT_TRUE(redlock({"status", "k"})
                    .ends(0, {"3 permits (limit 5)", "\n  \"" + two.token() + "\": 2 permits for ",
                              "\n  \"" + one.token() + "\": 1 permit, "}));
    EXPECT_TRUE(json_is(output_of({"status", "--json", "k"}),
                        "sorted((h['owner'], h['permits'], h['age_ms'] is None, h['ttl_ms'] > 0) "
                        "for h in data[0]['holds'])",
                        "[('a', 2, False, True), ('b', 1, True, True)]"));
}

TEST_F(CommandHolds, StatusCountsTheReadersThatItDoesNotName) {
    redlock::SharedMutex mutex{redlock::Client{redis.url()}, "k", {.ttl = 1h}};
    for (int count = 0; count < 1'003; ++count) {
        (void)mutex.acquire_shared().detach();
    }
    Program status = redlock({"status", "k"});
    EXPECT_TRUE(status.ends(0, {"1003 readers", "\": reader, ", "\n  and 3 more\n"}));
    EXPECT_EQ(status.lines().size(), 1'002U);
}

TEST_F(CommandHolds, ATokenEndsItsOwnJobAndNotTheOneThatCameNext) {
    Program stuck = run(idle, {"--owner", "stuck", "--ttl", "1h"});
    ASSERT_TRUE(stuck.prints("started"));
    Program next = run(idle, {"--owner", "next"});
    const std::string token = shown_token("stuck");
    EXPECT_TRUE(release(token).ends(0, {"released", token}));
    EXPECT_TRUE(stuck.ends(76, {"lost"}));
    ASSERT_TRUE(next.prints("started"));
    EXPECT_TRUE(release(token).ends(1, {"nothing was released", "next\""}));
    EXPECT_TRUE(redis({"GET", "k"}).text.ends_with("next"));
    EXPECT_TRUE(next.process().running());
}

TEST_F(CommandHolds, ATokenEndsOneOfSeveralReadersOrPermits) {
    for (const Words& kind : {Words{"--shared"}, Words{"--permits", "2"}}) {
        Program stuck = run(idle, kind + Words{"--owner", "stuck"});
        Program healthy = run(idle, kind + Words{"--owner", "healthy"});
        ASSERT_TRUE(stuck.prints("started") && healthy.prints("started"));
        EXPECT_TRUE(release(shown_token("stuck")).ends(0, {"left the other holds alone"}));
        EXPECT_TRUE(stuck.ends(76, {"lost"}));
        EXPECT_TRUE(healthy.process().running());
        EXPECT_TRUE(release(shown_token("healthy")).ends(0));
        EXPECT_FALSE(held());
    }
}

TEST_F(CommandHolds, ATokenWorksOnAQuorum) {
    const Redis second;
    const Redis third;
    const Words urls{"--url", redis.url(), "--url", second.url(), "--url", third.url()};
    Program job = run(idle, urls + Words{"--owner", "web1"});
    ASSERT_TRUE(job.prints("started"));
    EXPECT_TRUE(release("another", urls).ends(1));
    EXPECT_TRUE(release(shown_token("web1", urls), urls).ends(0));
    EXPECT_TRUE(job.ends(76, {"lost"}));
}

TEST_F(CommandHolds, ATokenWorksAsItIsStoredAndAsItIsShown) {
    redlock::Mutex mutex{
        redlock::Client{redis.url()}, "k", {.owner = "caf\xc3\xa9 " + std::string(900, 'x')}};
    for (int form = 0; form < 4; ++form) {
        const std::string token = mutex.acquire().detach();
        const std::string shown = shown_token("caf");
        const Words forms{token, token + "\r\n", shown, shown.substr(1, shown.size() - 2)};
        EXPECT_TRUE(release(token.substr(0, token.size() - 1)).ends(1));
        ASSERT_TRUE(release(forms.at(static_cast<std::size_t>(form))).ends(0)) << form;
        EXPECT_FALSE(held());
    }
    redis({"SET", "k", "\"another library's\""});
    EXPECT_TRUE(release("\"another library's\"").ends(0, {"not a redlock token"}));
    EXPECT_TRUE(release("any").ends(1, {"was free"}));
    redis({"ZADD", "k", "1", "a player"});
    EXPECT_TRUE(release("a player").ends(70, {"not a lock"}));
    EXPECT_TRUE(held());
}

TEST_F(CommandHolds, ReleasePrintsOneJsonObjectWhateverItFinds) {
    const auto says = [&](const Words& options, int status, const std::string& expected) {
        Program program = redlock(Words{"release", "--json", "k"} + options);
        EXPECT_TRUE(program.ends(status));
        return json_is(program.lines().at(0),
                       "[data['key'], data['released'], data['token'], data['was']['token']]",
                       expected);
    };
    redis({"SET", "k", "a"});
    EXPECT_TRUE(says({"--token", "b"}, 1, "['k', False, 'b', 'a']"));
    EXPECT_TRUE(says({"--token", "a"}, 0, "['k', True, 'a', 'a']"));
    EXPECT_TRUE(says({"--force"}, 0, "['k', False, None, None]"));
    redis({"SET", "k", "c"});
    EXPECT_TRUE(says({"--force"}, 0, "['k', True, None, 'c']"));
    redis({"RPUSH", "k", "an order"});
    EXPECT_TRUE(says({"--force"}, 70, "['k', False, None, '']"));
}

} // namespace programs
