// redlock_windows_host COMMAND...: runs the Windows tests, and does for them what needs Linux. They
// push each request to a list on the server at port $REDLOCK_HOST_PORT, and wait for its answer.
//
//     start SHAPE      Replaces the servers, and answers with their URLs. SHAPE is single, tls,
//                      sentinel, cluster or quorum.
//     socket           Answers with the path of the first server's Unix socket.
//     certificates     Answers with the authority, the certificate and the key of `tls`.
//     freeze, resume   Acts on the first server.
//     kill             Kills the master of "k", once its replicas are in step.
//     count WAITING    Starts a process that adds to "count" under the lock "k" until "stop"
//     exists,
//                      and to "turns" as often. WAITING is queue or poll.
//     queue OWNER      Starts a process that queues for "k", and then appends OWNER to "order".
//     join             Waits for those processes, and answers with the number that failed.

#include "support/deployment.hpp"
#include "support/wait.hpp"

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <cstdlib>
#include <iostream>
#include <list>
#include <map>
#include <optional>

#include <unistd.h>

namespace {

using namespace support;
using Shape = Deployment::Shape;

int count(const Redis& redis, redlock::Waiting waiting) {
    redlock::Mutex mutex{redlock::Client{redis.url()}, "k", {.waiting = waiting}};
    const Context data = redis.context();
    for (; command(data.get(), {"EXISTS", "stop"}).number == 0; std::this_thread::sleep_for(2ms)) {
        const std::lock_guard lock{mutex};
        const int seen = std::stoi(command(data.get(), {"GET", "count"}).text);
        command(data.get(), {"INCR", "turns"});
        command(data.get(), {"SET", "count", std::to_string(seen + 1)});
    }
    return 0;
}

int queue(const Redis& redis, const std::string& owner) {
    redlock::Mutex mutex{redlock::Client{redis.url()}, "k", {.owner = owner}};
    const redlock::Guard guard = mutex.try_acquire_for(60s);
    redis({"APPEND", "order", owner + ' '});
    return guard.valid() ? 0 : 1;
}

class Services {
public:
    std::string answer(const std::string& verb, const std::string& argument) {
        if (verb == "start") {
            return start(argument);
        }
        Redis& first = *deployment_.value().servers().front();
        if (verb == "socket") {
            return first.socket();
        }
        if (verb == "certificates") {
            const Certificates& files = *deployment_->security().certificates;
            return files.authority() + '\n' + files.certificate() + '\n' + files.key();
        }
        if (verb == "join") {
            const auto failed = std::count_if(rivals_.begin(), rivals_.end(),
                                              [](Process& rival) { return rival.wait() != 0; });
            return std::to_string(failed);
        }
        if (verb == "freeze") {
            first.freeze();
        } else if (verb == "resume") {
            first.resume();
        } else if (verb == "kill") {
            deployment_->heal();
            deployment_->masters_of("k").front()->kill();
        } else if (verb == "count") {
            using redlock::Waiting;
            const Waiting waiting = argument == "poll" ? Waiting::poll : Waiting::queue;
            rivals_.emplace_back([&] { return count(first, waiting); });
        } else if (verb == "queue") {
            rivals_.emplace_back([&] { return queue(first, argument); });
        } else {
            throw std::invalid_argument{"there is no request " + verb};
        }
        return "done";
    }

private:
    std::string start(const std::string& shape) {
        const std::map<std::string, Shape> shapes{{"single", Shape::single},
                                                  {"tls", Shape::single},
                                                  {"sentinel", Shape::sentinel},
                                                  {"cluster", Shape::cluster},
                                                  {"quorum", Shape::quorum}};
        rivals_.clear();
        const Security security =
            shape == "tls" ? Security{"secret", std::make_shared<Certificates>()} : Security{};
        deployment_.emplace(shapes.at(shape), security, 1'500);
        std::string urls;
        for (const std::string& url : deployment_->urls()) {
            urls += (urls.empty() ? "" : "\n") + url;
        }
        return urls;
    }

    std::optional<Deployment> deployment_;
    std::list<Process> rivals_;
};

} // namespace

int main(int /*argc*/, char** argv) try {
    const Redis mailbox;
    ::setenv("REDLOCK_HOST_PORT", std::to_string(mailbox.port()).c_str(), 1);
    Process tests{[argv] { return argv[1] == nullptr ? -1 : ::execvp(argv[1], argv + 1); }};
    Services services;
    while (tests.running()) {
        if (const std::string line = mailbox({"BLPOP", "requests", "1"})[1].text; !line.empty()) {
            const std::size_t space = line.find(' ');
            mailbox({"RPUSH", "answers",
                     services.answer(line.substr(0, space), line.substr(space + 1))});
        }
    }
    return tests.wait();
} catch (const std::exception& failure) {
    std::cerr << "redlock_windows_host: " << failure.what() << '\n';
    return 1;
}
