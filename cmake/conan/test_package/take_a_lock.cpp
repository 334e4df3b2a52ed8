// Takes a lock on the server that REDLOCK_TEST_URL names, or else on the library's stand-in.

#include <redlock/mutex.hpp>
#include <redlock/testing.hpp>
#ifdef WITH_TLS
#include <redlock/tls.hpp>
#endif

#include <cstdio>
#include <cstdlib>

int main() {
#ifdef WITH_TLS
    (void)redlock::tls();
    std::puts("with TLS");
#endif
    const char* const url = std::getenv("REDLOCK_TEST_URL");
    const redlock::Client client =
        url != nullptr ? redlock::Client{url} : redlock::testing::Fake{}.client();
    const redlock::Guard first = redlock::Mutex{client, "k"}.try_acquire();
    const redlock::Guard second = redlock::Mutex{client, "k"}.try_acquire();
    if (!first || second) {
        return 1;
    }
    std::puts("locked");
}
