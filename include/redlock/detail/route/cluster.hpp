#pragma once

#include <redlock/detail/route/fan_out.hpp>
#include <redlock/detail/route/master_router.hpp>
#include <redlock/detail/route/slot_map.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace redlock::detail {

/// What a `redis://` URL leads to: a Cluster, or one server, which is a Cluster without a slot map.
class Cluster final : public MasterRouter {
public:
    Cluster(const std::vector<Address>& seeds, Access access, int pool_size)
        : access_{std::move(access)}, pool_size_{pool_size} {
        for (const Address& seed : seeds) {
            members_[index_of(seed)].listed = true;
        }
        seeds_ = members_.size();
    }

    [[nodiscard]] PoolChoice pool_for(std::string_view key) override {
        const std::lock_guard lock{mutex_};
        if (const Member* const owner = owners_.empty() ? nullptr : owner_of(key)) {
            return {static_cast<std::size_t>(owner - members_.data()), pool_size_, owner->node};
        }
        return {0, pool_size_, members_.front().node};
    }

private:
    static constexpr std::uint16_t nobody = 0xffff;
    static constexpr Millis survey_at_most_every{100};

    struct Member {
        Node node;
        bool listed = false; ///< A seed, or in the latest slot map: worth asking for the next.
        bool doubted = false;
    };

    /// Takes the first slot map that any of a few nodes gives.
    class MapSurvey final : public FanOut {
    public:
        MapSurvey(Cluster& cluster, EventLoop& loop, Surveyed then)
            : FanOut{loop, cluster.informants()}, cluster_{cluster}, then_{std::move(then)} {}

    private:
        void consider() override {
            for (const Branch& branch : branches()) {
                if (branch.result && !branch.result->reply.items.empty()) {
                    close();
                }
            }
        }

        void conclude() override {
            std::vector<SlotRange> ranges;
            Node informant;
            for (const Branch& branch : branches()) {
                if (branch.result && ranges.empty()) {
                    const Result& result = *branch.result;
                    ranges = parse_slots(result.reply, branch.node->address);
                    // Cluster support is off, the command is hidden, or an ACL forbids it.
                    const bool refused = result.reply.type == Reply::Type::error &&
                                         !result.fault.transient() &&
                                         result.fault.cause != Cause::credentials;
                    informant = refused || !ranges.empty() ? branch.node : informant;
                }
            }
            then_(cluster_.learn(ranges, informant, all_faults()));
        }

        Cluster& cluster_;
        Surveyed then_;
    };

    [[nodiscard]] Location locate(std::string_view key) override {
        const std::lock_guard lock{mutex_};
        if (owners_.empty()) {
            return single_ ? Location{members_.front().node, false} : Location{};
        }
        if (key.empty() && informant_) {
            return {informant_, false}; // The Client's probe must not depend on one slot's master.
        }
        const Member* const owner = owner_of(key);
        if (owner == nullptr) {
            return {};
        }
        return {owner->node, owner->doubted && Clock::now() - surveyed_ > survey_at_most_every};
    }

    void survey(EventLoop& loop, Time deadline, Surveyed then) override {
        std::make_shared<MapSurvey>(*this, loop, std::move(then))->start(ask_for_map_, deadline);
    }

    void doubt(const Node& node) override {
        const std::lock_guard lock{mutex_};
        members_[index_of(node->address)].doubted = true;
    }

    std::optional<Hop> follow(const Node& from, std::string_view error) override {
        const std::optional<Redirect> redirect = parse_redirect(error, from->address);
        const std::lock_guard lock{mutex_};
        if (!redirect || !redirect->ask) {
            members_[index_of(from->address)].doubted = true; // Slots seldom move alone.
        }
        if (!redirect || members_.size() >= nobody) {
            return std::nullopt;
        }
        const std::uint16_t target = index_of(redirect->address);
        if (!redirect->ask) {
            // Without a map, because an ACL hides it, slots are learnt from redirects alone.
            owners_.resize(slot_count, 0);
            owners_[redirect->slot] = target;
        }
        return Hop{members_[target].node, redirect->ask};
    }

