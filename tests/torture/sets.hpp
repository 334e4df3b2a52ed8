#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct redisContext;

namespace torture {

/// The resource that the locks guard: sets of numbers, on a server that is spared the faults.
///
/// A set is a chain, known by its newest number. A write links a number to the set as it was read,
/// so, like writing the whole set back, it drops whatever has been added since. A set refuses a
/// read or write whose fence is lower than one that it has seen; with a fence of 0 it refuses
/// nothing.
class Sets {
public:
    /// `socket` is the server's Unix socket, which no partition cuts.
    explicit Sets(const std::string& socket);

    /// Nothing if it is refused.
    [[nodiscard]] std::optional<std::string> read(int set, std::uint64_t fence);
    [[nodiscard]] bool write(int set, std::uint64_t fence, const std::string& as_read,
                             std::int64_t number);
    [[nodiscard]] std::vector<std::int64_t> members(int set);

private:
    std::optional<std::string> fenced(int set, std::uint64_t fence,
                                      const std::vector<std::string>& update);

    std::shared_ptr<redisContext> context_;
    std::string script_; ///< Its digest.
};

} // namespace torture
