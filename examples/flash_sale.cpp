// Several processes sell one stock, first without the lock and then with it. Then one of them is
// frozen until its lock has expired, which no lock can prevent, and Guard::write saves the stock.
//
//     flash_sale redis://localhost:6379

#include <redlock/redlock.hpp>

#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <new>
#include <thread>
#include <utility>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace std::chrono_literals;

namespace {

constexpr int sellers = 8;
constexpr int tickets = 200;

/// The braces keep the lock and the data that it guards in one slot of a Cluster.
constexpr const char* lock_key = "example:{sale}:lock";
constexpr const char* stock_key = "example:{sale}:stock";
constexpr const char* sold_key = "example:{sale}:sold";

/// Stands for a database that every process reaches, and that knows nothing of the lock.
struct Shop {
    std::atomic<int> stock{tickets};
    std::atomic<int> sold{0};
};

class Seller {
public:
    Seller(const redlock::Client& client, bool freezes)
        : mutex{client, lock_key, {.ttl = freezes ? 500ms : 30s}}, freezes_{freezes} {}

    /// A seller that freezes stops here once, as if its machine had been paused.
    void take_payment() {
        if (std::exchange(freezes_, false)) {
            (void)std::raise(SIGSTOP);
        }
        std::this_thread::sleep_for(1ms);
    }

    redlock::Mutex<> mutex;

private:
    bool freezes_;
};

// Each of these sells one ticket, and is false if there is none left.

/// Reads, takes a payment, and writes: wrong whenever two sellers do it at once.
bool sell(Seller& seller, Shop& shop) {
    const int stock = shop.stock;
    if (stock <= 0) {
        return false;
    }
    seller.take_payment();
    shop.stock = stock - 1;
    ++shop.sold;
    return true;
}

bool sell_locked(Seller& seller, Shop& shop) {
    const std::lock_guard lock{seller.mutex};
    return sell(seller, shop);
}

/// Your own Redis client would send GET. `holder()` reads any string, which spares us that client.
int read_number(const redlock::Client& client, const char* key) {
    return std::stoi(redlock::Mutex{client, key}.holder().value().token);
}

/// With the stock in Redis, the server checks the lock and writes in one step.
bool sell_guarded(Seller& seller, const redlock::Client& client) {
    redlock::Guard guard = seller.mutex.acquire();
    const int stock = read_number(client, stock_key);
    if (stock <= 0) {
        return false;
    }
    seller.take_payment();
    if (!guard.write({{"SET", stock_key, std::to_string(stock - 1)}, {"INCR", sold_key}})) {
        std::cout << "  A late write of " << stock - 1 << " was refused, and its payment refunded."
                  << std::endl;
    }
    return true;
}

using Sell = std::function<bool(Seller&)>;

pid_t start_seller(const redlock::Client& client, const Sell& sell_one, bool freezes) {
    if (const pid_t child = ::fork(); child != 0) {
        return child > 0 ? child : throw std::runtime_error{"cannot start a seller"};
    }
    try {
        for (Seller seller{client, freezes}; sell_one(seller);) {
        }
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        ::_exit(1);
    }
    ::_exit(0);
}

/// With `freeze`, the first seller freezes in its first sale, and wakes when the others are done.
void run_sale(const redlock::Client& client, const Sell& sell_one, bool freeze) {
    const pid_t first = start_seller(client, sell_one, freeze);
    int status = 0;
    if (freeze) {
        ::waitpid(first, &status, WUNTRACED);
    }
    for (int count = 1; count < sellers; ++count) {
        start_seller(client, sell_one, false);
    }
    int finished = 0;
    for (int ended = 1; ::wait(&status) > 0; ++ended) {
        finished += status == 0 ? 1 : 0;
        if (freeze && ended == sellers - 1 && ::waitpid(first, nullptr, WNOHANG) == 0) {
            ::kill(first, SIGCONT);
        }
    }
    if (finished != sellers) {
        throw std::runtime_error{"the sale broke off"};
    }
}

/// Whether exactly the stock was sold.
bool report(const char* title, int sold) {
    std::cout << title << "sold " << sold
              << (sold == tickets ? ", exact" : ", oversold by " + std::to_string(sold - tickets))
              << std::endl;
    return sold == tickets;
}

int sale_in_shop(const redlock::Client& client, bool (*sell_one)(Seller&, Shop&), bool freeze) {
    void* const memory =
        ::mmap(nullptr, sizeof(Shop), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Shop& shop = *new (memory) Shop;
    const Sell in_shop = [&](Seller& seller) { return sell_one(seller, shop); };
    run_sale(client, in_shop, freeze);
    return shop.sold;
}

int sale_in_redis(const redlock::Client& client) {
    const auto write = [&](const std::vector<std::vector<std::string>>& commands) {
        if (!redlock::Mutex{client, lock_key}.acquire().write(commands)) {
            throw std::runtime_error{"the lock was lost"};
        }
    };
    write({{"SET", stock_key, std::to_string(tickets)}, {"SET", sold_key, "0"}});
    const Sell guarded = [&](Seller& seller) { return sell_guarded(seller, client); };
    run_sale(client, guarded, true);
    const int sold = read_number(client, sold_key);
    write({{"DEL", stock_key}, {"DEL", sold_key}});
    return sold;
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    std::cout << sellers << " processes sell " << tickets << " tickets." << std::endl;
    report("Without the lock: ", sale_in_shop(client, sell, false));
    const bool locked = report("With the lock:    ", sale_in_shop(client, sell_locked, false));
    std::cout << "Now one seller is frozen past its ttl, between its read and its write."
              << std::endl;
    report("With the lock alone: ", sale_in_shop(client, sell_locked, true));
    const bool guarded = report("With Guard::write:   ", sale_in_redis(client));
    return locked && guarded ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
