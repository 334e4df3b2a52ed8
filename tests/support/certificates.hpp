#pragma once

#include "support/process.hpp"

#include <string>

namespace support {

/// A throwaway authority, and one certificate from it that serves for servers and clients.
class Certificates {
public:
    /// `names` is the certificate's subjectAltName.
    explicit Certificates(const std::string& names = "DNS:localhost,IP:127.0.0.1");

    [[nodiscard]] std::string authority() const { return directory_ / "ca.crt"; }
    [[nodiscard]] std::string certificate() const { return directory_ / "leaf.crt"; }
    [[nodiscard]] std::string key() const { return directory_ / "leaf.key"; }

private:
    Scratch directory_;
};

} // namespace support
