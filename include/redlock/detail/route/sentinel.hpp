#pragma once

#include <redlock/detail/protocol/majority.hpp>
#include <redlock/detail/route/fan_out.hpp>
#include <redlock/detail/route/master_router.hpp>

#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Reads the reply to SENTINEL GET-MASTER-ADDR-BY-NAME.
inline std::optional<Address> parse_master(const Reply& reply) {
    const auto port = parse_number(reply[1].text, 1, 65535);
    if (!port || reply[0].text.empty()) {
        return std::nullopt;
    }
    return Address{reply[0].text, static_cast<int>(*port)};
}

/// Reads, from the reply to SENTINEL MASTER, the number that each failover raises.
inline std::int64_t parse_epoch(const Reply& reply) {
    for (std::size_t index = 0; index < reply.items.size(); index += 2) {
        if (reply[index].text == "config-epoch") {
            return parse_number(reply[index + 1].text, 0, std::numeric_limits<std::int64_t>::max())
                .value_or(0);
        }
    }
    return 0;
}

/// One master, named by sentinels. A deposed master goes on taking writes for seconds and shows no
/// sign of it, so the sentinels are asked again before any request once their word is a little old.
class Sentinel final : public MasterRouter {
public:
    Sentinel(std::vector<Node> sentinels, std::string name, Access access, int pool_size)
        : sentinels_{std::move(sentinels)}, name_{std::move(name)}, access_{std::move(access)},
          pool_size_{pool_size} {}

    [[nodiscard]] PoolChoice pool_for(std::string_view /*key*/) override { return {0, pool_size_}; }

private:
    static constexpr Millis trusted_for{200};
    static constexpr Millis trusted_in_doubt_for{50};
    /// With no sentinel answering there is no failover either, and asking only costs time.
    static constexpr Millis trusted_unconfirmed_for{2'000};

    /// Asks every sentinel, and believes the one that has seen the latest failover.
    class MasterSurvey final : public FanOut {
    public:
        MasterSurvey(Sentinel& owner, EventLoop& loop, Surveyed then)
            : FanOut{loop, owner.sentinels_}, owner_{owner}, then_{std::move(then)},
              epochs_(branches().size()) {}

        /// SENTINEL MASTER shows the old address until a failover is complete, so it gives only
        /// the epoch. It goes first, so that the address is at least as new.
        void begin(Time deadline) {
            for (std::size_t index = 0; index < epochs_.size(); ++index) {
                loop()
                    .to(branches()[index].node, owner_.ask_for_epoch_)
                    ->ask(owner_.ask_for_epoch_, {deadline},
                          [this, self = shared_from_this(), index](Result&& result) {
                              epochs_[index] = parse_epoch(result.reply);
                          });
            }
            start(owner_.ask_for_address_, deadline);
        }

    private:
        void consider() override {
            for (const Branch& branch : branches()) {
                if (branch.result && parse_master(branch.result->reply)) {
                    close_within(Millis{100});
                    return;
                }
            }
        }

        void conclude() override {
            std::optional<Address> best;
            std::int64_t epoch = -1;
            std::size_t answers = 0;
            for (std::size_t index = 0; index < epochs_.size(); ++index) {
                Branch& branch = branches()[index];
                if (!branch.result || branch.result->fault) {
                    continue;
                }
                if (const auto address = parse_master(branch.result->reply)) {
                    ++answers;
                    best = epochs_[index] > epoch ? address : best;
                    epoch = std::max(epoch, epochs_[index]);
                } else {
                    branch.result->fault = {Cause::other, branch.node->name + ": no such master"};
                }
            }
            owner_.learn(best, epoch, answers);
            const Fault fault = all_faults();
            then_({fault.cause,
                   "no sentinel names the master " + in_quotes(owner_.name_) + ": " + fault.text});
        }

        Sentinel& owner_;
        Surveyed then_;
        std::vector<std::int64_t> epochs_;
    };

    [[nodiscard]] Location locate(std::string_view /*key*/) override {
        const std::lock_guard lock{mutex_};
        const Millis trust = doubted_     ? trusted_in_doubt_for
                             : confirmed_ ? trusted_for
                                          : trusted_unconfirmed_for;
        return {master_, !master_ || Clock::now() - surveyed_ > trust};
    }

    void survey(EventLoop& loop, Time deadline, Surveyed then) override {
        std::make_shared<MasterSurvey>(*this, loop, std::move(then))->begin(deadline);
    }

    void doubt(const Node& node) override {
        const std::lock_guard lock{mutex_};
        doubted_ = doubted_ || node == master_;
    }

    [[nodiscard]] bool fails_over() override { return true; }

    void learn(const std::optional<Address>& address, std::int64_t epoch, std::size_t answers) {
        const std::lock_guard lock{mutex_};
        // An older epoch comes from a sentinel that lags, unless they have all been set up anew.
        const bool credible = epoch >= epoch_ || answers == sentinels_.size() ||
                              (doubted_ && answers >= majority_of(sentinels_.size()));
        if (address && credible) {
            epoch_ = epoch;
            const Node before = master_;
            master_ =
                master_ && master_->address == *address ? master_ : make_node(*address, access_);
            report_new_master(before, master_);
        }
        surveyed_ = Clock::now();
        confirmed_ = address.has_value();
        doubted_ = false;
    }

    const std::vector<Node> sentinels_;
    const std::string name_;
    const Access access_;
    const int pool_size_;
    const Request ask_for_epoch_{.words = {"SENTINEL", "MASTER", name_}};
    const Request ask_for_address_{.words = {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name_}};

    std::mutex mutex_;
    Node master_;
    std::int64_t epoch_ = 0;
    Time surveyed_{};
    bool confirmed_ = false;
    bool doubted_ = false;
};

} // namespace redlock::detail
