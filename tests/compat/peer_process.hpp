#pragma once

#include "support/process.hpp"
#include "support/redis.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <system_error>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace compat {

/// A running peer. peer.cpp lists its requests and their answers.
class PeerProcess {
public:
    /// `release` is "0.1.0", "0.2.0" or "today", and `waiting` is "queue" or "poll".
    PeerProcess(const std::string& release, const support::Redis& redis,
                const std::string& waiting = "queue")
        : process_{[&] {
              const std::string program = REDLOCK_RELEASES "/redlock_" + release + "_peer";
              ::dup2(sockets_[1], STDIN_FILENO);
              ::dup2(sockets_[1], STDOUT_FILENO);
              ::execl(program.c_str(), program.c_str(), std::to_string(redis.port()).c_str(),
                      waiting.c_str(), nullptr);
              return 127;
          }} {
        ::close(sockets_[1]);
    }
    PeerProcess(const PeerProcess&) = delete;
    PeerProcess& operator=(const PeerProcess&) = delete;
    ~PeerProcess() { ::close(sockets_[0]); }

    [[nodiscard]] support::Process& process() { return process_; }

    /// Sends a request without waiting for its answer.
    void send(const std::string& request) {
        const std::string line = request + '\n';
        if (::send(sockets_[0], line.data(), line.size(), MSG_NOSIGNAL) < 0) {
            throw std::system_error{errno, std::generic_category(), "sending " + request};
        }
    }

    /// The next answer, or "no answer" if the peer has ended or is silent for 20 seconds.
    [[nodiscard]] std::string answer() {
        std::string line;
        for (char byte = 0; readable_within(20'000) && ::read(sockets_[0], &byte, 1) == 1;) {
            if (byte == '\n') {
                return line;
            }
            line += byte;
        }
        return "no answer";
    }

    [[nodiscard]] std::string ask(const std::string& request) {
        send(request);
        return answer();
    }

    [[nodiscard]] bool has_answered() const { return readable_within(0); }

private:
    static std::array<int, 2> socket_pair() {
        std::array<int, 2> sockets{};
        if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
            throw std::system_error{errno, std::generic_category(), "socketpair"};
        }
        return sockets;
    }

    [[nodiscard]] bool readable_within(int milliseconds) const {
        pollfd watched{.fd = sockets_[0], .events = POLLIN, .revents = 0};
        return ::poll(&watched, 1, milliseconds) == 1;
    }

    std::array<int, 2> sockets_ = socket_pair(); ///< The test's end, and then the peer's.
    support::Process process_;
};

/// The releases of the two processes that a test is about.
struct Pairing {
    std::string one;
    std::string other;
};

/// `text` as part of a test's name.
inline std::string test_name(std::string text) {
    std::ranges::replace(text, '.', '_');
    return text;
}

inline std::string pairing_name(const testing::TestParamInfo<Pairing>& test) {
    return test_name(test.param.one + "_and_" + test.param.other);
}

} // namespace compat
