#pragma once

#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/route/inventory.hpp>
#include <redlock/finding.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

using Severity = Finding::Severity;

/// What a check holds a deployment to.
struct CheckTerms {
    Inventory::Layout layout = Inventory::Layout::single;
    int replicas = 0;   ///< As in `Options`.
    bool wakes = false; ///< The locks' waiters queue, and expect to be woken.
    std::string key{};  ///< A key of the user's, or a stand-in.
    bool own_key = false;
    Duration ttl{};
    Duration io_timeout{};
};

/// Collects the findings about one server.
class ServerFindings {
public:
    ServerFindings(std::vector<Finding>& all, std::string_view server) noexcept
        : all_{all}, server_{server} {}

    void add(Severity severity, std::string_view problem, std::string_view remedy) const {
        all_.push_back({severity, std::string{server_}, std::string{problem}, std::string{remedy}});
    }

    /// A fault's text without the server's name, which the finding has already.
    [[nodiscard]] std::string cause(const Fault& fault) const {
        const bool named = fault.text.starts_with(std::string{server_} + ": ");
        return fault.text.substr(named ? server_.size() + 2 : 0);
    }

private:
    std::vector<Finding>& all_;
    std::string_view server_;
};

} // namespace redlock::detail
