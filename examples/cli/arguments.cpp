#include "arguments.hpp"

#include "duration.hpp"
#include "exit_code.hpp"
#include "quote.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace cli {

namespace {

CLI::Option* add_duration(CLI::App& verb, const std::string& name, std::chrono::milliseconds& value,
                          const std::string& help) {
    const auto read = [name, &value](const std::string& text) {
        try {
            value = parse_duration(text);
        } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError{name + ' ' + quote(text), error.what()};
        }
    };
    return verb.add_option_function<std::string>(name, read, help)->type_name("TIME");
}

CLI::App& add_verb(CLI::App& app, Arguments& arguments, Arguments::Verb which,
                   const std::string& name, const std::string& help) {
    CLI::App& verb = *app.add_subcommand(name, help);
    verb.callback([&arguments, &verb, which] {
        arguments.verb = which;
        arguments.keys = verb.remaining();
        for (const std::string& word : arguments.keys) {
            if (word.starts_with('-')) {
                throw CLI::ValidationError{"there is no option " +
                                           quote(word.substr(0, word.find('=')))};
            }
        }
    });
    verb.add_option("--url", arguments.urls,
                    "The server; repeat it for a quorum. Default: $REDIS_URL, or localhost")
        ->type_name("URL")
        ->allow_extra_args(false);
    verb.add_flag("--direct", arguments.direct,
                  "Use the URL's address, and none that the server announces");
    verb.add_option("--cacert", arguments.tls.ca_file, "TLS: trust this authority's file");
    verb.add_option("--cert", arguments.tls.cert_file, "TLS: the client's certificate file");
    verb.add_option("--cert-key", arguments.tls.key_file, "TLS: that certificate's key file");
    verb.add_option("--sni", arguments.tls.server_name, "TLS: the name on servers' certificates");
    // Keys are the words left over: as a positional option, "[a,b]" would be read as a list.
    verb.allow_extras();
    return verb;
}

void add_run(CLI::App& app, Arguments& arguments) {
    CLI::App& run = add_verb(app, arguments, Arguments::Verb::run, "run",
                             "KEY -- COMMAND...: run a job under the lock");
    add_duration(run, "--ttl", arguments.options.ttl,
                 "How long the lock outlives a dead holder. Default: 30s");
    CLI::Option* const wait =
        add_duration(run, "--wait", arguments.wait, "Give up after this long. Default: never");
    run.add_flag_callback(
           "--no-wait", [&arguments] { arguments.wait = {}; }, "Give up at once if it is busy")
        ->excludes(wait);
    CLI::Option* const shared =
        run.add_flag("--shared", arguments.shared, "Share the lock with other --shared jobs");
    run.add_option("--permits", arguments.permits, "Let up to N jobs run at once")
        ->type_name("N")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
        ->excludes(shared);
    run.add_option("--replicas", arguments.options.replicas,
                   "Count the lock only once N replicas have it")
        ->type_name("N");
}

void check(const Arguments& arguments) {
    if (arguments.keys.empty()) {
        throw CLI::RequiredError{"KEY"};
    }
    if (arguments.verb == Arguments::Verb::run &&
        (arguments.keys.size() > 1 || arguments.command.empty())) {
        throw CLI::ValidationError{"run takes one KEY, then --, then the job's COMMAND"};
    }
    if (arguments.verb == Arguments::Verb::release && arguments.keys.size() > 1) {
        throw CLI::ValidationError{"release takes one KEY"};
    }
}

} // namespace

std::optional<Arguments> parse_arguments(std::vector<std::string> words) {
    Arguments arguments;
    // What follows "--" is data, which no parser gets to see.
    const auto mark = std::find(words.begin(), words.end(), "--");
    const std::vector<std::string> data{mark == words.end() ? mark : mark + 1, words.end()};
    words.erase(mark, words.end());

    CLI::App app{"flock(1) across machines, on Redis.", "redlock"};
    app.footer(exit_code::help);
    app.set_version_flag("--version", "redlock " REDLOCK_VERSION);
    app.require_subcommand(0, 1);
    add_run(app, arguments);
    add_verb(app, arguments, Arguments::Verb::status, "status",
             "KEY...: show who holds each, the time left and the waiters")
        .add_flag("--json", arguments.json, "As a JSON array, with one object for each key");
    add_verb(app, arguments, Arguments::Verb::release, "release",
             "--force KEY: take the lock from its holder, and serve the next waiter")
        .add_flag("--force")
        ->description("Confirms that its holder may still be running")
        ->required();
    try {
        std::reverse(words.begin(), words.end());
        app.parse(words);
        if (app.get_subcommands().empty()) {
            throw CLI::RequiredError{"One of run, status and release"};
        }
        auto& rest = arguments.verb == Arguments::Verb::run ? arguments.command : arguments.keys;
        rest.insert(rest.end(), data.begin(), data.end());
        check(arguments);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw std::invalid_argument{std::string{"redlock: "} + error.what() + " (see --help)"};
    }
    return arguments;
}

} // namespace cli
