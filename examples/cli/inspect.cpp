#include "inspect.hpp"

#include "describe.hpp"
#include "exit_code.hpp"
#include "quote.hpp"

#include <redlock/mutex.hpp>

#include <iostream>

namespace cli {

namespace {

std::string what_was_removed(const std::optional<redlock::Holder>& holder) {
    if (!holder) {
        return "released";
    }
    if (holder->kind == redlock::Holder::Kind::exclusive && holder->owner.empty()) {
        return "released, by removing a string that is not a redlock token (another library's "
               "lock, or data); was " +
               describe(holder);
    }
    return "released; was " + describe(holder);
}

} // namespace

void point_to_list_if_pattern(const std::string& key) {
    if (key.find_first_of("*?[") != std::string::npos) {
        std::cerr << "redlock: " + quote(key) + " was taken as one key; to find the locks that " +
                         "match a pattern, use \"redlock list PATTERN\"\n";
    }
}

int status(const redlock::Client& client, const Arguments& arguments) {
    // Printed only once it is whole, so that a failure leaves no half of a JSON array.
    std::vector<std::string> objects;
    std::string lines;
    std::vector<std::string> free;
    for (const std::string& key : arguments.keys) {
        const std::optional<redlock::Holder> holder = redlock::Mutex{client, key}.holder();
        objects.push_back(json_fields(key, holder));
        lines += quote(key) + ": " + describe(holder) + '\n';
        if (!holder) {
            free.push_back(key);
        }
    }
    print(arguments.json ? json_array(objects) : lines);
    for (const std::string& key : free) {
        point_to_list_if_pattern(key);
    }
    return 0;
}

int release(const redlock::Client& client, const Arguments& arguments) {
    redlock::Mutex mutex{client, arguments.keys.front()};
    const std::optional<redlock::Holder> holder = mutex.holder();
    if (holder && holder->kind == redlock::Holder::Kind::other) {
        std::cerr << "redlock: " << quote(mutex.key()) << " is not a lock, so it is left alone\n";
        return exit_code::failed;
    }
    // A quorum can call a key free that a minority still has, so it is removed in any case.
    const bool removed = mutex.force_unlock();
    std::cout << quote(mutex.key()) << ": " << (removed ? what_was_removed(holder) : "was free")
              << std::endl;
    if (!removed) {
        point_to_list_if_pattern(mutex.key());
    }
    return 0;
}

} // namespace cli
