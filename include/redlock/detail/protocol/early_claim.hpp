#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/script.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

/// The check-in of the first waiter, or of one that joins right behind another of its Client, can
/// stand as a claim, so that a release grants it the key and says so in a message.
/// docs/internals/format.md describes the digits that carry a claim, and `hand_over` in
/// lua_queue.hpp is the server's half.
namespace redlock::detail {

/// The widths of the fields that go before the waiter's number in its wake address.
struct ClaimDigits {
    static constexpr std::size_t until = 14; ///< A zero, and a time that the server fills in.
    static constexpr std::size_t ttl = 11;
    static constexpr std::size_t serial = 10;
    static constexpr std::size_t all = until + ttl + serial;
};

/// What a script publishes on a wake channel. Anyone else may publish there too.
struct WakeMessage {
    explicit WakeMessage(std::string_view text) noexcept {
        if (const std::size_t space = text.find(' '); space != std::string_view::npos) {
            proof = text.substr(space + 1);
            text = text.substr(0, space);
        }
        if (text.starts_with('0')) {
            text.remove_prefix(std::min(text.size(), ClaimDigits::all));
        }
        waiter = parse_number(text, 1, std::numeric_limits<std::int64_t>::max()).value_or(0);
    }

    std::int64_t waiter = 0; ///< Zero if it names nobody.
    std::string_view proof;  ///< Empty unless it purports to be a grant.
};

/// The claim that a waiter's latest check-in has made, if it has made one.
class EarlyClaim {
public:
    /// With `replicas` only a request of the holder's own will do, since WAIT has to cover it.
    /// With `min_hold` a waiter that froze would cost far more than its ttl.
    static bool possible(const LockConfig& config) noexcept {
        return !config.kind.shared() && config.replicas == 0 && config.min_hold == Millis::zero() &&
               window(config) > Millis::zero();
    }

    /// How long a claim stands. A waiter that freezes within that time can cost its whole ttl.
    static Millis window(const LockConfig& config) noexcept {
        return std::min(Millis{100}, config.ttl / 10);
    }

    /// Forgets the previous claim, and returns the wake address for the next check-in, which tells
    /// releases that this waiter can claim. If it `stands`, that check-in makes a claim.
    [[nodiscard]] std::string next_address(const LockConfig& config, std::string_view token,
                                           std::string_view wake_address, bool stands) {
        drop();
        const std::size_t suffix = wake_address.find_first_not_of("0123456789", 1);
        const std::string name = concat({padded(config.ttl_text(), ClaimDigits::ttl),
                                         padded(std::to_string(++serial_), ClaimDigits::serial),
                                         wake_address.substr(1, suffix - 1)});
        if (stands) {
            proof_ = sha1_hex(concat({token.substr(0, 32), name}));
        }
        return concat({wake_address.substr(0, 1), padded({}, ClaimDigits::until), name,
                       wake_address.substr(std::min(suffix, wake_address.size()))});
    }

    /// Only a script that has read the token in the queue can name the check-in in this way.
    void note_proof(std::string_view proof) noexcept {
        granted_ = granted_ || (!proof_.empty() && proof == proof_);
    }

    /// No message grants anything after this.
    void drop() noexcept {
        proof_.clear();
        granted_ = false;
    }

    [[nodiscard]] bool granted() const noexcept { return granted_; }

private:
    static std::string padded(std::string_view number, std::size_t width) {
        return std::string(width - number.size(), '0').append(number);
    }

    std::string proof_; ///< What the grant of the standing claim will say.
    std::uint32_t serial_ = 0;
    bool granted_ = false;
};

} // namespace redlock::detail
