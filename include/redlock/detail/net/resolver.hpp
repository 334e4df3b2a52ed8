#pragma once

#include <redlock/detail/net/connection_config.hpp>
#include <redlock/detail/net/lookup.hpp>
#include <redlock/detail/net/url/syntax.hpp>
#include <redlock/detail/os/share.hpp>

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// Resolves where `map_address` says that an announced address is. It may block.
inline Resolved resolve_mapped(const Address& announced, const MapAddress& map_address) {
    const auto failure = [](const std::string& what) {
        return Resolved{.fault = {Cause::broken, "ClientOptions::map_address " + what}};
    };
    std::string text;
    try {
        text = (*map_address)(announced.name());
    } catch (const std::exception& error) {
        return failure("threw: " + printable(error.what()));
    } catch (...) {
        return failure("threw");
    }
    try {
        const Address mapped = text.empty() ? announced : url::read_address(text);
        return resolve(mapped.host, mapped.port != 0 ? mapped.port : announced.port, Hosts::any);
    } catch (const std::invalid_argument&) {
        return failure("gave " + in_quotes(text) + ", which is not host:port");
    }
}

/// The socket addresses of one server, and which of them its connections use. Lookups run on a
/// helper thread, and all connections share them. Safe for any number of threads.
template <class = void> class Resolver : public std::enable_shared_from_this<Resolver<>> {
public:
    /// What a new connection has to wait for before it asks for the `addresses`.
    struct Wait {
        std::shared_ptr<const BlockingCall> lookup{};
        Time until = never; ///< After then, the addresses of an earlier lookup will do.
    };

    /// `map_address` may be null.
    Resolver(Address address, MapAddress map_address) noexcept
        : address_{std::move(address)}, map_address_{std::move(map_address)} {}

    /// Starts a lookup, unless the addresses are fresh or one is under way.
    Wait refresh(HelperThreads& helpers) {
        const Time now = Clock::now();
        const std::lock_guard lock{mutex_};
        if (kind_ == Kind::unknown) {
            known_ =
                map_address_ ? Resolved{} : resolve(address_.host, address_.port, Hosts::numeric);
            kind_ = known_.addresses.empty() ? Kind::name : Kind::literal;
        }
        if (kind_ == Kind::literal || now < fresh_until_) {
            return {};
        }
        std::shared_ptr<Lookup> lookup = lookup_.lock();
        if (!lookup || lookup->done()) {
            try {
                helpers.start(lookup = share<Lookup>(shared_from_this()));
            } catch (const Error& refusal) {
                known_.fault = {Cause::broken, refusal.what()};
                return {};
            }
            lookup_ = lookup;
            asked_at_ = now;
        }
        return {std::move(lookup), known_.addresses.empty() ? never : asked_at_ + patience};
    }

    /// The latest addresses, in the order in which to try them.
    [[nodiscard]] Resolved addresses() {
        const std::lock_guard lock{mutex_};
        Resolved ordered = known_;
        auto& all = ordered.addresses;
        if (const auto found = std::find(all.begin(), all.end(), in_use_); found != all.end()) {
            std::rotate(all.begin(), passed_over_ ? found + 1 : found, all.end());
        }
        return ordered;
    }

    /// Makes later connections start at `address`. True if earlier ones went to another.
    bool use(const SocketAddress& address) {
        const std::lock_guard lock{mutex_};
        passed_over_ = false;
        return std::exchange(in_use_, address).value_or(address) != address;
    }

    /// The name may lead elsewhere by now, so the next connection looks it up again.
    void expire() {
        const std::lock_guard lock{mutex_};
        fresh_until_ = {};
    }

    /// The address in use accepts connections but is of no use, so the next connection tries it
    /// last.
    void pass_over() {
        const std::lock_guard lock{mutex_};
        fresh_until_ = {};
        passed_over_ = true;
    }

private:
    enum class Kind { unknown, literal, name };

    static constexpr Millis fresh_for{5'000};
    static constexpr Millis patience{250};

    class Lookup final : public BlockingCall {
    public:
        explicit Lookup(std::shared_ptr<Resolver> owner) : owner_{std::move(owner)} {}

    private:
        void run() noexcept override {
            const Address& address = owner_->address_;
            try {
                owner_->learn(owner_->map_address_
                                  ? resolve_mapped(address, owner_->map_address_)
                                  : resolve(address.host, address.port, Hosts::any));
            } catch (const std::bad_alloc&) {
                owner_->learn({.fault = out_of_memory()});
            }
        }

        std::shared_ptr<Resolver> owner_;
    };

    /// The old addresses outlast a failure of the name server. They do not outlast the name, since
    /// they may have been given to another server.
    void learn(Resolved&& found) noexcept {
        const std::lock_guard lock{mutex_};
        fresh_until_ = found.fault ? Time{} : Clock::now() + fresh_for;
        if (!found.fault || found.no_such_name) {
            known_ = std::move(found);
        } else {
            known_.fault = std::move(found.fault);
        }
    }

    const Address address_;
    const MapAddress map_address_;

    std::mutex mutex_;
    Kind kind_ = Kind::unknown;
    Resolved known_;
    std::optional<SocketAddress> in_use_;
    bool passed_over_ = false;
    std::weak_ptr<Lookup> lookup_;
    Time asked_at_{};
    Time fresh_until_{};
};

} // namespace redlock::detail
