#pragma once

#include <redlock/detail/net/reply_limit.hpp>
#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/os/helper_threads.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace redlock::detail {

/// Hears what becomes of one of a Client's connections, and may add to the faults of its requests.
/// It is an interface so that a program which uses only a context compiles none of a Client's
/// knowledge.
class ConnectionListener {
public:
    virtual ~ConnectionListener() = default;

    /// The connection has been made and has logged in.
    virtual void on_open() noexcept = 0;
    /// It has failed, or could not be made.
    virtual void on_end(const Fault& fault) noexcept = 0;
    /// The server has replied to a request, with the error `fault` or with none. `writes` says that
    /// a replica would have refused the request.
    virtual void on_reply(Fault& fault, bool writes) = 0;
    /// A request has got no reply, because of `fault`.
    virtual void on_no_reply(Fault& fault) const = 0;
};

/// Writes commands to one stream and matches the replies to them in order. Its owner calls `flush`,
/// polls for `interest` until `deadline`, and calls `service`. A late reply is never taken for
/// another command's: either it is read and dropped, or the pipeline has failed before it comes.
class Pipeline {
public:
    enum class Users {
        one,  ///< A command that misses its deadline fails the whole pipeline.
        many, ///< A command that misses its deadline fails alone, and the others drain.
    };

    enum class Phase {
        connecting, ///< The stream is being established.
        preparing,  ///< The `Greeter` is waiting for the user's credentials.
        greeting,   ///< Commands from `greet` are unanswered, and the others are held back.
        open,
    };

    enum class Health {
        good,
        in_grace, ///< It is new, has missed a deadline, and has been silent since.
        draining, ///< It takes no new commands, and fails once nobody waits for a reply.
        failed,
    };

    /// Gets the reply, or the fault that came instead. Runs only inside `service`.
    using Handler = std::function<void(Reply&&, const Fault&)>;

    /// Calls `greet` once the stream is established. If it cannot do so yet, it returns the call
    /// that it is waiting for, and is asked again.
    using Greeter = std::function<const BlockingCall*()>;

    /// Gets what answers no command, on a connection that is subscribed.
    class Inbox {
    public:
        /// Sees each reply first, and returns true if it is a published message.
        virtual bool on_message(const Reply& reply) = 0;
        virtual void on_failure() noexcept = 0;

    protected:
        ~Inbox() = default;
    };

    Pipeline(std::unique_ptr<Stream> stream, Time connect_by, Users users) noexcept
        : stream_{std::move(stream)}, connect_by_{connect_by}, users_{users} {}

    void greet_with(Greeter greeter) noexcept { greeter_ = std::move(greeter); }

    /// Adds a command, such as a login, that must be answered before any from `send` leaves.
    void greet(const Command& command, Handler handler) {
        encode(command, output_);
        pending_.insert(first_command(), {std::move(handler), connect_by_});
        ++greetings_;
    }

    /// The command's words are those of `head`, and then those of `command`.
    void send(const Command& command, Time deadline, Handler handler,
              std::span<const std::string_view> head = {}) {
        std::list<Pending> added; // If anything throws, neither the bytes nor the handler stay.
        added.push_back({std::move(handler), deadline});
        encode(command, open() ? output_ : added.front().held_back, head);
        pending_.splice(pending_.end(), added);
        earliest_ = std::min(earliest_, deadline);
    }

    void deliver_to(Inbox& inbox) noexcept { inbox_ = &inbox; }

    void report_to(std::unique_ptr<ConnectionListener> listener) noexcept {
        listener_ = std::move(listener);
    }

    /// Null on a context.
    [[nodiscard]] ConnectionListener* listener() const noexcept { return listener_.get(); }

    /// Until it is this old, the pipeline outlives commands that miss their deadlines, so that
    /// later commands can use a connection that was slow to make.
    void allow_grace(Duration grace) noexcept {
        grace_until_ = std::min(after(made_at_, grace), connect_by_);
    }

    /// Ends the pipeline. Its commands hear of it at the next `service`.
    void fail(Fault fault) noexcept {
        if (std::exchange(health_, Health::failed) != Health::failed) {
            fault_ = std::move(fault);
            failed_at_ = Clock::now();
            if (listener_) {
                listener_->on_end(fault_);
            }
            if (inbox_ != nullptr) {
                inbox_->on_failure();
            }
        }
    }

    /// Takes no more commands, and ends once nobody waits for a reply.
    void drain() {
        health_ = std::max(health_, Health::draining);
        if (!awaited()) {
            fail({Cause::broken, "the connection was replaced"});
        }
    }

