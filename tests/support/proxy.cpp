#include "support/proxy.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

namespace support {

namespace {

void switch_on(int descriptor, int level, int option) {
    const int on = 1;
    ::setsockopt(descriptor, level, option, &on, sizeof on);
}

} // namespace

Proxy::Proxy(int server_port)
    : server_port_{server_port}, listener_{::socket(AF_INET,
                                                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)},
      wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    const sockaddr_in address = loopback(port());
    switch_on(listener_, SOL_SOCKET, SO_REUSEADDR);
    if (::bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener_, 512) != 0) {
        throw std::system_error{errno, std::generic_category(), "proxy"};
    }
    thread_ = std::thread{[this] { run(); }};
}

Proxy::~Proxy() {
    cut();
    change([this] { stopping_ = refusing_ = true; });
    thread_.join();
    for (const Link& link : links_) {
        ::close(link.requests.from);
        ::close(link.requests.to);
    }
    ::close(listener_);
    ::close(wake_);
}

template <class Change> void Proxy::change(Change apply) {
    const std::lock_guard lock{mutex_};
    apply();
    ::eventfd_write(wake_, 1);
}

void Proxy::set(Direction direction, Flow flow) {
    change([&] {
        requests_.flow = direction == Direction::replies ? requests_.flow : flow;
        replies_.flow = direction == Direction::requests ? replies_.flow : flow;
    });
}

void Proxy::delay(Direction direction, std::chrono::microseconds delay) {
    change([&] {
        requests_.delay = direction == Direction::replies ? requests_.delay : delay;
        replies_.delay = direction == Direction::requests ? replies_.delay : delay;
    });
}

void Proxy::delay_openings(std::chrono::microseconds delay) {
    change([&] { opening_delay_ = delay; });
}

void Proxy::lead_to(int server_port) {
    change([&] { server_port_ = server_port; });
}

void Proxy::alternate_with(int server_port) {
    change([&] { other_port_ = server_port; });
}

void Proxy::cut() {
    change([this] {
        for (Link& link : links_) {
            link.closed = true;
            ::shutdown(link.requests.from, SHUT_RDWR);
            ::shutdown(link.requests.to, SHUT_RDWR);
        }
    });
}

void Proxy::refuse(bool refusing) {
    change([&] { refusing_ = refusing; });
}

void Proxy::silence(const std::string& text) {
    change([&] {
        for (Link& link : links_) {
            if (link.opening.find(text) != std::string::npos) {
                link.requests.silent = link.replies.silent = true;
            }
        }
    });
}

void Proxy::on_request(const std::string& text, Mishap mishap) {
    change([&] { trap_ = Trap{text, mishap}; });
}

void Proxy::let_through() {
    change([this] {
        for (Link& link : links_) {
            link.requests.held_up = false;
        }
    });
}

void Proxy::answer(const std::string& text, const std::string& reply, const std::string& filler,
                   std::chrono::milliseconds span) {
    const auto until = span.count() > 0 ? Clock::now() + span : Clock::time_point{};
    change([&] { trap_ = Trap{text, Mishap::none, reply, filler, until}; });
}

std::string Proxy::kept() {
    const std::lock_guard lock{mutex_};
    return kept_;
}

bool Proxy::sprung() {
    const std::lock_guard lock{mutex_};
    return !trap_;
}

