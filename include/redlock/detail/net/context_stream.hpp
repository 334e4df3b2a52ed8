#pragma once

#include <redlock/detail/base/text.hpp>
#include <redlock/detail/net/stream.hpp>

#include <csignal>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>

#include <fcntl.h>
#include <pthread.h>

namespace redlock::detail {

/// A caller's hiredis context as a stream. hiredis's own reads and writes can raise SIGPIPE and
/// restart their timeout at every signal, so this uses the socket directly.
class ContextStream : public Stream {
public:
    explicit ContextStream(redisContext& context) noexcept : context_{context} {}

    [[nodiscard]] int descriptor() const noexcept override { return context_.fd; }
    [[nodiscard]] redisReader& parser() noexcept override { return *context_.reader; }

#if HIREDIS_MAJOR >= 1
    // A context with private state (TLS from hiredis_ssl) has to do its own I/O.
    Io write(std::string_view bytes) override {
        if (context_.privctx == nullptr) {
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
        return done != 0 ? Io{.bytes = std::exchange(handed_over_, 0)} : Io{.wants = POLLOUT};
    }

    Io read(char* buffer, std::size_t size) override {
        if (context_.privctx == nullptr) {
            return Stream::read(buffer, size);
        }
        const Unblocked scope{context_};
        const ssize_t count = context_.funcs->read(&context_, buffer, size);
        if (count < 0) {
            return {.fault = {Cause::broken, printable(context_.errstr)}};
        }
        return count > 0 ? Io{.bytes = static_cast<std::size_t>(count)} : Io{.wants = POLLIN};
    }

    void divert(RawReply& reply) override {
        if (reply->type == REDIS_REPLY_PUSH && context_.push_cb != nullptr) {
            context_.push_cb(context_.privdata, reply.release());
        } else if (reply->type == REDIS_REPLY_PUSH) {
            reply.reset();
        }
    }

private:
    /// For one step, makes the context non-blocking and keeps its SIGPIPE from this thread.
    class Unblocked {
    public:
        explicit Unblocked(redisContext& context) noexcept
            : context_{context}, file_flags_{::fcntl(context.fd, F_GETFL)} {
            ::fcntl(context_.fd, F_SETFL, file_flags_ | O_NONBLOCK);
            context_.flags &= ~REDIS_BLOCK;
            ::sigemptyset(&pipe_);
            ::sigaddset(&pipe_, SIGPIPE);
            ::pthread_sigmask(SIG_BLOCK, &pipe_, &mask_);
        }

        Unblocked(const Unblocked&) = delete;
        Unblocked& operator=(const Unblocked&) = delete;

        ~Unblocked() {
            if (::sigismember(&mask_, SIGPIPE) == 0) {
                const timespec no_wait{};
                ::sigtimedwait(&pipe_, nullptr, &no_wait);
                ::pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
            }
            context_.flags |= REDIS_BLOCK;
            ::fcntl(context_.fd, F_SETFL, file_flags_);
        }

    private:
        redisContext& context_;
        int file_flags_;
        sigset_t pipe_{};
        sigset_t mask_{};
    };

    std::size_t handed_over_ = 0;
#endif

private:
    redisContext& context_;
};

inline redisContext& checked_context(redisContext* context) {
    if (context == nullptr) {
        throw std::invalid_argument{"redlock: the redisContext is null"};
    }
    if ((context->flags & REDIS_BLOCK) == 0) {
        throw std::invalid_argument{
            "redlock: the redisContext is non-blocking; use one from redisConnect"};
    }
    return *context;
}

inline std::string address_of(const redisContext& context) {
    if (context.connection_type == REDIS_CONN_UNIX && context.unix_sock.path != nullptr) {
        return printable(context.unix_sock.path);
    }
    if (context.connection_type == REDIS_CONN_TCP && context.tcp.host != nullptr) {
        return printable(context.tcp.host) + ':' + std::to_string(context.tcp.port);
    }
    return "the redisContext";
}

/// Why a request cannot be sent on `context` now, if there is a reason.
inline Fault obstacle(const redisContext& context) {
    if (context.err != 0 || context.reader->err != 0) {
        const char* const cause = context.err != 0 ? context.errstr : context.reader->errstr;
        return {Cause::broken,
                "the context has failed (" + printable(cause) + "); connect a new one"};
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
