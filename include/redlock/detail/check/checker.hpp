#pragma once

#include <redlock/detail/check/commands.hpp>
#include <redlock/detail/check/group.hpp>
#include <redlock/detail/check/service.hpp>
#include <redlock/detail/os/random.hpp>
#include <redlock/detail/protocol/prober.hpp>
#include <redlock/detail/protocol/slots.hpp>
#include <redlock/detail/route/sentinel_survey.hpp>

#include <algorithm>
#include <functional>
#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Questions every server of a deployment, on connections of its own, and judges the answers.
/// Servers are asked at the same time, so a silent one delays no other. Each gets one question at a
/// time, because a proxy may close the connection at a command that it does not know.
template <class = void> class Checker {
public:
    /// `name` is what the deployment is called in findings.
    Checker(Inventory inventory, std::string name, CheckTerms terms)
        : inventory_{std::move(inventory)}, name_{std::move(name)}, terms_{std::move(terms)} {
        terms_.layout = inventory_.layout;
        std::string role = "check:";
        append_random<8>(role);
        unused_ = terms_.key + companion_suffix(terms_.key, role);
    }

    /// `unfound` is the fault, if any, of a request that the Client has just sent. `send` sends
    /// another on the Client's own connections.
    std::vector<Finding> run(const Fault& unfound, Time deadline,
                             const std::function<Result(const Command&, Time)>& send) {
        deadline_ = deadline;
        visit_each(inventory_.masters, Part::master);
        visit_each(inventory_.replicas, Part::replica);
        visit_each(inventory_.sentinels, Part::sentinel);
        while (unanswered_ > 0) {
            loop_.turn(Millis{1'000});
        }
        if (terms_.layout == Layout::single && visits_.size() == 1 &&
            !visits_.front().run_ids.empty()) {
            // Its connections may be from before the address led to this server.
            visits_.front().note_run_id(send({"INFO", "server"}, deadline));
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
        write,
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
        identity, ///< It is put `samples` times, each on a new connection.
        done,
    };

    /// A random choice between two servers then goes unnoticed in under one check of a hundred.
    static constexpr int samples = 7;

    struct Visit {
        Node node;
        Part part;
        Topic topic = Topic::ping;
        Request request{};
        bool needs_key = false; ///< It is a proxy, which routes each script by its first key.
        Service service{};
        Settings settings{};
        Abilities abilities{};
        Result identity{};
        int sampled = 0;
        std::set<std::string> run_ids{};
        // A sentinel's answers.
        Result state{};
        Result address{};
        Result id{};
        Result peers{};
        Result replicas{};

        /// Any reply to PING will do, unless it refuses the login.
        [[nodiscard]] bool reached() const noexcept {
            return service.ping.reply.type != Reply::Type::nil &&
                   service.ping.fault.cause != Cause::credentials;
        }

        void note_run_id(const Result& info) {
            if (const std::string_view run_id = info_field(info.reply.text, "run_id");
                !run_id.empty()) {
                run_ids.emplace(run_id);
            }
        }
    };

    void visit_each(const std::vector<Node>& nodes, Part part) {
        for (const Node& node : nodes) {
            visit(node->address, node->config, part);
        }
    }

    /// Each server gets an endpoint of its own, so that a refused question has no effect on the
    /// Client's connections to it.
    void visit(const Address& address, const ConnectionConfig& config, Part part) {
        constexpr std::size_t max_visits = 4'096;
        for (const Visit& earlier : visits_) {
            if (earlier.node->address == address || visits_.size() >= max_visits) {
                return;
            }
        }
        visits_.push_back({make_node(address, config), part});
        proceed(visits_.back());
    }

    /// Puts the next question that applies, if one is left.
    void proceed(Visit& visit) {
        Result* answer = nullptr;
        while (answer == nullptr && visit.topic != Topic::done) {
            answer = prepare(visit);
            if (answer != &visit.identity) {
                visit.topic = static_cast<Topic>(static_cast<int>(visit.topic) + 1);
            }
        }
        if (answer == nullptr) {
            visit_replicas_in(visit.replicas.reply);
            return;
        }
        if (answer == &visit.identity) {
            loop_.to(visit.node, visit.request)->pipeline().drain();
            visit.node->resolver->pass_over(); // The next goes to the name's next address.
        }
        ++unanswered_;
        loop_.to(visit.node, visit.request)
            ->ask(visit.request, {.deadline = deadline_, .full_text = true},
                  [this, &visit, answer](Result&& result) {
                      if (result.reply.type != Reply::Type::nil) {
                          Duration& shortest = visit.service.round_trip;
                          shortest = std::min(shortest, Clock::now() - result.sent);
                      }
                      visit.note_run_id(result);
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
                visit(replica.address, inventory_.config, Part::replica);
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
        const Millis patience = std::max(
            to_millis(std::min<Duration>(terms_.io_timeout / 3, Millis{5'000})), Millis{1});
        switch (visit.topic) {
        case Topic::ping: return ask(true, visit.service.ping, {"PING"});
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
        case Topic::write:
            return ask(master, visit.service.write, {"SET", unused_, "", "XX", "PX", "1"});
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
            return ask(
                master && (terms_.replicas > 0 || terms_.layout == Layout::sentinel),
                abilities.wait,
                {"WAIT", std::to_string(acknowledgements()), std::to_string(patience.count())});
        case Topic::asking:
            return ask(master && (terms_.layout == Layout::cluster ||
                                  terms_.layout == Layout::unmapped_cluster),
                       abilities.asking, {"ASKING"});
        case Topic::client_id: return ask(!sentinel, abilities.tracking, {"CLIENT", "ID"});
        case Topic::tracking:
            return ask(may_track, abilities.tracking,
                       {"CLIENT", "TRACKING", "on", "REDIRECT",
                        std::to_string(abilities.tracking.reply.number)});
        case Topic::invalidations:
            return ask(may_track, abilities.tracking, {"SUBSCRIBE", invalidation_channel});
        case Topic::subscribe:
            return ask(!sentinel && terms_.wakes, abilities.subscribe, {"SUBSCRIBE", unused_});
        case Topic::identity:
            // A Cluster's nodes redirect, and Sentinel's master is named by its own address.
            return ask(!visit.node->announced && !visit.run_ids.empty() && !visit.identity.fault &&
                           info_field(settings.info.reply.text, "cluster_enabled") != "1" &&
                           visit.sampled++ < samples,
                       visit.identity, {"INFO", "server"});
        case Topic::done: break;
        }
        return nullptr;
    }

    /// How many replicas must acknowledge a grant just now.
    [[nodiscard]] int acknowledgements() const noexcept {
        return std::max(terms_.replicas, inventory_.acknowledgements);
    }

    [[nodiscard]] std::vector<Finding> judge(const Fault& unfound) const {
        std::vector<Finding> all;
        const ServerFindings whole{all, name_};
        const bool quorum = terms_.layout == Layout::quorum;
        // A fault that may pass is found again by the visits, if there are any and it lasts.
        if (unfound && (inventory_.masters.empty() || (quorum && unfound.transient()) ||
                        unfound.cause == Cause::duplicate || unfound.cause == Cause::other)) {
            whole.add(Severity::error, "no lock can be had: " + whole.cause(unfound),
                      "Start the servers, or correct the URL.");
        }
        if (inventory_.unowned_slots > 0) {
            whole.add(Severity::error,
                      std::to_string(inventory_.unowned_slots) +
                          " slots have no master, so their keys cannot be locked",
                      "Assign them, as redis-cli --cluster fix does.");
        }
        std::vector<SentinelView> views;
        std::size_t granting = 0;
        for (const Visit& visit : visits_) {
            const ServerFindings findings{all, visit.node->name};
            if (!visit.reached()) {
                // A quorum, and a group whose master works, can do without one server.
                findings.add(visit.part == Part::master && !quorum ? Severity::error
                                                                   : Severity::warning,
                             "it cannot be used: " + findings.cause(visit.service.ping.fault),
                             "Start it, or correct its address or the credentials. An announced "
                             "address may need ClientOptions::map_address or direct.");
            } else if (visit.part == Part::sentinel) {
                judge_sentinel(visit, views, findings);
            } else {
                judge_settings(visit.settings, visit.part == Part::master, terms_, findings);
                judge_abilities(visit.abilities, terms_, findings);
                granting += visit.part == Part::master && judge_master(visit, findings) ? 1U : 0U;
            }
        }
        if (!views.empty()) {
            judge_sentinels(views, whole);
        } else if (quorum) {
            judge_quorum(inventory_.masters.size(), granting, whole);
        } else if (terms_.layout == Layout::unmapped_cluster) {
            whole.add(Severity::unknown, "could not tell which nodes the Cluster has",
                      "Allow +cluster|slots.");
        }
        return by_severity(all);
    }

    /// Returns whether it takes writes.
    bool judge_master(const Visit& visit, const ServerFindings& findings) const {
        const bool quorum = terms_.layout == Layout::quorum;
        if (visit.run_ids.size() > 1) {
            findings.add(Severity::danger,
                         "the address leads to different servers, and each can grant the same lock",
                         "Name one server, or its sentinels, and no load balancer.");
        }
        if (quorum || inventory_.direct) {
            judge_redirect(visit.service.write.fault, terms_, findings);
        }
        judge_acknowledgements(visit.abilities.wait, acknowledgements(),
                               visit.settings.info.reply.text, findings);
        judge_round_trip(visit.service.round_trip, terms_, findings);
        const std::string refusal =
            refusal_of(visit.service, visit.abilities, visit.settings, findings);
        if (!refusal.empty()) {
            findings.add(quorum && visit.service.write.fault.transient() ? Severity::warning
                                                                         : Severity::error,
                         "it refuses writes: " + refusal,
                         "Put that right, or wait until it has passed.");
        }
        return refusal.empty();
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
    EventLoop<> loop_{Pipeline::Users::one};
    Time deadline_{};
    std::size_t unanswered_ = 0;
};

} // namespace redlock::detail
