// TLS and passwords, on every deployment.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

#include <fstream>

namespace suite {

class Tls : public testing::Test {
protected:
    static std::function<void()> locking(const std::string& url, const redlock::Tls& tls) {
        return [=] { Mutex{Client{url, {.connect_timeout = 5s, .tls = tls}}, "k"}.lock(); };
    }

    [[nodiscard]] redlock::TlsOptions ours() const {
        return {certificates->authority(), certificates->certificate(), certificates->key()};
    }

    std::shared_ptr<Certificates> certificates = std::make_shared<Certificates>("DNS:localhost");
    Redis redis{{}, {.certificates = certificates}};
    std::string by_name = "rediss://localhost:" + std::to_string(redis.port());
};

TEST_F(Tls, TheCertificateMustMatchTheHostName) {
    EXPECT_NO_THROW(locking(by_name, redlock::tls(ours()))());
    EXPECT_TRUE(fails_with(Errc::denied, locking(redis.url(), redlock::tls(ours())), {"mismatch"}));
    redlock::TlsOptions options = ours();
    options.server_name = "localhost";
    EXPECT_NO_THROW(locking(redis.url(), redlock::tls(options))());
    options.server_name = "other.invalid";
    EXPECT_TRUE(fails_with(Errc::denied, locking(by_name, redlock::tls(options)), {"mismatch"}));
    options.verify = false;
    EXPECT_NO_THROW(locking(by_name, redlock::tls(options))());
}

TEST_F(Tls, ANameThatEndsInADotIsSentAndVerifiedWithoutIt) {
    Proxy proxy{redis.port()};
    redlock::TlsOptions options = ours();
    options.server_name = "localhost.";
    proxy.on_request(std::string{"\0\x09localhost", 11}, Mishap::none); // With its length.
    EXPECT_NO_THROW(locking(proxy.url(), redlock::tls(options))());
    EXPECT_TRUE(proxy.sprung());
    for (const char* const name : {".", "localhost..", ".localhost"}) {
        options.server_name = name;
        EXPECT_TRUE(fails_with(Errc::denied, locking(by_name, redlock::tls(options)), {"mismatch"}))
            << name;
    }
}

TEST_F(Tls, AnUnknownAuthorityIsRefusedByDefault) {
    redlock::TlsOptions options = ours();
    options.ca_file.clear();
    EXPECT_TRUE(fails_with(Errc::denied, locking(by_name, redlock::tls(options)),
                           {"localhost:", "certificate is refused"}));
}

TEST_F(Tls, AServerThatWantsAClientCertificateSaysSo) {
    const redlock::Tls anonymous = redlock::tls({.ca_file = certificates->authority()});
    EXPECT_TRUE(fails_with(Errc::denied, locking(by_name, anonymous),
                           {"certificate required", "TlsOptions::cert_file"}));
    redis({"CONFIG", "SET", "tls-auth-clients", "no"});
    EXPECT_NO_THROW(locking(by_name, anonymous)());
}

TEST_F(Tls, TheHostNameIsSentAndTheKeyIsNotReadable) {
    Proxy proxy{redis.port()};
    proxy.on_request("localhost", Mishap::none);
    const Client client{"rediss://localhost:" + std::to_string(proxy.port()),
                        {.tls = redlock::tls(ours())}};
    EXPECT_TRUE(proxy.sprung());
    proxy.on_request("a secret key", Mishap::none);
    EXPECT_TRUE(granted(Mutex{client, "a secret key"}.acquire()));
    EXPECT_FALSE(proxy.sprung());
}

TEST_F(Tls, FilesThatCannotBeUsedAreNamed) {
    const Certificates strangers;
    const auto with = [](const redlock::TlsOptions& options) {
        return [options] { (void)redlock::tls(options); };
    };
    EXPECT_TRUE(refused(with({.ca_file = certificates->authority() + ".no"}), "No such file"));
    EXPECT_TRUE(refused(with({.ca_file = certificates->key()}), "ca_file"));
    EXPECT_TRUE(refused(with({.key_file = certificates->key()}), "no cert_file"));
    EXPECT_TRUE(
        refused(with({.cert_file = certificates->certificate(), .key_file = strangers.key()}),
                "private key"));
}

TEST_F(Tls, TheWrongKindOfPortIsAnErrorEitherWay) {
    const Redis plain;
    const redlock::ClientOptions options{.connect_timeout = 500ms, .tls = redlock::tls(ours())};
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               const Client client{plain.url(), options};
                           },
                           {plain.address(), "TLS", "redis://"}));
    EXPECT_TRUE(fails_with(Errc::unreachable, locking("redis://" + redis.address(), nullptr),
                           {redis.address(), "rediss://"}));
    // A lazy Client's calls get the fault that it is backing off from.
    const Client lazy{"redis://:pw@" + redis.address(), {.lazy = true}};
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               (void)Mutex{lazy, "k", {.io_timeout = 500ms}}.try_acquire();
                           },
                           {"rediss://"}));
}

TEST_F(Tls, OnlyTheMasterOrOnlyTheSentinelsMayHaveIt) {
    redlock::TlsOptions options = ours();
    options.server_name = "localhost";
    const redlock::Tls tls = redlock::tls(options);
    const auto with = [](const std::string& url, const redlock::ClientOptions& settings) {
        return [=] { Mutex{Client{url, settings}, "k"}.lock(); };
    };
    const auto plain_sentinel =
        sentinel_of(redis.port(), 1,
                    {"tls-replication yes", "tls-ca-cert-file " + options.ca_file,
                     "tls-cert-file " + options.cert_file, "tls-key-file " + options.key_file});
    const std::string url = "rediss+sentinel://" + plain_sentinel->address() + "/mymaster";
    EXPECT_TRUE(fails_with(Errc::unreachable, with(url, {.connect_timeout = 500ms, .tls = tls}),
                           {"ClientOptions::sentinel_tls"}));
    EXPECT_NO_THROW(with(url, {.tls = tls, .sentinel_tls = nullptr})());
    EXPECT_TRUE(refused(with(url, {.sentinel_tls = tls}), "needs TLS"));

    const Redis plain;
    const Redis sentinel{
        {"sentinel monitor mymaster 127.0.0.1 " + std::to_string(plain.port()) + " 1",
         "tls-replication no"},
        {.certificates = certificates}};
    const Client client{sentinel_url({sentinel.address()}), {.sentinel_tls = tls}};
    EXPECT_TRUE(granted(Mutex{client, "k"}.acquire()));
}

TEST(TlsEverywhere, EveryDeploymentLocksWaitsAndRenewsBehindTlsAndAPassword) {
    const Security security{"secret", std::make_shared<Certificates>()};
    for (const Shape shape : {Shape::cluster, Shape::sentinel, Shape::quorum}) {
        const Deployment deployment{shape, security};
        const Client client = client_of(deployment, {.connect_timeout = 10s});
        EventLog log;
        Mutex mutex{client, "k", {.ttl = 2s, .on_event = log.sink()}};
        Guard guard = mutex.acquire();
        auto waiter = waiting_for(mutex);
        EXPECT_TRUE(eventually([&] { return !log.of(Event::Kind::renewed).empty(); }));
        const Redis& master = *deployment.masters_of("k").front();
        EXPECT_TRUE(shape == Shape::quorum || eventually([&] { return master.channels() == 1; }));
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_GT(waiter.get().fence(), 0U);
        EXPECT_TRUE(fails_with(Errc::denied, [&] { client_of(deployment, {.password = "wrong"}); },
                               {"127.0.0.1:", "WRONGPASS"}));
    }
}

} // namespace suite
