#include "describe.hpp"
#include "exit_code.hpp"
#include "inspect.hpp"
#include "quote.hpp"
#include "text.hpp"
#include "wording.hpp"

#include <redlock/mutex.hpp>

#include <algorithm>

namespace cli {

namespace {

/// The token that `typed` stands for. It may have been copied from `status` with its quotes and
/// escapes, or from a file with its line end.
std::string token_meant(const std::string& typed, const std::optional<redlock::Holder>& holder) {
    const std::string bare{unquoted(typed)};
    if (!holder || std::ranges::count(holder->holders, typed, &redlock::Holder::Entry::token) > 0) {
        return typed;
    }
    for (const redlock::Holder::Entry& hold : holder->holders) {
        if (hold.token == bare || quote(hold.token) == '"' + bare + '"') {
            return hold.token;
        }
    }
    return typed;
}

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

int release(const redlock::Client& client, const Arguments& arguments) {
    const std::string& key = arguments.keys.front();
    redlock::Mutex mutex{client, key};
    const std::optional<redlock::Holder> was = mutex.holder();
    const std::optional<std::string> token =
        arguments.token ? std::optional{token_meant(*arguments.token, was)} : std::nullopt;
    const bool data = was && was->kind == redlock::Holder::Kind::other;
    // A quorum can call a key free that a minority still has, so it is asked in any case.
    const bool released = !data && (token ? mutex.revoke(*token) : mutex.force_unlock());

    if (arguments.json) {
        print("{\"key\": " + quote(key) + ", \"released\": " + (released ? "true" : "false") +
              ", \"token\": " + (token ? quote(*token) : "null") + ", \"was\": {" +
              json_fields(key, was) + "}}\n");
    } else if (released && token && was && was->holders.size() > 1) {
        print(quote(key) + ": released " + quote(*token) + ", and left the other holds alone\n");
    } else if (released || !(token || data)) {
        print(quote(key) + ": " + (released ? what_was_removed(was) : "was free") + '\n');
    }
    if (data) {
        say("redlock: " + quote(key) + " is not a lock, so it is left alone");
        return exit_code::failed;
    }
    if (token && !released) {
        say_of(key, "no hold has the token " + quote(*token) +
                        ", so nothing was released; the key was " + describe(was));
    }
    if (!released && !was) {
        point_to_list_if_pattern(key);
    }
    return token && !released ? exit_code::no_such_hold : 0;
}

} // namespace cli
