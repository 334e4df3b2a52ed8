#include "support/redis.hpp"

#include "support/wait.hpp"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include <fcntl.h>

namespace support {

namespace {

Context prepared(redisContext* context) {
    if (context->err == 0) {
        ::fcntl(context->fd, F_SETFD, FD_CLOEXEC);
        ::redisSetTimeout(context, {20, 0});
    }
    return Context{context};
}

} // namespace

Context connect(int port) { return prepared(::redisConnect("127.0.0.1", port)); }

Reply command(redisContext* context, const Words& words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> lengths;
    for (const std::string& word : words) {
        starts.push_back(word.data());
        lengths.push_back(word.size());
    }
    const redlock::detail::RawReply reply{static_cast<redisReply*>(::redisCommandArgv(
        context, static_cast<int>(words.size()), starts.data(), lengths.data()))};
    return reply ? redlock::detail::to_reply(*reply)
                 : Reply{.type = Reply::Type::error, .text = context->errstr};
}

Redis::Redis(const Words& settings, Security security, Host host)
    : security_{std::move(security)}, host_{std::move(host)} {
    std::ofstream file{directory_ / "redis.conf"};
    file << "bind " << host_.address << "\ndir " << directory_.path() << "\nunixsocket " << socket()
         << '\n';
    if (const auto& certificates = security_.certificates) {
        file << "port 0\ntls-port " << port() << "\ntls-replication yes\ntls-cluster yes"
             << "\ntls-ca-cert-file " << certificates->authority() << "\ntls-cert-file "
             << certificates->certificate() << "\ntls-key-file " << certificates->key() << '\n';
    } else {
        file << "port " << port() << '\n';
    }
    for (const std::string& line : settings) {
        sentinel_ = sentinel_ || line.starts_with("sentinel");
    }
    if (!security_.password.empty()) {
        file << "requirepass \"" << security_.password << "\"\n";
    }
    if (!sentinel_) {
        file << "save \"\"\nrepl-diskless-sync yes\nrepl-diskless-sync-delay 0\n"
             << "repl-diskless-load swapdb\nmasterauth \"" << security_.password << "\"\n";
    }
    for (const std::string& line : settings) {
        file << line << '\n';
    }
    file.close();
    start();
}

std::string Redis::url() const {
    return (security_.certificates ? "rediss://" : "redis://") +
           (security_.password.empty() ? "" : ':' + security_.password + '@') + address();
}

Context Redis::log_in(Context context) const {
    if (!security_.password.empty()) {
        command(context.get(), {"AUTH", security_.password});
    }
    return context;
}

Context Redis::context() const {
    return log_in(security_.certificates ? prepared(::redisConnectUnix(socket().c_str()))
                                         : connect(port()));
}

Reply Redis::operator()(const Words& words) const {
    return command(log_in(prepared(::redisConnectUnix(socket().c_str()))).get(), words);
}

std::string Redis::info(const std::string& field) const {
    const std::string text = (*this)({"INFO", "all"}).text;
    const std::size_t label = text.find('\n' + field + ':');
    if (label == std::string::npos) {
        return {};
    }
    const std::size_t start = label + field.size() + 2;
    return text.substr(start, text.find('\r', start) - start);
}

long Redis::calls(const std::string& command) const {
    const std::string line = info("cmdstat_" + command);
    return line.empty() ? 0 : std::stol(line.substr(line.find('=') + 1));
}

std::size_t Redis::channels() const {
    return (*this)({"PUBSUB", "CHANNELS", "*redlock*"}).items.size() +
           (*this)({"PUBSUB", "SHARDCHANNELS"}).items.size();
}

void Redis::start() {
    if (process_ && process_->running()) {
        return;
    }
    const char* const program = std::getenv("REDLOCK_TEST_SERVER");
    Words arguments{program != nullptr ? program : "redis-server", directory_ / "redis.conf"};
    if (sentinel_) {
        arguments.emplace_back("--sentinel");
    }
    process_.emplace(arguments, directory_ / "log", host_.enter);
    wait_for("a server to start", [this] {
        if (!process_->running()) {
            throw std::runtime_error{"the server did not start: " + read_file(directory_ / "log")};
        }
        const std::string answer = (*this)({"PING"}).text;
        return answer == "PONG" || answer.starts_with("ERR unknown command") ||
               (security_.password.empty() && answer.starts_with("NOAUTH"));
    });
}

void Redis::restart() {
    kill();
    start();
}

} // namespace support
