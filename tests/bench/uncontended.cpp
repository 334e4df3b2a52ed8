// What a lock costs when nobody else wants it.

#include "bench/bench.hpp"
#include "bench/rivals.hpp"
#include "support/client.hpp"
#include "support/monitor.hpp"
#include "support/proxy.hpp"

#include <redlock/redlock.hpp>

#include <cstdio>
#include <memory>

namespace bench {

namespace {

template <class Lock, class... Arguments> std::function<void()> cycle_of(Arguments... arguments) {
    return [lock = std::make_shared<Lock>(arguments...)] { const std::lock_guard held{*lock}; };
}

} // namespace

void free_lock() {
    using Mutex = redlock::Mutex<>;
    pin_to(::sched_getcpu());
    const support::Redis redis;
    const support::Deployment cluster{support::Deployment::Shape::cluster};
    const support::Context context = redis.context();
    const std::vector<std::function<void()>> cycles{
        cycle_of<Polling>(redis.port()), cycle_of<Mutex>(context.get(), "k"),
        cycle_of<Mutex>(redlock::Client{redis.url()}, "k"),
        cycle_of<Mutex>(client_of(cluster), "k")};
    const std::array names{"Hand-written hiredis", "Borrowed context", "Client",
                           "Client on a Cluster"};

    // A master also writes to its replica, which the single server does not have.
    for (std::size_t replica = 3; replica < 6; ++replica) {
        cluster.servers()[replica]->kill();
    }
    const auto times = interleave(cycles, 101, 500);
    std::puts(
        "| Lock and unlock | A second | Of hand-written | Requests |\n| --- | --- | --- | --- |");
    for (std::size_t index = 0; index < cycles.size(); ++index) {
        support::Monitor monitor{index == 3 ? *cluster.masters_of("k").front() : redis};
        cycles[index]();
        std::printf("| %s | %.0f | %.2f | %zu |\n", names.at(index), 1 / median(times[index]),
                    ratio(times[0], times[index]), monitor.take().size());
    }
    std::printf("\nThe Cluster runs at %.2f of the single server's rate.\n",
                ratio(times[2], times[3]));
}

void quorum() {
    const auto awake = keep_cores_awake();
    std::list<support::Redis> servers(11);
    std::list<support::Proxy> links;
    support::Words urls;
    for (const support::Redis& server : servers) {
        links.emplace_back(server.port())
            .delay(support::Proxy::Direction::both, std::chrono::microseconds{500});
        urls.push_back(links.back().url());
    }
    const std::vector<std::function<void()>> cycles{
        cycle_of<redlock::Mutex<>>(redlock::Client{urls[0]}, "k"),
        cycle_of<redlock::Mutex<>>(redlock::Client::quorum({&urls[1], &urls[6]}), "k"),
        cycle_of<redlock::Mutex<>>(redlock::Client::quorum({urls.begin() + 6, urls.end()}), "k")};
    const std::array names{"One server", "Quorum of five", "The same, two frozen"};
    servers.back().freeze();
    std::prev(servers.end(), 2)->freeze();

    const auto times = interleave(cycles, 31, 50);
    std::puts("| Lock and unlock | Milliseconds | Of one server's |\n| --- | --- | --- |");
    for (std::size_t index = 0; index < cycles.size(); ++index) {
        std::printf("| %s | %.2f | %.2f |\n", names.at(index), 1e3 * median(times[index]),
                    ratio(times[index], times[0]));
    }
}

} // namespace bench
