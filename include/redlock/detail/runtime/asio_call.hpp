#pragma once

#include <redlock/async.hpp>

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility> // Boost.Asio 1.74 needs this, and does not include it.

#if defined(REDLOCK_BOOST_ASIO) || !__has_include(<asio.hpp>) ||                                   \
    (defined(BOOST_ASIO_DETAIL_CONFIG_HPP) && !defined(ASIO_DETAIL_CONFIG_HPP))
#include <boost/asio.hpp>
#define REDLOCK_ASIO_VERSION BOOST_ASIO_VERSION
namespace redlock::detail {
namespace asio = ::boost::asio;
} // namespace redlock::detail
#else
#include <asio.hpp>
#define REDLOCK_ASIO_VERSION ASIO_VERSION
namespace redlock::detail {
namespace asio = ::asio;
} // namespace redlock::detail
#endif

namespace redlock::detail {

/// The calls whose handlers belong to one execution context. Asio's own operations are dropped when
/// their context is destroyed, and this does the same for ours.
class AsioService final : public asio::execution_context::service {
public:
    struct Call {
        virtual ~Call() = default;
        virtual void drop() noexcept = 0;
    };

    inline static asio::execution_context::id id;

    using service::service;

    void add(const std::shared_ptr<Call>& call) {
        const std::lock_guard lock{mutex_};
        calls_.emplace(call.get(), call);
    }

    void remove(const Call& call) noexcept {
        const std::lock_guard lock{mutex_};
        calls_.erase(&call);
    }

private:
    void shutdown() override {
        std::unique_lock lock{mutex_};
        const auto calls = std::exchange(calls_, {});
        lock.unlock();
        for (const auto& [address, call] : calls) {
            call->drop();
        }
    }

    std::mutex mutex_;
    std::map<const Call*, std::shared_ptr<Call>> calls_;
};

/// The service of `executor`'s context. Null if that lasts as long as the process, like that of a
/// plain callback or of `use_future`, where asking for it would start a pool of threads.
template <class Executor> AsioService* service_of(const Executor& executor) {
    if constexpr (std::is_same_v<Executor, asio::io_context::strand>) {
        return &asio::use_service<AsioService>(
            static_cast<asio::execution_context&>(executor.context()));
    } else if constexpr (!std::is_same_v<Executor, asio::system_executor> &&
                         asio::can_query<Executor, asio::execution::context_t>::value) {
        asio::execution_context& context = asio::query(executor, asio::execution::context);
        return &asio::use_service<AsioService>(context);
    } else {
        return nullptr;
    }
}

/// Takes the result of one `Async` to an Asio handler.
template <class T, class Handler> class AsioCall final : public AsioService::Call {
public:
    explicit AsioCall(Handler handler) : pending_{std::in_place, std::move(handler)} {}

    static void start(Handler handler, Async<T> unstarted) {
        const auto call = std::make_shared<AsioCall>(std::move(handler));
        const auto complete = [call](std::exception_ptr error, T value) {
            call->complete(std::move(error), std::move(value));
        };
#if REDLOCK_ASIO_VERSION >= 101900
        if (auto slot = asio::get_associated_cancellation_slot(call->pending_->handler);
            slot.is_connected()) {
            slot.assign([cancel = call->cancel_](asio::cancellation_type) mutable {
                cancel.request_stop();
            });
        }
#endif
        if ((call->service_ = service_of(call->pending_->executor)) != nullptr) {
            call->service_->add(call);
        }
        try {
            AsyncAccess::launcher(std::move(unstarted))
                ->launch(std::make_unique<HandlerReceiver<T, decltype(complete)>>(complete),
                         call->cancel_.get_token());
        } catch (...) {
            complete(std::current_exception(), T{});
        }
    }

private:
    using Executor = asio::associated_executor_t<Handler>;

    static auto work_on(const Executor& executor) {
        if constexpr (asio::execution::is_executor<Executor>::value) {
            return asio::prefer(executor, asio::execution::outstanding_work.tracked);
        } else {
            return asio::make_work_guard(executor);
        }
    }

    struct Pending {
        explicit Pending(Handler&& its_handler) : handler{std::move(its_handler)} {}

        Handler handler;
        Executor executor = asio::get_associated_executor(handler);
        decltype(work_on(std::declval<Executor>())) work = work_on(executor);
    };

    /// The mutex is held throughout, so the context cannot be destroyed under the `post`.
    void complete(std::exception_ptr error, T value) {
        const std::lock_guard lock{mutex_};
        if (!pending_) {
            return;
        }
        try {
            hand_over(std::move(error), std::move(value));
        } catch (...) {
            // The handler is lost, but its executor must not be left with work for ever.
        }
        pending_.reset();
        if (service_ != nullptr) {
            service_->remove(*this);
        }
    }

    void hand_over(std::exception_ptr error, T value) {
        auto invoke = [handler = std::move(pending_->handler), error = std::move(error),
                       value = std::move(value)]() mutable {
#if REDLOCK_ASIO_VERSION >= 101900
            asio::get_associated_cancellation_slot(handler).clear();
#endif
            std::move(handler)(std::move(error), std::move(value));
        };
        if (service_ != nullptr) {
            asio::post(pending_->executor, std::move(invoke));
        } else {
            asio::dispatch(pending_->executor, std::move(invoke));
        }
    }

    void drop() noexcept override {
        cancel_.request_stop();
        const std::lock_guard lock{mutex_};
        pending_.reset();
    }

    std::mutex mutex_;
    std::optional<Pending> pending_;
    std::stop_source cancel_;
    AsioService* service_ = nullptr;
};

} // namespace redlock::detail
