#pragma once

#include <redlock/detail/net/address.hpp>
#include <redlock/detail/net/resp.hpp>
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

} // namespace redlock::detail
