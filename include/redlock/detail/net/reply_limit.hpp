#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace redlock::detail {

/// Adds up the memory that a reply claims, before hiredis sees its bytes. hiredis has no limit of
/// its own, and allocates an array as soon as it has read its length.
class ReplyLimit {
public:
    /// The slot map of a Cluster whose every slot is a range of its own stays under this.
    static constexpr std::uint64_t max_reply = std::uint64_t{32} << 20U;
    /// hiredis searches an unfinished line from its start at each read.
    static constexpr std::uint64_t max_line = std::uint64_t{1} << 20U;
    static constexpr std::string_view refusal =
        "the reply is larger than 32 MiB, or has a line longer than 1 MiB";

    /// Takes in the next bytes of the stream. False if the reply has become too large.
    [[nodiscard]] bool admit(std::string_view bytes) noexcept {
        while (!bytes.empty() && claimed_ <= max_reply && line_length_ <= max_line) {
            const auto skipped =
                static_cast<std::size_t>(std::min<std::uint64_t>(payload_, bytes.size()));
            payload_ -= skipped;
            if (skipped == 0) {
                read(bytes.front());
            }
            bytes.remove_prefix(std::max<std::size_t>(skipped, 1));
        }
        return claimed_ <= max_reply && line_length_ <= max_line;
    }

    /// hiredis has completed a reply, so the count starts again.
    void next_reply() noexcept { claimed_ = 0; }

private:
    /// About what an element of an array takes in memory.
    static constexpr std::uint64_t element_size = 64;

    void read(char byte) noexcept {
        ++claimed_;
        if (line_length_++ == 0) {
            type_ = byte;
            number_ = 0;
        } else if (byte >= '0' && byte <= '9') {
            number_ = std::min(number_ * 10 + static_cast<std::uint64_t>(byte - '0'), max_reply);
        } else if (byte == '-') {
            type_ = byte; // A negative length stands for nil.
        } else if (byte == '\n' && previous_ == '\r') {
            end_line();
        }
        previous_ = byte;
    }

    void end_line() noexcept {
        line_length_ = 0;
        if (type_ == '$' || type_ == '=') {
            payload_ = number_ + 2;
            claimed_ += payload_;
        } else if (std::string_view{"*%~>|"}.find(type_) != std::string_view::npos) {
            claimed_ += number_ * element_size;
        }
    }

    std::uint64_t claimed_ = 0;
    std::uint64_t payload_ = 0; ///< How many bytes of a string are still to come.
    std::uint64_t line_length_ = 0;
    std::uint64_t number_ = 0;
    char type_ = 0;
    char previous_ = 0;
};

} // namespace redlock::detail
