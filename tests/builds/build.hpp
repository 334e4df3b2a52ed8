#pragma once

#include "programs/consumer.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace builds {

using namespace programs;

/// A path that tests/builds/run has put in the environment.
inline std::string given(const std::string& variable) {
    const char* const value = std::getenv(variable.c_str()); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? value : throw std::runtime_error{variable + " is not set"};
}

/// How the app names the version in hiredis's source tree.
inline std::string source_version() {
    const std::string header = read_file(given("HIREDIS_SOURCE") + "/hiredis.h");
    const auto number = [&](const std::string& macro) {
        return std::to_string(std::stoi(header.substr(header.find(macro) + macro.size())));
    };
    return "hiredis " + number("HIREDIS_MAJOR") + '.' + number("HIREDIS_MINOR") + ',';
}

class Build : public Consumer {
protected:
    Build() : Consumer{"tests/builds/app", {"locked"}} {}

    /// The options with which the app's CMakeLists.txt takes the steps in `list`.
    [[nodiscard]] Words steps(const std::string& list) const {
        return {"-DSTEPS=" + list, "-DREDLOCK_SOURCE=" + source,
                "-Dredlock_DIR=" + prefix + "/share/cmake/redlock"};
    }

    /// Runs `script` in the app's directory. pkg-config knows the installed library.
    [[nodiscard]] Program shell(const std::string& script, const Words& environment = {}) const {
        return Program{Words{"env", "CXX=" REDLOCK_COMPILER,
                             "PKG_CONFIG_PATH=" + prefix + "/share/pkgconfig"} +
                       environment + Words{"sh", "-ec", R"(cd "$0"; )" + script, app}};
    }
};

} // namespace builds
