#pragma once

#include <redlock/detail/base/once.hpp>

#include <hiredis/hiredis.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// The words of one command. It only views them.
class Command {
public:
    Command() = default;
    Command(std::initializer_list<std::string_view> words) {
        for (const std::string_view word : words) {
            add(word);
        }
    }

    void add(std::string_view word) {
        starts_.at(size_) = word.empty() ? "" : word.data();
        lengths_[size_++] = word.size();
    }

    void erase(std::size_t index) noexcept {
        for (--size_; index < size_; ++index) {
            starts_[index] = starts_[index + 1];
            lengths_[index] = lengths_[index + 1];
        }
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    std::string_view operator[](std::size_t index) const noexcept {
        return {starts_[index], lengths_[index]};
    }

    /// Appends the command in the form it takes on the wire.
    void encode(std::string& out) const {
        char* bytes = nullptr;
        const auto length =
            ::redisFormatCommandArgv(&bytes, static_cast<int>(size_),
                                     const_cast<const char**>(starts_.data()), lengths_.data());
        if (length < 0) {
            throw std::bad_alloc{};
        }
        const std::unique_ptr<char, void (*)(char*)> owner{bytes, &::redisFreeCommand};
        out.append(bytes, static_cast<std::size_t>(length));
    }

private:
    static constexpr std::size_t max_words = 11;

    std::array<const char*, max_words> starts_{};
    std::array<std::size_t, max_words> lengths_{};
    std::size_t size_ = 0;
};

/// A reply as a plain value. What a reply does not have reads as zero, empty or nil.
struct Reply {
    enum class Type { nil, number, text, error, array };

    Type type = Type::nil;
    std::int64_t number = 0;
    std::string text{};
    std::vector<Reply> items{};

    const Reply& operator[](std::size_t index) const noexcept {
        static constinit Once<Reply> missing;
        return index < items.size() ? items[index] : missing.get();
    }
};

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

} // namespace redlock::detail
