#pragma once

#include <redlock/detail/net/url/syntax.hpp>
#include <redlock/detail/os/socket.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock::detail {

struct Url {
    bool tls = false;
    std::string user{};
    std::optional<std::string> password{};
    std::vector<Address> addresses{};
    std::string master{}; ///< Set if, and only if, the addresses are sentinels.
    int database = 0;
    std::optional<bool> verify{}; ///< Whether certificates are to be verified, if the URL says.
    std::string sentinel_user{};
    std::string sentinel_password{};
};

namespace url {

/// Gathers a `Url` from parts that can each be given in several places, but must agree.
class Reader {
public:
    /// `text` is what follows the scheme.
    void read_socket(std::string_view text) {
        if (const std::size_t at = text.rfind("@/"); at != npos && !text.starts_with('/')) {
            read_credentials(text.substr(0, at));
            text.remove_prefix(at + 1);
        }
        std::string path = unescape(trim(take_until(text, '?')), "path");
        path.erase(path.find_last_not_of('/') + 1);
        if (const std::string problem = socket_path_problem(path); !problem.empty()) {
            refuse(problem);
        }
        if (!path.starts_with('/') || path.find('\0') != npos) {
            refuse("a socket needs its absolute path, as in unix:///run/redis.sock");
        }
        read_query(text);
        if (tls_.value_or(false) || verify_ || master_ || !hosts_.empty()) {
            refuse("a socket takes no options for TLS, sentinels or other hosts");
        }
        socket_ = std::move(path);
    }

    /// `text` is what follows the scheme.
    void read_hosts(std::string_view text, const Scheme& scheme) {
        // The last '@', so that a password works even with its '@', '/' or '?' left unescaped.
        if (const std::size_t at = text.rfind('@'); at != npos) {
            read_credentials(text.substr(0, at));
            text.remove_prefix(at + 1);
        }
        if (const std::size_t hash = text.rfind('#'); hash != npos) {
            if (scheme.form == Form::other_sentinel) {
                set_master(unescape(trim(text.substr(hash + 1)), "master's name"));
                text = text.substr(0, hash);
            } else if (scheme.tls && text.substr(hash) == "#insecure") {
                set_verify(false);
                text = text.substr(0, hash);
            }
        }
        std::string_view path = take_until(text, '?');
        std::string_view hosts = trim(take_until(path, '/'));
        do {
            hosts_.push_back(read_address(trim(take_until(hosts, ','))));
        } while (!hosts.empty());
        if (scheme.tls) {
            set_tls(true);
        }
        read_query(text);
        path = trim(path, "/ \t");
        const bool number = parse_number(path, 0, max_database).has_value();
        if (scheme.form != Form::hosts && !path.empty() &&
            !(number && (master_ || scheme.form == Form::other_sentinel))) {
            set_master(unescape(trim(take_until(path, '/')), "master's name"));
        }
        if (!path.empty()) {
            set_database(path);
        }
    }

    /// Reads "host:port,name=value,...", as Azure hands it out. Nothing in it is escaped.
    void read_connection_string(std::string_view text) {
        while (!text.empty()) {
            std::string_view item = trim(take_until(text, ','));
            if (contains(item, "=")) {
                const std::string_view name = trim(take_until(item, '='));
                set_option(name, std::string{item});
            } else if (password_) {
                refuse("a password with a ',' needs the form redis://:password@host");
            } else {
                hosts_.push_back(read_address(item));
            }
        }
    }

    [[nodiscard]] Url finish(Form form) const {
        if (hosts_.empty() && socket_.empty()) {
            refuse("a host is missing");
        }
        if ((form == Form::sentinel || form == Form::other_sentinel || master_) &&
            master_.value_or("").empty()) {
            refuse("the master's name is missing, as in redis+sentinel://host/mymaster");
        }
        if (!master_ && (sentinel_user_ || sentinel_password_)) {
            refuse("it has options for sentinels but names no master, as in "
                   "redis+sentinel://host/mymaster");
        }
        if (any_name_ && verify_.value_or(true)) {
            refuse("ssl_check_hostname cannot be turned off by itself; give the certificate's name "
                   "as TlsOptions::server_name");
        }
        Url url{.tls = tls_.value_or(false),
                .user = user_.value_or(""),
                .password = password_,
                .addresses = hosts_,
                .master = master_.value_or(""),
                .database = database_,
                .verify = verify_,
                .sentinel_user = sentinel_user_.value_or(""),
                .sentinel_password = sentinel_password_.value_or("")};
        for (Address& address : url.addresses) {
            address.port = address.port != 0 ? address.port : master_ ? 26379 : 6379;
        }
        if (!socket_.empty()) {
            url.addresses.push_back({socket_, 0});
        }
        return url;
    }

private:
    static constexpr std::int64_t max_database = 1'000'000'000;

