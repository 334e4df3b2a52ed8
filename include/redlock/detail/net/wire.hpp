#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/net/stream.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include <poll.h>

namespace redlock::detail {

/// Waits until one of `count` descriptors is ready, `deadline` passes or a signal arrives.
inline void await(pollfd* descriptors, std::size_t count, Time deadline) noexcept {
    const Span left = std::clamp<Span>(deadline - Clock::now(), Span{0}, std::chrono::hours{1});
    ::poll(descriptors, count, static_cast<int>(std::chrono::ceil<Millis>(left).count()));
}

/// Pipelines commands on one stream and matches replies to them in order. Its owner calls
/// `flush`, polls for `interest` until `deadline`, and calls `service`. One missed deadline fails
/// the whole wire, so a late reply is never read as another command's; but see `share` and `allow`.
class Wire {
public:
    /// Gets the reply, or the fault that ended the wire. Runs only inside `service`.
    using Handler = std::function<void(Reply&&, const Fault&)>;

    Wire(std::unique_ptr<Stream> stream, Time connect_by) noexcept
        : stream_{std::move(stream)}, connect_by_{connect_by} {}

    /// Adds a command that must be answered before any from `send` leaves.
    void greet(const Command& command, Handler handler) {
        command.encode(output_);
        pending_.push_back({std::move(handler), connect_by_});
        ++greetings_;
    }

    void send(const Command& command, Time deadline, Handler handler) {
        std::string held_back;
        command.encode(ready() ? output_ : held_back);
        pending_.push_back({std::move(handler), deadline, std::move(held_back)});
        earliest_ = std::min(earliest_, deadline);
    }

    /// `accept` sees each reply first, and returns true for those that answer no command.
    void on_message(std::function<bool(const Reply&)> accept) { accept_ = std::move(accept); }

    /// For commands of unrelated callers: one that misses its deadline fails alone. The wire is
    /// then `spent`, and ends once nobody is waiting for a reply.
    void share() noexcept { shared_ = true; }

    /// Until it is this old, the wire outlives commands that miss their deadlines, so that later
    /// ones can use a connection that was slow to make. If it has been silent since, it is then
    /// `spent`.
    void allow(Span patience) noexcept {
        allowed_until_ = std::min(after(made_at_, patience), connect_by_);
    }

    /// Ends the wire. Its commands hear of it at the next `service`.
    void fail(Fault fault) {
        if (!fault_) {
            fault_ = std::move(fault);
            failed_at_ = Clock::now();
        }
    }

    /// Stops caring about what was sent. Its replies are still read, and dropped.
    void forget() noexcept {
        if (ready()) {
            for (Pending& command : pending_) {
                command.handler = nullptr;
            }
        } else {
            pending_.erase(first_command(), pending_.end());
        }
    }

    [[nodiscard]] const Fault& fault() const noexcept { return fault_; }
    /// New commands belong on another wire.
    [[nodiscard]] bool spent() const noexcept { return spent_ || fault_; }
    [[nodiscard]] bool idle() const noexcept { return pending_.empty(); }
    /// False while nothing from `send` can have left.
    [[nodiscard]] bool ready() const noexcept { return ready_at_ != never; }
    [[nodiscard]] Time made_at() const noexcept { return made_at_; }
    [[nodiscard]] Time ready_at() const noexcept { return ready_at_; }
    [[nodiscard]] Time heard_at() const noexcept { return heard_at_; }

    [[nodiscard]] Span time_connecting() const noexcept {
        return std::min({ready_at_, failed_at_, Clock::now()}) - made_at_;
    }

    [[nodiscard]] pollfd interest() const noexcept {
        return {stream_->descriptor(), static_cast<short>(POLLIN | wants_), 0};
    }

    [[nodiscard]] Time deadline() const noexcept {
        return fault_ ? Time{}
                      : std::min({earliest_, ready() ? never : connect_by_,
                                  reprieved_ ? allowed_until_ : never});
    }

    void flush() {
        if (!fault_ && !established_) {
            established_ = step(stream_->establish());
            open_if_greeted();
        }
        if (!fault_ && established_) {
            write();
        }
    }

    /// One whole turn, for an owner that has nothing else to watch.
    void turn() {
        flush();
        if (ready() && wants_ == 0 && stream_->reads_soon() &&
            deadline() - Clock::now() > Stream::soon_at_most) {
            read(true);
            service(false);
        } else {
            pollfd polled = interest();
            await(&polled, 1, deadline());
            service(polled.revents != 0);
        }
    }

    /// Reads if the descriptor had an event, enforces deadlines, and runs due handlers.
    void service(bool has_event) {
        if (has_event && established_) {
            read(false);
        }
        if (!fault_ && overdue()) {
            time_out();
        }
        if (spent_ && !fault_ && !awaited()) {
            fail({Cause::silence, "no reply in time"});
        }
        if (fault_) {
            greetings_ = 0;
            // Handlers may add a last command, which a silent server will find behind their own.
            for (const Pending& command : std::exchange(pending_, {})) {
                if (command.handler) {
                    command.handler({}, fault_);
                }
            }
            if (ready() && fault_.cause == Cause::silence) {
                write();
            }
        }
    }

private:
    struct Pending {
        Handler handler;
        Time deadline;
        std::string held_back{}; ///< Its bytes, until the wire is ready.
    };

