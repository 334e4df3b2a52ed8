// An order service on Asio: two threads, any number of orders, and a lock for each account. Orders
// for a busy account wait without a thread, so they do not hold up those for other accounts.
//
//     order_service redis://localhost:6379

#include <redlock/asio.hpp>
#include <redlock/redlock.hpp>

#include <asio.hpp>

#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

/// Reads the balance, waits as if for a payment provider, and writes the balance. Only the lock
/// keeps two orders from spending the same money.
asio::awaitable<void> place_order(redlock::Client client, std::size_t account,
                                  std::atomic<int>& balance) {
    redlock::Mutex mutex{client, "example:account:" + std::to_string(account)};
    const redlock::Guard guard =
        co_await redlock::async_run(mutex.async_acquire(), asio::use_awaitable);

    const int before = balance;
    asio::steady_timer payment{co_await asio::this_coro::executor, 2ms};
    co_await payment.async_wait(asio::use_awaitable);
    balance = before - 1;
} // The guard releases in the background.

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    std::vector<std::atomic<int>> balances(101);
    std::atomic<int> failed = 0;

    asio::io_context io;
    const auto order = [&](std::size_t account) {
        ++balances[account];
        asio::co_spawn(io, place_order(client, account, balances[account]),
                       [&](const std::exception_ptr& error) { failed += error ? 1 : 0; });
    };
    for (std::size_t account = 1; account <= 100; ++account) {
        order(0); // Account 0 is busy.
        order(0);
        order(account);
    }
    {
        const std::jthread second{[&] { io.run(); }};
        io.run();
    }
    client.shutdown(1s);

    int left = 0;
    for (const std::atomic<int>& balance : balances) {
        left += balance;
    }
    std::cout << client.stats().holds << " orders on two threads, " << failed << " failed, " << left
              << " lost updates\n";
    return failed == 0 && left == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
