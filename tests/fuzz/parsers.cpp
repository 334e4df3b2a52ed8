// libFuzzer targets for what the project parses itself. REDLOCK_FUZZ_TARGET names the one to build.

#include "../../examples/cli/duration.hpp"

#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/net/url.hpp>
#include <redlock/detail/route/sentinel_survey.hpp>
#include <redlock/detail/route/slot_map.hpp>

#include <algorithm>
#include <cstdlib>

namespace fuzz {

using namespace redlock::detail;

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

void require_usable(const Address& address) {
    require(!address.host.empty() && address.port >= 1 && address.port <= 65535);
    const std::string name = address.name();
    require(std::all_of(name.begin(), name.end(), [](char letter) { return letter >= ' '; }));
}

void url(std::string_view text) {
    try {
        const Url parsed = parse_url(text);
        require(!parsed.addresses.empty() && parsed.database >= 0);
        require(parsed.tls || !parsed.verify);
        for (const Address& address : parsed.addresses) {
            address.port == 0 ? require(address.host.starts_with('/') && address.host.size() < 108)
                              : require_usable(address);
        }
    } catch (const std::invalid_argument& refusal) {
        require(contains(refusal.what(), "bad URL"));
    }
}

void redirect(std::string_view error) {
    const std::string message = read_error(error, "a\nredis.call('B')\n").fault.text;
    require(std::all_of(message.begin(), message.end(), [](char letter) { return letter >= ' '; }));
    if (const auto parsed = parse_redirect(error, {"asked", 1})) {
        require(cause_of(error) == Cause::redirect && parsed->slot < slot_count);
        require_usable(parsed->address);
    }
}

/// The bytes go through hiredis, as a server's would.
void topology(std::string_view bytes) {
    // hiredis allocates the length that an array claims before it has seen any of it.
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        const std::string_view rest = bytes.substr(at + 1);
        if (contains("*%~>|", bytes.substr(at, 1)) &&
            rest.substr(0, rest.find_first_not_of("0123456789")).size() > 3) {
            return;
        }
    }
    const std::unique_ptr<redisReader, HiredisDeleter> reader{::redisReaderCreate()};
    void* parsed = nullptr;
    ::redisReaderFeed(reader.get(), bytes.data(), bytes.size());
    if (::redisReaderGetReply(reader.get(), &parsed) != REDIS_OK || parsed == nullptr) {
        return;
    }
    const Reply reply = to_reply(*RawReply{static_cast<redisReply*>(parsed)});
    for (const SlotRange& range : parse_slots(reply, {"asked", 1})) {
        require(range.first <= range.last && range.last < slot_count);
        require_usable(range.master);
        std::for_each(range.replicas.begin(), range.replicas.end(), require_usable);
    }
    if (const auto view = parse_view(reply, reply)) {
        require_usable(view->master);
        require(view->epoch >= 0);
    }
    for (const Instance& instance : parse_instances(reply).value_or(std::vector<Instance>{})) {
        require_usable(instance.address);
    }
}

void duration(std::string_view text) {
    std::chrono::milliseconds parsed{};
    try {
        parsed = cli::parse_duration(text);
    } catch (const std::invalid_argument&) {
        return;
    }
    require(parsed.count() >= 0 && parsed <= std::chrono::days{3653});
    require(cli::parse_duration(std::to_string(parsed.count()) + "ms") == parsed);
}

} // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    fuzz::REDLOCK_FUZZ_TARGET({data, size});
    return 0;
}
