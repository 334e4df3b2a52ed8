#pragma once

#include "sim/dice.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

/// What a run tells the program that started it: its trace, its digest and how it ended.
namespace sim {

/// It lies in memory that the run shares with its parent, so it survives a crash.
struct Outcome {
    std::uint64_t digest = 0;
    Time time{};
    std::uint64_t holds = 0;
    std::uint64_t faults = 0;
    bool finished = false;
    std::array<char, 128> rule{}; ///< The rule that was broken, if any.
    std::array<char, 1024> details{};
    std::array<std::uint32_t, 256> rare_paths{};
};

inline Outcome* outcome = nullptr;
inline bool tracing = false;

inline void append(std::string& out, std::string_view part) { out += part; }
void append(std::string& out, Duration part);
template <std::integral Number> void append(std::string& out, Number part) {
    out += std::to_string(part);
}

template <class... Parts> std::string text(const Parts&... parts) {
    std::string out;
    (append(out, parts), ...);
    return out;
}

void write_trace(std::string_view line);

/// Adds a line to the trace. The arguments must not roll the dice.
template <class... Parts> void trace(const Parts&... parts) {
    if (tracing) {
        write_trace(text(parts...));
    }
}

template <class Value> void add_to_digest(const Value& value) {
    outcome->digest = mix(outcome->digest, value);
}

/// Ends the run. An empty `rule` means that it has passed.
[[noreturn]] void end_run(std::string_view rule, std::string_view details);

template <class... Parts>
[[noreturn]] void violation(std::string_view rule, const Parts&... parts) {
    end_run(rule, text(parts...));
}

/// The names of all the rare paths in the program, in the order of `Outcome::rare_paths`.
std::vector<std::string_view>& rare_path_names();

template <std::size_t Size> struct RarePath {
    // NOLINTNEXTLINE(google-explicit-constructor): a string literal stands for it.
    constexpr RarePath(const char (&literal)[Size]) { std::copy_n(literal, Size, name.begin()); }
    std::array<char, Size> name{};
};

template <RarePath Path>
inline const std::size_t rare_path_number = [] {
    rare_path_names().emplace_back(Path.name.data());
    return rare_path_names().size() - 1;
}();

/// Counts a path that few runs take. It is listed before `main`, so one that none takes is named.
template <RarePath Path> void reached(bool taken = true) {
    outcome->rare_paths.at(rare_path_number<Path>) += taken ? 1 : 0;
}

} // namespace sim
