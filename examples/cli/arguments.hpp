#pragma once

#include <redlock/options.hpp>
#include <redlock/tls_options.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace cli {

struct Arguments {
    enum class Verb { run, status, release };

    Verb verb = Verb::run;
    std::vector<std::string> urls;
    bool direct = false;
    redlock::TlsOptions tls;
    std::vector<std::string> keys;

    redlock::Options options;
    std::chrono::milliseconds wait = redlock::forever;
    bool shared = false;
    int permits = 0;
    std::vector<std::string> command;

    bool json = false;
};

/// Empty if it has printed the help or the version. Throws `std::invalid_argument` for bad usage.
std::optional<Arguments> parse_arguments(std::vector<std::string> words);

} // namespace cli
