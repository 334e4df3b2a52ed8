#pragma once

#include <redlock/async.hpp>
#include <redlock/detail/runtime/acquire_call.hpp>
#include <redlock/detail/runtime/client_core.hpp>

#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

namespace redlock::detail {

/// Gives `receiver` what `finish` returns or throws. `let_go` runs in between, so that the
/// receiver, which may tell another thread to destroy the Client, is the last thing to run.
template <class T, class Finish, class LetGo>
void deliver(std::unique_ptr<Receiver<T>> receiver, Finish finish, LetGo let_go) noexcept {
    std::exception_ptr error;
    T value{};
    try {
        value = finish();
    } catch (...) {
        error = std::current_exception();
    }
    let_go();
    receiver->receive(std::move(error), std::move(value));
}

/// One asynchronous call, from its start to its handler. `Call` is the operation that its blocking
/// namesake runs, and `make(call, caller)` constructs that.
template <class T, class Call, class Make> class AsyncTask final : public LoopDriver::Task {
public:
    AsyncTask(std::shared_ptr<Backend> client, LoopDriver& driver, Make&& make,
              std::unique_ptr<Receiver<T>> receiver, std::stop_token cancel)
        : Task{driver, Ending::calls_back}, client_{std::move(client)}, make_{std::move(make)},
          receiver_{std::move(receiver)} {
        (*make_)(call_, Caller{*this, {}, std::move(cancel), true});
    }

private:
    Operation& operation() noexcept override { return *call_; }

    void call_back() noexcept override {
        deliver(
            std::move(receiver_), [this] { return call_->finish(); },
            [this] {
                call_.reset();
                make_.reset();
                client_.reset();
            });
    }

    std::shared_ptr<Backend> client_;
    std::optional<Make> make_; ///< It owns the call's retry budget.
    std::optional<Call> call_;
    std::unique_ptr<Receiver<T>> receiver_;
};

/// An `Async` for a call on `backend`, which must be a Client.
template <class T, class Call, class Make>
Async<T> make_async(std::shared_ptr<Backend> backend, Make make) {
    struct Unstarted final : Launcher<T> {
        Unstarted(std::shared_ptr<Backend> its_client, Make&& its_make) noexcept
            : client{std::move(its_client)}, make{std::move(its_make)} {}

        void launch(std::unique_ptr<Receiver<T>> receiver, std::stop_token cancel) override {
            using Task = AsyncTask<T, Call, Make>;
            ClientRuntime& runtime = ClientCore::of(*client).here();
            runtime.start();
            const auto task = std::make_shared<Task>(client, runtime.driver, std::move(make),
                                                     std::move(receiver), std::move(cancel));
            runtime.driver.spawn(task, Clock::now());
        }

        std::shared_ptr<Backend> client;
        Make make;
    };
    require_argument(
        backend->topology != Topology::context,
        "an asynchronous call needs a redlock::Client; a redisContext has no thread to run it on");
    return Async<T>{std::make_unique<Unstarted>(std::move(backend), std::move(make))};
}

/// Runs the handlers of calls that have no Client.
inline CallbackRunner& ownerless_callbacks() {
    struct Shared {
        std::shared_ptr<CallbackRunner> runner = std::make_shared<CallbackRunner>();
    };
    return *immortal<PerProcess<Shared>>().get().runner;
}

/// An `Async` whose result needs no Client, such as that of an empty guard.
template <class T> Async<T> make_trivial_async(T (*answer)()) {
    struct Answer final : Job {
        void call_back() noexcept override {
            deliver(std::move(receiver), finish, [] {});
        }

        std::unique_ptr<Receiver<T>> receiver;
        T (*finish)() = nullptr;
    };
    struct Trivial final : Launcher<T> {
        explicit Trivial(T (*its_answer)()) noexcept : answer{its_answer} {}

        void launch(std::unique_ptr<Receiver<T>> receiver, std::stop_token /*cancel*/) override {
            auto job = std::make_shared<Answer>();
            job->receiver = std::move(receiver);
            job->finish = answer;
            ownerless_callbacks().run_detached(std::move(job));
        }

        T (*answer)();
    };
    return Async<T>{std::make_unique<Trivial>(answer)};
}

} // namespace redlock::detail
