#include "sim/workload/async.hpp"

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include <redlock/asio.hpp>

namespace sim {

std::function<void()>
start_with_asio(Program& program, redlock::Async<redlock::Guard> call,
                std::function<void(std::exception_ptr, redlock::Guard)> done) {
    // With no socket and no timer, an io_context waits on a condition variable alone.
    struct Loop {
        asio::io_context context;
        asio::cancellation_signal signal;
    };
    const auto loop = std::make_shared<Loop>();
    redlock::async_run(std::move(call),
                       asio::bind_cancellation_slot(
                           loop->signal.slot(),
                           asio::bind_executor(loop->context.get_executor(), std::move(done))));
    program.fork([loop] {
        try {
            loop->context.run();
        } catch (const std::runtime_error&) {
            // Asio lets out what the handler throws.
        }
    });
    return [weak = std::weak_ptr{loop}] {
        if (const auto alive = weak.lock()) {
            asio::post(alive->context, [signal = &alive->signal] {
                signal->emit(asio::cancellation_type::terminal);
            });
        }
    };
}

} // namespace sim
