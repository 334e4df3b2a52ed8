#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace torture {

/// Nanoseconds on a clock that all processes share.
using Moment = std::int64_t;

constexpr Moment nanos(std::chrono::nanoseconds span) { return span.count(); }
inline Moment now() { return nanos(std::chrono::steady_clock::now().time_since_epoch()); }

/// How many holds of a key may overlap, if all are of this mode. A semaphore's is its limit.
inline constexpr int exclusive = 1;
inline constexpr int shared = 1'000;

/// More replicas than any hold waits for.
inline constexpr int no_number_of_replicas = 1'000;

struct Record {
    enum class What : std::int32_t {
        call,      ///< A call ran `from` `to`, and was allowed `value`.
        valid,     ///< At `from`, `hold` was valid until `to`. Its ttl is `value`.
        releasing, ///< `hold` was given up after `from`.
        fence,     ///< The fence `value` was drawn between `from` and `to`.
        added,     ///< The set of `key` acknowledged the number `hold`.
        refused,   ///< The set of `key` refused a stale fence.
        kept,      ///< At the end, the set of `key` had the number `hold`.
        frozen,    ///< `worker` could not run `from` `to`.
        /// From `from` on, `key` may have been in the care of a server that lacked its holds,
        /// unless `replicas` had acknowledged them. The server before it may have confirmed the
        /// requests that `worker` sent until `to`.
        data_loss,
    };

    What what{};
    int worker = 0;
    int key = 0;
    int mode = 0;
    std::int64_t hold = 0;
    Moment from = 0;
    Moment to = 0;
    std::int64_t value = 0;
    int permits = 1; ///< How much of `mode` the hold takes up.
    int replicas = 0;
};

using What = Record::What;

/// A file that every process appends to. A record is there once `add` returns, even after SIGKILL.
class History {
public:
    explicit History(std::filesystem::path path);
    History(const History&) = delete;
    History& operator=(const History&) = delete;
    ~History();

    void add(const Record& record) const;
    [[nodiscard]] std::vector<Record> read() const;

private:
    std::filesystem::path path_;
    int descriptor_;
};

} // namespace torture
