// A holder is paused past its ttl, and wakes up to write. The fence lets the resource refuse it.
// This one locks on a plain hiredis context.
//
//     fenced_write localhost 6379

#include <redlock/mutex.hpp>

#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <thread>

using namespace std::chrono_literals;

namespace {

/// The resource. In SQL: UPDATE documents SET text = $1, fence = $2 WHERE id = $3 AND fence <= $2.
class Document {
public:
    void write(const std::string& text, std::uint64_t fence) {
        const bool current = fence >= highest_;
        std::cout << (current ? "accepted " : "refused ") << text << " (fence " << fence << ")\n";
        if (current) {
            highest_ = fence;
            text_ = text;
        }
    }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    std::uint64_t highest_ = 0;
    std::string text_;
};

} // namespace

int main(int argc, char** argv) try {
    const std::unique_ptr<redisContext, decltype(&redisFree)> context{
        redisConnect(argc > 1 ? argv[1] : "localhost", argc > 2 ? std::stoi(argv[2]) : 6379),
        &redisFree};
    redlock::Mutex mutex{context.get(), "example:document", {.ttl = 1s}};
    Document document;

    redlock::Guard first = mutex.acquire();
    const std::uint64_t first_fence = first.fence();
    // It has checked that it holds the lock. Then comes a long pause: swap, a migration, SIGSTOP.
    std::this_thread::sleep_for(1100ms);

    redlock::Guard second = mutex.acquire();
    document.write("the second holder's text", second.fence());

    document.write("the paused holder's text", first_fence);
    std::cout << "the document has " << document.text() << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
