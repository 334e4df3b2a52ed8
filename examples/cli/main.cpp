// flock(1) across machines. docs/command.md is its manual.

#include "arguments.hpp"
#include "connect.hpp"
#include "exit_code.hpp"
#include "inspect.hpp"
#include "run.hpp"
#include "wording.hpp"

#include <redlock/error.hpp>

#include <stdexcept>

namespace {

int status_for(const std::exception& failure) {
    if (dynamic_cast<const std::invalid_argument*>(&failure) != nullptr) {
        return cli::exit_code::usage;
    }
    const auto* const error = dynamic_cast<const redlock::Error*>(&failure);
    const std::error_code code = error != nullptr ? error->code() : std::error_code{};
    return code == redlock::Errc::unreachable ? cli::exit_code::unreachable
           : code == redlock::Errc::denied    ? cli::exit_code::denied
           : code == redlock::Errc::lost      ? cli::exit_code::lost
                                              : cli::exit_code::failed;
}

} // namespace

int main(int argc, char** argv) try {
    const std::optional<cli::Arguments> arguments = cli::parse_arguments({argv + 1, argv + argc});
    if (!arguments) {
        return 0;
    }
    using Verb = cli::Arguments::Verb;
    switch (arguments->verb) {
    case Verb::run: return cli::run(*arguments);
    case Verb::status: return cli::status(cli::connect(*arguments), *arguments);
    case Verb::release: return cli::release(cli::connect(*arguments), *arguments);
    case Verb::list: return cli::list(cli::connect(*arguments), *arguments);
    case Verb::check: return cli::check(cli::connect(*arguments), *arguments);
    case Verb::watch: cli::watch(*arguments);
    }
} catch (const std::exception& failure) {
    cli::say(failure.what());
    return status_for(failure);
}
