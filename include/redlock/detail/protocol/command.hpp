#pragma once

#include <redlock/detail/once.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// The words of one command, kept end to end in one string.
class Command {
public:
    /// No command of a lock has more words than this. Only a user's write may.
    static constexpr std::size_t usual_words = 15;

    Command() = default;
    Command(std::initializer_list<std::string_view> words) {
        bytes_.reserve(192);
        for (const std::string_view word : words) {
            add(word);
        }
    }

    void add(std::string_view word) {
        bytes_ += word;
        (size_ < usual_words ? bounds_[size_ + 1] : further_bounds_.emplace_back()) =
            static_cast<std::uint32_t>(bytes_.size());
        ++size_;
    }

    /// Only for a command of up to `usual_words`.
    void erase(std::size_t index) noexcept {
        const std::uint32_t length = bounds_[index + 1] - bounds_[index];
        bytes_.erase(bounds_[index], length);
        for (--size_; index < size_; ++index) {
            bounds_[index + 1] = bounds_[index + 2] - length;
        }
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    std::string_view operator[](std::size_t index) const noexcept {
        return {bytes_.data() + bound(index), bound(index + 1) - bound(index)};
    }

private:
    [[nodiscard]] std::uint32_t bound(std::size_t index) const noexcept {
        return index <= usual_words ? bounds_[index] : further_bounds_[index - usual_words - 1];
    }

    std::string bytes_;
    std::array<std::uint32_t, usual_words + 1> bounds_{};
    std::vector<std::uint32_t> further_bounds_;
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
        return index < items.size() ? items[index] : immortal<Reply>();
    }

    /// In an array of names and values in turn, the value that follows `name`.
    [[nodiscard]] const Reply& field(std::string_view name) const noexcept {
        std::size_t index = 0;
        while (index < items.size() && items[index].text != name) {
            index += 2;
        }
        return (*this)[index + 1];
    }
};

} // namespace redlock::detail
