// Draws the options of Clients and of locks.

#include "sim/check/holds.hpp"
#include "sim/report.hpp"
#include "sim/workload/additions.hpp"
#include "sim/workload/program.hpp"
#include "sim/world/deployment.hpp"

#include <hiredis/hiredis.h>

namespace sim {
namespace {

using redlock::Waiting;

std::chrono::milliseconds whole(Duration duration) {
    return std::chrono::ceil<std::chrono::milliseconds>(duration);
}

Waiting draw_waiting() {
    return sometimes("polling", 3)                                         ? Waiting::poll
           : plan.topology != Topology::quorum && sometimes("queueing", 2) ? Waiting::queue
                                                                           : Waiting::automatic;
}

std::string url_of(const std::string& scheme, const std::vector<ServerId>& servers, bool login) {
    std::string url = scheme + (login && plan.has_password ? "://:secret-0@" : "://");
    for (const ServerId server : servers) {
        url += plan.topology == Topology::endpoint ? Deployment::primary_name
                                                   : deployment->address_of(server);
        url += server != servers.back() ? "," : "";
    }
    return text(url, plan.topology == Topology::sentinel ? text("/", Deployment::master_name) : "",
                plan.database != 0 ? text("/", plan.database) : "");
}

std::vector<std::string> draw_urls(bool login) {
    std::vector<ServerId> listed =
        plan.topology == Topology::sentinel ? deployment->sentinels : deployment->masters;
    std::rotate(listed.begin(), listed.begin() + between(0, static_cast<int>(listed.size()) - 1),
                listed.end());
    std::vector<std::string> urls;
    if (plan.topology == Topology::quorum) {
        for (const ServerId server : listed) {
            urls.push_back(url_of("redis", {server}, login));
        }
    } else {
        urls = {url_of(deployment->sentinels.empty() ? "redis" : "redis+sentinel", listed, login)};
    }
    return urls;
}

redlock::ClientOptions draw_client_options(Program& program) {
    redlock::ClientOptions options;
    options.connect_timeout = whole(one_of<Duration>({plan.io_timeout, 2s}));
    program.connect_timeout = options.connect_timeout;
    options.max_connections = one_of({1, 2, 3, 8, 8});
    options.lazy = sometimes("lazy Clients", 2);
    options.waiting = program.waiting = draw_waiting();
    if (plan.has_password && sometimes("credentials", 1)) {
        options.credentials = [&program] {
            Callback{program, Excuse::helpers}.misbehave();
            return redlock::Credentials{"", deployment->password};
        };
    }
    if (plan.masters + plan.replicas > 1 && plan.topology != Topology::quorum &&
        sometimes("map_address", 3)) {
        options.map_address = [&program](const std::string& announced) {
            Callback{program, Excuse::helpers}.misbehave();
            return one_in(2) ? announced : "";
        };
    }
    if (sometimes("a Client's observers", 2)) {
        options.on_event = [&program](const redlock::Event&) { Callback{program}.misbehave(); };
        options.on_connection = [&program](const redlock::ConnectionEvent& event) {
            const Callback callback{program};
            if (event.message.find("secret") != std::string::npos) {
                violation("guest: a message has a password", event.message);
            }
            callback.misbehave();
        };
    }
    return options;
}

/// Null if that fails.
std::shared_ptr<redisContext> connect_context(const std::string& key) {
    const std::string host = Network::address_of(deployment->home_of(key));
    constexpr timeval patience{1, 0};
    std::shared_ptr<redisContext> context{::redisConnectWithTimeout(host.c_str(), 6379, patience),
                                          ::redisFree};
    const auto succeeds = [&](const char* format, const std::string& word) {
        const std::unique_ptr<void, void (*)(void*)> reply{
            ::redisCommand(context.get(), format, word.c_str()), ::freeReplyObject};
        return reply && static_cast<redisReply*>(reply.get())->type != REDIS_REPLY_ERROR;
    };
    const bool ready = context->err == 0 &&
                       ::redisSetTimeout(context.get(), patience) == REDIS_OK &&
                       (!plan.has_password || succeeds("AUTH %s", deployment->password)) &&
                       (plan.database == 0 || succeeds("SELECT %s", text(plan.database)));
    return ready ? context : nullptr;
}

} // namespace

Duration OwnPolicy::delay(int /*attempt*/) const {
    const Callback callback{*program};
    if (one_in(10)) {
        callback.dawdle();
    }
    return pause;
}

check::Owner& draw_owner(Program& program, bool on_client) {
    const bool hands_over = on_client && sometimes("local hand-over", 3);
    if (hands_over && program.handing_over != nullptr) {
        return *program.handing_over;
    }
    redlock::Options options;
    options.owner = text(program.app.process.name, ".", check::owners.size());
    options.ttl = whole(sometimes("unequal ttls", 3) ? plan.ttl * between(2, 4) / 2 : plan.ttl);
    options.io_timeout = whole(plan.io_timeout);
    options.renew = !sometimes("no renewal", 8);
    options.max_hold = sometimes("max_hold", 8) ? whole(some_time()) : redlock::forever;
    options.waiting = draw_waiting();
    options.replicas = sometimes("replicas", 2) ? between(0, plan.replicas) : 0;
    options.min_hold = whole(!hands_over && sometimes("min_hold", 6) ? some_time() : 0s);
    options.local_handover = whole(hands_over ? spread(1ms, 10 * plan.pace) : 0s);
    draw_added_options(options);

    const Waiting waiting =
        options.waiting == Waiting::automatic && on_client ? program.waiting : options.waiting;
    const bool queues = plan.topology != Topology::quorum &&
                        (waiting == Waiting::queue || (waiting == Waiting::automatic && on_client));
    check::Owner& owner = check::owners
                              .emplace(options.owner, check::Owner{program.app, options, on_client,
                                                                   !hands_over, queues})
                              .first->second;
    program.handing_over = hands_over ? &owner : program.handing_over;
    return owner;
}

redlock::Options options_of(Program& program, check::Owner& owner) {
    redlock::Options options = owner.options;
    if (sometimes("a lock's observer", 2)) {
        options.on_event = [&program, &owner](const redlock::Event& event) {
            const Callback callback{program};
            check::on_event(owner, event);
            callback.misbehave();
        };
    }
    return options;
}

Policy draw_policy() {
    return {.own = sometimes("policies of one's own", 4),
            .longest_pause = whole(std::clamp<Duration>(plan.pace / 3, 10ms, 100ms)),
            .limit = whole(3 * some_time())};
}

std::optional<LockSpec> draw_spec(Program& program, const std::string& key, bool needs_client) {
    std::shared_ptr<redisContext> context;
    if (!needs_client && plan.topology != Topology::quorum && sometimes("contexts", 4)) {
        context = connect_context(key);
    }
    if (!context && !program.client) {
        return std::nullopt;
    }
    const Kind kind = sometimes("shared mutexes", 3) ? Kind::shared
                      : plan.topology != Topology::quorum && sometimes("semaphores", 3)
                          ? Kind::semaphore
                          : Kind::mutex;
    return LockSpec{.owner = draw_owner(program, !context),
                    .key = key,
                    .kind = kind,
                    .limit = plan.permits + (sometimes("unequal limits", 10) ? 1 : 0),
                    .policy = draw_policy(),
                    .context = context};
}

check::Claim draw_claim(const LockSpec& spec) {
    if (spec.kind == Kind::semaphore) {
        return {check::Mode::permit, spec.limit,
                sometimes("several permits", 3) ? between(1, spec.limit) : 1};
    }
    return {spec.kind == Kind::shared && !one_in(3) ? check::Mode::reader : check::Mode::exclusive};
}

Patience draw_patience() {
    using enum Patience::Form;
    const auto form = one_of({by_policy, by_policy, once, duration, duration, deadline});
    return {form, form == once ? 0s : 3 * some_time()};
}

bool connect_client(Program& program) {
    const redlock::ClientOptions options = draw_client_options(program);
    const std::vector<std::string> urls = draw_urls(!options.credentials);
    check::Call call{program.app, "the constructor",
                     text(urls.front(), ", max_connections ", options.max_connections),
                     options.connect_timeout, Excuse::helpers};
    const check::Failure failure = attempt([&] {
        program.client = plan.topology == Topology::quorum ? redlock::Client::quorum(urls, options)
                                                           : redlock::Client{urls.front(), options};
    });
    call.end(failure);
    return !failure;
}

} // namespace sim
