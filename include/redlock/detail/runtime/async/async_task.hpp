#pragma once

#include <redlock/async.hpp>
#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/acquire/acquire_call.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>

#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

namespace redlock::detail {

/// A coroutine `Function(operation, arguments...)`, which may take a `cancel` token after those.
/// The arguments own all of the user's objects that it uses, so that none is destroyed on the I/O
/// thread.
template <auto Function, class... Arguments> struct Deferred {
    auto operator()(Operation& operation, const std::stop_token& cancel) {
        return std::apply(
            [&](Arguments&... each) {
                if constexpr (std::is_invocable_v<decltype(Function), Operation&, Arguments&...>) {
                    return Function(operation, each...);
                } else {
                    return Function(operation, each..., cancel);
                }
            },
            arguments);
    }

    std::tuple<Arguments...> arguments;
};

/// One asynchronous call, from its start to its handler. `start` is a `Deferred`.
template <class T, class Start>
REDLOCK_COROUTINE Task<> run_async(Operation& operation, std::shared_ptr<Backend> client,
                                   std::optional<Start> start,
                                   std::unique_ptr<Receiver<T>> receiver, std::stop_token cancel) {
    std::exception_ptr error;
    T value{};
    try {
        value = co_await (*start)(operation, cancel);
    } catch (...) {
        error = std::current_exception();
    }
    co_await operation.enter_user_code();
    // The receiver may tell another thread to destroy the Client, so it is the last thing to run.
    start.reset();
    client.reset();
    std::exchange(receiver, nullptr)->receive(std::move(error), std::move(value));
}

/// An `Async` for a call of `Function` on `backend`, which must be a Client.
template <class T, auto Function, class... Arguments>
Async<T> make_async(std::shared_ptr<Backend> backend, Arguments... arguments) {
    using Start = Deferred<Function, Arguments...>;
    struct Unstarted final : Launcher<T> {
        Unstarted(std::shared_ptr<Backend> its_client, Start&& its_start) noexcept
            : client{std::move(its_client)}, start{std::move(its_start)} {}

        void launch(std::unique_ptr<Receiver<T>> receiver, std::stop_token cancel) override {
            ClientRuntime<>& runtime = ClientCore<>::of(*client).here();
            runtime.start();
            runtime.driver.spawn([&](Operation& operation) {
                return run_async<T, Start>(operation, client, std::move(start), std::move(receiver),
                                           std::move(cancel));
            });
        }

        std::shared_ptr<Backend> client;
        Start start;
    };
    require_argument(
        backend->topology != Topology::context,
        "an asynchronous call needs a redlock::Client; a redisContext has no thread to run it on");
    return Async<T>{
        std::make_unique<Unstarted>(std::move(backend), Start{{std::move(arguments)...}})};
}

/// Runs the handlers of calls that have no Client.
template <class = void> CallbackRunner<>& ownerless_callbacks() {
    struct Shared {
        std::shared_ptr<CallbackRunner<>> runner = std::make_shared<CallbackRunner<>>();
    };
    return *immortal<PerProcess<Shared>>().get().runner;
}

/// An `Async` whose result needs no Client, such as that of an empty guard.
template <class T> Async<T> make_trivial_async(T (*answer)()) {
    struct Answer final : Job {
        void call_back() noexcept override {
            std::exception_ptr error;
            T value{};
            try {
                value = finish();
            } catch (...) {
                error = std::current_exception();
            }
            std::exchange(receiver, nullptr)->receive(std::move(error), std::move(value));
        }

        std::unique_ptr<Receiver<T>> receiver;
        T (*finish)() = nullptr;
    };
    struct Trivial final : Launcher<T> {
        explicit Trivial(T (*its_answer)()) noexcept : answer{its_answer} {}

        void launch(std::unique_ptr<Receiver<T>> receiver, std::stop_token /*cancel*/) override {
            auto job = share<Answer>();
            job->receiver = std::move(receiver);
            job->finish = answer;
            ownerless_callbacks().run_detached(std::move(job));
        }

        T (*answer)();
    };
    return Async<T>{std::make_unique<Trivial>(answer)};
}

} // namespace redlock::detail
