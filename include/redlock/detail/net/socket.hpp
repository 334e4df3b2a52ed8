#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/stream.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// A socket of our own. hiredis's connect blocks, stops at the first refused address, fails on a
/// signal and leaves the descriptor open across `exec`.
///
/// While one of a name's addresses is silent the next is tried beside it, and the first to connect
/// is kept, as in RFC 8305.
template <class = void> class Socket final : public Stream {
public:
    explicit Socket(Node node) : node_{std::move(node)} {
        targets_.fault = node_->state.backoff(dialled_);
        if (!targets_.fault) {
            wait_ = node_->resolver->refresh(*node_->config.helpers);
            phase_ = Phase::resolving;
        }
    }

    ~Socket() override { close_attempts(); }

    [[nodiscard]] int descriptor() const noexcept override {
        return wait_.lookup        ? wait_.lookup->descriptor()
               : attempts_.empty() ? -1
                                   : attempts_.back().descriptor;
    }
    [[nodiscard]] redisReader& parser() noexcept override { return *parser_; }
    [[nodiscard]] bool has_read_timeout() const noexcept override { return has_read_timeout_; }
    [[nodiscard]] std::string awaited() const override {
        return wait_.lookup ? "address for its name" : "connection";
    }

    /// A certificate seldom lists the address that a Cluster node or a sentinel announces, so there
    /// any name by which the user or the deployment knows the server will do.
    [[nodiscard]] std::vector<std::string> peer_names() const override {
        std::vector<std::string> names{targets_.host};
        if (node_->announced) {
            names.push_back(node_->address.hostname);
            names.push_back(node_->address.host);
            for (const Address& listed : node_->config.listed) {
                names.push_back(listed.port != 0 ? listed.host : "");
            }
        }
        // To OpenSSL, a name that starts with a dot would stand for every name under it.
        std::erase_if(names,
                      [](const std::string& name) { return name.empty() || name.front() == '.'; });
        return names;
    }

    Io establish() override {
        const Time now = Clock::now();
        if (phase_ == Phase::resolving) {
            if (wait_.lookup && !wait_.lookup->done() && now < wait_.until) {
                return {.wants = poll_in, .again = wait_.until};
            }
            wait_ = {};
            targets_ = node_->resolver->addresses();
            attempts_.reserve(targets_.addresses.size());
            phase_ = Phase::connecting;
        }
        for (;; start_next(now)) {
            if (any_has_connected()) {
                return {};
            }
            if (tried_ == targets_.addresses.size() || (!attempts_.empty() && now < next_at_)) {
                break;
            }
        }
        if (attempts_.empty()) {
            return {.fault = targets_.fault};
        }
        // Only the newest attempt is polled, so the others are looked at from time to time.
        const Time next = tried_ < targets_.addresses.size() ? next_at_ : never;
        return {.wants = poll_out, .again = attempts_.size() > 1 ? now + Millis{10} : next};
    }

private:
    enum class Phase { resolving, connecting };

    struct Attempt {
        int descriptor;
        const SocketAddress* target;
    };

    static constexpr Millis head_start{250};

    void start_next(Time now) {
        const SocketAddress& target = targets_.addresses[tried_++];
        const int socket = open_socket(target.family);
        if (socket >= 0 && start_connecting(socket, target)) {
            attempts_.push_back({socket, &target});
            next_at_ = now + head_start;
        } else {
            give_up(socket, last_error());
        }
    }

    /// Drops the attempts that have failed, and all the others once one has succeeded.
    bool any_has_connected() {
        for (std::size_t index = 0; index < attempts_.size();) {
            const Attempt attempt = attempts_[index];
            const int error = connect_result(attempt.descriptor);
            if (error == would_block) {
                ++index;
                continue;
            }
            attempts_.erase(attempts_.begin() + static_cast<std::ptrdiff_t>(index));
            if (error == 0) {
                keep(attempt);
                return true;
            }
            give_up(attempt.descriptor, error);
        }
        return false;
    }

    void keep(const Attempt& attempt) {
        close_attempts();
        attempts_.push_back(attempt);
        has_read_timeout_ = set_receive_timeout(descriptor());
        if (!node_->state.outdated(dialled_) && node_->resolver->use(*attempt.target)) {
            node_->state.note_new_address(dialled_);
        }
    }

    void give_up(int socket, int error) {
        if (socket >= 0) {
            close_socket(socket);
        }
        next_at_ = {};
        targets_.fault = socket_fault(error);
    }

    void close_attempts() noexcept {
        for (const Attempt& attempt : attempts_) {
            close_socket(attempt.descriptor);
        }
        attempts_.clear();
    }

    Reader parser_ = make_reader();
    Node node_;
    Time dialled_ = Clock::now();
    Phase phase_ = Phase::connecting;
    Resolver<>::Wait wait_;
    Resolved targets_;
    std::vector<Attempt> attempts_; ///< Once connected, only the one that has succeeded.
    std::size_t tried_ = 0;
    Time next_at_{};
    bool has_read_timeout_ = false;
};

} // namespace redlock::detail
