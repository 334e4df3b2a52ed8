// TLS over the life of a process: files that are renewed, and the time after `main`.

#include "suite/common.hpp"

#include <openssl/ssl.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include <unistd.h>

namespace suite {

class TlsLifetime : public testing::Test {
protected:
    TlsLifetime() { install(*first); }

    static void overwrite(const std::string& path, const std::string& text) {
        std::ofstream{path} << text;
    }

    void install(const Certificates& certificates) const {
        overwrite(files.ca_file, read_file(certificates.authority()));
        overwrite(files.cert_file, read_file(certificates.certificate()));
        overwrite(files.key_file, read_file(certificates.key()));
    }

    /// The server gets a certificate of another authority, and trusts only that one.
    void move_server_to(const Certificates& certificates) const {
        overwrite(first->authority(), read_file(certificates.authority()));
        overwrite(first->certificate(), read_file(certificates.certificate()));
        overwrite(first->key(), read_file(certificates.key()));
        ASSERT_EQ(redis({"CONFIG", "SET", "tls-session-cache-size", "7"}).text, "OK"); // Reloads.
    }

    void drop_connections() const { redis({"CLIENT", "KILL", "TYPE", "normal"}); }

    /// The first use of OpenSSL decides what happens at exit, so no other test may come before one
    /// that exits. This runs the current test again alone, unless it is that run.
    [[nodiscard]] bool ran_in_a_new_process() const {
        if (std::getenv("REDLOCK_TEST_ALONE") != nullptr) {
            return false;
        }
        const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();
        Process alone{{"/proc/self/exe", "--gtest_filter=TlsLifetime." + name},
                      directory / "log",
                      [] { ::setenv("REDLOCK_TEST_ALONE", "1", 1); }};
        EXPECT_EQ(alone.wait(), 0) << read_file(directory / "log");
        return true;
    }

    std::shared_ptr<Certificates> first = std::make_shared<Certificates>();
    Redis redis{{}, {.certificates = first}};
    Scratch directory;
    redlock::TlsOptions files{directory / "ca", directory / "cert", directory / "key"};
};

TEST_F(TlsLifetime, AHoldOutlastsTheRenewalOfEveryFile) {
    const Certificates second;
    EventLog log;
    const Client client{redis.url(), {.tls = redlock::tls(files), .on_event = log.sink()}};
    Guard guard = Mutex{client, "k", {.ttl = 3s}}.acquire();
    install(second);
    move_server_to(second);
    drop_connections();
    const std::size_t renewals = log.of(Event::Kind::renewed).size();
    EXPECT_TRUE(eventually([&] { return log.of(Event::Kind::renewed).size() > renewals; }, 5s));
    EXPECT_EQ(guard.release(), Release::released);
}

TEST_F(TlsLifetime, TheLastGoodFilesServeWhileTheNewOnesAreHalfWritten) {
    const Certificates second;
    const redlock::Tls tls = redlock::tls(files);
    const auto connecting = [&] { const Client client{redis.url(), {.tls = tls}}; };
    const std::string certificate = read_file(second.certificate());
    for (const std::string& text : {std::string{}, certificate.substr(0, 200), certificate}) {
        overwrite(files.cert_file, text); // Even when it is whole, its key has yet to come.
        EXPECT_NO_THROW(connecting());
    }
    std::filesystem::remove(files.ca_file);
    EXPECT_NO_THROW(connecting());

    overwrite(files.ca_file, read_file(second.authority()));
    move_server_to(second);
    EXPECT_TRUE(fails_with(Errc::denied, connecting, {"earlier", "private key"}));
    install(second);
    EXPECT_NO_THROW(connecting());
}

TEST_F(TlsLifetime, RelativePathsAndTheSystemsAuthoritiesAreReadAgainToo) {
    const Certificates second;
    Process child{[&] {
        ::setenv("SSL_CERT_FILE", files.ca_file.c_str(), 1);
        std::filesystem::current_path(directory.path());
        const redlock::Tls tls = redlock::tls({.cert_file = "cert", .key_file = "key"});
        std::filesystem::current_path("/");
        overwrite(files.ca_file, read_file(second.authority()).substr(0, 200));
        const Client early{redis.url(), {.tls = tls}};
        install(second);
        move_server_to(second);
        return granted(Mutex{Client{redis.url(), {.tls = tls}}, "k"}.try_acquire()) ? 0 : 1;
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST_F(TlsLifetime, AFileThatIsAPipeIsReadOnlyOnce) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    overwrite("/dev/fd/" + std::to_string(ends[1]), read_file(first->authority()));
    ::close(ends[1]);
    files.ca_file = "/dev/fd/" + std::to_string(ends[0]);
    EXPECT_TRUE(granted(Mutex{Client{redis.url(), {.tls = redlock::tls(files)}}, "k"}.acquire()));
    ::close(ends[0]);
}

TEST_F(TlsLifetime, AfterMainAGlobalGuardIsRenewedAndReleasedOnNewConnections) {
    if (ran_in_a_new_process()) {
        return;
    }
    struct Global {
        const Redis* server;
        std::atomic<int> renewals{0};
        Guard guard{};

        ~Global() {
            (*server)({"CLIENT", "KILL", "TYPE", "normal"});
            const int before = renewals;
            const bool renewed = eventually([&] { return renewals > before + 1; }, 5s);
            (*server)({"CLIENT", "KILL", "TYPE", "normal"});
            // Leaving here keeps the test program's own clean-up out of the child.
            std::_Exit(renewed && guard.release() == Release::released ? 0 : 1);
        }
    };
    for (const bool used_openssl_first : {false, true}) {
        Process child{[&]() -> int {
            static Global global{&redis};
            if (used_openssl_first) {
                ::OPENSSL_init_ssl(0, nullptr);
            }
            const auto count = [](const Event& event) {
                global.renewals += event.kind == Event::Kind::renewed ? 1 : 0;
            };
            const Client client{redis.url(), {.tls = redlock::tls(files), .on_event = count}};
            global.guard = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
            std::exit(2);
        }};
        EXPECT_EQ(child.wait(), 0) << used_openssl_first;
        EXPECT_EQ(redis({"DEL", "k"}).number, 0);
    }
}

TEST_F(TlsLifetime, AHandshakeThatIsUnderWayAtExitIsCompleted) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer aborts when a child's thread reuses the id of a parent's.";
#endif
    if (ran_in_a_new_process()) {
        return;
    }
    Proxy proxy{redis.port()};
    proxy.delay(Direction::replies, 300ms);
    files.server_name = "localhost";
    Process child{[&]() -> int {
        static const Redis* const server = &redis;
        // This runs after any clean-up that OpenSSL registers later, and keeps the process alive.
        (void)std::atexit([] {
            std::_Exit(eventually([] { return (*server)({"EXISTS", "k"}).number == 1; }) ? 0 : 1);
        });
        const Client client{proxy.url(), {.tls = redlock::tls(files), .lazy = true}};
        Mutex mutex{client, "k"};
        std::thread{[&] { (void)wait_for_result(mutex.async_acquire()).detach(); }}.detach();
        std::this_thread::sleep_for(150ms);
        std::exit(2);
    }};
    EXPECT_EQ(child.wait(), 0);
}

} // namespace suite
