#pragma once

#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/text.hpp>

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// A caller's hiredis context as a stream. hiredis's own reads and writes can raise SIGPIPE and
/// restart their timeout at every signal, so this uses the socket directly.
class ContextStream : public Stream {
public:
    explicit ContextStream(redisContext& context) noexcept : context_{context} {}

    [[nodiscard]] int descriptor() const noexcept override { return static_cast<int>(context_.fd); }
    [[nodiscard]] redisReader& parser() noexcept override { return *context_.reader; }

#if HIREDIS_MAJOR >= 1
    // A context with private state (TLS from hiredis_ssl) has to do its own I/O.
    Io write(std::string_view bytes) override {
        if (context_.privctx == nullptr) {
            const BorrowedSocketScope scope{descriptor()};
            return Stream::write(bytes);
        }
        const Unblocked scope{context_};
        if (handed_over_ == 0) {
            ::redisAppendFormattedCommand(&context_, bytes.data(), bytes.size());
            handed_over_ = bytes.size();
        }
        int done = 0;
        if (::redisBufferWrite(&context_, &done) != REDIS_OK) {
            return {.fault = {Cause::broken, printable(context_.errstr)}};
        }
        return done != 0 ? Io{.bytes = std::exchange(handed_over_, 0)} : Io{.wants = poll_out};
    }

    Io read(char* buffer, std::size_t size) override {
        if (context_.privctx == nullptr) {
            const BorrowedSocketScope scope{descriptor()};
            return Stream::read(buffer, size);
        }
        const Unblocked scope{context_};
        const auto count = context_.funcs->read(&context_, buffer, size);
        if (count < 0) {
            return {.fault = {Cause::broken, printable(context_.errstr)}};
        }
        return count > 0 ? Io{.bytes = static_cast<std::size_t>(count)} : Io{.wants = poll_in};
    }

    void divert(RawReply& reply) override {
        if (reply->type == REDIS_REPLY_PUSH) {
            context_.push_cb(context_.privdata, reply.release());
        }
    }

private:
    /// For one step, makes the context non-blocking and keeps it from raising SIGPIPE.
    class Unblocked {
    public:
        explicit Unblocked(redisContext& context) noexcept
            : context_{context}, scope_{static_cast<int>(context.fd)} {
            context_.flags &= ~REDIS_BLOCK;
        }
        Unblocked(const Unblocked&) = delete;
        Unblocked& operator=(const Unblocked&) = delete;
        ~Unblocked() { context_.flags |= REDIS_BLOCK; }

    private:
        redisContext& context_;
        NonBlockingScope scope_;
    };

    std::size_t handed_over_ = 0;
#endif

private:
    redisContext& context_;
};

/// Which setting of `context` keeps a lock from using it; null if none does.
inline const char* unusable_setting(const redisContext& context) {
    static constinit Once<redisReplyObjectFunctions> standard;
    const redisReplyObjectFunctions& expected = standard.get([] { return *make_reader()->fn; });
    const redisReplyObjectFunctions* const actual = context.reader->fn;
    if ((context.flags & REDIS_BLOCK) == 0) {
        return "the redisContext is non-blocking; use one from redisConnect";
    }
    if (actual == nullptr || std::memcmp(actual, &expected, sizeof expected) != 0) {
        return "the redisContext has reply functions of its own; give the lock another context";
    }
#if HIREDIS_MAJOR >= 1
    if (context.push_cb == nullptr) {
        return "the redisContext has no push callback (REDIS_OPT_NO_PUSH_AUTOFREE), so a lock "
               "would swallow its pushes; set one with redisSetPushCallback";
    }
#endif
    return nullptr;
}

inline redisContext& checked_context(redisContext* context) {
    const char* const problem =
        context == nullptr ? "the redisContext is null" : unusable_setting(*context);
    if (problem != nullptr) {
        throw std::invalid_argument{concat({"redlock: ", problem})};
    }
    return *context;
}

inline std::string address_of(const redisContext& context) {
    if (context.connection_type == REDIS_CONN_UNIX && context.unix_sock.path != nullptr) {
        return printable(context.unix_sock.path);
    }
    if (context.connection_type == REDIS_CONN_TCP && context.tcp.host != nullptr) {
        return concat({printable(context.tcp.host), ":", std::to_string(context.tcp.port)});
    }
    return "the redisContext";
}

/// Why a request cannot be sent on `context` now, if there is a reason.
inline Fault obstacle(const redisContext& context) {
    if (context.err != 0 || context.reader->err != 0) {
        const char* const cause = context.err != 0 ? context.errstr : context.reader->errstr;
        return {Cause::broken,
                concat({"the context has failed (", printable(cause), "); connect a new one"})};
    }
    if (const char* const problem = unusable_setting(context)) {
        return {Cause::other, problem};
    }
    // Another command's OK must not be taken for a grant. '>' starts a RESP3 push, which is fine.
    const redisReader& reader = *context.reader;
    const bool unread = reader.pos < reader.len && reader.buf[reader.pos] != '>';
    if (unread || context.obuf[0] != '\0') {
        return {Cause::other, "the context is in the middle of a pipeline; read its replies first"};
    }
    return {};
}

/// Leaves the context failed. Its parser fails too, so that even a caller who clears `err` cannot
/// read the abandoned request's reply as their own.
inline void mark_failed(redisContext& context, const std::string& cause) noexcept {
    context.err = context.reader->err = REDIS_ERR_IO;
    (void)std::snprintf(context.errstr, sizeof context.errstr, "%s", cause.c_str());
    (void)std::snprintf(context.reader->errstr, sizeof context.reader->errstr, "%s", cause.c_str());
}

} // namespace redlock::detail
