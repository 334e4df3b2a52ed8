// Cluster nodes and sentinels that announce addresses which a Client cannot use as they are.

#include "suite/common.hpp"
#include "suite/names.hpp"

#include <fstream>

namespace suite {

class Announced : public testing::Test {
protected:
    /// A sentinel that names `port` as its master's, whatever is there.
    static Words watching(int port) {
        return {"sentinel monitor main 127.0.0.1 " + std::to_string(port) + " 1"};
    }

    static std::function<void()> locking(const std::string& url,
                                         const redlock::ClientOptions& options) {
        return [=] { (void)Mutex{Client{url, options}, "k", {.io_timeout = 500ms}}.try_acquire(); };
    }

    Port closed;
    std::string nowhere = "127.0.0.1:" + std::to_string(closed.number());
};

TEST_F(Announced, AnUnreachableAddressIsCuredByMapAddressAndTheErrorSaysSo) {
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1",
                                     "cluster-announce-port " + std::to_string(closed.number())});
    const Redis master;
    const Redis sentinel{watching(closed.number())};
    for (const auto& [url, target] :
         {std::pair<std::string, const Redis*>{node->url(), node.get()},
          {"redis+sentinel://" + sentinel.address() + "/main", &master}}) {
        EXPECT_TRUE(fails_with(Errc::unreachable, locking(url, {.connect_timeout = 500ms}),
                               {nowhere, "ClientOptions::direct", "map_address"}));
        const Name name{{target->port()}};
        const Client client{url, {.map_address = [&](const std::string& announced) {
                                EXPECT_EQ(announced, nowhere);
                                return name.host() + ":1";
                            }}};
        Mutex mutex{client, "k"};
        Guard guard = mutex.acquire();
        auto waiter = waiting_for(mutex);
        EXPECT_TRUE(eventually([server = target] { return server->channels() == 1; }));
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_TRUE(granted(waiter.get()));
    }
}

TEST_F(Announced, AMappingThatThrowsOrGivesNoAddressIsNamed) {
    const Redis master;
    const Redis sentinel{watching(master.port())};
    const auto mapping = [&](const std::function<std::string(const std::string&)>& map) {
        return locking("redis+sentinel://" + sentinel.address() + "/main",
                       {.connect_timeout = 1s, .map_address = map});
    };
    EXPECT_NO_THROW(mapping([](const std::string& same) { return same; })());
    EXPECT_NO_THROW(mapping([](const std::string&) { return ""; })());
    EXPECT_TRUE(fails_with(Errc::unreachable, mapping([](const std::string&) { return "a b:c"; }),
                           {"map_address", "\"a b:c\""}));
    EXPECT_TRUE(fails_with(Errc::unreachable, mapping([](const std::string&) -> std::string {
                               throw std::runtime_error{"no tunnel"};
                           }),
                           {"map_address threw", "no tunnel"}));
}

TEST_F(Announced, AnIpAddressIsVerifiedAgainstTheUrlsName) {
    const Security security{.certificates = std::make_shared<Certificates>("DNS:localhost")};
    const redlock::ClientOptions options{.tls = tls_for(*security.certificates)};
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1"}, security);
    const Redis master{{}, security};
    const Redis sentinel{watching(master.port()), security};
    const auto sentinel_url = [](const Redis& server) {
        return "rediss+sentinel://localhost:" + std::to_string(server.port()) + "/main";
    };
    EXPECT_NO_THROW(locking("rediss://localhost:" + std::to_string(node->port()), options)());
    EXPECT_NO_THROW(locking(sentinel_url(sentinel), options)());

    // A server with some other name's certificate is refused all the same.
    const Security other{.certificates = std::make_shared<Certificates>("DNS:other.test")};
    const Redis impostor{{"tls-auth-clients no"}, other};
    const Redis misled{watching(impostor.port()), security};
    const Scratch scratch;
    std::ofstream{scratch / "both"} << read_file(security.certificates->authority())
                                    << read_file(other.certificates->authority());
    const redlock::Tls both = redlock::tls(
        {scratch / "both", security.certificates->certificate(), security.certificates->key()});
    EXPECT_TRUE(fails_with(Errc::denied, locking(sentinel_url(misled), {.tls = both}),
                           {"mismatch", "server_name"}));
}

TEST_F(Announced, AnIpAddressIsVerifiedAgainstTheAnnouncedName) {
    const Security named{.certificates = std::make_shared<Certificates>("DNS:node.test")};
    const Redis node{{}, named};
    // Only the node's name is in its certificate, and a Unix socket has no name to lend it.
    const auto seed = whole_cluster(
        {"cluster-announce-ip 127.0.0.1", "cluster-announce-port " + std::to_string(node.port())});
    const bool announces =
        (*seed)({"CONFIG", "SET", "cluster-announce-hostname", "node.test"}).text == "OK";
    const auto lock = locking("unix://" + seed->socket(), {.tls = tls_for(*named.certificates)});
    if (announces) {
        EXPECT_NO_THROW(lock());
    } else { // Redis 6.2 announces no names.
        EXPECT_TRUE(fails_with(Errc::denied, lock, {"mismatch"}));
    }
}

} // namespace suite
