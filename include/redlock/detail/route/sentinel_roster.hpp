#pragma once

#include <redlock/detail/route/sentinel_survey.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// The sentinels that a Client asks: those in its URL, for good, and those that they tell of.
template <class = void> class SentinelRoster {
public:
    SentinelRoster(const std::vector<Address>& listed, ConnectionConfig config)
        : config_{std::move(config)}, listed_{listed.size()} {
        for (const Address& address : listed) {
            members_.push_back({make_node(address, config_), address});
        }
    }

    [[nodiscard]] std::size_t listed() const noexcept { return listed_; }

    [[nodiscard]] std::vector<Node> nodes() const {
        std::vector<Node> nodes;
        nodes.reserve(members_.size());
        for (const Member& member : members_) {
            nodes.push_back(member.node);
        }
        return nodes;
    }

    /// The views that count, each with its sentinel's id if that is known. A discovered address at
    /// which another sentinel answers loses its view: it may have passed to another group.
    std::vector<SentinelView> views(std::vector<SentinelReport>& reports) {
        std::vector<SentinelView> views;
        for (SentinelReport& report : reports) {
            const std::size_t index = index_of(report.node);
            if (!report.view || index == members_.size()) {
                report.view.reset();
                continue;
            }
            std::string& known = members_[index].id;
            std::string& given = report.view->id;
            if (index >= listed_ && !given.empty() && given != known) {
                report.view.reset();
                continue;
            }
            known = given = given.empty() ? known : given;
            views.push_back(*report.view);
        }
        return views;
    }

    /// Replaces the discovered sentinels with those that the sentinels of `master` know now, if any
    /// of them has said. Returns whether there is a new one.
    bool update(const std::vector<SentinelReport>& reports, const Address& master) {
        std::vector<Member> next{members_.begin(),
                                 members_.begin() + static_cast<std::ptrdiff_t>(listed_)};
        std::vector<std::string> heard;
        for (const SentinelReport& report : reports) {
            // A sentinel that cannot give its id could not be told from its own other address.
            if (report.view && report.view->master == master && report.peers &&
                !report.view->id.empty()) {
                heard.push_back(report.view->id);
                if (const std::size_t index = index_of(report.node); index >= listed_) {
                    add(next, members_[index]);
                }
            }
        }
        if (heard.empty()) {
            return false;
        }
        bool grown = false;
        for (const SentinelReport& report : reports) {
            if (!report.view || report.view->master != master || !report.peers) {
                continue;
            }
            for (const Instance& peer : *report.peers) {
                if (std::find(heard.begin(), heard.end(), peer.id) == heard.end()) {
                    grown = add_announced(next, peer) || grown;
                }
            }
        }
        for (const Member& former : std::exchange(members_, std::move(next))) {
            if (index_of(former.node) == members_.size()) {
                former.node->forget();
            }
        }
        return grown;
    }

private:
    /// Sentinels never forget one another unless they are told to, so their lists can be long.
    static constexpr std::size_t max_discovered = 32;

    struct Member {
        Node node;
        Address address; ///< As it was listed or announced.
        std::string id{};
    };

    [[nodiscard]] std::size_t index_of(const Node& node) const noexcept {
        std::size_t index = 0;
        while (index < members_.size() && members_[index].node != node) {
            ++index;
        }
        return index;
    }

    static const Member* find(const std::vector<Member>& members, const Address& address) noexcept {
        const auto found = std::find_if(members.begin(), members.end(), [&](const Member& member) {
            return member.address == address;
        });
        return found == members.end() ? nullptr : &*found;
    }

    bool add(std::vector<Member>& members, Member member) const {
        const bool fits =
            members.size() < listed_ + max_discovered && find(members, member.address) == nullptr;
        if (fits) {
            members.push_back(std::move(member));
        }
        return fits;
    }

    /// Returns whether `peer` is new to this roster.
    bool add_announced(std::vector<Member>& members, const Instance& peer) const {
        const Member* const known = find(members_, peer.address);
        if (known == nullptr && peer.down) {
            return false;
        }
        const Node node = known != nullptr ? known->node : make_node(peer.address, config_);
        return add(members, {node, peer.address, peer.id}) && known == nullptr;
    }

    ConnectionConfig config_;
    std::size_t listed_;
    std::vector<Member> members_; ///< The listed ones come first.
};

} // namespace redlock::detail
