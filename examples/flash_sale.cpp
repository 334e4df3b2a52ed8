// Several processes sell one stock, first without the lock and then with it.
//
//     flash_sale redis://localhost:6379

#include <redlock/redlock.hpp>

#include <atomic>
#include <iostream>
#include <new>
#include <thread>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace std::chrono_literals;

namespace {

constexpr int sellers = 8;
constexpr int tickets = 200;

/// Stands for the shop's database, which every process reaches.
struct Shop {
    std::atomic<int> stock{tickets};
    std::atomic<int> sold{0};
};

/// Reads, takes a payment, and writes: wrong whenever two sellers do it at once.
bool sell_one(Shop& shop) {
    const int stock = shop.stock;
    if (stock <= 0) {
        return false;
    }
    std::this_thread::sleep_for(1ms);
    shop.stock = stock - 1;
    ++shop.sold;
    return true;
}

bool sell_one_locked(Shop& shop, redlock::Mutex<>& mutex) {
    const std::lock_guard lock{mutex};
    return sell_one(shop);
}

int seller(Shop& shop, const redlock::Client& client, bool locked) try {
    redlock::Mutex mutex{client, "example:flash-sale"};
    while (locked ? sell_one_locked(shop, mutex) : sell_one(shop)) {
    }
    return 0;
} catch (const redlock::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

/// Whether every seller finished, and exactly the stock was sold.
bool run_sale(const redlock::Client& client, bool locked) {
    void* const memory =
        ::mmap(nullptr, sizeof(Shop), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Shop& shop = *new (memory) Shop;
    for (int count = 0; count < sellers; ++count) {
        if (::fork() == 0) {
            ::_exit(seller(shop, client, locked));
        }
    }
    int finished = 0;
    for (int status = 0; ::wait(&status) > 0;) {
        finished += status == 0 ? 1 : 0;
    }
    const int excess = shop.sold - tickets;
    std::cout << (locked ? "With the lock:    " : "Without the lock: ") << "sold " << shop.sold
              << (excess > 0    ? ", oversold by " + std::to_string(excess)
                  : excess == 0 ? ", exact"
                                : ", and the sale broke off")
              << std::endl;
    return finished == sellers && excess == 0;
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    std::cout << sellers << " processes sell " << tickets << " tickets." << std::endl;
    run_sale(client, false);
    return run_sale(client, true) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
