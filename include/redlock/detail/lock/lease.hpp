#pragma once

#include <redlock/detail/base/fork.hpp>
#include <redlock/detail/base/signal.hpp>
#include <redlock/detail/lock/fence.hpp>
#include <redlock/detail/lock/hold_requests.hpp>
#include <redlock/detail/lock/lock.hpp>
#include <redlock/detail/lock/validity.hpp>
#include <redlock/release.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <pthread.h>

namespace redlock::detail {

/// One hold, of any kind of lock, from its grant to its end. Safe for any number of threads. Its
/// methods run callbacks that may destroy the guard, so callers keep a reference of their own.
class Lease {
public:
    Lease(std::shared_ptr<Lock> lock, std::string token, Time sent)
        : lock_{std::move(lock)}, token_{std::move(token)}, began_{sent},
          validity_{valid_until(sent, lock_->options().ttl)} {}

    [[nodiscard]] const Lock& lock() const noexcept { return *lock_; }
    [[nodiscard]] const std::string& token() const noexcept { return token_; }
    [[nodiscard]] Time began() const noexcept { return began_; }
    [[nodiscard]] Validity& validity() noexcept { return validity_; }

    /// A forked child's copy. Its mutex may be locked for ever, and the hold is the parent's.
    [[nodiscard]] bool inherited() const noexcept { return stamp_.inherited(); }

    /// Released or detached.
    [[nodiscard]] bool given_up() const noexcept { return given_up_; }

    /// Zero once the hold has ended.
    [[nodiscard]] Time until() noexcept { return inherited() ? Time{} : validity_.until(); }

    [[nodiscard]] std::stop_token lost_token() noexcept {
        if (loss_.stop_requested() || inherited() || !validity_.lost()) {
            return loss_.get_token();
        }
        // Not announced yet. Announcing here would run other people's callbacks on this thread.
        std::stop_source stopped;
        stopped.request_stop();
        return stopped.get_token();
    }

    /// `meanwhile` runs after a success and before any callback.
    template <class Action> bool extend(Millis ttl, Time deadline, Action meanwhile) {
        if (!still_held()) {
            return false;
        }
        const std::string text = std::to_string(ttl.count());
        Request request = renew_request(lock_->terms(), token_, text);
        request.replicas = lock_->options().replicas;
        const Result result = lock_->persist(request, deadline);
        if (result.yes) {
            validity_.prolong(valid_until(result.sent, ttl));
        }
        if (!held_after(result)) {
            return false;
        }
        meanwhile();
        emit(Event::Kind::renewed);
        return true;
    }

    std::uint64_t fence() {
        if (lock_->terms().kind.counted()) {
            throw std::logic_error{"redlock: a Semaphore's permit has no fence"};
        }
        std::uint64_t known = inherited() ? 0 : fence_.load();
        if (known != 0) {
            return known;
        }
        if (still_held()) {
            if (const Result result = draw_fence(*lock_, token_); held_after(result)) {
                const auto drawn = static_cast<std::uint64_t>(result.reply.number);
                return fence_.compare_exchange_strong(known, drawn) ? drawn : known;
            }
        }
        throw lock_->local_error(Errc::lost, "the hold has ended, so it has no fence");
    }

    /// Ends the hold on the server, once. `meanwhile` runs after that and before any callback.
    template <class Action> Release release(Time deadline, Action meanwhile) noexcept {
        if (inherited()) {
            return Release::lost;
        }
        const bool first = !given_up_.exchange(true);
        const Fault fault = first ? give_back(deadline) : Fault{};
        meanwhile();
        const Release answer = await_answer();
        if (first) {
            report(answer, fault, deadline);
        } else if (lock_->options().on_event) {
            await_silence(deadline);
        }
        return answer;
    }

    /// Ends the hold here, and leaves the key.
    void detach() noexcept {
        if (!inherited() && !given_up_.exchange(true)) {
            stop_keeping();
            set_answer(Release::unknown);
            fall_silent(lock_->io_deadline());
        }
    }

    /// Stops the token and sends the event, if the hold has been lost and nobody has done so yet.
    void announce_loss() noexcept {
        if (validity_.lost()) {
            loss_.request_stop();
            const char* const cause = taken_ ? "the key no longer holds this token"
                                             : "the ttl ran out before it was renewed";
            emit(Event::Kind::lost, Errc::lost, cause);
        }
    }

    /// The server says that the hold is not ours.
    void note_taken() noexcept {
        taken_ = validity_.valid() || taken_;
        validity_.lose();
    }

