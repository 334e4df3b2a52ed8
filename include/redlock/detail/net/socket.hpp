#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/stream.hpp>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace redlock::detail {

/// A socket of our own. hiredis's connect blocks, stops at the first refused address, fails on a
/// signal and leaves the descriptor open across `exec`.
class Socket final : public Stream {
public:
    /// Each of the `failed_dials` before this one moves on by one address, so that a silent first
    /// address does not hide the others for ever.
    Socket(const Endpoint& endpoint, std::size_t failed_dials)
        : lookup_{endpoint.resolver.look_up(endpoint.address.host, endpoint.address.port,
                                            *endpoint.access.helpers, targets_)},
          first_{failed_dials} {}

    ~Socket() override { close(); }

    [[nodiscard]] int descriptor() const noexcept override {
        return lookup_ ? lookup_->descriptor() : descriptor_;
    }
    [[nodiscard]] redisReader& parser() noexcept override { return *parser_; }
    [[nodiscard]] bool reads_soon() const noexcept override { return reads_soon_; }
    [[nodiscard]] std::string awaited() const override {
        return lookup_ ? "address for its name" : "connection";
    }

    Io establish() override {
        if (lookup_ && !lookup_->done()) {
            return {.wants = POLLIN};
        }
        if (lookup_) {
            targets_ = std::exchange(lookup_, nullptr)->result();
        }
        const std::vector<SocketAddress>& found = targets_.addresses;
        while (descriptor_ >= 0 || tried_ < found.size()) {
            const int error =
                descriptor_ >= 0 ? progress() : start(found[(first_ + tried_++) % found.size()]);
            if (error == 0) {
                const timeval soon{0, 10'000};
                reads_soon_ =
                    ::setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &soon, sizeof soon) == 0 &&
                    ::fcntl(descriptor_, F_SETFL, 0) == 0;
                return {};
            }
            if (error == EINPROGRESS) {
                return {.wants = POLLOUT};
            }
            targets_.fault = system_fault(error);
            close();
        }
        return {.fault = targets_.fault};
    }

private:
    int start(const SocketAddress& target) noexcept {
        descriptor_ = open_socket(target.address.ss_family);
        if (descriptor_ < 0) {
            return errno;
        }
        const auto* const address = reinterpret_cast<const sockaddr*>(&target.address);
        return ::connect(descriptor_, address, target.size) == 0 ? 0 : errno;
    }

    [[nodiscard]] int progress() const noexcept {
        pollfd state{descriptor_, POLLOUT, 0};
        if (::poll(&state, 1, 0) <= 0) {
            return EINPROGRESS;
        }
        int error = 0;
        socklen_t size = sizeof error;
        ::getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
        return error;
    }

    void close() noexcept {
        if (descriptor_ >= 0) {
            ::close(descriptor_);
            descriptor_ = -1;
        }
    }

    Reader parser_ = make_reader();
    Resolved targets_;
    std::shared_ptr<const Lookup> lookup_; ///< Set while the name is being resolved.
    std::size_t first_;
    std::size_t tried_ = 0;
    int descriptor_ = -1;
    bool reads_soon_ = false;
};

} // namespace redlock::detail
