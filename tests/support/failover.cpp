#include "support/failover.hpp"

#include "support/sentinels.hpp"
#include "support/wait.hpp"

namespace support {

void fail_over(const Redis& heir, const Failover& how) {
    std::optional<Stopwatch> accepted;
    wait_for("a failover", [&] {
        if (how.meanwhile) {
            how.meanwhile();
        }
        if (how.sentinel != nullptr) {
            const Reply state = (*how.sentinel)({"SENTINEL", "MASTER", "mymaster"});
            const bool named = names(*how.sentinel, heir);
            if (!named && state.field("failover-state").text.empty()) {
                (*how.sentinel)({"SENTINEL", "FAILOVER", "mymaster"});
            }
            return named;
        }
        if (heir.info("role") == "master") {
            return how.master == nullptr ||
                   how.master->info("master_failover_state") == "no-failover";
        }
        // A Cluster's node gives up after five seconds, and does not say so.
        if (!accepted || accepted->elapsed() > 6s) {
            const Reply reply = how.master != nullptr ? (*how.master)({"FAILOVER"})
                                : how.takeover        ? heir({"CLUSTER", "FAILOVER", "TAKEOVER"})
                                                      : heir({"CLUSTER", "FAILOVER"});
            accepted = reply.text == "OK" ? std::optional{Stopwatch{}} : std::nullopt;
        }
        return false;
    });
}

} // namespace support
