#pragma once

#include <redlock/options.hpp>
#include <redlock/tls_options.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace cli {

struct Arguments {
    enum class Verb { run, status, release, list, watch, check };

    Verb verb = Verb::run;
    std::vector<std::string> urls;
    bool direct = false;
    redlock::TlsOptions tls;
    std::vector<std::string> keys; ///< For `list`, the pattern.

    redlock::Options options;
    std::optional<std::chrono::milliseconds> wait;
    std::optional<std::chrono::milliseconds> kill_after;
    bool shared = false;
    int permits = 0;
    std::vector<std::string> command;

    bool json = false;
};

/// Empty if it has printed the help or the version. Throws `std::invalid_argument` for bad usage.
std::optional<Arguments> parse_arguments(std::vector<std::string> words);

} // namespace cli
