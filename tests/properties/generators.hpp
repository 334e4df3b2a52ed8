#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <cstdint>
#include <string>

namespace properties {

/// From `low` to `high`, both included, whatever the size of the test case.
inline std::int64_t between(std::int64_t low, std::int64_t high) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

/// From 0 to below 2 to the `bits`, with every magnitude as likely as any other.
inline std::int64_t magnitude(int bits) {
    return between(0, (std::int64_t{1} << between(0, bits)) - 1);
}

inline std::string text_of(const std::string& letters) {
    return *rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

} // namespace properties
