#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/detail/once.hpp>

#include <array>
#include <cstddef>
#include <new>
#include <string>
#include <system_error>
#include <type_traits>

namespace redlock {

/// Why a call failed. A busy lock is not an error: `try_*` calls answer false or empty for it.
/// Bad arguments are not here either: they throw `std::invalid_argument` before any I/O.
enum class Errc {
    timeout = 1,    ///< The retry policy gave up, or a grant arrived too late to be used.
    cancelled,      ///< The caller's stop token was stopped.
    unreachable,    ///< No server gave a usable answer in time.
    denied,         ///< A password, an ACL or a certificate was refused.
    server,         ///< The server answered with an error, such as out of memory or read-only.
    not_replicated, ///< Fewer replicas than `Options::replicas` acknowledged the write.
    lost,           ///< The hold has ended, and someone else may have the lock.
    deadlock,       ///< The calling thread already holds this lock.
};

namespace detail {

class REDLOCK_EXPORT ErrorCategory final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "redlock"; }

    [[nodiscard]] std::string message(int code) const override {
        switch (static_cast<Errc>(code)) {
        case Errc::timeout: return "timed out";
        case Errc::cancelled: return "cancelled";
        case Errc::unreachable: return "server unreachable";
        case Errc::denied: return "access denied";
        case Errc::server: return "server error";
        case Errc::not_replicated: return "not replicated";
        case Errc::lost: return "lock lost";
        case Errc::deadlock: return "would deadlock";
        }
        return "unknown error";
    }
};

} // namespace detail

/// The category of `Errc`. It is exported, so that codes compare equal across shared libraries.
[[nodiscard]] REDLOCK_EXPORT inline const std::error_category& error_category() noexcept {
    // This is `immortal` written out, because only a function's own statics are exported with it.
    alignas(detail::ErrorCategory) static std::array<std::byte, sizeof(detail::ErrorCategory)>
        storage;
    static constinit detail::OnceFlag once;
    once.run([] { new (storage.data()) detail::ErrorCategory{}; });
    return *std::launder(reinterpret_cast<detail::ErrorCategory*>(storage.data()));
}

/// Lets an `Errc` convert to, and compare with, a `std::error_code`.
[[nodiscard]] inline std::error_code make_error_code(Errc code) noexcept {
    return {static_cast<int>(code), error_category()};
}

/// What every failed operation throws. Compare `code()` with an `Errc`. `what()` names the key, the
/// server and the cause, and never a password.
class REDLOCK_EXPORT Error : public std::system_error {
public:
    Error(Errc code, const std::string& what) : std::system_error{make_error_code(code), what} {}
};

} // namespace redlock

template <> struct std::is_error_code_enum<redlock::Errc> : std::true_type {};

#include <redlock/detail/os/pop_macros.hpp>
#endif
