// Another Redis client has the data, and redlock has only the lock. The two share nothing but the
// server's address. That client is plain hiredis here; redis-plus-plus would stand in the same
// place.
//
//     other_client localhost 6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <hiredis/hiredis.h>

#include <future>
#include <iostream>
#include <memory>
#include <optional>
#include <vector>

namespace {

/// The client that your program has already.
class Store {
public:
    Store(const std::string& host, int port)
        : context_{redisConnect(host.c_str(), port), &redisFree} {}

    std::optional<std::string> get(const std::string& key) {
        const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply{
            static_cast<redisReply*>(
                redisCommand(context_.get(), "GET %b", key.data(), key.size())),
            &freeReplyObject};
        if (!reply || reply->type == REDIS_REPLY_ERROR) {
            throw std::runtime_error{reply ? reply->str : context_->errstr};
        }
        return reply->type == REDIS_REPLY_NIL ? std::nullopt
                                              : std::optional{std::string{reply->str, reply->len}};
    }

private:
    std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

/// The braces keep the lock in the same Cluster slot as the data that it guards.
constexpr const char* balance_key = "example:{account:7}:balance";
constexpr const char* lock_key = "example:{account:7}:lock";

void deposit(Store& store, const redlock::Client& locks, long amount) {
    redlock::Mutex account{locks, lock_key};
    for (bool written = false; !written;) {
        redlock::Guard guard = account.acquire();
        const long balance = std::stol(store.get(balance_key).value_or("0"));
        // The other client could write too, but would not know whether the lock is still held.
        written = guard.write({{"SET", balance_key, std::to_string(balance + amount)}});
    }
}

} // namespace

int main(int argc, char** argv) try {
    const std::string host = argc > 1 ? argv[1] : "localhost";
    const int port = argc > 2 ? std::stoi(argv[2]) : 6379;
    const redlock::Client locks{host + ':' + std::to_string(port)};

    std::vector<std::future<void>> tellers(4);
    for (auto& teller : tellers) {
        teller = std::async(std::launch::async, [&] {
            Store store{host, port};
            for (int count = 0; count < 50; ++count) {
                deposit(store, locks, 5);
            }
        });
    }
    for (auto& teller : tellers) {
        teller.get();
    }
    std::cout << "200 deposits of 5 left a balance of "
              << Store{host, port}.get(balance_key).value_or("0") << '\n';
    return redlock::Mutex{locks, lock_key}.acquire().write({{"DEL", balance_key}}) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