    /// Drops the handlers of what was sent. The replies are still read, and dropped.
    void forget() noexcept {
        if (open()) {
            for (Pending& command : pending_) {
                command.handler = nullptr;
            }
        } else {
            pending_.erase(first_command(), pending_.end());
        }
    }

    [[nodiscard]] const Fault& fault() const noexcept { return fault_; }
    /// Whether new commands belong on another connection.
    [[nodiscard]] bool closing() const noexcept { return health_ >= Health::draining; }
    [[nodiscard]] bool idle() const noexcept { return pending_.empty(); }
    /// False while nothing from `send` can have left.
    [[nodiscard]] bool open() const noexcept { return phase_ == Phase::open; }
    [[nodiscard]] Phase phase() const noexcept { return phase_; }
    [[nodiscard]] Users users() const noexcept { return users_; }
    [[nodiscard]] Time made_at() const noexcept { return made_at_; }
    [[nodiscard]] Time opened_at() const noexcept { return opened_at_; }
    [[nodiscard]] Time heard_at() const noexcept { return heard_at_; }

    [[nodiscard]] Duration time_connecting() const noexcept {
        return std::min({opened_at_, failed_at_, Clock::now()}) - made_at_;
    }

    [[nodiscard]] Polled interest() const noexcept {
        if (preparation_ != nullptr) {
            return {preparation_->descriptor(), poll_in, 0};
        }
        return {stream_->descriptor(), static_cast<short>(poll_in | wants_), 0};
    }

    /// When it needs its next turn, even if its descriptor has no event.
    [[nodiscard]] Time deadline() const noexcept { return std::min(time_limit(), again_); }

    void flush() {
        if (!fault_ && phase_ == Phase::connecting && progressed(stream_->establish())) {
            phase_ = Phase::preparing;
        }
        if (!fault_ && phase_ == Phase::preparing) {
            preparation_ = greeter_ ? greeter_() : nullptr;
            phase_ = preparation_ != nullptr || fault_ ? Phase::preparing : Phase::greeting;
            open_if_greeted();
        }
        if (!fault_ && phase_ >= Phase::greeting) {
            write();
        }
    }

    /// One whole turn, for an owner that has nothing else to watch. It ends by `until`.
    void turn(Time until = never) {
        flush();
        if (open() && wants_ == 0 && stream_->has_read_timeout() &&
            deadline() - Clock::now() > Stream::max_read_wait) {
            read(true);
            service(false);
        } else {
            Polled polled = interest();
            poll_until(&polled, 1, std::min(until, deadline()));
            service(polled.revents != 0);
        }
    }

    /// Reads if the descriptor had an event, enforces deadlines, and runs due handlers.
    void service(bool has_event) {
        if (has_event && phase_ >= Phase::greeting) {
            read(false);
        }
        if (!fault_ && overdue()) {
            time_out();
        }
        if (health_ == Health::draining && !awaited()) {
            fail({Cause::timed_out, "no reply in time"});
        }
        if (fault_) {
            greetings_ = 0;
            // Handlers may add a last command, which a silent server will find behind their own.
            for (const Pending& command : std::exchange(pending_, {})) {
                if (command.handler) {
                    command.handler({}, fault_);
                }
            }
            if (open() && fault_.cause == Cause::timed_out) {
                write();
            }
        }
    }

private:
    struct Pending {
        Handler handler;
        Time deadline;
        std::string held_back{}; ///< Its bytes, until the pipeline is open.
    };

    [[nodiscard]] std::list<Pending>::iterator first_command() noexcept {
        return std::next(pending_.begin(), static_cast<std::ptrdiff_t>(greetings_));
    }

    [[nodiscard]] Time time_limit() const noexcept {
        return fault_ ? Time{}
                      : std::min({earliest_, open() ? never : connect_by_,
                                  health_ == Health::in_grace ? grace_until_ : never});
    }

    /// Takes in a step on the stream. False if it has to wait or has failed.
    bool progressed(Io&& io) noexcept {
        wants_ = io.wants;
        again_ = io.again;
        if (io.fault) {
            fail(std::move(io.fault));
            return false;
        }
        return io.wants == 0;
    }

    void end_grace() noexcept { health_ = health_ == Health::in_grace ? Health::good : health_; }

    void open_if_greeted() {
        if (phase_ == Phase::greeting && greetings_ == 0 && !fault_) {
            phase_ = Phase::open;
            opened_at_ = Clock::now();
            if (listener_) {
                listener_->on_open();
            }
            end_grace();
            for (Pending& command : pending_) {
                output_ += std::exchange(command.held_back, {});
            }
        }
    }

    void write() {
        while (written_ < output_.size()) {
            Io io = stream_->write(std::string_view{output_}.substr(written_));
            written_ += io.bytes;
            if (!progressed(std::move(io))) {
                return;
            }
        }
        written_ = 0;
        output_.clear();
        if (output_.capacity() > 64 * std::size_t{1024}) {
            output_.shrink_to_fit();
        }
    }

