#include "arguments.hpp"

#include "duration.hpp"
#include "help.hpp"
#include "quote.hpp"
#include "text.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <functional>
#include <iostream>
#include <limits>
#include <stdexcept>

namespace cli {

namespace {

/// An option whose value goes to `read`, which throws `std::invalid_argument` for a bad one.
CLI::Option* add_value(CLI::App& verb, const std::string& names, const std::string& placeholder,
                       const std::function<void(const std::string&)>& read,
                       const std::string& help) {
    const auto checked = [read](const std::string& text) {
        try {
            read(text);
        } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError{quote(text), error.what()};
        }
    };
    return verb.add_option(names, help)->type_name(placeholder)->each(checked);
}

/// `value` is a number of milliseconds, or an optional one.
template <class Value>
CLI::Option* add_duration(CLI::App& verb, const std::string& names, Value& value,
                          const std::string& help) {
    return add_value(
        verb, names, "TIME", [&value](const std::string& text) { value = parse_duration(text); },
        help);
}

void add_connection_options(CLI::App& verb, Arguments& arguments) {
    verb.option_defaults()->group(connection_options);
    verb.add_option("--url", arguments.urls,
                    "The server; repeat it for a quorum. Default: $REDIS_URL, or localhost")
        ->type_name("URL")
        ->allow_extra_args(false);
    verb.add_option_function<std::string>(
            "--password-file",
            [&arguments](const std::string& path) { arguments.password_file.emplace(path); },
            "Read the password from this file")
        ->type_name("FILE");
    verb.add_flag("--direct", arguments.direct,
                  "Use the URL's address, and none that the server announces");
    add_value(
        verb, "--map-address", "FROM=TO",
        [&arguments](const std::string& rule) { arguments.address_map.add(rule); },
        "Reach the announced address FROM at TO. Each is HOST:PORT or HOST. It may be repeated")
        ->take_all();
    redlock::TlsOptions& tls = arguments.tls;
    CLI::Option* const authority =
        verb.add_option("--cacert", tls.ca_file, "TLS: trust this authority")->type_name("FILE");
    verb.add_option("--cert", tls.cert_file, "TLS: the client's certificate")->type_name("FILE");
    verb.add_option("--cert-key", tls.key_file, "TLS: that certificate's key")->type_name("FILE");
    verb.add_option("--sni", tls.server_name, "TLS: the name on the servers' certificates")
        ->type_name("NAME");
    verb.add_flag_callback(
            "--insecure", [&tls] { tls.verify = false; },
            "TLS: accept any certificate, and so any impostor")
        ->excludes(authority);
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
    // Keys are the words left over: as a positional option, "[a,b]" would be read as a list.
    verb.allow_extras();
    verb.get_help_ptr()->group("");
    add_connection_options(verb, arguments);
    verb.option_defaults()->group(common_options);
    return verb;
}

void add_lock_options(CLI::App& verb, redlock::Options& options) {
    verb.add_option("--replicas", options.replicas, "Count the lock only once N replicas have it")
        ->type_name("N");
    verb.add_flag_callback(
        "--poll", [&options] { options.waiting = redlock::Waiting::poll; },
        "Wait by trying again and again, not in the queue");
}

void add_common_run_options(CLI::App& run, Arguments& arguments) {
    CLI::Option* const no_wait = run.add_flag_callback(
        "-n,--no-wait", [&arguments] { arguments.wait = std::chrono::milliseconds::zero(); },
        "Give up at once if the lock is busy");
    add_duration(run, "-w,--wait", arguments.wait, "Give up after this long. Default: never")
        ->excludes(no_wait);
    add_value(
        run, "-c,--command", "TEXT",
        [&arguments](const std::string& text) {
            if (text.empty()) {
                throw std::invalid_argument{"the shell text after -c is empty"};
            }
            arguments.command = {"/bin/sh", "-c", text};
        },
        "Run this with /bin/sh, in place of -- COMMAND...");
    add_value(
        run, "-E,--conflict-exit-code", "N",
        [&arguments](const std::string& text) {
            const std::optional<int> status = number_in(trimmed(text), 0, 255);
            if (!status) {
                throw std::invalid_argument{"an exit status is a number from 0 to 255"};
            }
            arguments.busy_status = *status;
        },
        "Exit with N if the lock is busy. Default: 75");
    add_duration(run, "--hold-at-least", arguments.options.min_hold,
                 "Keep the key this long after the start, even if the job ends sooner");
    add_duration(run, "--max-hold", arguments.max_hold,
                 "End a job that has run for this long. Default: never");
    add_duration(run, "--ttl", arguments.options.ttl,
                 "How long the lock outlives a dead holder. Default: 30s");
}

void add_run(CLI::App& app, Arguments& arguments) {
    CLI::App& run =
        add_verb(app, arguments, Arguments::Verb::run, "run", "Run a job under the lock");
    add_common_run_options(run, arguments);
    run.option_defaults()->group(rarer_options);
    CLI::Option* const shared =
        run.add_flag("-s,--shared", arguments.shared, "Share the lock with other --shared jobs");
    run.add_option("--permits", arguments.permits, "Let up to N jobs run at once")
        ->type_name("N")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
        ->excludes(shared);
    add_duration(run, "--kill-after", arguments.kill_after,
                 "Kill a job this long after it was told to stop. Default: never, or one ttl after "
                 "--max-hold");
    run.add_option("--owner", arguments.options.owner,
                   "The holder's name in status and list. Default: host:pid")
        ->type_name("NAME");
    add_lock_options(run, arguments.options);
}

void add_release(CLI::App& app, Arguments& arguments) {
    CLI::App& release = add_verb(app, arguments, Arguments::Verb::release, "release",
                                 "End a hold, and serve the next waiter");
    CLI::Option* const token = add_value(
        release, "--token", "TOKEN",
        [&arguments](const std::string& text) {
            if (trimmed(text).empty()) {
                throw std::invalid_argument{"it is empty; redlock status KEY shows the tokens"};
            }
            arguments.token = text;
        },
        "End only this hold, as status shows it. Exit with 1 if it is not there");
    release.add_flag("--json", arguments.json, "Print a JSON object");
    release
        .add_flag_callback(
            "--force", [&arguments] { arguments.force = true; },
            "The last resort: remove the key, whoever has it by now")
        ->excludes(token);
}

void add_operators_verbs(CLI::App& app, Arguments& arguments) {
    using Verb = Arguments::Verb;
    add_verb(app, arguments, Verb::status, "status", "Show who holds each key, and since when")
        .add_flag("--json", arguments.json, "Print a JSON array, with one object for each key");
    add_verb(app, arguments, Verb::list, "list", "Show the locks whose keys match, or all of them")
        .add_flag("--json", arguments.json, "Print a JSON array, with one object for each lock");
    add_verb(app, arguments, Verb::watch, "watch", "Print a line for each change of holder")
        .add_flag("--json", arguments.json, "Print one JSON object on each line");
    add_release(app, arguments);
    CLI::App& check = add_verb(app, arguments, Verb::check, "check",
                               "Find out whether the servers are fit for locks");
    check.add_flag("--json", arguments.json,
                   "Print a JSON array, with one object for each finding");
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
    if (arguments.verb == Verb::release && !arguments.token && !arguments.force) {
        throw CLI::ValidationError{"release needs --token TOKEN, which redlock status KEY shows; "
                                   "or, as the last resort, --force"};
    }
    if (arguments.max_hold == std::chrono::milliseconds::zero()) {
        throw CLI::ValidationError{"--max-hold must be at least 1ms; for no limit, leave it out"};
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
    app.set_help_flag("-h,--help", "Print this. After a command, print all of its options")
        ->group(common_options);
    app.set_version_flag("--version", "redlock " REDLOCK_VERSION)
        ->description("Print the version")
        ->group(common_options);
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
    } catch (const CLI::CallForHelp&) {
        std::cout << help_for(app);
        return std::nullopt;
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw std::invalid_argument{std::string{"redlock: "} + error.what() + " (see --help)"};
    }
    return arguments;
}

} // namespace cli
