#include "sim/check/watches.hpp"

#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"

namespace sim::check {
namespace {

/// When the set of holders last changed, by a command or by the end of a ttl.
Time last_change(const Key& key) {
    Time last = key.holder_changed_at;
    for (const auto& [text, token] : key.tokens) {
        for (const auto& [server, until] : token.until) {
            last = std::max(last, until <= now() + rounding ? until + rounding : long_ago);
        }
    }
    return last;
}

/// Whether `holder` describes the key as it is now. A reservation is nobody.
bool is_true(const Key& key, const std::optional<redlock::Holder>& holder) {
    const std::vector<std::string> tokens = holders_now(key);
    if (!holder || holder->reserved) {
        return tokens.empty() || (holder && holder->kind != redlock::Holder::Kind::exclusive);
    }
    return holder->kind == redlock::Holder::Kind::exclusive
               ? tokens == std::vector{holder->token}
               : !tokens.empty() || last_taken(key) == now();
}

} // namespace

void Watcher::begin_callback(const std::optional<redlock::Holder>& holder) {
    trace("a watch of ", key_.name, " sees ", holder ? holder->token : "nobody");
    if (std::exchange(running_, true) || ended_) {
        violation("watching: a call came during another, or after the watch's end", key_.name);
    }
    reported_ = holder;
}

void Watcher::check_up_to_date() const {
    // Without tracking it reads the key every second, as it does for readers and permits.
    const bool several = reported_ && *reported_ && (*reported_)->count > 1;
    const bool tracked = plan.has_tracking && deployment->untracked_until < now();
    const Duration delay = (tracked && !several ? 100ms : 1100ms) + 30 * network.latency;
    if (plan.topology == Topology::quorum || app_.shutdown_began <= now() ||
        std::max(began_, last_change(key_)) + delay > now() || !calm(app_, now() - delay - 7s) ||
        app_.slow_callback_until + delay > now()) {
        return;
    }
    reached<"a watch is compared with its key">();
    if (!reported_ || !is_true(key_, *reported_)) {
        violation("watching: a watch has not been told the present holder", key_.name, " of ",
                  app_.process.name, " from ", began_);
    }
}

void Watcher::end() {
    ended_ = true;
    if (running_) {
        violation("watching: a watch was destroyed while its callback ran", key_.name);
    }
}

void on_holder(const App& app, Key& key, Time began, const std::optional<redlock::Holder>& holder) {
    if (plan.topology != Topology::quorum && calm(app, began) && last_change(key) < began &&
        !is_true(key, holder)) {
        violation("honest: holder() gave a wrong answer", key.name);
    }
}

} // namespace sim::check
