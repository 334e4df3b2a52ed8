#pragma once

#include <redlock/client_options.hpp>

#include <string>
#include <vector>

namespace cli {

/// The password of --password-file. A job can outlive a password, so each new connection reads the
/// file again.
class PasswordFile {
public:
    /// Reads the file. Throws `std::invalid_argument` with the cause.
    explicit PasswordFile(std::string path);

    /// Makes a Client of `urls` log in with this password, as the user that they name.
    void apply(redlock::ClientOptions& options, const std::vector<std::string>& urls) const;

private:
    std::string path_;
    std::string first_; ///< What the file held at the start.
};

} // namespace cli
