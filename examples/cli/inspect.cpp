#include "inspect.hpp"

#include "exit_code.hpp"
#include "quote.hpp"

#include <redlock/mutex.hpp>

#include <iostream>

namespace cli {

namespace {

using redlock::Holder;

std::string counted(std::size_t count, const std::string& noun) {
    return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

const char* name_of(Holder::Kind kind) {
    switch (kind) {
    case Holder::Kind::exclusive: return "exclusive";
    case Holder::Kind::shared: return "shared";
    case Holder::Kind::permits: return "permits";
    case Holder::Kind::other: break;
    }
    return "other";
}

std::string as_json(const std::string& key, const std::optional<Holder>& holder) {
    const Holder shown = holder.value_or(Holder{.count = 0});
    return "{\"key\": " + quote(key) + ", \"held\": " + (holder ? "true" : "false") +
           ", \"kind\": " + (holder ? quote(name_of(shown.kind)) : "null") +
           ", \"token\": " + (holder ? quote(shown.token) : "null") +
           ", \"holders\": " + std::to_string(shown.count) +
           ", \"ttl_ms\": " + (shown.ttl ? std::to_string(shown.ttl->count()) : "null") +
           ", \"waiters\": " + std::to_string(shown.waiters) + '}';
}

} // namespace

std::string describe(const std::optional<Holder>& holder) {
    if (!holder) {
        return "free";
    }
    // A key that is not a lock can hold a whole document.
    std::string text = quote(holder->token.substr(0, 200));
    if (holder->kind == Holder::Kind::other) {
        text = "data that is not a lock";
    } else if (holder->kind != Holder::Kind::exclusive) {
        text = counted(holder->count, holder->kind == Holder::Kind::shared ? "reader" : "permit") +
               ", longest by " + text;
    }
    const auto tenths = holder->ttl.value_or(std::chrono::milliseconds{}).count() / 100;
    return "held by " + text + ", " +
           (holder->ttl ? std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10) + "s left"
                        : "never expires") +
           ", " + counted(holder->waiters, "waiter");
}

int status(const redlock::Client& client, const Arguments& arguments) {
    // Printed only once it is whole, so that a failure leaves no half of a JSON array.
    std::string out;
    for (const std::string& key : arguments.keys) {
        const std::optional<Holder> holder = redlock::Mutex{client, key}.holder();
        out += arguments.json ? (out.empty() ? "[\n  " : ",\n  ") + as_json(key, holder)
                              : quote(key) + ": " + describe(holder) + '\n';
    }
    std::cout << out << (arguments.json ? "\n]\n" : "") << std::flush;
    return std::cout ? 0 : exit_code::failed;
}

int release(const redlock::Client& client, const Arguments& arguments) {
    redlock::Mutex mutex{client, arguments.keys.front()};
    const std::optional<Holder> holder = mutex.holder();
    if (holder && holder->kind == Holder::Kind::other) {
        std::cerr << "redlock: " << quote(mutex.key()) << " is not a lock, so it is left alone\n";
        return exit_code::failed;
    }
    // A quorum can call a key free that a minority still has, so it is removed in any case.
    const bool removed = mutex.force_unlock();
    std::cout << quote(mutex.key()) << ": "
              << (!removed ? "was free"
                  : holder ? "released; was " + describe(holder)
                           : "released")
              << '\n';
    return 0;
}

} // namespace cli
