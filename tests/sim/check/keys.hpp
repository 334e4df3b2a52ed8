#pragma once

#include "sim/check/records.hpp"

/// Follows each token on the servers, and checks what only they can see: orphans and order.
namespace sim::check {

void on_change(const redis::Change& change);
/// The command that has made the changes since the last call.
void on_command(const redis::Words& words);
void on_clock_jump(ServerId server, Duration jump);
void on_failover(ServerId old, ServerId promoted);
void on_failover_announced();

Token& token_of(Key& key, std::string_view text);

/// Until when the deployment holds the key for this token: on a quorum, a majority. If it is
/// excused, a server that has robbed the token counts as if it held it for ever.
Time backed_until(const Token& token, bool excuse_robbery = true);

/// The last moment, up to now, at which the key or else its queue existed on any master.
Time last_taken(const Key& key);
Time last_queued(const Key& key);

/// The tokens that hold the key on its master now.
std::vector<std::string> holders_now(const Key& key);

/// The key that `Guard::write` sets for a lock, and the record of one such write.
std::string data_key_of(const std::string& key);
struct Write {
    Hold& hold;
    int runs = 0;
    bool refused = false;
};
inline std::map<std::string, Write, std::less<>> writes; ///< By the value.

void look_for_orphans(Key& key);

} // namespace sim::check