    /// It reads a bounded amount, so that one connection cannot keep a loop from its timers.
    void read(bool wait) {
        std::array<char, 16 * std::size_t{1024}> buffer; // NOLINT(*-member-init): a TLS record
        for (int reads_left = 16; reads_left > 0 && !fault_;) {
            Io io = std::exchange(wait, false)
                        ? stream_->read_with_timeout(buffer.data(), buffer.size())
                        : stream_->read(buffer.data(), buffer.size());
            reads_left = io.bytes == buffer.size() ? reads_left - 1 : 0;
            if (io.fault) {
                fail(std::move(io.fault));
            } else if (io.bytes > 0) {
                heard_at_ = Clock::now();
                end_grace();
                parse({buffer.data(), io.bytes});
            }
        }
    }

    void parse(std::string_view bytes) {
        redisReader& parser = stream_->parser();
        if (parser.ridx == -1 && parser.pos == parser.len) {
            limit_ = {}; // The owner of a context may have read the rest of what we had begun.
        }
        if (!limit_.admit(bytes)) {
            fail({Cause::other, std::string{ReplyLimit::refusal}});
            return;
        }
        ::redisReaderFeed(&parser, bytes.data(), bytes.size());
        while (!fault_) {
            void* parsed = nullptr;
            if (::redisReaderGetReply(&parser, &parsed) != REDIS_OK) {
                fail({Cause::other, concat({"the answer is not in the Redis protocol (",
                                            printable(parser.errstr), ")"})});
            }
            if (parsed == nullptr) {
                return;
            }
            limit_.next_reply();
            RawReply raw{static_cast<redisReply*>(parsed)};
            stream_->divert(raw);
            if (raw && (inbox_ == nullptr || !inbox_->on_message(to_reply(*raw)))) {
                deliver(*raw);
            }
        }
    }

    void deliver(const redisReply& raw) {
        if (pending_.empty()) {
            fail({Cause::broken,
                  concat({"a reply that nothing asked for: ", printable(to_reply(raw).text)})});
            return;
        }
        const Handler handler = std::move(pending_.front().handler);
        pending_.pop_front();
        if (pending_.empty()) {
            earliest_ = never;
        }
        if (handler) {
            handler(to_reply(raw), {});
        }
        if (greetings_ > 0) {
            --greetings_;
            open_if_greeted();
        }
    }

    bool overdue() noexcept {
        if (time_limit() == never || Clock::now() < time_limit()) {
            return false;
        }
        earliest_ = never; // The command that set it may have been answered.
        for (const Pending& command : pending_) {
            earliest_ = std::min(earliest_, command.deadline);
        }
        return Clock::now() >= time_limit();
    }

    void time_out() {
        const Time now = Clock::now();
        const std::string missing = phase_ == Phase::connecting ? stream_->awaited()
                                    : phase_ == Phase::preparing
                                        ? "answer from ClientOptions::credentials"
                                        : "reply";
        Fault silence{Cause::timed_out, concat({"no ", missing, " in time"})};
        if (pending_.size() > 1'000 && now - heard_at_ < Millis{250}) {
            silence.text += concat({": the server answers, but is overloaded with ",
                                    std::to_string(pending_.size()), " requests from this Client"});
        }
        if (now < grace_until_) {
            health_ = Health::in_grace;
        } else if ((users_ == Users::many || health_ == Health::in_grace) &&
                   (open() || now < connect_by_)) {
            health_ = Health::draining;
        } else {
            fail(std::move(silence));
            return;
        }
        for (auto next = first_command(); next != pending_.end();) {
            if (const auto command = next++; command->deadline <= now) {
                command->deadline = never;
                const Handler handler = std::exchange(command->handler, nullptr);
                if (!open()) {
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
    Inbox* inbox_ = nullptr;
    std::unique_ptr<ConnectionListener> listener_;
    Greeter greeter_;
    const BlockingCall* preparation_ = nullptr; ///< What the greeter, which owns it, waits for.
    ReplyLimit limit_;
    std::string output_;
    std::size_t written_ = 0;
    std::size_t greetings_ = 0;
    Fault fault_;
    Time connect_by_;
    Time made_at_ = Clock::now();
    Time grace_until_{};
    Time again_ = never;
    Time earliest_ = never; ///< No pending command has an earlier deadline.
    Time opened_at_ = never;
    Time failed_at_ = never;
    Time heard_at_{};
    short wants_ = 0;
    Users users_;
    Phase phase_ = Phase::connecting;
    Health health_ = Health::good;
};

} // namespace redlock::detail
