#include "describe.hpp"
#include "exit_code.hpp"
#include "inspect.hpp"
#include "quote.hpp"
#include "wording.hpp"

namespace cli {

namespace {

using Severity = redlock::Finding::Severity;

std::string severity_name(Severity severity) {
    switch (severity) {
    case Severity::danger: return "danger";
    case Severity::error: return "error";
    case Severity::warning: return "warning";
    case Severity::unknown: break;
    }
    return "unknown";
}

} // namespace

int check(const redlock::Client& client, const Arguments& arguments) {
    const std::string key = arguments.keys.empty() ? "" : arguments.keys.front();
    std::vector<std::string> objects;
    std::string lines;
    bool serious = false;
    for (const redlock::Finding& finding : client.check(arguments.options, key)) {
        const std::string severity = severity_name(finding.severity);
        const std::string problem = reworded(finding.problem);
        const std::string remedy = reworded(finding.remedy);
        serious = serious || finding.severity >= Severity::error;
        objects.push_back("\"severity\": " + quote(severity) +
                          ", \"server\": " + quote(finding.server) +
                          ", \"problem\": " + quote(problem) + ", \"remedy\": " + quote(remedy));
        lines += severity + ": " + escape_controls(finding.server + ": " + problem);
        lines += "\n  " + escape_controls(remedy) + '\n';
    }
    print(arguments.json ? json_array(objects)
                         : lines + (serious         ? ""
                                    : lines.empty() ? "No problem was found.\n"
                                                    : "No serious problem was found.\n"));
    return serious ? exit_code::misconfigured : 0;
}

} // namespace cli
