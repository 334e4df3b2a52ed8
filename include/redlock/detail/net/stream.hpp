#pragma once

#include <redlock/detail/net/resp.hpp>
#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/os/socket.hpp>
#include <redlock/detail/protocol/fault.hpp>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

inline Fault socket_fault(int error) { return {Cause::broken, error_text(error)}; }

/// What one step on a stream came to: progress, a poll event to wait for, or a fault.
struct Io {
    std::size_t bytes = 0;
    short wants = 0;
    Fault fault{};
    Time again = never; ///< When `establish` is to be called again even without that event.
};

/// Bytes to and from one server. No call raises SIGPIPE, and only `read_with_timeout` blocks.
class Stream {
public:
    Stream() = default;
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream() = default;

    [[nodiscard]] virtual int descriptor() const noexcept = 0;

    /// The hiredis parser that this stream's bytes go to.
    [[nodiscard]] virtual redisReader& parser() noexcept = 0;

    /// Goes on connecting. Done when it neither wants an event nor has a fault.
    virtual Io establish() { return {}; }

    /// What `establish` is waiting for, for a timeout's message.
    [[nodiscard]] virtual std::string awaited() const { return "connection"; }

    /// Once established, the hosts of which the server's certificate must list one.
    [[nodiscard]] virtual std::vector<std::string> peer_names() const { return {}; }

    virtual Io write(std::string_view bytes) {
        return outcome(send_now(descriptor(), bytes), poll_out);
    }

    virtual Io read(char* buffer, std::size_t size) {
        return outcome(receive_now(descriptor(), buffer, size), poll_in);
    }

    /// Whether it has `read_with_timeout`: a read that waits for some milliseconds, well under
    /// `max_read_wait`. That saves a poll, which is a tenth of a request on loopback.
    [[nodiscard]] virtual bool has_read_timeout() const noexcept { return false; }
    static constexpr std::chrono::milliseconds max_read_wait{50};

    Io read_with_timeout(char* buffer, std::size_t size) const {
        return outcome(receive_with_timeout(descriptor(), buffer, size), poll_in);
    }

    /// Takes a reply that is not an answer to any request, and leaves the others.
    virtual void divert(RawReply& /*reply*/) {}

protected:
    static Io closed() { return {.fault = {Cause::broken, "the server closed the connection"}}; }

private:
    static Io outcome(Transfer transfer, short event) {
        if (transfer.error == would_block) {
            return {.wants = event};
        }
        if (transfer.error != 0) {
            return {.fault = socket_fault(transfer.error)};
        }
        return transfer.bytes > 0 ? Io{.bytes = transfer.bytes} : closed();
    }
};

} // namespace redlock::detail
