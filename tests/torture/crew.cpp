#include "torture/crew.hpp"

#include "support/wait.hpp"
#include "torture/backtrace.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

namespace torture {

using namespace support;

namespace {

/// A thread whose turn takes this long hangs. A worker with no hold for twice as long is stuck.
constexpr std::chrono::seconds patience{15};

std::string name_of(const Role& role) {
    return "worker " + std::to_string(role.number) +
           std::array{"", " (release 0.1.0)", " (release 0.2.0)"}.at(
               static_cast<std::size_t>(role.release));
}

} // namespace

Crew::Crew(Stage& stage) : stage_{stage}, members_(stage.roles.size()) {
    for (const Role& role : stage.roles) {
        start(role);
    }
}

Board::Progress& Crew::progress(const Role& role) {
    return stage_.board->workers.at(static_cast<std::size_t>(role.number));
}

std::string Crew::backtrace_file(const Role& role) const {
    return stage_.scratch / ("backtrace-" + std::to_string(role.number));
}

void Crew::start(const Role& role) {
    kill(role);
    progress(role).dying = false;
    for (auto& turn : progress(role).turns) {
        turn = now();
    }
    const Life life{role, stage_.history, *stage_.board, ++lives_, stage_.random()};
    member(role).process.emplace([&] {
        if (const Host& host = stage_.host_of(role); host.enter) {
            host.enter();
        }
        print_backtrace_at_death(backtrace_file(role), progress(role).dying);
        role.release == Release::v0_1   ? work<Release::v0_1>(life)
        : role.release == Release::v0_2 ? work<Release::v0_2>(life)
                                        : work<Release::today>(life);
        return 0;
    });
}

void Crew::kill(const Role& role) {
    inspect(role);
    member(role).process.reset();
    member(role).frozen_since = 0;
}

void Crew::freeze(const Role& role) {
    inspect(role);
    if (Member& worker = member(role); worker.process && worker.frozen_since == 0) {
        worker.frozen_since = now();
        worker.process->freeze();
    }
}

void Crew::resume(const Role& role) {
    if (Member& worker = member(role); worker.process && worker.frozen_since != 0) {
        worker.process->resume();
        const Moment from = std::exchange(worker.frozen_since, 0);
        stage_.history.add(
            {.what = What::frozen, .worker = role.number, .from = from, .to = now()});
        for (auto& turn : progress(role).turns) {
            turn += now() - from;
        }
    }
}

void Crew::inspect() {
    for (const Role& role : stage_.roles) {
        inspect(role);
    }
}

/// A call that never ends is never recorded, so the checker would not see it.
void Crew::inspect(const Role& role) {
    Member& worker = member(role);
    const auto& turns = progress(role).turns;
    const bool hangs = worker.frozen_since == 0 &&
                       std::any_of(turns.begin(), turns.begin() + role.threads(),
                                   [](Moment began) { return now() - began > nanos(patience); });
    if (worker.process && (hangs || progress(role).dying || !worker.process->running())) {
        report(role);
    }
}

void Crew::report(const Role& role) {
    const Moment noticed = now();
    Process& process = *member(role).process;
    process.resume();
    const bool hangs = process.running() && !progress(role).dying;
    if (hangs) {
        ::kill(process.id(), SIGQUIT);
    }
    (void)eventually([&] { return !process.running(); }, 120s);
    process.kill();
    backtraces_.push_back(read_file(backtrace_file(role)));
    std::filesystem::remove(backtrace_file(role));
    stage_.violations.emplace(
        noticed, name_of(role) +
                     (hangs ? " hung" : " ended with " + std::to_string(process.wait())) + '\n' +
                     backtraces_.back());
    member(role).process.reset();
}

void Crew::await_turns(const Choice& chosen, const std::function<void()>& meanwhile) {
    const Moment since = now();
    const auto waits = [&](const Role& role) {
        // A Client of release 0.1.0 may never recover from the loss of a master.
        const bool excused = role.release == Release::v0_1 && stage_.network;
        return chosen(role) && !excused && member(role).process && progress(role).served <= since;
    };
    while (std::any_of(stage_.roles.begin(), stage_.roles.end(), waits) &&
           now() - since < nanos(2 * patience)) {
        meanwhile();
    }
    for (const Role& role : stage_.roles) {
        if (waits(role)) {
            ++stuck_;
            stage_.violations.emplace(since, name_of(role) + " got no turn. Its last error: " +
                                                 progress(role).error.data());
        }
    }
}

void Crew::dismiss() {
    inspect();
    stage_.board->order = Board::Order::leave;
    for (const Role& role : stage_.roles) {
        std::optional<Process>& process = member(role).process;
        if (process &&
            (!eventually([&] { return !process->running(); }, patience) || process->wait() != 0)) {
            report(role);
        }
    }
}

} // namespace torture
