#include "connect.hpp"
#include "describe.hpp"
#include "inspect.hpp"
#include "quote.hpp"
#include "signals.hpp"
#include "wording.hpp"

#include <redlock/mutex.hpp>

#include <array>
#include <ctime>
#include <exception>
#include <mutex>
#include <utility>

#include <poll.h>
#include <unistd.h>

namespace cli {

namespace {

/// As in "2026-01-31T03:00:00.250Z".
std::string timestamp() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    std::tm parts{};
    ::gmtime_r(&now.tv_sec, &parts);
    std::array<char, 32> text{};
    const std::size_t size = std::strftime(text.data(), text.size(), "%FT%T", &parts);
    return std::string{text.data(), size} + '.' +
           std::to_string(1000 + now.tv_nsec / 1'000'000).substr(1) + 'Z';
}

/// Without this, `redlock watch KEY | grep -m1 free` would go on until the change after that one.
bool reader_has_gone() {
    pollfd output{STDOUT_FILENO, 0, 0};
    return ::poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

/// Prints on the Client's callback threads, while the main thread waits for a reason to end.
class Watcher {
public:
    explicit Watcher(const Arguments& arguments) : arguments_{arguments} {}

    [[noreturn]] void run() {
        const redlock::Client client = connect(arguments_);
        const Signals signals;
        redlock::Mutex mutex{
            client, key_, {.on_event = [this](const redlock::Event& event) { on_error(event); }}};
        [[maybe_unused]] const redlock::Watch watch =
            mutex.watch([this](const auto& holder) { show(holder); });
        for (;;) {
            const int signal = signals.take(std::chrono::milliseconds{200});
            if (signal == SIGTSTP) {
                Signals::yield_to(signal);
            } else if (Signals::is_fatal(signal)) {
                Signals::die_of(signal);
            }
            const std::lock_guard lock{mutex_};
            if (reader_has_gone()) {
                Signals::die_of(SIGPIPE);
            }
            if (failure_) {
                std::rethrow_exception(failure_);
            }
        }
    }

private:
    void show(const std::optional<redlock::Holder>& holder) {
        try {
            print(arguments_.json
                      ? "{\"time\": " + quote(timestamp()) + ", " + json_fields(key_, holder) +
                            "}\n"
                      : timestamp() + ' ' + quote(key_) + ": " + describe(holder) + '\n');
            if (!std::exchange(has_shown_, true) && !holder) {
                point_to_list_if_pattern(key_);
            }
        } catch (const std::exception&) {
            fail(std::current_exception());
        }
    }

    /// An outage is ridden out, but a refusal would last for ever.
    void on_error(const redlock::Event& event) {
        const std::string subject = "redlock: " + quote(key_) + ": ";
        if (event.error == redlock::Errc::denied) {
            fail(std::make_exception_ptr(
                redlock::Error{redlock::Errc::denied, subject + event.message}));
        } else {
            say(subject + "still watching, but requests are failing: " + event.message);
        }
    }

    void fail(std::exception_ptr failure) {
        const std::lock_guard lock{mutex_};
        failure_ = std::move(failure);
        Signals::wake();
    }

    const Arguments& arguments_;
    const std::string& key_ = arguments_.keys.front();
    bool has_shown_ = false;
    std::mutex mutex_;
    std::exception_ptr failure_;
};

} // namespace

void watch(const Arguments& arguments) { Watcher{arguments}.run(); }

} // namespace cli
