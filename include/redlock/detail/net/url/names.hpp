#pragma once

#include <redlock/detail/text.hpp>

#include <array>
#include <optional>
#include <string>
#include <string_view>

/// The schemes and options that platforms and other clients put in URLs.
namespace redlock::detail::url {

/// Whether `word` is one of `words`, each of which has a space on both sides.
inline bool lists(std::string_view words, const std::string& word) {
    return !word.empty() && !contains(word, " ") && contains(words, ' ' + word + ' ');
}

/// What follows a scheme.
enum class Form {
    hosts,
    socket,
    sentinel,       ///< Sentinels, then "/master" and perhaps "/database".
    other_sentinel, ///< Also Lettuce's and Celery's form, in which a lone number is the database.
};

struct Scheme {
    Form form = Form::hosts;
    bool tls = false;
};

/// `name` is in lower case.
inline std::optional<Scheme> scheme_named(std::string name) {
    if (name.starts_with("valkey")) {
        name.replace(0, 6, "redis");
    }
    struct Row {
        Scheme scheme;
        std::string_view names;
    };
    static constexpr std::array<Row, 7> rows{{
        {{Form::hosts, false}, " redis tcp redis-cluster redis+cluster "},
        {{Form::hosts, true}, " rediss tls ssl redis+tls redis+ssl rediss-cluster rediss+cluster "},
        {{Form::socket, false}, " unix socket redis+unix redis-unix redis+socket redis-socket "},
        {{Form::sentinel, false}, " redis+sentinel "},
        {{Form::sentinel, true}, " rediss+sentinel "},
        {{Form::other_sentinel, false}, " redis-sentinel sentinel "},
        {{Form::other_sentinel, true}, " rediss-sentinel "},
    }};
    for (const Row& row : rows) {
        if (lists(row.names, name)) {
            return row.scheme;
        }
    }
    return std::nullopt;
}

enum class Option {
    unknown,
    database,
    user,
    password,
    sentinel_user,
    sentinel_password,
    master,       ///< The addresses are sentinels, and this names their master.
    address,      ///< One more Cluster node or sentinel.
    tls,          ///< Whether to encrypt.
    verify,       ///< Whether to verify the server's certificate.
    skip_verify,  ///< The opposite of `verify`.
    verify_name,  ///< Whether the certificate must match the host, which it always must.
    tls_material, ///< A file or a name that only `TlsOptions` may give.
    tuning,       ///< It tunes another client, and changes neither security nor what a key names.
};

/// What an option means. Case, '_' and '-' make no difference, since clients differ in those.
inline Option option_named(std::string_view name) {
    struct Row {
        Option option;
        std::string_view names;
    };
    static constexpr std::array<Row, 13> rows{{
        {Option::database, " db database defaultdatabase virtualhost "},
        {Option::user, " user username "},
        {Option::password, " password pass auth "},
        {Option::sentinel_user, " sentineluser sentinelusername "},
        {Option::sentinel_password, " sentinelpassword "},
        {Option::master, " master mastername masterset servicename sentinelmasterid "
                         " sentinelservicename redissentinel "},
        {Option::address, " addr node "},
        {Option::tls, " ssl tls "},
        {Option::verify, " sslcertreqs sslverify verifypeer rejectunauthorized "},
        {Option::skip_verify, " skipverify insecure insecureskipverify "},
        {Option::verify_name, " sslcheckhostname "},
        {Option::tls_material, " sslcacerts sslcapath sslcadata sslcertfile sslkeyfile sslhost "},
        {Option::tuning,
         " protocol clientname connectionname name libname libraryname libversion libraryversion "
         " family encoding encodingerrors decoderesponses lazy lazyconnect persistent abortconnect "
         " allowadmin enablereadycheck enableofflinequeue clientcache "
         " timeout sockettimeout socketconnecttimeout connecttimeout connectiontimeout dialtimeout "
         " readtimeout writetimeout readwritetimeout commandtimeout synctimeout asynctimeout "
         " keepalive socketkeepalive tcpkeepalive nodelay tcpnodelay healthcheckinterval "
         " retryontimeout retryonerror retryinterval connectretry maxretries maxretriesperrequest "
         " minretrybackoff maxretrybackoff maxredirects reconnectattempts "
         " maxconnections poolsize pooltimeout poolfifo minidleconns maxidleconns maxactiveconns "
         " idletimeout connmaxidletime connmaxlifetime maxconnage "},
    }};
    std::string word = lower(name);
    std::erase_if(word, [](char letter) { return letter == '_' || letter == '-'; });
    for (const Row& row : rows) {
        if (lists(row.names, word)) {
            return row.option;
        }
    }
    return Option::unknown;
}

} // namespace redlock::detail::url
