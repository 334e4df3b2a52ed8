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

/// A key that is not a lock can hold a whole document. Our tokens are shown whole, to be copied.
std::string excerpt(const std::string& value, bool ours) {
    const std::size_t longest = ours ? value.size() : 200;
    return quote(value.substr(0, longest)) +
           (value.size() > longest ? "... (" + counted(value.size(), "byte") + ')' : "");
}

using MaybeTime = std::optional<std::chrono::milliseconds>;

std::string for_how_long(MaybeTime age) { return age ? " for " + time_text(*age) : ""; }
std::string time_left(MaybeTime ttl) { return ttl ? time_text(*ttl) + " left" : "never expires"; }
std::string json_time(MaybeTime time) { return time ? std::to_string(time->count()) : "null"; }
std::string json_name(const std::string& name) { return name.empty() ? "null" : quote(name); }

std::string json_holds(const Holder& holder) {
    std::string objects;
    for (const Holder::Entry& hold : holder.holders) {
        objects += (objects.empty() ? "{\"token\": " : ", {\"token\": ") + quote(hold.token) +
                   ", \"owner\": " + json_name(hold.owner) +
                   ", \"ttl_ms\": " + json_time(hold.ttl) +
                   ", \"permits\": " + std::to_string(hold.permits) +
                   ", \"age_ms\": " + json_time(hold.age) + '}';
    }
    return '[' + objects + ']';
}

std::string occupant(const Holder& holder) {
    if (holder.kind == Holder::Kind::other) {
        return "held by data that is not a lock";
    }
    const bool ours = !holder.owner.empty();
    const std::string reserved = "reserved for " + quote(holder.owner);
    if (holder.kind == Holder::Kind::exclusive) {
        return holder.reserved
                   ? reserved
                   : "held by " + excerpt(holder.token, ours) + for_how_long(holder.age);
    }
    const std::string group =
        holder.kind == Holder::Kind::shared
            ? counted(holder.count, "reader")
            : counted(holder.count, "permit") + " (limit " + std::to_string(holder.limit) + ')';
    if (holder.reserved) {
        return holder.count == 1 ? reserved + " as " + group
                                 : "held by " + group + ", of which one is " + reserved;
    }
    return "held by " + group + ", longest by " + excerpt(holder.token, ours);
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
    return occupant(*holder) + ", " + time_left(holder->ttl) + ", " +
           counted(holder->waiters, "waiter");
}

std::string describe_holds(const Holder& holder) {
    if (holder.kind != Holder::Kind::shared && holder.kind != Holder::Kind::permits) {
        return {};
    }
    const bool readers = holder.kind == Holder::Kind::shared;
    std::string lines;
    std::size_t shown = 0;
    for (const Holder::Entry& hold : holder.holders) {
        const auto permits = static_cast<std::size_t>(hold.permits);
        shown += readers ? 1 : permits;
        lines += "  " + quote(hold.token) + ": " +
                 (readers ? "reader" : counted(permits, "permit")) + for_how_long(hold.age) + ", " +
                 time_left(hold.ttl) + '\n';
    }
    return shown < holder.count
               ? lines + "  and " + std::to_string(holder.count - shown) + " more\n"
               : lines;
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
           ", \"ttl_ms\": " + json_time(shown.ttl) +
           ", \"waiters\": " + std::to_string(shown.waiters) +
           ", \"owner\": " + json_name(shown.owner) +
           ", \"reserved\": " + (shown.reserved ? "true" : "false") +
           ", \"limit\": " + (shown.limit == 0 ? "null" : std::to_string(shown.limit)) +
           ", \"waiting\": [" + waiting + "], \"age_ms\": " + json_time(shown.age) +
           ", \"holds\": " + json_holds(shown) + exact_key_field(key);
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
