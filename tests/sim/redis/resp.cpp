#include "sim/redis/resp.hpp"

#include <hiredis/hiredis.h>

namespace sim::redis {
namespace {

Reply copy_of(const redisReply& reply) {
    switch (reply.type) {
    case REDIS_REPLY_INTEGER: return number(reply.integer);
    case REDIS_REPLY_STRING: return text({reply.str, reply.len});
    case REDIS_REPLY_STATUS: return status({reply.str, reply.len});
    case REDIS_REPLY_ERROR: return error({reply.str, reply.len});
    case REDIS_REPLY_ARRAY: break;
    default: return {};
    }
    Reply result = array({});
    result.items.reserve(reply.elements);
    for (std::size_t index = 0; index < reply.elements; ++index) {
        result.items.push_back(copy_of(*reply.element[index]));
    }
    return result;
}

std::string readable(std::string_view word) {
    constexpr std::size_t longest = 160;
    std::string result;
    for (const char letter : word.substr(0, longest)) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte >= ' ' && byte <= '~') {
            result += letter;
        } else {
            result += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
        }
    }
    result += word.size() > longest ? "..." : "";
    return word.empty() || result.find(' ') != std::string::npos ? '"' + result + '"' : result;
}

} // namespace

Reply texts(const Words& words) {
    Reply result = array({});
    for (const std::string& word : words) {
        result.items.push_back(text(word));
    }
    return result;
}

std::string encode(const Reply& reply) {
    switch (reply.type) {
    case Reply::Type::nil: return "$-1\r\n";
    case Reply::Type::number: return ':' + std::to_string(reply.number) + "\r\n";
    case Reply::Type::status: return '+' + reply.text + "\r\n";
    case Reply::Type::error: return '-' + reply.text + "\r\n";
    case Reply::Type::text:
        return '$' + std::to_string(reply.text.size()) + "\r\n" + reply.text + "\r\n";
    case Reply::Type::array: break;
    }
    std::string bytes = '*' + std::to_string(reply.items.size()) + "\r\n";
    for (const Reply& item : reply.items) {
        bytes += encode(item);
    }
    return bytes;
}

std::string describe(const Reply& reply) {
    switch (reply.type) {
    case Reply::Type::nil: return "(nil)";
    case Reply::Type::number: return ':' + std::to_string(reply.number);
    case Reply::Type::status: return '+' + reply.text;
    case Reply::Type::error: return '-' + reply.text;
    case Reply::Type::text: return readable(reply.text);
    case Reply::Type::array: break;
    }
    std::string line;
    for (const Reply& item : reply.items) {
        line += (line.empty() ? "" : " ") + describe(item);
    }
    return '[' + line + ']';
}

std::string describe(const Words& words) {
    std::string line;
    for (const std::string& word : words) {
        line += (line.empty() ? "" : " ") + readable(word);
    }
    return line;
}

Reader::Reader() : reader_{::redisReaderCreate(), ::redisReaderFree} {}

void Reader::feed(std::string_view bytes) {
    ::redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
}

std::optional<Reply> Reader::next() {
    void* parsed = nullptr;
    if (::redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) {
        return error("ERR Protocol error");
    }
    const std::unique_ptr<void, void (*)(void*)> owner{parsed, ::freeReplyObject};
    return owner ? std::optional{copy_of(*static_cast<redisReply*>(parsed))} : std::nullopt;
}

} // namespace sim::redis