    /// Sends an event, unless the guard's user has finished with the hold.
    void emit(Event::Kind kind, std::error_code error = {}, std::string_view cause = {}) noexcept {
        if (!lock_->options().on_event) {
            return;
        }
        std::unique_lock lock{mutex_};
        if (silent_ || (kind == Event::Kind::lost && std::exchange(loss_sent_, true))) {
            return;
        }
        callers_.push_back(::pthread_self());
        lock.unlock();
        lock_->emit({.kind = kind,
                     .held = to_millis(Clock::now() - began_),
                     .error = error,
                     .message = std::string{cause}});
        lock.lock();
        callers_.erase(std::find(callers_.begin(), callers_.end(), ::pthread_self()));
        changed_.notify_all();
    }

    /// When this lease is entered in a keeper's two timetables. Each guards its own.
    Time renew_at = never;
    Time check_at = never;

private:
    bool still_held() noexcept {
        const bool held = until() != Time{};
        if (!held && !inherited()) {
            announce_loss();
        }
        return held;
    }

    /// Takes in the answer to "is it still ours?". Throws if there is none and the hold goes on.
    bool held_after(const Result& result) {
        if (!result.fault && !result.yes) {
            note_taken();
        }
        if (!still_held()) {
            return false;
        }
        if (result.fault) {
            emit(Event::Kind::error, result.fault.code(), result.fault.text);
            throw lock_->error(result.fault);
        }
        return true;
    }

    Time stop_keeping() noexcept {
        const Time was_until = validity_.close();
        if (Keeper* const keeper = lock_->keeper()) {
            keeper->drop(*this);
        }
        return was_until;
    }

    Fault give_back(Time deadline) noexcept {
        const Time was_until = stop_keeping();
        Result result;
        try {
            // Sent after a loss too: the key may outlast our trust in it.
            result = lock_->persist(release_request(lock_->terms(), token_), deadline);
            if (Keeper* const keeper = result.fault.passing() ? lock_->keeper() : nullptr) {
                keeper->sweep(*lock_, token_, {});
            }
        } catch (const std::exception& failure) {
            result.fault = {Cause::other, failure.what()};
        }
        if (result.reply.number == handed_over) {
            lock_->note_handover();
        }
        // Finding nothing proves a loss only if neither an earlier try nor expiry can be the cause.
        if (!result.yes && !result.fault && !result.unsure && Clock::now() < was_until) {
            taken_ = true;
            validity_.lose_in_hindsight();
        }
        set_answer(validity_.lost() ? Release::lost
                   : result.yes     ? Release::released
                                    : Release::unknown);
        return std::move(result.fault);
    }

    void set_answer(Release answer) noexcept {
        const std::lock_guard lock{mutex_};
        answer_ = answer;
        releaser_ = ::pthread_self();
        changed_.notify_all();
    }

    Release await_answer() noexcept {
        std::unique_lock lock{mutex_};
        changed_.wait(lock, [this] { return answer_.has_value(); });
        return *answer_;
    }

    void report(Release answer, const Fault& fault, Time deadline) noexcept {
        if (!lock_->options().on_event && answer != Release::lost) {
            return;
        }
        announce_loss();
        if (fault) {
            emit(Event::Kind::error, fault.code(), fault.text);
        } else if (answer == Release::released) {
            emit(Event::Kind::released);
        } else if (answer == Release::unknown) {
            emit(Event::Kind::error, Errc::unreachable,
                 "the key is gone, but no reply shows that this release removed it");
        }
        fall_silent(deadline);
    }

    /// What `on_event` refers to often dies with the guard, so no event starts after this, and one
    /// under way on another thread gets until `deadline` to finish.
    void fall_silent(Time deadline) noexcept {
        std::unique_lock lock{mutex_};
        silent_ = true;
        changed_.notify_all();
        const auto elsewhere = [](pthread_t caller) { return caller != ::pthread_self(); };
        while (std::any_of(callers_.begin(), callers_.end(), elsewhere) &&
               wait_once(changed_, lock, deadline)) {
        }
    }

    /// A second release promises the same, except to a callback, which would wait for itself.
    void await_silence(Time deadline) noexcept {
        std::unique_lock lock{mutex_};
        const pthread_t self = ::pthread_self();
        if (self != releaser_ && std::count(callers_.begin(), callers_.end(), self) == 0) {
            while ((!silent_ || !callers_.empty()) && wait_once(changed_, lock, deadline)) {
            }
            silent_ = true;
        }
    }

    const std::shared_ptr<Lock> lock_;
    const std::string token_;
    const Time began_;
    const ForkStamp stamp_;
    Validity validity_;
    std::stop_source loss_;
    std::atomic<std::uint64_t> fence_{0};
    std::atomic<bool> given_up_{false};
    std::atomic<bool> taken_{false};

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<pthread_t> callers_; ///< The threads that are inside `on_event` for this hold.
    std::optional<Release> answer_;
    pthread_t releaser_{};
    bool loss_sent_ = false;
    bool silent_ = false;
};

} // namespace redlock::detail
