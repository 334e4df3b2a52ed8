#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/runtime/client_runtime.hpp>
#include <redlock/detail/runtime/look_task.hpp>
#include <redlock/detail/runtime/watch_events.hpp>

#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// What a `Watch` points to. It is split as a hold is: the task is all that the I/O thread runs,
/// `WatchEvents` has the user's code, and only this object keeps the Client alive.
class HolderWatch final : public ActiveWatch {
public:
    HolderWatch(const std::shared_ptr<Lock>& lock, ClientRuntime& runtime,
                std::unique_ptr<HolderCallback> callback)
        : client_{lock->backend}, events_{std::make_shared<WatchEvents>(*runtime.callbacks, *lock,
                                                                        std::move(callback))},
          task_{std::make_shared<Task>(runtime, lock->config, events_)} {
        runtime.start();
        if (runtime.state.shutdown.stop_requested() || !runtime.driver.spawn(task_, Clock::now())) {
            throw lock->error(Errc::cancelled, lock->local_cause(shut_down_text));
        }
    }

    ~HolderWatch() override {
        if (!stamp_.inherited()) { // A forked child's mutexes may be locked for ever.
            events_->close();
            task_->wake();
        }
    }

private:
    class Task final : public LookTask {
    public:
        Task(ClientRuntime& runtime, const std::shared_ptr<const LockConfig>& config,
             std::shared_ptr<WatchEvents> events)
            : LookTask{runtime.driver, runtime.subscriber.tracker(), config,
                       inspect_request(*config)},
              router_{*runtime.router}, events_{std::move(events)} {}

    private:
        [[nodiscard]] bool wanted() noexcept override { return !events_->closed(); }

        void on_look(LookMachine& look, Time now) override {
            const Result& result = look.result();
            if (result.fault) {
                // The first failure is usually a connection that died while it was idle.
                if (look.failures() >= (result.fault.transient() ? 2 : 1) && !reported_) {
                    events_->failed(result.fault);
                    reported_ = true;
                }
                return;
            }
            reported_ = false;
            std::optional<Holder> holder = holder_in(result);
            // A server reports an expiry only when it gets round to deleting the key.
            look.look_by(first_expiry(result, now));
            // Nothing is written when one of several readers expires, or when a master is replaced.
            if ((holder && holder->count > 1) || master_can_change()) {
                look.look_by(now + LookMachine::untracked_every);
            }
            // A reservation is nobody. Several may hide a holder, and all end within a second.
            if (!holder || !holder->reserved) {
                events_->found(std::move(holder));
            } else if (holder->count == 1) {
                events_->found(std::nullopt);
            }
        }

        [[nodiscard]] bool master_can_change() const {
            const Inventory::Layout layout = router_.inventory().layout;
            return layout != Inventory::Layout::single && layout != Inventory::Layout::quorum;
        }

        Router& router_;
        const std::shared_ptr<WatchEvents> events_;
        bool reported_ = false; ///< The observer has been told of the present run of failures.
    };

    const std::shared_ptr<Backend> client_;
    const std::shared_ptr<WatchEvents> events_;
    const std::shared_ptr<Task> task_;
    const ForkStamp stamp_;
};

} // namespace redlock::detail
