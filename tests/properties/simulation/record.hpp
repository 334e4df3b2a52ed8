#pragma once

#include "properties/simulation/server.hpp"

#include <redlock/detail/protocol/conditions.hpp>

#include <array>
#include <ostream>
#include <vector>

namespace simulation {

/// One call of a machine's `resume`, and what the driver did with its step.
struct Moment {
    Time now{};
    Step::Kind kind{};
    Time until = never;
    Conditions conditions{}; ///< What an acquire was told.
    Exchange exchange{};     ///< With its result, if the step was to send.
    Time resumed{};          ///< When the driver had done the step.

    [[nodiscard]] bool sends() const noexcept { return kind == Step::Kind::send; }
    [[nodiscard]] bool attempts() const { return sends() && is_attempt(exchange.request); }
};

/// What every run records.
struct Record {
    /// A run is cut short here, and then fails the property that every run ends.
    static constexpr std::size_t max_moments = 2'000;

    std::uint64_t seed;
    LockConfig config;
    Time deadline = never;
    Time stop_at = never;
    Cause companion_refusal = Cause::none;
    std::vector<Moment> moments{};
    Fault fault{};
    Stored stored{}; ///< What the server has at the end.

    [[nodiscard]] Time end() const { return moments.back().now; }

    /// The moments that sent a request.
    [[nodiscard]] std::vector<const Moment*> sends() const {
        std::vector<const Moment*> found;
        for (const Moment& moment : moments) {
            if (moment.sends()) {
                found.push_back(&moment);
            }
        }
        return found;
    }
};

inline std::string time_text(Time time) {
    return time == never ? "never" : std::to_string((std::max(time, start) - start) / 1us) + " us";
}

inline std::ostream& operator<<(std::ostream& out, const Exchange& exchange) {
    constexpr std::array verbs{"set",   "check in", "release",         "force release",
                               "renew", "fence",    "unchecked fence", "inspect"};
    out << ' ' << verbs.at(static_cast<std::size_t>(verb_of(exchange.request))) << " (";
    for (std::size_t index = 0; index < exchange.request.words.size(); ++index) {
        out << (index == 0 ? "" : ", ") << exchange.request.words[index];
    }
    const Result& result = exchange.result;
    out << ") by " << time_text(exchange.deadline) << ": ";
    if (result.fault) {
        out << result.fault.text << " (cause " << static_cast<int>(result.fault.cause) << ')';
    } else {
        out << (result.yes ? "yes" : "no");
    }
    return out << (result.unsure ? ", unsure" : "") << (result.undone ? ", undone" : "")
               << (result.abandoned ? ", abandoned" : "");
}

/// RapidCheck prints this for a run that breaks a property.
inline std::ostream& operator<<(std::ostream& out, const Record& run) {
    constexpr std::array topologies{"context", "master", "quorum"};
    constexpr std::array turns{"", " [has followers]", " [behind]", " [locked out]"};
    constexpr std::array kinds{"send", "wait", "subscribe", "ask the policy", "finish"};
    const LockConfig& config = run.config;
    out << "seed " << run.seed << ": " << (config.kind.bars_readers ? "writer" : config.kind.mode)
        << (config.queued ? ", queued" : ", polling") << " on a "
        << topologies.at(static_cast<std::size_t>(config.topology)) << ", ttl " << config.ttl_text()
        << " ms, " << config.replicas << " replicas, deadline " << time_text(run.deadline)
        << ", stop " << time_text(run.stop_at);
    for (const Moment& moment : run.moments) {
        const Conditions& told = moment.conditions;
        out << '\n'
            << time_text(moment.now) << turns.at(static_cast<std::size_t>(told.turn))
            << (told.stopped ? " [stopped]" : "") << (told.throttled ? " [throttled]" : "")
            << (told.notified ? " [message " + told.proof + ']' : "") << ": "
            << kinds.at(static_cast<std::size_t>(moment.kind));
        if (moment.sends()) {
            out << moment.exchange;
        } else if (moment.kind == Step::Kind::wait) {
            out << " until " << time_text(moment.until);
        }
    }
    return out;
}

} // namespace simulation