    [[nodiscard]] bool fails_over() override {
        const std::lock_guard lock{mutex_};
        return !owners_.empty();
    }

    /// Every seed at first; later, three of the known nodes in turn.
    std::vector<Node> informants() {
        const std::lock_guard lock{mutex_};
        const std::size_t wanted = owners_.empty() ? seeds_ : 3;
        std::vector<Node> nodes;
        for (std::size_t seen = 0; seen < members_.size() && nodes.size() < wanted; ++seen) {
            const Member& member = members_[next_informant_++ % members_.size()];
            if (member.listed) {
                nodes.push_back(member.node);
            }
        }
        return nodes;
    }

    /// Takes in a survey. `informant` is the server that answered, with or without a map.
    Fault learn(const std::vector<SlotRange>& ranges, const Node& informant,
                const Fault& all_faults) {
        const std::lock_guard lock{mutex_};
        surveyed_ = Clock::now();
        if (!ranges.empty()) {
            informant_ = informant;
            adopt(ranges);
            return {};
        }
        if (informant && seeds_ == 1) {
            single_ = true;
            return {};
        }
        if (informant) {
            // Falling from one plain server to another would grant the same lock twice.
            return {Cause::other, "several hosts in a URL must be of one Cluster; for independent "
                                  "servers use Client::quorum (" +
                                      all_faults.text + ')'};
        }
        return all_faults.text.empty()
                   ? Fault{Cause::unready, members_.front().node->name + ": no slot is assigned"}
                   : all_faults;
    }

    void adopt(const std::vector<SlotRange>& ranges) {
        for (std::size_t index = 0; index < members_.size(); ++index) {
            members_[index].listed = index < seeds_;
            members_[index].doubted = false;
        }
        report_failovers(ranges);
        owners_.assign(slot_count, nobody);
        for (const SlotRange& range : ranges) {
            const std::uint16_t master = index_of(range.master);
            std::fill(owners_.begin() + range.first, owners_.begin() + range.last + 1, master);
            members_[master].listed = true;
            for (const Address& replica : range.replicas) {
                members_[index_of(replica)].listed = true;
            }
        }
    }

    /// A master has been replaced if it has no slots left. Other changes are slots that migrate.
    void report_failovers(const std::vector<SlotRange>& ranges) {
        std::vector<Node> masters;
        masters.reserve(ranges.size());
        for (const SlotRange& range : ranges) {
            const std::uint16_t master = index_of(range.master);
            masters.push_back(members_[master].node);
        }
        for (std::size_t index = 0; index < ranges.size() && !owners_.empty(); ++index) {
            for (const unsigned slot : {ranges[index].first, ranges[index].last}) {
                const Node before =
                    owners_[slot] == nobody ? nullptr : members_[owners_[slot]].node;
                if (std::find(masters.begin(), masters.end(), before) == masters.end()) {
                    report_new_master(before, masters[index]);
                    masters.push_back(before); // So that it is reported once.
                }
            }
        }
    }

    [[nodiscard]] const Member* owner_of(std::string_view key) const noexcept {
        const std::uint16_t owner = owners_[slot_of(key)];
        return owner == nobody ? nullptr : &members_[owner];
    }

    std::uint16_t index_of(const Address& address) {
        std::size_t index = 0;
        while (index < members_.size() && members_[index].node->address != address) {
            ++index;
        }
        if (index == members_.size()) {
            members_.push_back({make_node(address, access_)});
        }
        return static_cast<std::uint16_t>(index);
    }

    const Access access_;
    const int pool_size_;
    const Request ask_for_map_{.words = {"CLUSTER", "SLOTS"}};

    std::mutex mutex_;
    std::vector<Member> members_;
    std::vector<std::uint16_t> owners_; ///< For each slot, an index into `members_`.
    Node informant_;
    std::size_t seeds_ = 0;
    std::size_t next_informant_ = 0;
    Time surveyed_{};
    bool single_ = false;
};

} // namespace redlock::detail
