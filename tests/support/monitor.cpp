#include "support/monitor.hpp"

#include <stdexcept>

namespace support {

Monitor::Monitor(const Redis& server) : server_{server}, context_{server.context()} {
    command(context_.get(), {"MONITOR"});
}

Words Monitor::take(const std::string& text) {
    server_({"ECHO", "end of the requests"});
    for (Words requests;;) {
        void* raw = nullptr;
        if (::redisGetReply(context_.get(), &raw) != REDIS_OK) {
            throw std::runtime_error{std::string{"MONITOR: "} + context_->errstr};
        }
        const redlock::detail::RawReply reply{static_cast<redisReply*>(raw)};
        const std::string line{reply->str, reply->len};
        const std::size_t words = line.find("] \"");
        if (line.ends_with("\"end of the requests\"")) {
            return requests;
        }
        if (line.compare(words - 4, 4, " lua") != 0 &&
            line.find(text, words) != std::string::npos) {
            requests.push_back(line.substr(words + 2));
        }
    }
}

} // namespace support
