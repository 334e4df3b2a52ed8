#include "properties/generators.hpp"

#include <redlock/detail/net/reply_limit.hpp>

namespace properties {

using redlock::detail::ReplyLimit;

bool admitted_in_pieces(std::string_view bytes) {
    ReplyLimit limit;
    bool admitted = true;
    while (admitted && !bytes.empty()) {
        const std::string_view piece = bytes.substr(0, static_cast<std::size_t>(between(1, 9)));
        admitted = limit.admit(piece);
        bytes.remove_prefix(piece.size());
    }
    return admitted;
}

RC_GTEST_PROP(ReplyLimit, AStringsContentIsDataButTheClaimAfterItCounts, ()) {
    const std::string content = text_of("$*\r\n9-") + "\r\n*999999999\r\n";
    const std::string start = "*5\r\n$-1\r\n:99999999999\r\n+$99999999\r\n$" +
                              std::to_string(content.size()) + "\r\n" + content + "\r\n";
    const std::int64_t length = magnitude(40);
    const bool array = between(0, 1) == 0;
    const std::int64_t claimed = length * (array ? 64 : 1);
    const auto limit = static_cast<std::int64_t>(ReplyLimit::max_reply);
    RC_PRE(claimed > limit || claimed < limit - 2'000);
    RC_ASSERT(admitted_in_pieces(start + (array ? '*' : '$') + std::to_string(length) + "\r\n") ==
              (claimed < limit));
}

} // namespace properties
