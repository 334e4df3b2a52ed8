#include "torture/checker.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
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

/// One record for each hold, over all the time that its guard would have said `valid()`. That goes
/// on while its process is frozen or dead, up to the last end that the guard had named.
Records valid_spans(const Records& history) {
    std::unordered_map<std::int64_t, Record> holds;
    for (const Record& seen : of_kind(history, What::valid)) {
        Record& hold = holds.try_emplace(seen.hold, seen).first->second;
        hold.to = std::max(hold.to, seen.to);
    }
    for (const Record& ending : of_kind(history, What::releasing)) {
        if (const auto hold = holds.find(ending.hold); hold != holds.end()) {
            hold->second.to = std::min(hold->second.to, ending.from);
        }
    }
    Records spans;
    spans.reserve(holds.size());
    for (const auto& [number, hold] : holds) {
        spans.push_back(hold);
    }
    sort_by(spans, &Record::from);
    return spans;
}

void check_exclusion(const Records& history, Findings& findings) {
    const Records losses = of_kind(history, What::data_loss);
    const auto exposed = [&](const Record& hold) {
        return std::any_of(losses.begin(), losses.end(), [&](const Record& loss) {
            return shared_time(loss, hold.value, hold.to) > 0;
        });
    };
    std::map<int, Records> open_by_key;
    for (const Record& hold : valid_spans(history)) {
        Records& open = open_by_key[hold.key];
        std::erase_if(open, [&](const Record& other) { return other.to <= hold.from; });
        open.push_back(hold);
        ++findings.holds;
        findings.exposed += exposed(hold) ? 1 : 0;
        const auto same_mode = [&](const Record& other) { return other.mode == hold.mode; };
        if (std::count_if(open.begin(), open.end(), same_mode) == std::ssize(open) &&
            std::ssize(open) <= hold.mode) {
            continue;
        }
        if (std::any_of(open.begin(), open.end(), exposed)) {
            ++findings.excused;
        } else {
            ++findings.overlaps;
        }
    }
}

/// A fence must exceed every one of its key that had been drawn before it was asked for.
void check_fences(const Records& history, Findings& findings) {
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
        findings.fallen_fences += fence.value <= highest[fence.key] ? 1 : 0;
    }
}

void check_sets(const Records& history, Findings& findings) {
    std::unordered_set<std::int64_t> kept;
    for (const Record& member : of_kind(history, What::kept)) {
        kept.insert(member.hold);
    }
    for (const Record& update : of_kind(history, What::added)) {
        ++findings.updates;
        findings.lost_updates += kept.contains(update.hold) ? 0 : 1;
    }
    findings.refusals = std::ssize(of_kind(history, What::refused));
}

void check_bounds(const Records& history, Findings& findings) {
    const Records freezes = of_kind(history, What::frozen);
    for (const Record& call : of_kind(history, What::call)) {
        Moment overrun = call.to - call.from - call.value;
        for (auto freeze = freezes.begin(); overrun > 0 && freeze != freezes.end(); ++freeze) {
            overrun -= freeze->worker == call.worker ? shared_time(*freeze, call.from, call.to) : 0;
        }
        findings.worst_overrun = std::max(findings.worst_overrun, overrun);
        findings.overruns += overrun > nanos(std::chrono::seconds{1}) ? 1 : 0;
    }
}

void check_progress(const Records& history, Findings& findings) {
    const Records calms = of_kind(history, What::calm);
    const Record calm = calms.empty() ? Record{} : calms.front();
    std::set<int> served;
    for (const Record& hold : of_kind(history, What::valid)) {
        if (hold.value > calm.from) {
            served.insert(hold.worker);
        }
    }
    findings.stuck_workers = std::max<long>(calm.value - std::ssize(served), 0);
}

} // namespace

Findings check(const std::vector<Record>& history) {
    Findings findings;
    check_exclusion(history, findings);
    check_fences(history, findings);
    check_sets(history, findings);
    check_bounds(history, findings);
    check_progress(history, findings);
    return findings;
}

} // namespace torture
