#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <string>

namespace redlock {

/// One thing that `Client::check()` has to say about a deployment. The texts are for people, may
/// change between releases, and never contain a password.
struct Finding {
    /// In rising order, so that `severity >= Severity::error` picks out the serious ones.
    enum class Severity {
        unknown, ///< It could not tell, because it may not look or the server does not say.
        warning, ///< Locks work now, but a failure will cost more than it need, or they are slower.
        error,   ///< Some locks or calls fail.
        danger,  ///< A setting can admit two holders.
    };

    Severity severity = Severity::unknown;
    /// Its address. For a finding about the whole deployment, those of the URL.
    std::string server{};
    /// What is wrong.
    std::string problem{};
    /// What to change.
    std::string remedy{};
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
