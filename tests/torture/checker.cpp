#include "torture/checker.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace torture {

namespace {

using Records = std::vector<Record>;

Records of_kind(const Records& history, What what) {
    Records found;
    std::copy_if(history.begin(), history.end(), std::back_inserter(found),
                 [what](const Record& record) { return record.what == what; });
    return found;
}

void sort_by(Records& records, Moment Record::*moment) {
    std::sort(records.begin(), records.end(), [moment](const Record& one, const Record& other) {
        return one.*moment < other.*moment;
    });
}

Moment shared_time(const Record& span, Moment from, Moment to) {
    return std::max<Moment>(std::min(span.to, to) - std::max(span.from, from), 0);
}

std::string in_ms(Moment span) { return std::to_string(span / 1'000'000) + " ms"; }

std::string who(const Record& record) {
    return "worker " + std::to_string(record.worker) + " on key " + std::to_string(record.key);
}

/// All the time for which a guard would have said `valid()`. That goes on while its process is
/// frozen or dead, up to the last end that the guard had named.
struct Hold : Record {
    /// Each later end that the guard named, after the time when it did.
    std::vector<std::pair<Moment, Moment>> ends{};

    /// A lease lasts less than a ttl from when its request was sent. So this is the earliest time
    /// at which the request can have been sent that the hold relied on at `moment`.
    [[nodiscard]] Moment confirmed_as_of(Moment moment) const {
        Moment end = ends.front().second;
        for (const auto& [seen, named] : ends) {
            end = seen <= moment ? named : end;
        }
        return end - value;
    }
};

std::vector<Hold> holds_of(const Records& history) {
    std::unordered_map<std::int64_t, Hold> by_number;
    for (const Record& seen : of_kind(history, What::valid)) {
        Hold& hold = by_number.try_emplace(seen.hold, Hold{seen}).first->second;
        hold.to = std::max(hold.to, seen.to);
        hold.ends.emplace_back(seen.from, hold.to);
    }
    for (const Record& ending : of_kind(history, What::releasing)) {
        if (const auto hold = by_number.find(ending.hold); hold != by_number.end()) {
            hold->second.to = std::min(hold->second.to, ending.from);
        }
    }
    std::vector<Hold> holds;
    holds.reserve(by_number.size());
    for (auto& [number, hold] : by_number) {
        holds.push_back(std::move(hold));
    }
    std::sort(holds.begin(), holds.end(),
              [](const Hold& one, const Hold& other) { return one.from < other.from; });
    return holds;
}

using Holds = std::vector<const Hold*>;

bool conflict(const Holds& holds) {
    int permits = 0;
    for (const Hold* const hold : holds) {
        permits += hold->permits;
        if (hold->mode != holds.front()->mode || permits > hold->mode) {
            return true;
        }
    }
    return false;
}

/// Says which holds rest on the word of a server that has been restarted or replaced.
class Losses {
public:
    explicit Losses(const Records& history) {
        for (const Record& loss : of_kind(history, What::data_loss)) {
            losses_[{loss.worker, loss.key}].push_back(loss);
        }
    }

    /// Whether `hold` may have been missing from its key's server for all the time `from` `to`.
    [[nodiscard]] bool expose(const Hold& hold, Moment from, Moment to) const {
        const auto found = losses_.find({hold.worker, hold.key});
        const Moment confirmed = hold.confirmed_as_of(to);
        return found != losses_.end() &&
               std::any_of(found->second.begin(), found->second.end(), [&](const Record& loss) {
                   return loss.from <= from && confirmed <= loss.to &&
                          hold.replicas < loss.replicas;
               });
    }

private:
    std::map<std::pair<int, int>, Records> losses_;
};

void check_exclusion(const Records& history, Findings& findings, Journal& violations) {
    const Losses losses{history};
    const std::vector<Hold> holds = holds_of(history);
    std::map<int, Holds> open_by_key;
    for (const Hold& hold : holds) {
        Holds& open = open_by_key[hold.key];
        std::erase_if(open, [&](const Hold* other) { return other->to <= hold.from; });
        open.push_back(&hold);
        ++findings.holds;
        findings.exposed += losses.expose(hold, hold.to, hold.from) ? 1 : 0;
        if (!conflict(open)) {
            continue;
        }
        // The overlap is judged anew each time that one of its holds ends.
        Holds unexcused;
        for (const Hold* const ending : open) {
            const Moment end = ending->to;
            Holds covered = open;
            std::erase_if(covered, [&](const Hold* other) {
                return other->to < end || losses.expose(*other, hold.from, end);
            });
            unexcused = conflict(covered) ? covered : unexcused;
        }
        ++(unexcused.empty() ? findings.excused : findings.overlaps);
        std::string text;
        for (const Hold* const other : unexcused) {
            text += (text.empty() ? "overlap: " : "; ") + who(*other) + " from " +
                    in_ms(other->from - hold.from) + " to " + in_ms(other->to - hold.from) +
                    ", confirmed at " + in_ms(other->confirmed_as_of(other->to) - hold.from);
        }
        if (!text.empty()) {
            violations.emplace(hold.from, text);
        }
    }
}

/// A fence must exceed every one of its key that had been drawn before it was asked for.
void check_fences(const Records& history, Findings& findings, Journal& violations) {
    Records asked = of_kind(history, What::fence);
    Records drawn = asked;
    sort_by(asked, &Record::from);
    sort_by(drawn, &Record::to);
    std::map<int, std::int64_t> highest;
    auto earlier = drawn.begin();
    for (const Record& fence : asked) {
        for (; earlier != drawn.end() && earlier->to < fence.from; ++earlier) {
            highest[earlier->key] = std::max(highest[earlier->key], earlier->value);
        }
        if (fence.value <= highest[fence.key]) {
            ++findings.fallen_fences;
            violations.emplace(fence.to, "fallen fence: " + who(fence) + " drew " +
                                             std::to_string(fence.value) + " after " +
                                             std::to_string(highest[fence.key]));
        }
    }
}

void check_sets(const Records& history, Findings& findings, Journal& violations) {
    std::unordered_set<std::int64_t> kept;
    for (const Record& member : of_kind(history, What::kept)) {
        kept.insert(member.hold);
    }
    for (const Record& update : of_kind(history, What::added)) {
        ++findings.updates;
        if (!kept.contains(update.hold)) {
            ++findings.lost_updates;
            violations.emplace(update.from, "lost update: " + who(update));
        }
    }
    findings.refusals = std::ssize(of_kind(history, What::refused));
}

void check_bounds(const Records& history, Findings& findings, Journal& violations) {
    const Records freezes = of_kind(history, What::frozen);
    for (const Record& call : of_kind(history, What::call)) {
        Moment overrun = call.to - call.from - call.value;
        for (auto freeze = freezes.begin(); overrun > 0 && freeze != freezes.end(); ++freeze) {
            overrun -= freeze->worker == call.worker ? shared_time(*freeze, call.from, call.to) : 0;
        }
        findings.worst_overrun = std::max(findings.worst_overrun, overrun);
        if (overrun > nanos(std::chrono::seconds{1})) {
            ++findings.overruns;
            violations.emplace(call.to, "overrun: worker " + std::to_string(call.worker) +
                                            " took " + in_ms(call.to - call.from) +
                                            " and was allowed " + in_ms(call.value));
        }
    }
}

} // namespace

Findings check(const std::vector<Record>& history, Journal& violations) {
    Findings findings;
    check_exclusion(history, findings, violations);
    check_fences(history, findings, violations);
    check_sets(history, findings, violations);
    check_bounds(history, findings, violations);
    return findings;
}

} // namespace torture
