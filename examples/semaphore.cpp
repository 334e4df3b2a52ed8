// Three licences for four workers.
//
//     semaphore redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/semaphore.hpp>

#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    redlock::Semaphore licences{client, "example:licences", 3};

    std::vector<redlock::Guard> permits;
    for (int worker = 1; worker <= 4; ++worker) {
        permits.push_back(licences.try_acquire());
        std::cout << "worker " << worker << (permits.back() ? " has a licence\n" : " has none\n");
    }
    permits.front().release();
    permits.back() = licences.acquire();
    std::cout << "worker 4 has the one that worker 1 gave back\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
