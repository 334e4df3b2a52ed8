#pragma once

#include "address_map.hpp"
#include "exit_code.hpp"
#include "password_file.hpp"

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
    std::optional<PasswordFile> password_file;
    bool direct = false;
    AddressMap address_map;
    redlock::TlsOptions tls;
    std::vector<std::string> keys; ///< For `list`, the pattern.

    redlock::Options options;
    std::optional<std::chrono::milliseconds> wait;
    std::optional<std::chrono::milliseconds> kill_after;
    std::optional<std::chrono::milliseconds> max_hold;
    int busy_status = exit_code::busy;
    bool shared = false;
    int permits = 0;
    std::vector<std::string> command;

    std::optional<std::string> token;
    bool force = false;
    bool json = false;
};

/// Empty if it has printed the help or the version. Throws `std::invalid_argument` for bad usage.
std::optional<Arguments> parse_arguments(std::vector<std::string> words);

} // namespace cli
