#pragma once

#include <redlock/detail/net/hiredis.hpp>
#include <redlock/detail/protocol/command.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// Appends the words of `head` and `command` to `out`, as one command in the Redis protocol. The
/// function of hiredis without "Sds" in its name calls sprintf for each word, which would be a
/// third of the instructions of a free lock.
inline void encode(const Command& command, std::string& out,
                   std::span<const std::string_view> head = {}) {
    const std::size_t count = head.size() + command.size();
    std::array<const char*, Command::usual_words> few_starts{};
    std::array<std::size_t, Command::usual_words> few_lengths{};
    const std::size_t many = count > Command::usual_words ? count : 0;
    std::vector<const char*> many_starts(many);
    std::vector<std::size_t> many_lengths(many);
    const char** const starts = many > 0 ? many_starts.data() : few_starts.data();
    std::size_t* const lengths = many > 0 ? many_lengths.data() : few_lengths.data();
    for (std::size_t index = 0; index < count; ++index) {
        const std::string_view word =
            index < head.size() ? head[index] : command[index - head.size()];
        starts[index] = word.data();
        lengths[index] = word.size();
    }
    char* bytes = nullptr;
    const auto length =
        ::redisFormatSdsCommandArgv(&bytes, static_cast<int>(count), starts, lengths);
    if (length < 0) {
        throw std::bad_alloc{};
    }
    const std::unique_ptr<char, void (*)(char*)> owner{bytes, &::redisFreeSdsCommand};
    out.append(bytes, static_cast<std::size_t>(length));
}

inline Reply to_reply(const redisReply& raw) {
    Reply reply;
    if (raw.type == REDIS_REPLY_INTEGER) {
        reply.type = Reply::Type::number;
        reply.number = raw.integer;
    } else if (raw.str != nullptr) {
        reply.type = raw.type == REDIS_REPLY_ERROR ? Reply::Type::error : Reply::Type::text;
        reply.text.assign(raw.str, raw.len);
    } else if (raw.type != REDIS_REPLY_NIL) {
        reply.type = Reply::Type::array;
        reply.items.reserve(raw.elements);
        for (std::size_t index = 0; index < raw.elements; ++index) {
            reply.items.push_back(to_reply(*raw.element[index]));
        }
    }
    return reply;
}

struct HiredisDeleter {
    void operator()(redisReply* reply) const noexcept { ::freeReplyObject(reply); }
    void operator()(redisReader* reader) const noexcept { ::redisReaderFree(reader); }
};

using RawReply = std::unique_ptr<redisReply, HiredisDeleter>;
using Reader = std::unique_ptr<redisReader, HiredisDeleter>;

/// A program that has the headers of hiredis 0.14 and the library of 1.x, or the reverse, links
/// without complaint and would crash at its first reply. hiredis cannot be asked for its version,
/// but the two keep a reply's length in different places.
inline void require_matching_hiredis(redisReader& reader) {
    constexpr std::string_view sample = "+OK\r\n";
    void* parsed = nullptr;
    if (::redisReaderFeed(&reader, sample.data(), sample.size()) != REDIS_OK ||
        ::redisReaderGetReply(&reader, &parsed) != REDIS_OK) {
        throw std::bad_alloc{};
    }
    const RawReply reply{static_cast<redisReply*>(parsed)};
    if (reply->len != 2) {
        throw std::logic_error{"redlock: this program was compiled with the headers of hiredis " +
                               std::to_string(HIREDIS_MAJOR) + '.' + std::to_string(HIREDIS_MINOR) +
                               ", but is linked with another version of its library"};
    }
}

inline Reader make_reader() {
    Reader reader{::redisReaderCreate()};
    if (!reader) {
        throw std::bad_alloc{};
    }
    require_matching_hiredis(*reader);
    return reader;
}

} // namespace redlock::detail
