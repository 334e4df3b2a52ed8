#include "help.hpp"

#include "exit_code.hpp"

#include <CLI/CLI.hpp>

#include <array>
#include <sstream>

namespace cli {

namespace {

struct Page {
    const char* verb;
    const char* usage;
    const char* examples;
};

constexpr std::array<Page, 6> pages{{
    {"run",
     "redlock run [OPTION...] KEY -- COMMAND...\n"
     "redlock run [OPTION...] KEY -c 'shell text'\n",
     "redlock run --wait 5m backup -- ./backup.sh\n"
     "redlock run --no-wait --hold-at-least 5m nightly -- ./report.sh\n"},
    {"list", "redlock list [OPTION...] [PATTERN]\n", "redlock list 'job:*'\n"},
    {"status", "redlock status [OPTION...] KEY...\n", "redlock status nightly\n"},
    {"watch", "redlock watch [OPTION...] KEY\n", "redlock watch --json nightly\n"},
    {"release",
     "redlock release --token TOKEN [OPTION...] KEY\n"
     "redlock release --force [OPTION...] KEY\n",
     "redlock release --token \"$token_from_status\" nightly\n"},
    {"check", "redlock check [OPTION...] [KEY]\n",
     "redlock check --url redis://db.example nightly\n"},
}};

constexpr const char* times = R"(
A TIME is written 500ms, 1.5s, 5m, 1h30m or 2d. A number alone is seconds.
)";

constexpr const char* variables_help = R"(
Environment:
  REDIS_URL                   The server, unless --url is given
  REDLOCK_PASSWORD            Its password, in place of the URL's
  REDLOCK_SENTINEL_PASSWORD   The password of the sentinels themselves
)";

constexpr const char* job_variables =
    R"(  REDLOCK_KEY                 Set for the job: the lock's key
  REDLOCK_FENCE               Set for the job: the hold's rising number
  REDLOCK_HOLDS               Set for the job: for a run inside it
)";

/// `lines` after `first`, and then indented as far.
std::string hanging(const std::string& first, const std::string& lines) {
    std::istringstream input{lines};
    std::string text;
    for (std::string line; std::getline(input, line);) {
        text += (text.empty() ? first : std::string(first.size(), ' ')) + line + '\n';
    }
    return text;
}

/// Two columns, of which the second is wrapped.
std::string row(const std::string& name, const std::string& meaning) {
    constexpr std::size_t width = 80;
    std::string start = "  " + name + "  ";
    start.resize(std::max<std::size_t>(start.size(), 30), ' ');
    std::istringstream words{meaning};
    std::string lines;
    std::size_t column = start.size();
    for (std::string word; words >> word; column += word.size() + 1) {
        const bool fits = column + word.size() <= width;
        lines += (lines.empty() ? "" : fits ? " " : "\n") + word;
        column = fits ? column : start.size();
    }
    return hanging(start, lines);
}

std::string options_of(const CLI::App& verb, const std::string& group, const std::string& heading) {
    std::string rows;
    for (const CLI::Option* option : verb.get_options()) {
        if (option->get_group() == group) {
            const std::string value = option->get_type_name();
            const auto& letters = option->get_snames();
            rows += row((letters.empty() ? "--" : '-' + letters.front() + ", --") +
                            option->get_lnames().front() + (value.empty() ? "" : ' ' + value),
                        option->get_description());
        }
    }
    return rows.empty() ? "" : '\n' + heading + ":\n" + rows;
}

} // namespace

std::string help_for(const CLI::App& app) {
    const bool whole = app.get_subcommands().empty();
    const CLI::App& verb = whole ? *app.get_subcommand("run") : *app.get_subcommands().front();
    std::string usage;
    std::string examples;
    std::string verbs;
    for (const Page& page : pages) {
        if (whole || verb.get_name() == page.verb) {
            usage += page.usage;
            examples += page.examples;
            verbs += row(page.verb, app.get_subcommand(page.verb)->get_description());
        }
    }
    const bool runs = verb.get_name() == "run";
    return hanging("Usage: ", usage) + "\nExamples:\n" + hanging("  ", examples) + '\n' +
           (whole ? app.get_description() + '\n' + verbs : verb.get_description() + ".\n") +
           options_of(verb, common_options, whole ? "Common options of run" : common_options) +
           (whole ? "" : options_of(verb, rarer_options, rarer_options)) +
           options_of(verb, connection_options, connection_options) +
           (whole ? options_of(app, common_options, "Other options") : "") + (runs ? times : "") +
           variables_help + (runs ? job_variables : "") + '\n' + exit_code::help +
           "\n\nThe manual: man redlock\n";
}

} // namespace cli
