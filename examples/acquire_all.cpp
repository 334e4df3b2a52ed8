// Transfers in both directions lock the same two accounts, and never deadlock.
//
//     acquire_all redis://localhost:6379

#include <redlock/acquire_all.hpp>
#include <redlock/client.hpp>

#include <future>
#include <iostream>
#include <string>

namespace {

int transfer_many(const redlock::Client& client, const std::string& from, const std::string& to) {
    int done = 0;
    for (; done < 100; ++done) {
        const auto both = redlock::acquire_all(client, {from, to});
        // Debit one and credit the other.
    }
    return done;
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    auto there = std::async(std::launch::async, transfer_many, client, "example:a", "example:b");
    auto back = std::async(std::launch::async, transfer_many, client, "example:b", "example:a");
    std::cout << there.get() + back.get() << " transfers\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
