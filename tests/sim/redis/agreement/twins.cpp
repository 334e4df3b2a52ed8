#include "sim/redis/agreement/twins.hpp"

#include "support/wait.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include <sys/socket.h>

namespace agreement {
namespace {

/// The next reply of the real server. If it sends none, that reads as an error.
Reply next_real(Link& link) {
    std::optional<Reply> reply;
    while (!(reply = link.from_real.next())) {
        std::array<char, 4096> bytes{};
        const ssize_t size = ::recv(link.context->fd, bytes.data(), bytes.size(), 0);
        if (size <= 0) {
            return sim::redis::error(size == 0 ? "(closed)" : "(nothing)");
        }
        link.from_real.feed({bytes.data(), static_cast<std::size_t>(size)});
    }
    return *reply;
}

/// Redis 6.2 leaves a line end, or spaces in its place, behind some errors of scripts.
Reply trimmed(Reply reply) {
    if (reply.text.find("@user_script: ") != std::string::npos) {
        reply.text.erase(reply.text.find_last_not_of(" \r\n") + 1);
    }
    for (Reply& item : reply.items) {
        item = trimmed(std::move(item));
    }
    return reply;
}

} // namespace

Version real_version() {
    static const std::string number = support::Redis{}.info("redis_version");
    if (!number.starts_with("6.2.") && !number.starts_with("7.0.") && !number.starts_with("8.")) {
        throw std::runtime_error{"the model has no version " + number};
    }
    return number[0] == '6' ? Version::v6_2 : number[0] == '7' ? Version::v7_0 : Version::v8;
}

Twins::Twins() : clock{SharedClock::in_file((directory_ / "clock").c_str())} {}

support::Placement Twins::placement() const {
    const auto enter = [file = directory_ / "clock"] {
        ::setenv("LD_PRELOAD", REDLOCK_CLOCK_PRELOAD, 1);
        ::setenv(SharedClock::variable, file.c_str(), 1);
    };
    // The clock jumps, which must not look like a silent replica.
    Words settings{"repl-timeout 1000000", "min-replicas-max-lag 1000000", "hz 50"};
    if (real_version() != Version::v6_2) {
        settings.emplace_back("enable-debug-command yes");
    }
    return {[enter] { return support::Host{.enter = enter}; }, settings};
}

ServerId Twins::start(const Words& settings, const support::Security& security) {
    support::Placement place = placement();
    place.settings.insert(place.settings.end(), settings.begin(), settings.end());
    const ServerId server = pair(owned_.emplace_back(place.settings, security, place.next_host()));
    model.settings(server).password = security.password;
    return server;
}

ServerId Twins::pair(support::Redis& server, bool sentinel) {
    server({"DEBUG", "SET-ACTIVE-EXPIRE", "0"});
    real_.push_back(&server);
    return model.add({.port = server.port(), .version = real_version(), .sentinel = sentinel});
}

Link& Twins::connect(ServerId server) {
    support::Context context = support::connect(real(server).port());
    ::redisSetTimeout(context.get(), {10, 0});
    // A server that will not tell the number gets one that is made up.
    const auto told = support::command(context.get(), {"CLIENT", "ID"}).number;
    const std::uint64_t id = server * 1'000'000 + (told > 0 ? static_cast<std::uint64_t>(told)
                                                            : 500'000 + links_.size());
    Link& link = links_.emplace_back(Link{server, id, std::move(context)});
    model.connect(server, id);
    model.receive(id, encode(sim::redis::texts({"CLIENT", "ID"})));
    link.from_model.next();
    return link;
}

void Twins::disconnect(Link& link) {
    model.disconnect(link.id);
    // The server's own close shows that it has forgotten the connection.
    ::shutdown(link.context->fd, SHUT_WR);
    link.closed = true;
    compare(link);
}

void Twins::send_to_both(Link& link, const Words& words) {
    const std::string bytes = encode(sim::redis::texts(words));
    ::send(link.context->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    model.receive(link.id, bytes);
}

Reply Twins::say(Link& link, const Words& words) {
    send_to_both(link, words);
    settle();
    return last_reply_;
}

std::pair<Reply, Reply> Twins::ask(Link& link, const Words& words) {
    send_to_both(link, words);
    return {link.from_model.next().value(), next_real(link)};
}

void Twins::settle() {
    const auto next = [this] {
        return std::find_if(deliveries_.begin(), deliveries_.end(),
                            [this](const Delivery& one) { return !frozen_.contains(one.to); });
    };
    for (auto delivery = next(); delivery != deliveries_.end(); delivery = next()) {
        const std::function<void()> arrive = std::move(delivery->arrive);
        deliveries_.erase(delivery);
        arrive();
    }
    for (Link& link : links_) {
        compare(link);
    }
}

void Twins::check_silence() {
    for (Link& link : links_) {
        if (link.context) {
            say(link, {"PING", "last"});
        }
    }
}

void Twins::compare(Link& link) {
    while (const std::optional<Reply> modelled = link.from_model.next()) {
        if (const Reply real = next_real(link); trimmed(real) != trimmed(*modelled)) {
            differ(link, describe(*modelled), describe(real));
        }
    }
    if (link.closed && link.context) {
        if (const Reply real = next_real(link); real.text != "(closed)") {
            differ(link, "(closed)", describe(real));
        }
        link.context.reset();
    }
}

void Twins::differ(const Link& link, const std::string& modelled, const std::string& real) const {
    std::string story = "The model and the real server differ. The model's last steps:\n";
    for (const std::string& line : recent_) {
        story += line + '\n';
    }
    throw std::runtime_error{story + "On #" + std::to_string(link.id) + ",\n  model: " + modelled +
                             "\n  real:  " + real + '\n'};
}

void Twins::freeze(ServerId server) {
    frozen_.insert(server);
    real(server).freeze();
}

void Twins::resume(ServerId server) {
    frozen_.erase(server);
    real(server).resume();
}

void Twins::run_timers(std::int64_t microseconds) {
    clock.move(microseconds);
    while (!timers_.empty() && timers_.begin()->first <= clock.now()) {
        timers_.extract(timers_.begin()).mapped()();
    }
    settle();
}

void Twins::after(ServerId /*server*/, std::int64_t microseconds, std::function<void()> then) {
    timers_.emplace(clock.now() + microseconds, std::move(then));
}

Link& Twins::link_of(sim::redis::ConnectionId connection) {
    return *std::find_if(links_.rbegin(), links_.rend(),
                         [connection](const Link& link) { return link.id == connection; });
}

void Twins::send(sim::redis::ConnectionId connection, std::string_view bytes) {
    link_of(connection).from_model.feed(bytes);
}

void Twins::hang_up(sim::redis::ConnectionId connection) { link_of(connection).closed = true; }

void Twins::carry(ServerId /*from*/, ServerId to, std::function<void()> arrive) {
    deliveries_.push_back({to, std::move(arrive)});
}

void Twins::executed(ServerId /*server*/, sim::redis::ConnectionId /*connection*/,
                     const Words& /*words*/, const Reply& reply) {
    last_reply_ = reply;
}

void Twins::trace(ServerId server, std::string_view line) {
    recent_.push_back("  server " + std::to_string(server) + ": " + std::string{line});
    if (recent_.size() > 40) {
        recent_.pop_front();
    }
}

} // namespace agreement