void Proxy::run() {
    std::unique_lock lock{mutex_};
    while (!stopping_) {
        std::vector<pollfd> polled{{wake_, POLLIN, 0}, {listener_, POLLIN, 0}};
        Clock::duration wait = std::chrono::milliseconds{500};
        const auto watch = [&](const Half& half, const Setting& setting) {
            polled.push_back({half.ended ? -1 : half.from, POLLIN, 0});
            if (!half.queue.empty() && !half.held_up && setting.flow != Flow::stall) {
                // A chunk that is overdue is waiting for room, so look again soon.
                const Clock::duration left = half.queue.front().due - Clock::now();
                wait = std::min(wait, left.count() > 0 ? left : std::chrono::microseconds{100});
            }
        };
        for (const Link& link : links_) {
            watch(link.requests, requests_);
            watch(link.replies, replies_);
        }
        lock.unlock();
        const timespec timeout{0, static_cast<long>(std::chrono::nanoseconds{wait}.count())};
        ::ppoll(polled.data(), polled.size(), &timeout, nullptr);
        lock.lock();

        auto event = polled.begin() + 2;
        for (Link& link : links_) {
            if ((event++)->revents != 0) {
                read(link, link.requests, requests_);
            }
            if ((event++)->revents != 0) {
                read(link, link.replies, replies_);
            }
            write(link, link.requests, requests_);
            write(link, link.replies, replies_);
        }
        links_.remove_if([](const Link& link) {
            if (link.closed) {
                // A forked child may share the sockets, and closing alone would not end them.
                ::shutdown(link.requests.from, SHUT_RDWR);
                ::shutdown(link.requests.to, SHUT_RDWR);
                ::close(link.requests.from);
                ::close(link.requests.to);
            }
            return link.closed;
        });
        if (eventfd_t count = 0; polled[0].revents != 0) {
            ::eventfd_read(wake_, &count);
        }
        if (polled[1].revents != 0) {
            accept();
        }
    }
}

void Proxy::accept() {
    const int client = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0) {
        return;
    }
    const int server = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_in address = loopback(server_port_);
    if (other_port_ != 0) {
        std::swap(server_port_, other_port_);
    }
    if (refusing_ ||
        ::connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        ::close(client);
        ::close(server);
        return;
    }
    switch_on(client, IPPROTO_TCP, TCP_NODELAY);
    switch_on(server, IPPROTO_TCP, TCP_NODELAY);
    links_.push_back({{client, server}, {server, client}});
}

void Proxy::read(Link& link, Half& half, const Setting& setting) {
    std::array<char, 65536> buffer; // NOLINT(*-member-init)
    const ssize_t count = ::recv(half.from, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        return;
    }
    const std::string bytes{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
    half.ended = bytes.empty();
    half.silent = half.silent || setting.flow == Flow::drop;
    link.closed = link.closed || half.cut_at_data;
    // A client that has gone takes its connection along, so that silent ones do not pile up.
    if (!half.silent || (half.ended && &half == &link.requests)) {
        const auto slow_start = link.opening.empty() ? opening_delay_ : std::chrono::seconds{0};
        half.queue.push_back({Clock::now() + slow_start + setting.delay, bytes});
    }
    if (&half == &link.requests) {
        link.opening += link.opening.size() < 4096 ? bytes : "";
        spring(link, bytes);
    }
}

void Proxy::spring(Link& link, const std::string& bytes) {
    const bool repeats = trap_ && trap_->until != Clock::time_point{};
    if (repeats && Clock::now() >= trap_->until) {
        trap_.reset();
    }
    if (!trap_ || bytes.empty() || bytes.find(trap_->text) == std::string::npos) {
        return;
    }
    if (!trap_->reply.empty()) {
        kept_ = bytes;
        link.requests.queue.pop_back();
        link.replies.queue.push_back({Clock::now(), trap_->reply});
        link.replies.filler = trap_->filler;
    }
    switch (trap_->mishap) {
    case Mishap::none: break;
    case Mishap::hold_up: link.requests.held_up = true; break;
    case Mishap::cut_before: link.closed = true; break;
    case Mishap::cut_after: link.replies.cut_at_data = true; break;
    case Mishap::lose_replies: link.replies.silent = true; break;
    case Mishap::go_silent: link.requests.silent = link.replies.silent = true; break;
    }
    if (!repeats) {
        trap_.reset();
    }
}

void Proxy::write(Link& link, Half& half, const Setting& setting) {
    while (!link.closed && !half.queue.empty() && !half.held_up && setting.flow != Flow::stall &&
           half.queue.front().due <= Clock::now()) {
        std::string& bytes = half.queue.front().bytes;
        if (bytes.empty()) {
            link.closed = true;
            return;
        }
        const ssize_t count =
            ::send(half.to, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
            return;
        }
        // If the receiver has gone, what it sent before that must still arrive.
        if (count < 0 || bytes.erase(0, static_cast<std::size_t>(count)).empty()) {
            half.queue.pop_front();
        }
        if (count > 0 && half.queue.empty() && !half.filler.empty()) {
            half.queue.push_back({Clock::now(), half.filler});
            return;
        }
    }
}

} // namespace support
