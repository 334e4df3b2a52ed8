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

struct Record {
    enum class What : std::int32_t {
        call,      ///< A call ran `from` `to`, and was allowed `value`.
        valid,     ///< At `from`, `hold` was valid until `to`. It had been asked for at `value`.
        releasing, ///< `hold` was given up after `from`.
        fence,     ///< The fence `value` was drawn between `from` and `to`.
        added,     ///< The set of `key` acknowledged the number `hold`.
        refused,   ///< The set of `key` refused a stale fence.
        kept,      ///< At the end, the set of `key` had the number `hold`.
        frozen,    ///< `worker` could not run `from` `to`.
        data_loss, ///< A server may have forgotten keys `from` `to`.
        calm,      ///< The faults ended at `from`, with `value` workers.
    };

    What what{};
    int worker = 0;
    int key = 0;
    int mode = 0;
    std::int64_t hold = 0;
    Moment from = 0;
    Moment to = 0;
    std::int64_t value = 0;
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
