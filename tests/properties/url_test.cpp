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

} // namespace properties
