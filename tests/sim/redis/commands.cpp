#include "sim/redis/commands.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace sim::redis {

std::string lower_case(std::string_view word) {
    std::string result{word};
    for (char& letter : result) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return result;
}

std::int64_t to_integer(std::string_view word, const char* complaint) {
    std::int64_t value = 0;
    std::from_chars(word.data(), word.data() + word.size(), value);
    if (std::to_string(value) != word) {
        throw Refusal{complaint};
    }
    return value;
}

std::string spell(double number, Version version) {
    if (std::abs(number) < 1e17 && number == std::trunc(number)) {
        return std::to_string(static_cast<std::int64_t>(number));
    }
    std::array<char, 32> digits{};
    char* const last = digits.data() + digits.size();
    return {digits.data(),
            version == Version::v8
                ? std::to_chars(digits.data(), last, number).ptr
                : std::to_chars(digits.data(), last, number, std::chars_format::general, 17).ptr};
}

Refusal Call::wrong_arity() const {
    return {"ERR wrong number of arguments for '" + keyword(0) + "' command"};
}

Refusal Call::unknown_subcommand() const {
    return {(server().is(Version::v6_2)
                 ? "ERR Unknown subcommand or wrong number of arguments for '"
                 : "ERR unknown subcommand '") +
            words[1] + "'. Try " + words[0] + " HELP."};
}

std::pair<std::size_t, std::size_t> index_range(const Call& call, std::size_t size) {
    const auto length = static_cast<std::int64_t>(size);
    const auto position = [&](std::size_t word) {
        const std::int64_t index = to_integer(call.words[word]);
        return index < 0 ? index + length : std::min(index, length);
    };
    const std::int64_t first = std::max<std::int64_t>(position(2), 0);
    const std::int64_t end = std::clamp(position(3) + 1, first, length);
    return {static_cast<std::size_t>(first), static_cast<std::size_t>(end)};
}

} // namespace sim::redis
