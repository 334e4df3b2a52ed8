#include "properties/generators.hpp"

#include <redlock/detail/net/url.hpp>

#include <cctype>

namespace properties {

using namespace redlock::detail;

/// Escapes what must be, and any other byte by chance.
std::string escaped(const std::string& bytes, std::string_view must) {
    std::string out;
    for (const char letter : bytes) {
        if (must.find(letter) != std::string_view::npos || between(0, 3) == 0) {
            append_hex(out += '%', static_cast<unsigned char>(letter));
        } else {
            out += letter;
        }
    }
    return out;
}

std::string in_any_case(std::string text) {
    for (char& letter : text) {
        letter = between(0, 1) == 0 ? letter : static_cast<char>(std::toupper(letter));
    }
    return text;
}

RC_GTEST_PROP(Url, EveryWayOfTypingOneReadsTheSame,
              (const std::string& user, const std::string& password, bool tls, bool sentinel)) {
    std::string text =
        text_of(" \t") +
        in_any_case(std::string{tls ? "rediss" : "redis"} + (sentinel ? "+sentinel" : "")) + "://" +
        escaped(user, "%: \t\r\n") + ':' + escaped(password, "%") + '@';
    std::vector<Address> addresses;
    for (auto count = between(1, 3); count > 0; --count) {
        const bool six = between(0, 2) == 0;
        const std::string host = six ? "::" + text_of("0123abcd:") : 'h' + text_of("abc019-.");
        const auto port = static_cast<int>(between(0, 1) * between(1, 65535));
        text += in_any_case(six ? '[' + host + ']' : host) +
                (port == 0 ? "" : ':' + std::to_string(port)) + (count > 1 ? ", " : "");
        addresses.push_back({host, port != 0 ? port : sentinel ? 26379 : 6379});
    }
    const auto database = between(0, 15);
    text += sentinel ? "/main" : "";
    text += between(0, 1) == 0 ? '/' + std::to_string(database) + text_of("/")
                               : text_of("/") + "?db=" + std::to_string(database);
    RC_LOG() << text;
    const Url url = parse_url(text + text_of(" \r\n"));
    RC_ASSERT(url.tls == tls);
    RC_ASSERT(url.user == user);
    RC_ASSERT(url.password == password);
    RC_ASSERT(url.addresses == addresses);
    RC_ASSERT(url.master == (sentinel ? "main" : ""));
    RC_ASSERT(url.database == database);
}

RC_GTEST_PROP(Url, ARefusalNeverRepeatsWhatMayBeAPassword, ()) {
    const std::string noise = ":/@%?[], =";
    try {
        const Url url = parse_url("redis://" + text_of(noise).substr(0, 3) + "hunter2" +
                                  text_of(noise).substr(0, 3) + "host");
        RC_ASSERT_FALSE(url.addresses.empty());
    } catch (const std::invalid_argument& refusal) {
        RC_ASSERT_FALSE(contains(refusal.what(), "hunter2"));
    }
}

/// Every part of a URL, in one line that a failure can show.
std::string parts_of(const std::string& text) {
    const Url url = parse_url(text);
    std::string parts = url.user + ':' + url.password.value_or("") + '@';
    for (const Address& address : url.addresses) {
        parts += address.name() + ',';
    }
    return parts + " master " + url.master + " db " + std::to_string(url.database) + " sentinels " +
           url.sentinel_user + ':' + url.sentinel_password + (url.tls ? " tls" : "");
}

std::string refusal_of(const std::string& text) {
    try {
        return "accepted as " + parts_of(text);
    } catch (const std::invalid_argument& refusal) {
        return refusal.what();
    }
}

TEST(Url, OtherClientsSpellingsReadAsOurOwn) {
    const std::vector<std::vector<std::string>> spellings{
        {"redis://db:7", "valkey://db:7", "tcp://db:7", "db:7", " DB:7/0 ", "redis://db:7?",
         "redis://db:7?ssl=false", "redis://db:7?protocol=3&socket_timeout=5&&clientName=a%40b",
         "redis://db:7/?family=0&health-check-interval=2", "db:7,abortConnect=False"},
        {"redis://redis:6379", "redis:6379"},
        {"redis://:p'@db:7/2", "\"redis://:p'@db:7/2\"", " 'redis://:p'@db:7/2'\r\n",
         "\"'redis://:p'@db:7/2'\"", "\xef\xbb\xbfredis://:p'@db:7/2"},
        {"redis://[::1]:7", "[::1]:7"},
        {"redis://a:1,b", "a:1,b", "redis-cluster://a:1?node=b", "redis://a:1?addr=b:6379"},
        {"rediss://db:7", "valkeys://db:7", "tls://db:7", "redis+ssl://db:7", "db:7?tls=1",
         "redis://db:7?ssl=True", "redis://db:7?ssl_cert_reqs=required"},
        {"rediss://:p@%25=@db:6380", "db:6380,password=p@%=,ssl=True,abortConnect=False"},
        {"redis://u:p+@db/2", "redis://db?username=u&password=p+&db=2",
         "redis://u@db/2?password=p%2B", "redis://u:@db/2?password=p+",
         "redis://:p+@db?user=u&database=2&password="},
        {"unix:///run/r.sock", "/run/r.sock", "unix:/run/r.sock", "redis+unix:///run/r.sock",
         "redis-socket:///run/r.sock", "valkey+unix:///run/r.sock", "redis:///run/r.sock"},
        {"unix://:p@/run/r.sock?db=2", "redis+socket:///run/r.sock?virtual_host=2&password=p"},
        {"redis+sentinel://:p@a,b/main/2", "valkey+sentinel://:p@a,b/main/2",
         "redis-sentinel://:p@a,b/2#main", "redis-sentinel://:p@a,b/2?sentinelMasterId=main",
         "sentinel://:p@a,b/main/2", "sentinel://:p@a/2;sentinel://:p@b/2?master_name=main",
         "redis://a/2?addr=b&master_name=main&password=p", "redis+sentinel://:p@a,b/2?master=main"},
        {"rediss+sentinel://a/main", "valkeys+sentinel://a/main", "rediss-sentinel://a#main"}};
    for (const auto& same : spellings) {
        for (const std::string& text : same) {
            EXPECT_EQ(refusal_of(text), "accepted as " + parts_of(same.front())) << text;
        }
    }
}

TEST(Url, WhatItSaysOfVerificationIsKept) {
    EXPECT_EQ(parse_url("rediss://db").verify, std::nullopt);
    for (const std::string tail :
         {"?ssl_cert_reqs=none", "?ssl_cert_reqs=CERT_NONE", "/#insecure", "?skip_verify=true",
          "?verifyPeer=NONE", "?ssl_check_hostname=false&ssl_cert_reqs=none"}) {
        EXPECT_EQ(parse_url("rediss://db" + tail).verify, false) << tail;
    }
    for (const std::string tail :
         {"?ssl_cert_reqs=required", "?ssl_cert_reqs=optional", "?ssl_check_hostname=true"}) {
        EXPECT_EQ(parse_url("rediss://db" + tail).verify, true) << tail;
    }
}

TEST(Url, ARefusalSaysWhatIsWrongAndRepeatsNoPassword) {
    for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
             {"redis://:hunter2@db?colour=red", "\"colour\""},
             {"redis://db?password=hunter2&keyPrefix=app", "\"keyPrefix\""},
             {"redis://db?password=a&hunter2", "%26"},
             {"db:1,password=a,hunter2", "','"},
             {"redis://:hunter2@db?password=other", "two passwords"},
             {"rediss://db?ssl=false", "turns it off"},
             {"rediss://db?ssl_cert_reqs=hunter2", "\"ssl_cert_reqs\""},
             {"rediss://db?ssl_check_hostname=false", "server_name"},
             {"rediss://db?ssl_ca_certs=ca.pem", "TlsOptions"},
             {"unix:///run/r.sock?ssl=true", "socket"},
             {"redis://db?sentinel_password=hunter2", "master"},
             {"redis-sentinel://db/0", "master"},
             {"redis://db:1?password=hunter2@b", "which host"},
             {"redis://db:1?pasword=hunter2@b", "which host"},
             {"redis://db:1x?password=hunter2@b", "which host"},
             {"redis://db:1,password=hunter2@b", "which host"},
             {"redis://:hunter2@db?client_name=a@b", "which host"},
             {"\"redis://:hunter2@db", "quote"},
             {"\xe2\x80\x9credis://:hunter2@db\xe2\x80\x9d", "quote"},
             {"redis://:hunter2@db:6379\"", "quote"},
             {"REDIS_URL=redis://:hunter2@db", "before"},
             {"${REDIS_URL}", "variable"},
             {"redis://:hunter2@${HOST}:6379", "variable"},
             {"redis://:hunter2@db:$PORT", "variable"},
             {"hunter2", "redis://"},
             {"http://db", "redis://"}}) {
        const std::string refusal = refusal_of(text);
        EXPECT_TRUE(contains(refusal, "bad URL") && contains(refusal, cause)) << refusal;
        EXPECT_FALSE(contains(refusal, "hunter2")) << refusal;
    }
    EXPECT_EQ(parse_url("redis://app:a?b=c@db").password, "a?b=c");
}

RC_GTEST_PROP(Url, CredentialsReadTheSameAsOptions,
              (const std::string& user, const std::string& password)) {
    const std::string must = "%&@ \t\r\n";
    const Url url = parse_url(in_any_case("valkey://db?UserName=") + escaped(user, must) +
                              "&protocol=3&password=" + escaped(password, must));
    RC_ASSERT(url.user == user);
    RC_ASSERT(url.password == password);
}

RC_GTEST_PROP(Url, APasswordInAnOptionNeverGoesToAnotherHost, ()) {
    const std::string noise = "@@:/?,#=b1";
    const std::string text = *rc::gen::element<std::string>("redis://", "redis://u:p@", "") +
                             "db:1" + *rc::gen::element<std::string>("?", "/2?", "?db=2&") +
                             "password=" + text_of(noise).substr(0, 6) + "@b" +
                             text_of(noise).substr(0, 2);
    RC_LOG() << text;
    const std::string outcome = refusal_of(text);
    RC_ASSERT(contains(outcome, "bad URL") || contains(outcome, "@db:1, master"));
}

} // namespace properties
