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

/// `value` is a number of milliseconds, or an optional one.
template <class Value>
CLI::Option* add_duration(CLI::App& verb, const std::string& names, Value& value,
                          const std::string& help) {
    const auto read = [name = names.substr(names.find("--")), &value](const std::string& text) {
        try {
            value = parse_duration(text);
        } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError{name + ' ' + quote(text), error.what()};
        }
    };
    return verb.add_option_function<std::string>(names, read, help)->type_name("TIME");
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
    CLI::Option* const authority =
        verb.add_option("--cacert", arguments.tls.ca_file, "TLS: trust this authority's file");
    verb.add_option("--cert", arguments.tls.cert_file, "TLS: the client's certificate file");
    verb.add_option("--cert-key", arguments.tls.key_file, "TLS: that certificate's key file");
    verb.add_option("--sni", arguments.tls.server_name, "TLS: the name on servers' certificates");
    verb.add_flag_callback(
            "--insecure", [&arguments] { arguments.tls.verify = false; },
            "TLS: accept any certificate, and so any impostor")
        ->excludes(authority);
    // Keys are the words left over: as a positional option, "[a,b]" would be read as a list.
    verb.allow_extras();
    return verb;
}

void add_lock_options(CLI::App& verb, redlock::Options& options) {
    verb.add_option("--replicas", options.replicas, "Count the lock only once N replicas have it")
        ->type_name("N");
    verb.add_flag_callback(
        "--poll", [&options] { options.waiting = redlock::Waiting::poll; },
        "Wait by trying again and again, not in the queue");
}

void add_run(CLI::App& app, Arguments& arguments) {
    CLI::App& run = add_verb(app, arguments, Arguments::Verb::run, "run",
                             "KEY -- COMMAND...: run a job under the lock");
    run.add_option_function<std::string>(
           "-c,--command",
           [&arguments](const std::string& text) {
               if (text.empty()) {
                   throw CLI::ValidationError{"the shell text after -c is empty"};
               }
               arguments.command = {"/bin/sh", "-c", text};
           },
           "Run this with /bin/sh, in place of -- COMMAND...")
        ->type_name("TEXT");
    CLI::Option* const wait =
        add_duration(run, "-w,--wait", arguments.wait, "Give up after this long. Default: never");
    run.add_flag_callback(
           "-n,--no-wait", [&arguments] { arguments.wait = std::chrono::milliseconds::zero(); },
           "Give up at once if it is busy")
        ->excludes(wait);
    add_duration(run, "--ttl", arguments.options.ttl,
                 "How long the lock outlives a dead holder. Default: 30s");
    add_duration(run, "--hold-at-least", arguments.options.min_hold,
                 "Keep the key this long after the start, even if the job ends sooner");
    add_duration(run, "--kill-after", arguments.kill_after,
                 "Kill a job this long after it was told to stop. Default: never");
    CLI::Option* const shared =
        run.add_flag("-s,--shared", arguments.shared, "Share the lock with other --shared jobs");
    run.add_option("--permits", arguments.permits, "Let up to N jobs run at once")
        ->type_name("N")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
        ->excludes(shared);
    run.add_option("--owner", arguments.options.owner,
                   "The holder's name in status and list. Default: host:pid")
        ->type_name("NAME");
    add_lock_options(run, arguments.options);
}

void add_operators_verbs(CLI::App& app, Arguments& arguments) {
    using Verb = Arguments::Verb;
    add_verb(app, arguments, Verb::status, "status",
             "KEY...: show who holds each, the time left and the waiters")
        .add_flag("--json", arguments.json, "As a JSON array, with one object for each key");
    add_verb(app, arguments, Verb::list, "list",
             "[PATTERN]: show the locks whose keys match, as in 'job:*'; or all")
        .add_flag("--json", arguments.json, "As a JSON array, with one object for each lock");
    add_verb(app, arguments, Verb::watch, "watch",
             "KEY: print a line for each change of holder, until interrupted")
        .add_flag("--json", arguments.json, "As one JSON object on each line");
    add_verb(app, arguments, Verb::release, "release",
             "--force KEY: take the lock from its holder, and serve the next waiter")
        .add_flag("--force")
        ->description("Confirms that its holder may still be running")
        ->required();
    CLI::App& check = add_verb(app, arguments, Verb::check, "check",
                               "[KEY]: find out whether the servers are fit for locks");
    check.add_flag("--json", arguments.json, "As a JSON array, with one object for each finding");
    add_lock_options(check, arguments.options);
}

/// `verb` is the name of `arguments.verb`.
void check_operands(const Arguments& arguments, const std::string& verb) {
    using Verb = Arguments::Verb;
    const std::size_t count = arguments.keys.size();
    if (count == 0 && arguments.verb != Verb::list && arguments.verb != Verb::check) {
        throw CLI::RequiredError{"KEY"};
    }
    if (arguments.verb == Verb::run && (count > 1 || arguments.command.empty())) {
        throw CLI::ValidationError{
            "run takes one KEY, then --, then the job's COMMAND; or one KEY and -c 'shell text'"};
    }
    if (arguments.verb == Verb::list && count > 1) {
        throw CLI::ValidationError{
            "list takes one PATTERN; put it in quotes, so that the shell does not expand it"};
    }
    if (arguments.verb != Verb::status && count > 1) {
        throw CLI::ValidationError{verb + " takes one KEY"};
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
    add_operators_verbs(app, arguments);
    try {
        std::reverse(words.begin(), words.end());
        app.parse(words);
        if (app.get_subcommands().empty()) {
            throw CLI::RequiredError{"One of list, watch, check, run, status and release"};
        }
        if (!arguments.command.empty() && !data.empty()) {
            throw CLI::ValidationError{"give the job either with -c or after --, and not both"};
        }
        auto& rest = arguments.verb == Arguments::Verb::run ? arguments.command : arguments.keys;
        rest.insert(rest.end(), data.begin(), data.end());
        check_operands(arguments, app.get_subcommands().front()->get_name());
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw std::invalid_argument{std::string{"redlock: "} + error.what() + " (see --help)"};
    }
    return arguments;
}

} // namespace cli
