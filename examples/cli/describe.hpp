#pragma once

#include <redlock/holder.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

/// What the command prints about a key. All of it is printable ASCII, whatever bytes go in.
namespace cli {

/// "29.9s", or from ten minutes on "1h02m03s".
std::string time_text(std::chrono::milliseconds time);

/// "exclusive", "shared", "permits" or "other".
std::string name_of(redlock::Holder::Kind kind);

/// "free", or who holds the key, since when, for how much longer, and how many wait.
std::string describe(const std::optional<redlock::Holder>& holder);

/// An indented line for each reader or holder of permits. `describe` says all there is of others.
std::string describe_holds(const redlock::Holder& holder);

/// The fields of a JSON object, without its braces.
std::string json_fields(const std::string& key, const std::optional<redlock::Holder>& holder);

/// An array with a line for each object, of which `objects` has the fields.
std::string json_array(const std::vector<std::string>& objects);

/// Writes to the standard output, or throws `std::system_error`.
void print(const std::string& text);

} // namespace cli
