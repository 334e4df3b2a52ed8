#pragma once

#include <redlock/error.hpp>

#include <string>

namespace redlock::detail {

/// What a caller gets when the system will not give the library something that it needs.
inline Error system_refusal(const std::string& what, const std::string& why) {
    return {Errc::unreachable, "redlock: cannot get " + what + ": " + why};
}

} // namespace redlock::detail
