#pragma once

#include <string>

namespace CLI { // NOLINT(readability-identifier-naming): it is CLI11's.
class App;
} // namespace CLI

namespace cli {

/// The headings under which --help shows options, in this order.
inline constexpr const char* common_options = "Options";
inline constexpr const char* rarer_options = "More options";
inline constexpr const char* connection_options = "Connecting";

/// What --help prints: for the verb that `app` has parsed, or else for the whole command.
std::string help_for(const CLI::App& app);

} // namespace cli
