#pragma once

#include <redlock/detail/check/commands.hpp>
#include <redlock/detail/check/group.hpp>
#include <redlock/detail/check/settings.hpp>
#include <redlock/detail/os/random.hpp>
#include <redlock/detail/protocol/look.hpp>
#include <redlock/detail/protocol/slots.hpp>
#include <redlock/detail/route/sentinel_survey.hpp>

#include <list>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Questions every server of a deployment, on connections of its own, and judges the answers.
/// Servers are asked at the same time, so a silent one delays no other. Each gets one question at a
/// time, because a proxy may close the connection at a command that it does not know.
class Checker {
public:
    /// `name` is what the deployment is called in findings.
    Checker(Inventory inventory, std::string name, CheckTerms terms)
        : inventory_{std::move(inventory)}, name_{std::move(name)}, terms_{std::move(terms)} {
        terms_.layout = inventory_.layout;
        std::string role = "check:";
        append_random<8>(role);
        unused_ = terms_.key + companion_suffix(terms_.key, role);
    }

    /// `unfound` is the fault, if any, of a request that the Client has just sent.
    std::vector<Finding> run(const Fault& unfound, Time deadline) {
        deadline_ = deadline;
        visit_each(inventory_.masters, Part::master);
        visit_each(inventory_.replicas, Part::replica);
        visit_each(inventory_.sentinels, Part::sentinel);
        while (unanswered_ > 0) {
            loop_.turn(Millis{1'000});
        }
        return judge(unfound);
    }

private:
    using Layout = Inventory::Layout;
    enum class Part { master, replica, sentinel };

    /// The questions, in the order in which they are put.
    enum class Topic {
        ping,
        state,
        address,
        id,
        peers,
        replicas,
        info,
        read_only,
        minimum,
        script,
        keyed_script,
        by_digest,
        wait,
        asking,
        client_id,
        tracking,
        // These are last, because a connection that has subscribed is good for nothing else.
        invalidations,
        subscribe,
        done,
    };

    struct Visit {
        Node node;
        Part part;
        Topic topic = Topic::ping;
        Request request{};
        bool needs_key = false; ///< It is a proxy, which routes each script by its first key.
        Result ping{};
        Settings settings{};
        Abilities abilities{};
        // A sentinel's answers.
        Result state{};
        Result address{};
        Result id{};
        Result peers{};
        Result replicas{};

        /// Any reply to PING will do, unless it refuses the login.
        [[nodiscard]] bool reached() const noexcept {
            return ping.reply.type != Reply::Type::nil && ping.fault.cause != Cause::credentials;
        }
    };

    void visit_each(const std::vector<Node>& nodes, Part part) {
        for (const Node& node : nodes) {
            visit(node->address, node->access, part);
        }
    }

    /// Each server gets an endpoint of its own, so that a refused question has no effect on the
    /// Client's connections to it.
    void visit(const Address& address, const Access& access, Part part) {
        constexpr std::size_t max_visits = 4'096;
        for (const Visit& earlier : visits_) {
            if (earlier.node->address == address || visits_.size() >= max_visits) {
                return;
            }
        }
        visits_.push_back({make_node(address, access), part});
        proceed(visits_.back());
    }

    /// Puts the next question that applies, if one is left.
    void proceed(Visit& visit) {
        Result* answer = nullptr;
        while (answer == nullptr && visit.topic != Topic::done) {
            answer = prepare(visit);
            visit.topic = static_cast<Topic>(static_cast<int>(visit.topic) + 1);
        }
        if (answer == nullptr) {
            visit_replicas_in(visit.replicas.reply);
            return;
        }
        ++unanswered_;
        loop_.to(visit.node, visit.request)
            ->ask(visit.request, {.deadline = deadline_, .full_text = true},
                  [this, &visit, answer](Result&& result) {
                      *answer = std::move(result);
                      --unanswered_;
                      if (visit.reached()) {
                          proceed(visit);
                      }
                  });
    }

    void visit_replicas_in(const Reply& list) {
        if (const auto replicas = parse_instances(list)) {
            for (const Instance& replica : *replicas) {
                visit(replica.address, inventory_.access, Part::replica);
            }
        }
    }

    /// Sets the request of the visit's topic, and returns where its answer goes. Null skips it.
    Result* prepare(Visit& visit) const {
        const auto ask = [&visit](bool applies, Result& answer, const Command& words) {
            visit.request = {.words = words};
            return applies ? &answer : nullptr;
        };
        const std::string& name = inventory_.master_name;
        const bool sentinel = visit.part == Part::sentinel;
        const bool master = visit.part == Part::master;
        Settings& settings = visit.settings;
        Abilities& abilities = visit.abilities;
        const bool replicated =
            count_in(info_field(settings.info.reply.text, "connected_slaves")) > 0;
        const bool may_track = !sentinel && !abilities.tracking.fault;
        switch (visit.topic) {
        case Topic::ping: return ask(true, visit.ping, {"PING"});
        case Topic::state: return ask(sentinel, visit.state, {"SENTINEL", "MASTER", name});
        case Topic::address:
            return ask(sentinel, visit.address, {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name});
        case Topic::id: return ask(sentinel, visit.id, {"SENTINEL", "MYID"});
        case Topic::peers: return ask(sentinel, visit.peers, {"SENTINEL", "SENTINELS", name});
        case Topic::replicas: return ask(sentinel, visit.replicas, {"SENTINEL", "REPLICAS", name});
        case Topic::info: return ask(!sentinel, settings.info, {"INFO"});
        case Topic::read_only:
            return ask(replicated, settings.read_only, {"CONFIG", "GET", "replica-read-only"});
        case Topic::minimum:
            return ask(replicated, settings.minimum, {"CONFIG", "GET", "min-replicas-to-write"});
        case Topic::script:
            visit.request = command_probe(terms_.key, unused_, false);
            return sentinel ? nullptr : &abilities.script;
        case Topic::keyed_script:
            visit.request = command_probe(terms_.key, unused_, true);
            visit.needs_key =
                abilities.script.fault && abilities.script.fault.cause != Cause::forbidden;
            return visit.needs_key ? &abilities.script : nullptr;
        case Topic::by_digest:
            return ask(!sentinel, abilities.by_digest,
                       {"EVALSHA", std::string(40, '0'), visit.needs_key ? "1" : "0", unused_, ""});
        case Topic::wait:
            return ask(master && (terms_.replicas > 0 || terms_.layout == Layout::sentinel),
                       abilities.wait, {"WAIT", "0", "1"});
        case Topic::asking:
            return ask(master && (terms_.layout == Layout::cluster ||
                                  terms_.layout == Layout::unmapped_cluster),
                       abilities.asking, {"ASKING"});
        case Topic::client_id: return ask(!sentinel, abilities.tracking, {"CLIENT", "ID"});
        case Topic::tracking:
            return ask(may_track, abilities.tracking, {"CLIENT", "TRACKING", "off"});
        case Topic::invalidations:
            return ask(may_track, abilities.tracking, {"SUBSCRIBE", invalidation_channel});
        case Topic::subscribe:
            return ask(!sentinel && terms_.wakes, abilities.subscribe, {"SUBSCRIBE", unused_});
        case Topic::done: break;
        }
        return nullptr;
    }

    [[nodiscard]] std::vector<Finding> judge(const Fault& unfound) const {
        std::vector<Finding> all;
        const ServerFindings whole{all, name_};
        const bool quorum = terms_.layout == Layout::quorum;
        if ((inventory_.masters.empty() && unfound) || (quorum && unfound.transient())) {
            whole.add(Severity::error, "no lock can be had: " + whole.cause(unfound),
                      "Start the servers, or correct the URL.");
        }
        std::vector<SentinelView> views;
        for (const Visit& visit : visits_) {
            const ServerFindings findings{all, visit.node->name};
            if (!visit.reached()) {
                // A quorum, and a group whose master works, can do without one server.
                findings.add(visit.part == Part::master && !quorum ? Severity::error
                                                                   : Severity::warning,
                             "it cannot be used: " + findings.cause(visit.ping.fault),
                             "Start it, or correct its address or the credentials. An announced "
                             "address may need ClientOptions::map_address or direct.");
            } else if (visit.part == Part::sentinel) {
                judge_sentinel(visit, views, findings);
            } else {
                judge_settings(visit.settings, visit.part == Part::master, terms_, findings);
                judge_abilities(visit.abilities, terms_, findings);
            }
        }
        if (!views.empty()) {
            judge_sentinels(views, whole);
        } else if (quorum) {
            judge_quorum_size(inventory_.masters.size(), whole);
        } else if (terms_.layout == Layout::unmapped_cluster) {
            whole.add(Severity::unknown, "could not tell which nodes the Cluster has",
                      "Allow +cluster|slots.");
        }
        return by_severity(all);
    }

    static void judge_sentinel(const Visit& visit, std::vector<SentinelView>& views,
                               const ServerFindings& findings) {
        const auto view = parse_view(visit.address.reply, visit.state.reply);
        if (!view) {
            findings.add(
                Severity::warning,
                "it does not name the master: " +
                    (visit.address.fault ? findings.cause(visit.address.fault) : "no such master"),
                "Make it monitor the master, and allow +sentinel|get-master-addr-by-name.");
            return;
        }
        views.push_back(*view);
        views.back().id = visit.id.fault ? "" : visit.id.reply.text;
        judge_probe(visit.state, "SENTINEL MASTER", Severity::danger,
                    "a Client can tell neither the latest failover nor that it is cut off",
                    "Allow +sentinel|master.", findings);
        judge_probe(visit.id.fault ? visit.id : visit.peers, "SENTINEL MYID and SENTINELS",
                    Severity::warning, "sentinels that replace those in the URL are not found",
                    "Allow +sentinel|myid +sentinel|sentinels.", findings);
        judge_probe(visit.replicas, "SENTINEL REPLICAS", Severity::unknown,
                    "this check could not tell which replicas there are",
                    "Allow +sentinel|replicas.", findings);
    }

    static std::vector<Finding> by_severity(const std::vector<Finding>& findings) {
        std::vector<Finding> sorted;
        for (const Severity severity :
             {Severity::danger, Severity::error, Severity::warning, Severity::unknown}) {
            for (const Finding& finding : findings) {
                if (finding.severity == severity) {
                    sorted.push_back(finding);
                }
            }
        }
        return sorted;
    }

    Inventory inventory_;
    std::string name_;
    CheckTerms terms_;
    std::string unused_; ///< A name that begins with the key, for probes that must change nothing.
    std::list<Visit> visits_;
    NullConnectionObserver observer_;
    EventLoop loop_{Pipeline::Users::one, observer_};
    Time deadline_{};
    std::size_t unanswered_ = 0;
};

} // namespace redlock::detail
