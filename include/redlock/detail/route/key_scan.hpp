#pragma once

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/majority.hpp>
#include <redlock/detail/route/router.hpp>
#include <redlock/detail/route/slot_map.hpp>

#include <algorithm>
#include <list>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Finds the keys that match a glob and look like locks, on all masters at once. It has connections
/// of its own, so that no lock's request waits behind it. Each request is small: a page of SCAN, or
/// a look at one key that costs the same however much the key holds.
template <class = void> class KeyScan {
public:
    /// `io_timeout` bounds each answer, and not the whole.
    KeyScan(std::string_view pattern, Duration io_timeout, std::stop_token stop)
        : pattern_{pattern}, io_timeout_{io_timeout}, stop_{std::move(stop)} {}

    /// Adds to `keys`, and returns why some may be missing. Call it once.
    Fault run(Router& router, std::set<std::string>& keys) {
        Fault unfound = refresh(router);
        const Inventory inventory = router.inventory();
        if (inventory.layout == Inventory::Layout::unmapped_cluster) {
            return hidden_map(*inventory.masters.front());
        }
        if (inventory.masters.empty() || (unfound && !router.home({}))) {
            return unfound;
        }
        for (const Node& master : inventory.masters) {
            // With an endpoint of its own, a refusal has no effect on the Client's connections.
            servers_.push_back({make_node(master->address, master->config)});
        }
        if (inventory.layout == Inventory::Layout::single && !inventory.direct) {
            ask_mode(servers_.front());
        } else if (inventory.layout == Inventory::Layout::cluster) {
            add_newcomers();
        }
        // A lock that a majority of a quorum holds is on at least one server of any majority.
        const bool quorum = inventory.layout == Inventory::Layout::quorum;
        return scan(quorum ? majority_of(servers_.size()) : servers_.size(), keys);
    }

private:
    static constexpr std::string_view page_size = "1000";

    /// One SCAN of one server, for one type of key.
    struct Cursor {
        std::string_view type;
        std::string position{}; ///< Empty before the first page, and "0" after the last.
        Request request{};
        std::vector<Request> looks{}; ///< One for each key of the page.
        std::vector<Reply> page{};
        std::size_t unanswered = 0;

        [[nodiscard]] bool finished() const noexcept {
            return position == "0" && page.empty() && unanswered == 0;
        }
    };

    struct Server {
        Node node;
        Cursor strings{"string"};
        Cursor sorted_sets{"zset"};
        Fault fault{};
    };

    static Fault hidden_map(const Endpoint<>& node) {
        return {Cause::forbidden, node.name + ": the Cluster does not say which masters it has "
                                              "(allow +cluster|slots)"};
    }

    /// A Client whose own keys stay where they are may not have noticed that other masters changed.
    Fault refresh(Router& router) {
        std::optional<Fault> outcome;
        EventLoop<> loop{Pipeline::Users::one};
        router.refresh(loop, deadline(), [&outcome](const Fault& fault) { outcome = fault; });
        while (!outcome) {
            loop.turn(io_timeout_);
        }
        return *outcome;
    }

    /// A node that hides its slot map passes for a single server until it redirects a request.
    void ask_mode(Server& server) {
        loop_.to(server.node, hello_)->ask(hello_, {deadline()}, [&server](Result&& result) {
            if (result.reply.field("mode").text == "cluster") {
                server.fault = hidden_map(*server.node);
            }
        });
    }

    /// Only the source of a migration knows of it. One that may not be asked is passed over.
    void add_newcomers() {
        std::size_t unanswered = servers_.size();
        for (Server& source : servers_) {
            loop_.to(source.node, nodes_)->ask(nodes_, {deadline()}, [&](Result&& result) {
                --unanswered;
                source.fault = result.fault.transient() ? result.fault : Fault{};
                for (const Address& address :
                     parse_newcomers(result.reply.text, source.node->address)) {
                    if (std::none_of(servers_.begin(), servers_.end(), [&](const Server& known) {
                            return known.node->address == address;
                        })) {
                        servers_.push_back({make_node(address, source.node->config)});
                    }
                }
            });
        }
        while (unanswered > 0 && !stop_.stop_requested()) {
            loop_.turn(Millis{100});
        }
    }

    /// Goes on until `needed` servers have been read to their end, or too many have failed.
    Fault scan(std::size_t needed, std::set<std::string>& keys) {
        for (; !stop_.stop_requested(); loop_.turn(Millis{100})) {
            std::size_t finished = 0;
            std::size_t failed = 0;
            Fault faults;
            for (Server& server : servers_) {
                if (server.fault) {
                    ++failed;
                    faults.cause = faults.transient() ? faults.cause : server.fault.cause;
                    faults.text += (faults.text.empty() ? "" : "; ") + server.fault.text;
                    continue;
                }
                proceed(server, server.strings, keys);
                proceed(server, server.sorted_sets, keys);
                finished += server.strings.finished() && server.sorted_sets.finished() ? 1U : 0U;
            }
            if (finished >= needed) {
                return {};
            }
            if (servers_.size() - failed < needed) {
                return faults;
            }
        }
        return abandonment();
    }

    /// Once its last requests are answered, looks at a page's keys and asks for the next page.
    void proceed(Server& server, Cursor& cursor, std::set<std::string>& keys) {
        if (cursor.unanswered > 0) {
            return;
        }
        cursor.looks.clear();
        for (const Reply& key : std::exchange(cursor.page, {})) {
            if (!key.text.empty()) { // No lock has an empty key.
                cursor.looks.push_back(cursor.type == "string" ? string_start_request(key.text)
                                                               : mode_count_request(key.text));
            }
        }
        const Delivery how{deadline()};
        for (const Request& look : cursor.looks) {
            ++cursor.unanswered;
            loop_.to(server.node, look)
                ->ask(look, how, [&server, &cursor, &look, &keys](Result&& result) {
                    --cursor.unanswered;
                    if (may_be_lock(server, result)) {
                        keys.emplace(look.key());
                    }
                });
        }
        if (cursor.position != "0") {
            ask_for_page(server, cursor, how);
        }
    }

    void ask_for_page(Server& server, Cursor& cursor, Delivery how) {
        cursor.request = {.words = {"SCAN", cursor.position.empty() ? "0" : cursor.position,
                                    "MATCH", pattern_, "COUNT", page_size, "TYPE", cursor.type}};
        ++cursor.unanswered;
        loop_.to(server.node, cursor.request)
            ->ask(cursor.request, how, [&server, &cursor](Result&& result) {
                --cursor.unanswered;
                take_page(server, cursor, result);
            });
    }

    static void take_page(Server& server, Cursor& cursor, Result& result) {
        if (!result.fault && result.reply[0].text.empty()) {
            result.fault = {Cause::other, server.node->name + ": the reply to SCAN has no cursor"};
        } else if (result.fault.cause == Cause::broken && result.unsure &&
                   cursor.position.empty()) {
            result.fault.text += " (a proxy may close the connection at SCAN, which a list needs)";
        }
        if (result.fault) {
            server.fault = server.fault ? server.fault : result.fault;
            return;
        }
        cursor.position = result.reply[0].text;
        cursor.page = result.reply[1].items;
    }

    static bool may_be_lock(Server& server, const Result& look) {
        const Cause cause = look.fault.cause;
        if (cause == Cause::redirect || cause == Cause::wrong_type) {
            return true; // It has just moved or changed, so the closer look decides.
        }
        // SCAN also names the keys that an ACL keeps from this user.
        const bool not_ours =
            cause == Cause::forbidden && contains(look.reply.text, "permissions to access");
        if (look.fault && !not_ours && !server.fault) {
            server.fault = look.fault;
        }
        return !look.fault && (look.reply.number == 1 || is_lock_value(look.reply.text));
    }

    [[nodiscard]] Time deadline() const noexcept { return after(Clock::now(), io_timeout_); }

    std::string_view pattern_;
    Duration io_timeout_;
    std::stop_token stop_;
    const Request hello_{.words = {"HELLO"}};
    const Request nodes_{.words = {"CLUSTER", "NODES"}};
    std::list<Server> servers_;
    EventLoop<> loop_{Pipeline::Users::one};
};

} // namespace redlock::detail
