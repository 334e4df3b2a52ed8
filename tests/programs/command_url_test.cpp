// The command, given a URL as a platform hands it out.

#include "programs/program.hpp"
#include "support/deployment.hpp"

namespace programs {

class CommandUrl : public WithCommand {};

TEST_F(CommandUrl, ItObeysWhatAUrlSaysOfTls) {
    const Redis server{{"tls-auth-clients no"}, {"pw", std::make_shared<const Certificates>()}};
    const std::string url = "redis://" + server.address() + "?password=pw&";
    const auto with = [&](const Words& options) { return run("echo ran", options); };
    EXPECT_TRUE(with({"--url", url + "ssl_cert_reqs=none"}).ends(0, {"ran"}));
    EXPECT_TRUE(with({"--url", url + "ssl=true"}).ends(77, {"certificate"}));
    EXPECT_TRUE(with({"--url", url + "ssl=true", "--insecure"}).ends(0, {"ran"}));
    EXPECT_TRUE(with({"--url", url + "ssl_cert_reqs=required"}).ends(77, {"certificate"}));
    EXPECT_TRUE(with({"--url", "valkeys://:pw@" + server.address(), "--cacert",
                      server.security().certificates->authority()})
                    .ends(0, {"ran"}));
    EXPECT_TRUE(with({"--url", url + "ssl_cert_reqs=none", "--url", "rediss://" + redis.address()})
                    .ends(64, {"every URL"}));
}

TEST_F(CommandUrl, ItSaysThatAnAnnouncedAddressIsOutOfReachAndDirectCuresIt) {
    const Port inner;
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1",
                                     "cluster-announce-port " + std::to_string(inner.number())});
    EXPECT_TRUE(run("echo ran", {"--url", node->url()}).prints("direct"));
    EXPECT_TRUE(run("echo ran", {"--url", node->url(), "--direct"}).ends(0, {"ran"}));
}

} // namespace programs