    template <class Value>
    static void set(std::optional<Value>& part, Value value, const char* conflict) {
        if (part && *part != value) {
            refuse(conflict);
        }
        part = std::move(value);
    }

    void set_user(std::string user) {
        if (!user.empty()) {
            set(user_, std::move(user), "two users are named");
        }
    }

    void set_password(std::string password) {
        if (password_ && password_->empty()) {
            password_.reset();
        }
        if (!password_ || !password.empty()) {
            set(password_, std::move(password),
                "it has two passwords; that of sentinels is written ?sentinel_password=");
        }
    }

    void set_master(std::string name) { set(master_, std::move(name), "two masters are named"); }
    void set_tls(bool tls) { set(tls_, tls, "it both asks for TLS and turns it off"); }

    void set_verify(bool verify) {
        set(verify_, verify, "it both asks for verification and turns it off");
        set_tls(true);
    }

    void set_database(std::string_view text) {
        const auto number = parse_number(trim(text), 0, max_database);
        if (!number) {
            refuse("the database is not a number");
        }
        if (database_ != 0 && database_ != *number) {
            refuse("two databases are named");
        }
        database_ = static_cast<int>(*number);
    }

    void read_credentials(std::string_view text) {
        if (may_be_options(text)) {
            refuse("it is unclear which host is meant; write an '@' in an option as %40, and a "
                   "'=' in a password as %3D");
        }
        const bool has_password = contains(text, ":");
        set_user(unescape(take_until(text, ':'), "user name"));
        if (has_password) {
            set_password(unescape(text, "password"));
        }
    }

    void read_query(std::string_view query) {
        bool after_password = false;
        while (!query.empty()) {
            std::string_view value = take_until(query, '&');
            if (after_password && !value.empty() && !contains(value, "=")) {
                refuse("an option has no value; write a '&' in a password as %26");
            }
            if (!trim(value).empty()) {
                const std::string_view name = trim(take_until(value, '='));
                const Option option = set_option(name, unescape(value, "value of an option"));
                after_password = option == Option::password || option == Option::sentinel_password;
            }
        }
    }

    Option set_option(std::string_view name, std::string value) {
        const Option option = option_named(name);
        switch (option) {
        case Option::database: set_database(value); break;
        case Option::user: set_user(std::move(value)); break;
        case Option::password: set_password(std::move(value)); break;
        case Option::sentinel_user:
            set(sentinel_user_, std::move(value), "two users are named for the sentinels");
            break;
        case Option::sentinel_password:
            set(sentinel_password_, std::move(value), "it has two passwords for the sentinels");
            break;
        case Option::master: set_master(std::move(value)); break;
        case Option::address: hosts_.push_back(read_address(trim(value))); break;
        case Option::tls: set_tls(read_switch(name, value)); break;
        case Option::verify: set_verify(read_switch(name, value)); break;
        case Option::skip_verify: set_verify(!read_switch(name, value)); break;
        case Option::verify_name:
            if (read_switch(name, value)) {
                set_verify(true);
            } else {
                any_name_ = true;
            }
            break;
        case Option::tls_material:
            refuse("the option " + in_quotes(name) + " belongs in TlsOptions, not in a URL");
        case Option::tuning: break;
        case Option::unknown:
            refuse((is_option_name(name) ? "the option " + in_quotes(name) : "an option") +
                   " is not known; redlock's own settings are in ClientOptions");
        }
        return option;
    }

    std::vector<Address> hosts_;
    std::string socket_;
    std::optional<std::string> user_, password_, sentinel_user_, sentinel_password_, master_;
    std::optional<bool> tls_, verify_;
    bool any_name_ = false; ///< It asks that the certificate need not match the host.
    int database_ = 0;
};

} // namespace url

} // namespace redlock::detail
