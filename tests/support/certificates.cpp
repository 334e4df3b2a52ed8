#include "support/certificates.hpp"

#include <stdexcept>
#include <vector>

namespace support {

Certificates::Certificates(const std::string& names) {
    const auto issue = [this](const std::vector<std::string>& particulars) {
        std::vector<std::string> command{
            "openssl", "req",     "-x509", "-nodes",   "-days",
            "2",       "-newkey", "ec",    "-pkeyopt", "ec_paramgen_curve:P-256"};
        command.insert(command.end(), particulars.begin(), particulars.end());
        if (Process{command, directory_ / "log"}.wait() != 0) {
            throw std::runtime_error{"openssl failed: " + read_file(directory_ / "log")};
        }
    };
    issue({"-subj", "/CN=test authority", "-keyout", directory_ / "ca.key", "-out", authority()});
    issue({"-subj", "/CN=test", "-keyout", key(), "-out", certificate(), "-CA", authority(),
           "-CAkey", directory_ / "ca.key", "-addext", "subjectAltName=" + names, "-addext",
           "basicConstraints=CA:FALSE"});
}

} // namespace support
