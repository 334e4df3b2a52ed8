#include "describe.hpp"

#include "quote.hpp"

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

namespace cli {

namespace {

using redlock::Holder;

std::string counted(std::size_t count, const std::string& noun) {
    return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string two_digits(long number) { return (number < 10 ? "0" : "") + std::to_string(number); }

/// A key that is not a lock can hold a whole document.
std::string excerpt(const std::string& value) {
    constexpr std::size_t longest = 200;
    return quote(value.substr(0, longest)) +
           (value.size() > longest ? "... (" + counted(value.size(), "byte") + ')' : "");
}

std::string occupant(const Holder& holder) {
    if (holder.kind == Holder::Kind::other) {
        return "held by data that is not a lock";
    }
    const std::string reserved = "reserved for " + excerpt(holder.owner);
    if (holder.kind == Holder::Kind::exclusive) {
        return holder.reserved ? reserved : "held by " + excerpt(holder.token);
    }
    const std::string group =
        holder.kind == Holder::Kind::shared
            ? counted(holder.count, "reader")
            : counted(holder.count, "permit") + " (limit " + std::to_string(holder.limit) + ')';
    if (holder.reserved) {
        return holder.count == 1 ? reserved + " as " + group
                                 : "held by " + group + ", of which one is " + reserved;
    }
    return "held by " + group + ", longest by " + excerpt(holder.token);
}

/// JSON cannot hold bytes that are not UTF-8, so a key that may have some is also given in hex.
std::string exact_key_field(const std::string& key) {
    if (quote(key).find("\\ufffd") == std::string::npos) {
        return {};
    }
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const char letter : key) {
        const auto byte = static_cast<unsigned char>(letter);
        hex += {digits[byte >> 4U], digits[byte & 15U]};
    }
    return ", \"key_hex\": " + quote(hex);
}

} // namespace

std::string time_text(std::chrono::milliseconds time) {
    const long tenths = time.count() / 100;
    const long seconds = tenths / 10;
    if (seconds < 600) {
        return std::to_string(seconds) + '.' + std::to_string(tenths % 10) + 's';
    }
    return std::to_string(seconds / 3600) + 'h' + two_digits(seconds / 60 % 60) + 'm' +
           two_digits(seconds % 60) + 's';
}

std::string name_of(Holder::Kind kind) {
    switch (kind) {
    case Holder::Kind::exclusive: return "exclusive";
    case Holder::Kind::shared: return "shared";
    case Holder::Kind::permits: return "permits";
    case Holder::Kind::other: break;
    }
    return "other";
}

std::string describe(const std::optional<Holder>& holder) {
    if (!holder) {
        return "free";
    }
    return occupant(*holder) + ", " +
           (holder->ttl ? time_text(*holder->ttl) + " left" : "never expires") + ", " +
           counted(holder->waiters, "waiter");
}

std::string json_fields(const std::string& key, const std::optional<Holder>& holder) {
    const Holder shown = holder.value_or(Holder{.count = 0});
    std::string waiting;
    for (const std::string& owner : shown.waiting) {
        waiting += (waiting.empty() ? "" : ", ") + quote(owner);
    }
    return "\"key\": " + quote(key) + ", \"held\": " + (holder ? "true" : "false") +
           ", \"kind\": " + (holder ? quote(name_of(shown.kind)) : "null") +
           ", \"token\": " + (holder ? quote(shown.token) : "null") +
           ", \"holders\": " + std::to_string(shown.count) +
           ", \"ttl_ms\": " + (shown.ttl ? std::to_string(shown.ttl->count()) : "null") +
           ", \"waiters\": " + std::to_string(shown.waiters) +
           ", \"owner\": " + (shown.owner.empty() ? "null" : quote(shown.owner)) +
           ", \"reserved\": " + (shown.reserved ? "true" : "false") +
           ", \"limit\": " + (shown.limit == 0 ? "null" : std::to_string(shown.limit)) +
           ", \"waiting\": [" + waiting + ']' + exact_key_field(key);
}

std::string json_array(const std::vector<std::string>& objects) {
    std::string text;
    for (const std::string& fields : objects) {
        text += (text.empty() ? "[\n  {" : ",\n  {") + fields + '}';
    }
    return text.empty() ? "[]\n" : text + "\n]\n";
}

void print(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
        throw std::system_error{errno, std::generic_category(), "redlock: cannot write the output"};
    }
}

} // namespace cli
