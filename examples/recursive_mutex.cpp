// A function that locks calls another that locks the same key.
//
//     recursive_mutex redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/recursive_mutex.hpp>

#include <iostream>

namespace {

void book(redlock::RecursiveMutex<>& account, const char* entry) {
    const std::lock_guard lock{account};
    std::cout << "booked the " << entry << " under fence " << account.guard().fence() << '\n';
}

void close_month(redlock::RecursiveMutex<>& account) {
    const std::lock_guard lock{account}; // Nobody gets in between the two entries.
    book(account, "interest");
    book(account, "fee");
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    redlock::RecursiveMutex account{client, "example:account"};
    close_month(account);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
