#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/stream.hpp>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace redlock::detail {

/// A socket of our own. hiredis's connect blocks, stops at the first refused address, fails on a
/// signal and leaves the descriptor open across `exec`.
class Socket final : public Stream {
public:
    /// Resolves `address`, which may block. Among several results it starts at number `turn`, so
    /// that a silent first one does not hide the rest for ever.
    Socket(const Address& address, std::size_t turn) {
        if (!parser_) {
            throw std::bad_alloc{};
        }
        address.port == 0 ? add_path(address.host) : resolve(address);
        if (!targets_.empty()) {
            const auto first = static_cast<std::ptrdiff_t>(turn % targets_.size());
            std::rotate(targets_.begin(), targets_.begin() + first, targets_.end());
        }
    }

    ~Socket() override { close(); }

    [[nodiscard]] int descriptor() const noexcept override { return descriptor_; }
    [[nodiscard]] redisReader& parser() noexcept override { return *parser_; }

    [[nodiscard]] bool reads_soon() const noexcept override { return reads_soon_; }

    Io establish() override {
        while (descriptor_ >= 0 || next_ < targets_.size()) {
            const int error = descriptor_ >= 0 ? progress() : start(targets_[next_++]);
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
            fault_ = system_fault(error);
            close();
        }
        return {.fault = fault_};
    }

private:
    struct Target {
        sockaddr_storage address;
        socklen_t size;
    };

    void add_target(const void* address, socklen_t size) {
        targets_.push_back({{}, size});
        std::memcpy(&targets_.back().address, address, size);
    }

    void add_path(const std::string& path) {
        sockaddr_un local{};
        local.sun_family = AF_UNIX;
        path.copy(local.sun_path, sizeof local.sun_path - 1);
        add_target(&local, sizeof local);
    }

    void resolve(const Address& address) {
        addrinfo hints{};
        hints.ai_socktype = SOCK_STREAM;
        addrinfo* found = nullptr;
        const int error = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(),
                                        &hints, &found);
        if (error != 0) {
            fault_ = {Cause::broken, std::string{"cannot resolve: "} + ::gai_strerror(error)};
            return;
        }
        const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, &::freeaddrinfo};
        for (; found != nullptr; found = found->ai_next) {
            add_target(found->ai_addr, found->ai_addrlen);
        }
    }

    int start(const Target& target) noexcept {
        const int family = target.address.ss_family;
        descriptor_ = ::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (descriptor_ < 0) {
            return errno;
        }
        if (family != AF_UNIX) {
            set_option(IPPROTO_TCP, TCP_NODELAY, 1);
            // Keeps firewalls from forgetting an idle connection, and finds out if one has.
            set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
            set_option(IPPROTO_TCP, TCP_KEEPIDLE, 30);
            set_option(IPPROTO_TCP, TCP_KEEPINTVL, 5);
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

    void set_option(int level, int name, int value) const noexcept {
        ::setsockopt(descriptor_, level, name, &value, sizeof value);
    }

    void close() noexcept {
        if (descriptor_ >= 0) {
            ::close(descriptor_);
            descriptor_ = -1;
        }
    }

    std::unique_ptr<redisReader, HiredisDeleter> parser_{::redisReaderCreate()};
    std::vector<Target> targets_;
    std::size_t next_ = 0;
    int descriptor_ = -1;
    Fault fault_;
    bool reads_soon_ = false;
};

} // namespace redlock::detail
