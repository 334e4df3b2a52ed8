#pragma once

#include <redlock/detail/route/map_survey.hpp>
#include <redlock/detail/route/master_router.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace redlock::detail {

/// What a `redis://` URL leads to: a Cluster, or one server, which is a Cluster without a slot map.
template <class = void> class Cluster final : public MasterRouter<> {
public:
    /// With `direct`, the one seed gets every request, whatever it says of other nodes.
    Cluster(const std::vector<Address>& seeds, ConnectionConfig config, int pool_size, bool direct)
        : config_{std::move(config)}, pool_size_{pool_size}, layout_{direct ? Layout::direct
                                                                            : Layout::unknown} {
        for (const Address& seed : seeds) {
            members_[index_of(seed)].role = Role::listed;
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

    [[nodiscard]] Inventory inventory() override {
        const std::lock_guard lock{mutex_};
        Inventory all{layout_ == Layout::mapped     ? Inventory::Layout::cluster
                      : layout_ == Layout::unmapped ? Inventory::Layout::unmapped_cluster
                                                    : Inventory::Layout::single};
        all.direct = layout_ == Layout::direct;
        all.unowned_slots =
            static_cast<std::size_t>(std::count(owners_.begin(), owners_.end(), nobody));
        for (const Member& member : members_) {
            // With a map, a seed that is not in it has gone, or is a node under another name.
            if (member.role == Role::master ||
                (layout_ != Layout::mapped && member.role == Role::listed)) {
                all.masters.push_back(member.node);
            } else if (member.role == Role::replica) {
                all.replicas.push_back(member.node);
            }
        }
        return all;
    }

private:
    enum class Layout {
        unknown,
        direct,   ///< One server, by the user's word.
        hung_up,  ///< One server that closed the connection, before it had answered anything.
        single,   ///< One server, until it redirects.
        unmapped, ///< A Cluster that hides its map, so that slots are learnt from redirects.
        mapped,
    };

    static constexpr std::uint16_t nobody = 0xffff;
    static constexpr Millis survey_at_most_every{100};
    static constexpr Millis refresh_every{2'000};
    /// A large Cluster's map costs more to make, and its nodes take longer to replace.
    static constexpr Millis refresh_per_node{100};

    enum class Role {
        gone,
        listed, ///< It is in the URL or was named by a redirect, and is not in the latest map.
        master,
        replica,
    };

    struct Member {
        Node node; ///< Null if this place is free.
        Role role = Role::gone;
        bool doubted = false;
    };

    [[nodiscard]] Location locate(std::string_view key) override {
        const std::lock_guard lock{mutex_};
        if (owners_.empty()) {
            // A forwarder whose server has yet to start hangs up too, so it is asked again later.
            const Node& seed = members_.front().node;
            return layout_ == Layout::unknown
                       ? Location{}
                       : Location{seed, layout_ == Layout::hung_up && seed->state.has_answered()};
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

    void survey(EventLoop<>& loop, Time deadline, Surveyed then) override {
        survey_map(loop, deadline, std::move(then), seeds_ > 1 || fails_over());
    }

    /// A lone server is asked for its mode only if it has never heard of CLUSTER, like a sentinel.
    void survey_map(EventLoop<>& loop, Time deadline, Surveyed then, bool ask_mode) {
        auto handler = [this, &loop, deadline, ask_mode,
                        then = std::move(then)](const MapSurvey<>::Outcome& outcome) {
            if (!ask_mode && outcome.faults.cause == Cause::unknown_command) {
                survey_map(loop, deadline, then, true);
            } else {
                then(learn(outcome));
            }
        };
        std::unique_lock lock{mutex_};
        const auto questions =
            std::make_shared<MapSurvey<>>(loop, informants(), std::move(handler));
        lock.unlock();
        questions->begin(ask_mode, deadline);
    }

    /// Nodes come and go without a sign to a Client whose keys stay where they are. So now and then
    /// the map is asked for ahead of a request, which costs that request no round trip.
    void send_ahead(Connection& connection, const Node& node, Time deadline) override {
        std::unique_lock lock{mutex_};
        if (layout_ != Layout::mapped || Clock::now() < next_refresh_) {
            return;
        }
        next_refresh_ = Clock::now() + refresh_every;
        lock.unlock();
        connection.ask(ask_for_map_, {deadline}, [this, node](Result&& result) {
            if (auto ranges = parse_slots(result.reply, node->address); !ranges.empty()) {
                (void)learn({MapSurvey<>::Answer::map, node, std::move(ranges)});
            }
        });
    }

    void doubt(const Node& node, Fault& /*fault*/) override {
        const std::lock_guard lock{mutex_};
        members_[index_of(node->address)].doubted = true;
    }

    std::optional<Hop> follow(const Node& from, Result& result) override {
        const std::optional<Redirect> redirect = parse_redirect(result.reply.text, from->address);
        const std::lock_guard lock{mutex_};
        if (layout_ == Layout::direct) {
            result.fault.text += " (with ClientOptions::direct no redirect is followed; to reach "
                                 "the other nodes, use map_address instead)";
            return std::nullopt;
        }
        const bool moved = !redirect || !redirect->ask;
        if (moved && layout_ != Layout::unmapped) {
            members_[index_of(from->address)].doubted = true; // Slots seldom move alone.
            next_refresh_ = std::min(next_refresh_, surveyed_ + survey_at_most_every);
        }
        if (!redirect || members_.size() >= nobody) {
            return std::nullopt;
        }
        const std::uint16_t target = index_of(redirect->address);
        if (moved) {
            layout_ = layout_ == Layout::mapped ? layout_ : Layout::unmapped;
            owners_.resize(slot_count, 0);
            owners_[redirect->slot] = target;
            members_[target].role = std::max(members_[target].role, Role::listed);
        }
        return Hop{members_[target].node, redirect->ask};
    }

    [[nodiscard]] bool fails_over() override {
        const std::lock_guard lock{mutex_};
        return !owners_.empty();
    }

    /// Every seed at first; later, three of the known nodes in turn.
    std::vector<Node> informants() {
        const std::size_t wanted = owners_.empty() ? seeds_ : 3;
        std::vector<Node> nodes;
        for (std::size_t seen = 0; seen < members_.size() && nodes.size() < wanted; ++seen) {
            const Member& member = members_[next_informant_++ % members_.size()];
            if (member.role != Role::gone) {
                nodes.push_back(member.node);
            }
        }
        return nodes;
    }

    /// Takes in a survey, and returns why it may have left a key without a server.
    Fault learn(const MapSurvey<>::Outcome& outcome) {
        using Answer = MapSurvey<>::Answer;
        const std::lock_guard lock{mutex_};
        surveyed_ = Clock::now();
        if (outcome.answer == Answer::map) {
            informant_ = outcome.informant;
            adopt(outcome.ranges);
        } else if (outcome.answer == Answer::hidden) {
            informant_ = outcome.informant;
            adopt_without_map(index_of(informant_->address));
        } else if (outcome.answer == Answer::sentinel) {
            return {Cause::other,
                    outcome.informant->name + ": " + std::string{server_errors::is_a_sentinel}};
        } else if (outcome.answer != Answer::nothing && owners_.empty() && seeds_ == 1) {
            const bool proven =
                outcome.answer == Answer::refused || outcome.informant->state.has_answered();
            layout_ = proven ? Layout::single : Layout::hung_up;
        } else if (outcome.answer == Answer::refused && seeds_ > 1) {
            // Falling from one plain server to another would grant the same lock twice.
            return {Cause::other,
                    "several hosts in a URL must be of one Cluster; of a primary and its "
                    "replicas name only the primary, and for independent "
                    "servers use Client::quorum (" +
                        outcome.faults.text + ')'};
        } else if (outcome.faults.text.empty()) {
            return {Cause::unready, members_.front().node->name + ": no slot is assigned"};
        } else {
            return outcome.faults;
        }
        return {};
    }

    /// Gives the slots that have no working owner to a node that answers, which will redirect.
    void adopt_without_map(std::uint16_t informant) {
        layout_ = Layout::unmapped;
        owners_.resize(slot_count, informant);
        for (std::uint16_t& owner : owners_) {
            owner = owner == nobody || members_[owner].doubted ? informant : owner;
        }
        for (Member& member : members_) {
            if (std::exchange(member.doubted, false) && member.node != informant_) {
                member.node->disconnect();
            }
        }
    }

    void adopt(const std::vector<SlotRange>& ranges) {
        for (std::size_t index = 0; index < members_.size(); ++index) {
            members_[index].role = index < seeds_ ? Role::listed : Role::gone;
            members_[index].doubted = false;
        }
        report_failovers(ranges);
        layout_ = Layout::mapped;
        owners_.assign(slot_count, nobody);
        for (const SlotRange& range : ranges) {
            const std::uint16_t master = index_of(range.master);
            std::fill(owners_.begin() + range.first, owners_.begin() + range.last + 1, master);
            members_[master].role = Role::master;
            for (const Address& replica : range.replicas) {
                members_[index_of(replica)].role = Role::replica;
            }
        }
        keep_only_masters();
        const auto nodes =
            std::count_if(members_.begin(), members_.end(),
                          [](const Member& member) { return member.role != Role::gone; });
        next_refresh_ = surveyed_ + std::max<Millis>(refresh_every, nodes * refresh_per_node);
    }

    /// No request would ever notice that a connection to any other node has ended.
    void keep_only_masters() {
        for (Member& member : members_) {
            if (!member.node || member.role == Role::master || member.node == informant_) {
                continue;
            }
            member.role == Role::gone ? std::exchange(member.node, nullptr)->forget()
                                      : member.node->disconnect();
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
        auto member = std::find_if(members_.begin(), members_.end(), [&](const Member& other) {
            return other.node && other.node->address == address;
        });
        if (member == members_.end()) {
            const Node node = make_node(address, config_);
            member = std::find_if(members_.begin(), members_.end(),
                                  [](const Member& other) { return !other.node; });
            member = member != members_.end() ? member : members_.emplace(member);
            member->node = node;
        }
        return static_cast<std::uint16_t>(member - members_.begin());
    }

    const ConnectionConfig config_;
    const int pool_size_;
    const Request ask_for_map_ = MapSurvey<>::question();

    std::mutex mutex_;
    Layout layout_;
    std::vector<Member> members_;
    std::vector<std::uint16_t> owners_; ///< For each slot, an index into `members_`.
    Node informant_;
    std::size_t seeds_ = 0;
    std::size_t next_informant_ = 0;
    Time surveyed_{};
    Time next_refresh_{};
};

} // namespace redlock::detail
