#pragma once

#include <redlock/detail/protocol/look.hpp>
#include <redlock/detail/runtime/loop_driver.hpp>
#include <redlock/detail/runtime/tracker.hpp>

#include <memory>
#include <new>
#include <optional>
#include <utility>

namespace redlock::detail {

/// Sends one request about a key whenever the key may have changed, for as long as that is wanted.
/// It joins a `LookMachine`, which decides when, to the `Tracker`, which hears of changes.
class LookTask : public SimpleTask {
protected:
    LookTask(LoopDriver& driver, Tracker& tracker, std::shared_ptr<const LockConfig> config,
             Request request) noexcept
        : SimpleTask{driver}, tracker_{tracker}, config_{std::move(config)},
          machine_{*config_, std::move(request)} {}

    /// Whoever makes this false also wakes the task. It may bring the next `look` forward.
    [[nodiscard]] virtual bool wanted(LookMachine& look) noexcept = 0;

    /// A look has ended, with the result that `look` has.
    virtual void on_look(LookMachine& look, Time now) = 0;

private:
    Step resume(Time now) final try {
        while (wanted(machine_)) {
            Tracker::Key& key = key_ ? *key_ : key_.emplace(tracker_, *config_, *this);
            const Step step = machine_.resume(now, key.status());
            if (step.kind == Step::Kind::subscribe) {
                key.arm(now);
            } else if (step.finished()) {
                on_look(machine_, now);
            } else {
                return step;
            }
        }
        return Step::finish();
    } catch (const std::bad_alloc&) {
        machine_.look_by(now); // Nobody could be told of a failure, so the task outlasts this one.
        return Step::wait(now + LookMachine::pace);
    }

    void unregister() noexcept final { key_.reset(); }

    Tracker& tracker_;
    const std::shared_ptr<const LockConfig> config_;
    LookMachine machine_;
    std::optional<Tracker::Key> key_; ///< Only the I/O thread makes and destroys it.
};

} // namespace redlock::detail
