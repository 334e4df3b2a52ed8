#pragma once

#include <redlock/client_options.hpp>
#include <redlock/detail/net/address.hpp>
#include <redlock/detail/net/known_commands.hpp>
#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/os/helper_threads.hpp>
#include <redlock/detail/os/share.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace redlock::detail {

/// The seam that keeps OpenSSL out of every header but `tls.hpp`.
class Encryption {
public:
    Encryption() = default;
    Encryption(const Encryption&) = delete;
    Encryption& operator=(const Encryption&) = delete;
    virtual ~Encryption() = default;

    /// Whether its settings say to verify servers' certificates.
    [[nodiscard]] virtual bool verifies() const noexcept = 0;

    /// With `must_verify`, the certificate is verified whatever the settings say.
    [[nodiscard]] virtual std::unique_ptr<Stream> wrap(std::unique_ptr<Stream> socket,
                                                       bool must_verify) const = 0;
};

/// The user's code, which runs only on helper threads. The Client's plan keeps a reference for
/// longer than the I/O thread lives, so that thread never destroys it either.
using AskCredentials = std::shared_ptr<const std::function<Credentials()>>;
using MapAddress = std::shared_ptr<const std::function<std::string(const std::string&)>>;

/// What every new connection to a server needs, so that a reconnect restores all of it.
struct ConnectionConfig {
    Credentials login{};
    AskCredentials ask_credentials{}; ///< If set, it takes the place of `login`.
    std::string_view login_advice{};  ///< What to change if the login is refused.
    int database = 0;
    std::shared_ptr<const Encryption> encryption{};
    std::string_view tls_advice{}; ///< What to change if the server may disagree about TLS.
    bool must_verify = false;      ///< The URL insists that certificates are verified.
    Duration connect_timeout{};
    std::vector<Address> listed{}; ///< The URL's addresses. Any other has been announced.
    MapAddress map_address{};
    bool identify = false;      ///< Ask the server for its run id.
    bool lazy = false;          ///< The Client's constructor does not find out whether scripts run.
    bool expect_master = false; ///< Refuse a server that says that it is a replica.
    HelperThreads* helpers = nullptr;
    /// Shared by the servers that take each other's place, such as the nodes of a Cluster.
    std::shared_ptr<KnownCommands> commands{};

    /// A copy for one process, whose blocking calls go to `threads`.
    [[nodiscard]] ConnectionConfig with(HelperThreads& threads) const {
        ConnectionConfig copy = *this;
        copy.helpers = &threads;
        copy.commands = share<KnownCommands>();
        if (lazy) {
            copy.commands->note(OptionalCommand::eval, false); // So the first acquire finds out.
        }
        return copy;
    }
};

} // namespace redlock::detail
