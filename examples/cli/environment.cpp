#include "environment.hpp"

#include "wording.hpp"

#include <cstdlib>
#include <sstream>
#include <string_view>

#include <unistd.h>

namespace cli {

namespace {

/// REDLOCK_HOLDS has two words for each enclosing `run`: this mark of its hold, and its process id.
/// Half of a token's random digits tell it from any other, and are not enough to release the lock.
std::string mark_of(const std::string& token) { return token.substr(0, 16); }

std::string enclosing_holds() {
    const char* const holds = std::getenv("REDLOCK_HOLDS");
    return holds != nullptr ? holds : "";
}

/// Empty if the server or its ACL allows the lock and not its fence. Most jobs need none.
std::optional<std::uint64_t> fence_of(redlock::Guard& guard, const Arguments& arguments) {
    try {
        return guard.fence();
    } catch (const redlock::Error& error) {
        // A server that has begun to refuse every write refuses this renewal too.
        if ((error.code() != redlock::Errc::server && error.code() != redlock::Errc::denied) ||
            !guard.extend(arguments.options.ttl)) {
            throw;
        }
        say_of(guard.key(),
               "the job runs without REDLOCK_FENCE: " + cause_in(error.what(), guard.key()));
        return std::nullopt;
    }
}

} // namespace

std::vector<std::string> environment_for(redlock::Guard& guard, const Arguments& arguments) {
    std::vector<std::string> variables;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        const std::string_view text = *variable;
        const std::string_view name = text.substr(0, text.find('='));
        if (name != "REDLOCK_KEY" && name != "REDLOCK_FENCE" && name != "REDLOCK_HOLDS") {
            variables.emplace_back(text);
        }
    }
    variables.push_back("REDLOCK_KEY=" + arguments.keys.front());
    if (const auto fence = arguments.permits == 0 ? fence_of(guard, arguments) : std::nullopt) {
        variables.push_back("REDLOCK_FENCE=" + std::to_string(*fence));
    }
    const std::string outer = enclosing_holds();
    variables.push_back("REDLOCK_HOLDS=" + mark_of(std::string{guard.token()}) + ' ' +
                        std::to_string(::getpid()) + (outer.empty() ? "" : ' ' + outer));
    return variables;
}

std::optional<pid_t> enclosing_run(const redlock::Holder& holder) {
    std::istringstream holds{enclosing_holds()};
    std::string mark;
    for (pid_t id = 0; holds >> mark >> id;) {
        if (mark == mark_of(holder.token)) {
            return id;
        }
    }
    return std::nullopt;
}

// A `run` also becomes the parent of its job's orphans, but those do not lead the job's group.
bool is_command_of(pid_t run) {
    return ::getppid() == run && ::getpgrp() == ::getpid() && ::getsid(0) == ::getsid(run);
}

} // namespace cli