    [[nodiscard]] std::list<Pending>::iterator first_command() noexcept {
        return std::next(pending_.begin(), static_cast<std::ptrdiff_t>(greetings_));
    }

    bool step(Io&& io) {
        wants_ = io.wants;
        if (io.fault) {
            fail(std::move(io.fault));
            return false;
        }
        return io.wants == 0;
    }

    void open_if_greeted() {
        if (established_ && greetings_ == 0 && !fault_ && !ready()) {
            ready_at_ = Clock::now();
            reprieved_ = false;
            for (Pending& command : pending_) {
                output_ += std::exchange(command.held_back, {});
            }
        }
    }

    void write() {
        while (written_ < output_.size()) {
            Io io = stream_->write(std::string_view{output_}.substr(written_));
            written_ += io.bytes;
            if (!step(std::move(io))) {
                return;
            }
        }
        written_ = 0;
        output_.clear();
        if (output_.capacity() > 64 * std::size_t{1024}) {
            output_.shrink_to_fit();
        }
    }

    void read(bool wait) {
        std::array<char, 16 * std::size_t{1024}>
            buffer; // NOLINT(*-member-init): a whole TLS record
        for (bool more = true; more && !fault_;) {
            Io io = std::exchange(wait, false) ? stream_->read_soon(buffer.data(), buffer.size())
                                               : stream_->read(buffer.data(), buffer.size());
            more = io.bytes == buffer.size();
            if (io.fault) {
                fail(std::move(io.fault));
            } else if (io.bytes > 0) {
                heard_at_ = Clock::now();
                reprieved_ = false;
                ::redisReaderFeed(&stream_->parser(), buffer.data(), io.bytes);
                parse();
            }
        }
    }

    void parse() {
        while (!fault_) {
            void* parsed = nullptr;
            if (::redisReaderGetReply(&stream_->parser(), &parsed) != REDIS_OK) {
                fail({Cause::other, "the answer is not in the Redis protocol (" +
                                        printable(stream_->parser().errstr) + ')'});
            }
            if (parsed == nullptr) {
                return;
            }
            RawReply raw{static_cast<redisReply*>(parsed)};
            stream_->divert(raw);
            if (raw) {
                deliver(to_reply(*raw));
            }
        }
    }

    void deliver(Reply&& reply) {
        if (accept_ && accept_(reply)) {
            return;
        }
        if (pending_.empty()) {
            fail({Cause::broken, "a reply that nothing asked for: " + printable(reply.text)});
            return;
        }
        const Handler handler = std::move(pending_.front().handler);
        pending_.pop_front();
        if (pending_.empty()) {
            earliest_ = never;
        }
        if (handler) {
            handler(std::move(reply), {});
        }
        if (greetings_ > 0) {
            --greetings_;
            open_if_greeted();
        }
    }

    bool overdue() {
        if (deadline() == never || Clock::now() < deadline()) {
            return false;
        }
        earliest_ = never; // The command that set it may have been answered.
        for (const Pending& command : pending_) {
            earliest_ = std::min(earliest_, command.deadline);
        }
        return Clock::now() >= deadline();
    }

    void time_out() {
        const Time now = Clock::now();
        Fault silence{Cause::silence,
                      "no " + (established_ ? "reply" : stream_->awaited()) + " in time"};
        if (now < allowed_until_) {
            reprieved_ = true;
        } else if ((shared_ || reprieved_) && (ready() || now < connect_by_)) {
            reprieved_ = false;
            spent_ = true;
        } else {
            fail(std::move(silence));
            return;
        }
        for (auto next = first_command(); next != pending_.end();) {
            if (const auto command = next++; command->deadline <= now) {
                command->deadline = never;
                const Handler handler = std::exchange(command->handler, nullptr);
                if (!ready()) {
                    pending_.erase(command); // It has not left, and now never will.
                }
                if (handler) {
                    handler({}, silence);
                }
            }
        }
    }

    [[nodiscard]] bool awaited() noexcept {
        return std::any_of(first_command(), pending_.end(),
                           [](const Pending& command) { return command.handler != nullptr; });
    }

    std::unique_ptr<Stream> stream_;
    std::list<Pending> pending_;
    std::function<bool(const Reply&)> accept_;
    std::string output_;
    std::size_t written_ = 0;
    std::size_t greetings_ = 0;
    Fault fault_;
    Time connect_by_;
    Time made_at_ = Clock::now();
    Time allowed_until_{};
    Time earliest_ = never;
    Time ready_at_ = never;
    Time failed_at_ = never;
    Time heard_at_{};
    short wants_ = 0;
    bool established_ = false;
    bool shared_ = false;
    bool reprieved_ = false; ///< It has outlived a missed deadline, and been silent since.
    bool spent_ = false;
};

} // namespace redlock::detail
