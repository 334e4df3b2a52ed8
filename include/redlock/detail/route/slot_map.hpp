#pragma once

#include <redlock/detail/net/address.hpp>
#include <redlock/detail/net/resp.hpp>
#include <redlock/detail/net/url/syntax.hpp>
#include <redlock/detail/protocol/slots.hpp>
#include <redlock/detail/text.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// An address as a Cluster node gives it: an empty host is the one that was asked, "?" is unknown.
inline std::optional<Address> announced(std::string_view host, std::int64_t port,
                                        const Address& asked) {
    if (host == "?" || port < 1 || port > 65535) {
        return std::nullopt;
    }
    const std::string same = asked.port == 0 ? "localhost" : asked.host;
    return Address{host.empty() ? same : std::string{host}, static_cast<int>(port)};
}

/// One node of a row of CLUSTER SLOTS. From Redis 7 on, its fourth item may give its host name.
inline std::optional<Address> announced(const Reply& node, const Address& asked) {
    std::optional<Address> address = announced(node[0].text, node[1].number, asked);
    for (std::size_t index = 0; address && index < node[3].items.size(); index += 2) {
        if (node[3][index].text == "hostname") {
            address->hostname = node[3][index + 1].text;
        }
    }
    return address;
}

struct Redirect {
    bool ask = false;
    unsigned slot = 0;
    Address address{};
};

/// Reads "MOVED slot host:port" or "ASK slot host:port". An IPv6 host comes without brackets.
inline std::optional<Redirect> parse_redirect(std::string_view error, const Address& asked) {
    const bool ask = error.starts_with("ASK ");
    if (!ask && !error.starts_with("MOVED ")) {
        return std::nullopt;
    }
    error.remove_prefix(ask ? 4 : 6);
    const std::size_t space = error.find(' ');
    const std::size_t colon = error.rfind(':');
    if (colon == std::string_view::npos || space >= colon) {
        return std::nullopt;
    }
    const auto slot = parse_number(error.substr(0, space), 0, slot_count - 1);
    const auto port = parse_number(error.substr(colon + 1), 1, 65535);
    const auto address =
        announced(error.substr(space + 1, colon - space - 1), port.value_or(0), asked);
    if (!slot || !address) {
        return std::nullopt;
    }
    return Redirect{ask, static_cast<unsigned>(*slot), *address};
}

struct SlotRange {
    unsigned first = 0;
    unsigned last = 0;
    Address master{};
    std::vector<Address> replicas{};
};

/// Reads the reply to CLUSTER SLOTS, leaving out what cannot be used.
inline std::vector<SlotRange> parse_slots(const Reply& reply, const Address& asked) {
    std::vector<SlotRange> ranges;
    for (const Reply& row : reply.items) {
        const std::int64_t first = row[0].number;
        const std::int64_t last = row[1].number;
        const auto master = announced(row[2], asked);
        if (!master || first < 0 || last < first || last >= slot_count) {
            continue;
        }
        ranges.push_back({static_cast<unsigned>(first), static_cast<unsigned>(last), *master});
        for (std::size_t index = 3; index < row.items.size(); ++index) {
            if (const auto replica = announced(row[index], asked)) {
                ranges.back().replicas.push_back(*replica);
            }
        }
    }
    return ranges;
}

/// Reads a node's reply to CLUSTER NODES, for the nodes to which it is migrating a slot and which
/// have none yet. They can have keys, although CLUSTER SLOTS leaves them out.
inline std::vector<Address> parse_newcomers(std::string_view nodes, const Address& asked) {
    std::vector<Address> newcomers;
    for (std::string_view lines = nodes; !lines.empty();) {
        // "id ip:port@bus,hostname flags master ping pong epoch link slots..."
        std::string_view line = url::take_until(lines, '\n');
        const std::string id{url::take_until(line, ' ')};
        if (!url::trim(line).ends_with("connected") || !contains(nodes, "->-" + id + ']')) {
            continue;
        }
        std::string_view names = url::take_until(line, ' ');
        const std::string_view place = url::take_until(names, '@');
        const std::size_t colon = place.rfind(':');
        url::take_until(names, ',');
        const std::string_view hostname = url::take_until(names, ',');
        // A Cluster that goes by its host names has given the node that was asked by its name too.
        const bool by_name = !hostname.empty() && contains(nodes, ',' + asked.host);
        if (auto address =
                announced(by_name ? hostname : place.substr(0, colon),
                          parse_number(place.substr(colon + 1), 1, 65535).value_or(0), asked)) {
            address->hostname = hostname;
            newcomers.push_back(*address);
        }
    }
    return newcomers;
}

} // namespace redlock::detail
