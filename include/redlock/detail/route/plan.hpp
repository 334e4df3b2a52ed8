#pragma once

#include <redlock/client_options.hpp>
#include <redlock/detail/net/url.hpp>
#include <redlock/detail/os/share.hpp>
#include <redlock/detail/route/cluster.hpp>
#include <redlock/detail/route/quorum.hpp>
#include <redlock/detail/route/sentinel.hpp>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// URLs and options, checked: what a process needs to build its own router.
struct Plan {
    std::function<std::shared_ptr<Router>(HelperThreads&)> make_router;
    std::string name;
    Duration connect_timeout;
    bool quorum = false;
};

/// A URL can ask for more than the program's TLS settings give, but never for less.
inline void check_tls(const Url& url, const ClientOptions& options) {
    if (url.tls && !options.tls) {
        throw std::invalid_argument{
            "redlock: rediss:// or ?ssl=true needs TLS: include <redlock/tls.hpp>, link "
            "redlock::tls (or -lssl -lcrypto), and pass ClientOptions{.tls = redlock::tls()}"};
    }
    if (!url.verify.value_or(true) && options.tls->verifies()) {
        throw std::invalid_argument{
            "redlock: a URL cannot turn off the verification of certificates; remove its "
            "ssl_cert_reqs=none, or pass ClientOptions{.tls = redlock::tls({.verify = false})}"};
    }
}

inline std::string_view login_advice(const ConnectionConfig& config,
                                     const ClientOptions& options) noexcept {
    if (config.ask_credentials) {
        return "the login came from ClientOptions::credentials";
    }
    if (config.login.password.empty()) {
        return "give a password in the URL, or as ClientOptions::password";
    }
    if (!config.login.user.empty()) {
        return "if the server has only requirepass, leave the user out, as in "
               "redis://:password@host; in a URL, % is written %25";
    }
    return options.password.empty() ? "the password came from the URL, in which % is written %25"
                                    : "the password came from ClientOptions::password";
}

inline std::string_view tls_advice(const Url& url, const ClientOptions& options) noexcept {
    if (!url.master.empty()) {
        return "if it expects TLS, use rediss+sentinel://; if only the master or only the "
               "sentinels have TLS, set ClientOptions::sentinel_tls";
    }
    return options.tls ? "if this port has no TLS, use redis:// without ClientOptions::tls"
                       : "if this port expects TLS, use rediss://";
}

/// Null for an empty function.
template <class Function> std::shared_ptr<const Function> shared_copy(const Function& function) {
    return function ? share<const Function>(function) : nullptr;
}

template <class = void>
ConnectionConfig connection_config_for(const Url& url, const ClientOptions& options) {
    if (options.connect_timeout <= Millis::zero()) {
        throw std::invalid_argument{"redlock: connect_timeout must be at least 1 ms"};
    }
    if (options.max_connections < 1) {
        throw std::invalid_argument{"redlock: max_connections must be at least 1"};
    }
    check_tls(url, options);
    if (!url.user.empty() && !url.password && options.password.empty() && !options.credentials) {
        url::refuse("there is a user name but no password; a password alone is written "
                    "redis://:password@host");
    }
    ConnectionConfig config{
        .login = {options.user.empty() ? url.user : options.user,
                  options.password.empty() ? url.password.value_or("") : options.password},
        .ask_credentials = shared_copy(options.credentials),
        .database = url.database,
        .encryption = options.tls,
        .tls_advice = tls_advice(url, options),
        .must_verify = url.verify.value_or(false),
        .connect_timeout = to_duration(options.connect_timeout),
        .listed = url.addresses,
        .map_address = shared_copy(options.map_address),
        .lazy = options.lazy};
    config.login_advice = login_advice(config, options);
    return config;
}

/// The sentinels have a login and perhaps TLS settings of their own, and no databases.
inline ConnectionConfig sentinels_config_for(ConnectionConfig config, const Url& url,
                                             const ClientOptions& options) {
    config.login = {options.sentinel_user.empty() ? url.sentinel_user : options.sentinel_user,
                    options.sentinel_password.empty() ? url.sentinel_password
                                                      : options.sentinel_password};
    config.ask_credentials = nullptr;
    config.login_advice = "the URL's password is only the master's; give the sentinels' as "
                          "ClientOptions::sentinel_password, or as ?sentinel_password= in the URL";
    config.database = 0;
    config.encryption = options.sentinel_tls.value_or(options.tls);
    return config;
}

/// Two of the callers' connections are the I/O thread's, on which they pipeline their requests.
inline int pool_size_for(const ClientOptions& options) noexcept {
    return options.max_connections > 2 ? options.max_connections - 2 : 1;
}

inline void add_name(std::string& names, const Address& address) {
    names += (names.empty() ? "" : ", ") + address.name();
}

template <class = void> Plan plan_for(std::string_view text, const ClientOptions& options) {
    const Url url = parse_url(text);
    const ConnectionConfig config = connection_config_for(url, options);
    const ConnectionConfig sentinels_config = sentinels_config_for(config, url, options);
    Plan plan{{}, {}, config.connect_timeout};
    for (const Address& address : url.addresses) {
        add_name(plan.name, address);
    }
    if (options.direct && (url.addresses.size() != 1 || !url.master.empty())) {
        throw std::invalid_argument{"redlock: with direct, the URL must name one server and no "
                                    "sentinel; to reach announced addresses, use map_address"};
    }
    plan.make_router = [=, pool_size = pool_size_for(options), direct = options.direct](
                           HelperThreads& helpers) -> std::shared_ptr<Router> {
        if (url.master.empty()) {
            return share<Cluster<>>(url.addresses, config.with(helpers), pool_size, direct);
        }
        return share<Sentinel<>>(SentinelRoster<>{url.addresses, sentinels_config.with(helpers)},
                                 url.master, config.with(helpers), pool_size);
    };
    return plan;
}

template <class = void>
Plan plan_for_quorum(const std::vector<std::string>& urls, const ClientOptions& options) {
    if (urls.empty()) {
        throw std::invalid_argument{"redlock: a quorum needs at least one URL"};
    }
    Plan plan{{}, {}, to_duration(options.connect_timeout), true};
    std::vector<Node> nodes;
    for (const std::string& text : urls) {
        const Url url = parse_url(text);
        if (url.addresses.size() != 1 || !url.master.empty()) {
            url::refuse("each URL of a quorum must name one plain server");
        }
        const Address& address = url.addresses.front();
        for (const Node& node : nodes) {
            if (node->address == address) {
                throw std::invalid_argument{"redlock: the quorum lists " + node->name + " twice"};
            }
        }
        ConnectionConfig config = connection_config_for(url, options);
        config.identify = !options.direct;
        if (!nodes.empty()) { // The servers share one copy of the callback, which may have state.
            config.ask_credentials = nodes.front()->config.ask_credentials;
        }
        nodes.push_back(make_node(address, config));
        add_name(plan.name, address);
    }
    plan.make_router = [nodes](HelperThreads& helpers) {
        std::vector<Node> own;
        own.reserve(nodes.size());
        for (const Node& node : nodes) {
            own.push_back(make_node(node->address, node->config.with(helpers)));
        }
        return share<Quorum<>>(std::move(own));
    };
    return plan;
}

} // namespace redlock::detail
