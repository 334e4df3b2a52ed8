#pragma once

#include <redlock/detail/route/master_router.hpp>
#include <redlock/detail/route/sentinel_roster.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// One master, named by sentinels. A deposed master goes on taking writes for seconds and shows no
/// sign of it, so the sentinels are asked again before any request once their word is a little old.
/// While too few of them confirm the master, its replicas have to.
template <class = void> class Sentinel final : public MasterRouter<> {
public:
    Sentinel(SentinelRoster<> roster, std::string name, ConnectionConfig config, int pool_size)
        : name_{std::move(name)}, config_{std::move(config)},
          pool_size_{pool_size}, roster_{std::move(roster)} {
        config_.expect_master = true;
    }

    [[nodiscard]] PoolChoice pool_for(std::string_view /*key*/) override { return {0, pool_size_}; }

    [[nodiscard]] Inventory inventory() override {
        const int acknowledgements = acknowledgements_needed();
        const std::lock_guard lock{mutex_};
        Inventory all{Inventory::Layout::sentinel, {}, {}, roster_.nodes(), name_, config_};
        all.config.expect_master = false;
        all.acknowledgements = acknowledgements;
        if (master_) {
            all.masters.push_back(master_);
        }
        return all;
    }

private:
    using Scope = SentinelSurvey<>::Scope;

    static constexpr Millis trusted_for{200};
    static constexpr Millis trusted_in_doubt_for{50};
    /// With no sentinel answering, asking only costs time.
    static constexpr Millis trusted_unanswered_for{2'000};
    static constexpr Millis group_survey_every{1'000};
    /// Each refusal is an entry in the sentinel's ACL log.
    static constexpr Millis refused_group_survey_every{60'000};

    [[nodiscard]] Location locate(std::string_view /*key*/) override {
        const std::lock_guard lock{mutex_};
        const Millis trust = doubted_      ? trusted_in_doubt_for
                             : unanswered_ ? trusted_unanswered_for
                                           : trusted_for;
        return {master_, !master_ || Clock::now() - surveyed_ > trust};
    }

    /// The sentinels that cannot be heard may be promoting a replica, which then stops following
    /// this master. A write that every candidate has acknowledged is safe either way. A replica
    /// that was last seen down is a candidate too, since it may be back on their side.
    [[nodiscard]] int acknowledgements_needed() override {
        const std::lock_guard lock{mutex_};
        const bool confirmed = Clock::now() - confirmed_ <= trusted_for + Millis{50};
        return confirmed ? 0 : static_cast<int>(replicas_);
    }

    void survey(EventLoop<>& loop, Time deadline, Surveyed then) override {
        std::unique_lock lock{mutex_};
        const Scope scope = Clock::now() >= next_group_survey_ ? Scope::group : Scope::master;
        auto handler = [this, &loop, deadline, scope, then = std::move(then)](
                           std::vector<SentinelReport>&& reports, const Fault& faults) {
            if (const std::optional<Fault> outcome = learn(reports, scope, faults)) {
                then(*outcome);
            } else {
                survey(loop, deadline, then);
            }
        };
        const auto questions = std::make_shared<SentinelSurvey<>>(
            loop, roster_.nodes(), roster_.listed(), std::move(handler));
        lock.unlock();
        questions->begin(name_, scope, deadline);
    }

    void doubt(const Node& node, Fault& fault) override {
        const std::lock_guard lock{mutex_};
        doubted_ = doubted_ || node == master_;
        if (unanswered_) {
            fault.text += " (" + unanswered_.text + ')';
        }
    }

    [[nodiscard]] bool fails_over() override { return true; }

    /// Takes in a survey. Returns why there may be no master, or nothing if the sentinels must be
    /// asked about the group first.
    std::optional<Fault> learn(std::vector<SentinelReport>& reports, Scope scope,
                               const Fault& faults) {
        const std::lock_guard lock{mutex_};
        const Time now = Clock::now();
        const std::vector<SentinelView> views = roster_.views(reports);
        const Election election{views, roster_.listed()};
        if (next_group_survey_ == never && !views.empty()) {
            // A group that is just as the URL lists it has nothing to add for now.
            next_group_survey_ = election.unanimous() ? now + group_survey_every : now;
            if (!election.unanimous()) {
                return std::nullopt;
            }
        }
        const std::optional<Incumbent> winner = election.winner(incumbent_, doubted_);
        surveyed_ = now;
        doubted_ = false;
        unanswered_ = {};
        if (views.empty()) {
            unanswered_ = {faults.cause,
                           "no sentinel names the master " + in_quotes(name_) + ": " + faults.text};
            return unanswered_;
        }
        if (!winner) {
            return Fault{Cause::unready, "the sentinels disagree about the master " +
                                             in_quotes(name_) + ": " + opinions(reports)};
        }
        install(*winner, election, now);
        if (scope == Scope::group) {
            learn_group(reports, now);
        } else if (turnout_.heard != 0 && election.turnout() != turnout_ && tells_of_group_) {
            // A sentinel has come or gone, and the others may be next.
            next_group_survey_ = now;
            surveyed_ = {};
        }
        turnout_ = election.turnout();
        return Fault{};
    }

    void install(const Incumbent& winner, const Election& election, Time now) {
        if (!incumbent_ || incumbent_->address != winner.address) {
            const Node before = std::exchange(master_, make_node(winner.address, config_));
            report_new_master(before, master_);
            if (before) {
                before->forget();
            }
        }
        incumbent_ = winner;
        replicas_ = election.replicas_of(winner.address).value_or(replicas_);
        confirmed_ = election.confirms(winner) ? now : Time{};
    }

    void learn_group(const std::vector<SentinelReport>& reports, Time now) {
        tells_of_group_ = std::any_of(reports.begin(), reports.end(),
                                      [](const auto& report) { return report.peers.has_value(); });
        next_group_survey_ =
            now + (tells_of_group_ ? group_survey_every : refused_group_survey_every);
        if (roster_.update(reports, incumbent_->address) && confirmed_ != now) {
            surveyed_ = {}; // The newcomers may make a majority.
        }
    }

    static std::string opinions(const std::vector<SentinelReport>& reports) {
        std::string text;
        for (const SentinelReport& report : reports) {
            text += (text.empty() ? "" : ", ") + report.node->name +
                    (report.view ? " names " + report.view->master.name() : " gave no answer");
        }
        return text;
    }

    const std::string name_;
    ConnectionConfig config_;
    const int pool_size_;

    std::mutex mutex_;
    SentinelRoster<> roster_;
    std::optional<Incumbent> incumbent_;
    Node master_;
    std::size_t replicas_ = 0;
    Fault unanswered_; ///< Why the latest survey got no answer, if it got none.
    Time surveyed_{};
    Time confirmed_{};
    Time next_group_survey_ = never; ///< It is set by the first survey that gets an answer.
    Election::Turnout turnout_{};
    bool tells_of_group_ = true; ///< The sentinels have not refused the questions about the group.
    bool doubted_ = false;
};

} // namespace redlock::detail
