#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20

#include <redlock/async.hpp>
#include <redlock/detail/runtime/async/asio_call.hpp>

#include <exception>
#include <utility>

// This is the only public header that includes Asio. It uses the Asio that was included before it.
// With neither or both, it uses standalone Asio if that is installed, unless REDLOCK_BOOST_ASIO is
// defined.

namespace redlock {

/// Starts `call` as an Asio operation with the signature `void(std::exception_ptr, T)`:
///
///     auto guard = co_await redlock::async_run(mutex.async_acquire(), asio::use_awaitable);
///
/// `token` is any completion token. The handler runs on its associated executor, which has work
/// until then; one with no executor of its own runs on a thread of the library. It never runs
/// inside `async_run`. Where Asio has cancellation slots, a cancellation of any type acts on an
/// acquire as its stop token does. If the executor's context is destroyed first, the call is
/// cancelled and its handler is destroyed.
template <class T, class Token> auto async_run(Async<T> call, Token token) {
    return detail::asio::async_initiate<Token, void(std::exception_ptr, T)>(
        detail::AsioInitiation<T>{}, token, std::move(call));
}

} // namespace redlock
#endif
