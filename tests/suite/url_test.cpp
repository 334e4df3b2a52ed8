// What a Client does with a pasted URL, and what it says when a login is refused.

#include "suite/common.hpp"

#include <redlock/url.hpp>

namespace suite {

class PastedUrl : public testing::Test {
protected:
    static std::function<void()> locking(const std::string& url,
                                         const redlock::ClientOptions& options = {}) {
        return [=] { Mutex{Client{url, options}, "k"}.lock(); };
    }
};

TEST_F(PastedUrl, OtherClientsFormsReachTheServer) {
    const Redis server{{"user app on >p@ss ~* &* +@all"}, {.password = "p@ss"}};
    for (const std::string& url :
         {"valkey://" + server.address() + "?username=app&password=p%40ss&protocol=3",
          server.address() + ",password=p@ss,abortConnect=False",
          "redis+unix://" + server.socket() + "?password=p@ss&socket_timeout=5"}) {
        const Guard guard = Mutex{Client{url}, "k"}.acquire();
        EXPECT_EQ(server({"GET", "k"}).text, guard.token()) << url;
    }
    EXPECT_TRUE(refused(locking(server.url() + "?colour=red"), "colour"));
}

TEST_F(PastedUrl, ItCanStrengthenAProgramsTlsButNotWeakenIt) {
    const auto certificates = std::make_shared<Certificates>();
    const Redis server{{"tls-auth-clients no"}, {.certificates = certificates}};
    const std::string url = "redis://" + server.address();
    const redlock::ClientOptions trusting{.tls = redlock::tls({.verify = false})};
    const redlock::ClientOptions verifying{.tls = tls_for(*certificates)};

    EXPECT_TRUE(refused(locking(url + "?ssl=true"), "redlock::tls"));
    EXPECT_TRUE(refused(locking(url + "?ssl_cert_reqs=required"), "redlock::tls"));
    EXPECT_NO_THROW(locking(url + "?ssl=true&ssl_cert_reqs=required", verifying)());
    EXPECT_NO_THROW(locking(url + "?ssl=false", verifying)());
    EXPECT_TRUE(fails_with(Errc::denied, locking(url + "?ssl_cert_reqs=required", trusting),
                           {"certificate is refused", "ca_file"}));

    const std::string unverified = url + "?ssl_cert_reqs=none";
    EXPECT_TRUE(refused(locking(unverified, verifying), "verify = false"));
    EXPECT_NO_THROW(locking(unverified, trusting)());
    EXPECT_NO_THROW(
        locking(unverified, {.tls = redlock::tls(redlock::tls_options_of(unverified).value())})());
    EXPECT_FALSE(redlock::tls_options_of(url));
}

TEST_F(PastedUrl, ARefusedLoginSaysWhatToChange) {
    const Redis server{{}, {.password = "pw"}};
    EXPECT_TRUE(fails_with(Errc::denied, locking("redis://h:pw@" + server.address()),
                           {"WRONGPASS", "requirepass", "redis://:password@"}));
    EXPECT_TRUE(fails_with(Errc::denied, locking("redis://" + server.address()),
                           {"NOAUTH", "ClientOptions::password"}));

    const Redis sentinel{{"sentinel monitor main 127.0.0.1 " + std::to_string(server.port()) + " 1",
                          "sentinel auth-pass main pw"},
                         {.password = "pw"}};
    const std::string url = "redis+sentinel://:pw@" + sentinel.address() + "/main";
    EXPECT_TRUE(fails_with(Errc::denied, locking(url), {"NOAUTH", "sentinel_password"}));
    EXPECT_TRUE(fails_with(Errc::denied, locking(url, {.sentinel_password = "no"}),
                           {"WRONGPASS", "sentinel_password"}));
    EXPECT_NO_THROW(locking(url + "?sentinel_password=pw")());
}

} // namespace suite
