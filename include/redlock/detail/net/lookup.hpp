#pragma once

#include <redlock/detail/os/thread.hpp>
#include <redlock/detail/protocol/fault.hpp>

#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace redlock::detail {

struct SocketAddress {
    SocketAddress(const void* bytes, socklen_t length) noexcept : size{length} {
        std::memcpy(&address, bytes, size);
    }

    sockaddr_storage address{};
    socklen_t size;
};

/// The addresses of a host, or why it has none.
struct Resolved {
    std::vector<SocketAddress> addresses{};
    Fault fault{};
};

/// With port 0, `host` is the path of a Unix socket. It may block, unless `AI_NUMERICHOST` is set.
inline Resolved resolve(const std::string& host, int port, int flags) {
    Resolved resolved;
    if (sockaddr_un local{}; port == 0) {
        local.sun_family = AF_UNIX;
        host.copy(local.sun_path, sizeof local.sun_path - 1);
        resolved.addresses.emplace_back(&local, socklen_t{sizeof local});
        return resolved;
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = flags;
    addrinfo* found = nullptr;
    if (const int error =
            ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
        return {.fault = {Cause::broken, std::string{"cannot resolve: "} + ::gai_strerror(error)}};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, &::freeaddrinfo};
    for (; found != nullptr; found = found->ai_next) {
        resolved.addresses.emplace_back(found->ai_addr, found->ai_addrlen);
    }
    return resolved;
}

class Lookup final : public BlockingCall {
public:
    Lookup(std::string host, int port) : host_{std::move(host)}, port_{port} {}

    [[nodiscard]] const Resolved& result() const noexcept { return result_; }

private:
    void run() noexcept override {
        try {
            result_ = resolve(host_, port_, 0);
        } catch (const std::bad_alloc&) {
            result_.fault = out_of_memory();
        }
    }

    std::string host_;
    int port_;
    Resolved result_;
};

/// Resolves one server's name on a helper thread. Connections that ask meanwhile share the lookup.
class Resolver {
public:
    /// Returns a lookup to wait for; or null, after it has put the answer in `at_once`.
    std::shared_ptr<const Lookup> look_up(const std::string& host, int port, HelperThreads& helpers,
                                          Resolved& at_once) try {
        if (at_once = resolve(host, port, AI_NUMERICHOST); !at_once.fault) {
            return nullptr;
        }
        const std::lock_guard lock{mutex_};
        std::shared_ptr<Lookup> lookup = latest_.lock();
        if (!lookup || lookup->done()) {
            helpers.start(lookup = std::make_shared<Lookup>(host, port));
            latest_ = lookup;
        }
        return lookup;
    } catch (const Error& refusal) {
        at_once.fault = {Cause::broken, refusal.what()};
        return nullptr;
    }

private:
    std::mutex mutex_;
    std::weak_ptr<Lookup> latest_;
};

} // namespace redlock::detail
