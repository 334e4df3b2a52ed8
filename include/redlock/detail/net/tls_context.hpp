#pragma once

#include <redlock/detail/net/connection_config.hpp>
#include <redlock/detail/net/openssl.hpp>
#include <redlock/detail/os/fork.hpp>
#include <redlock/tls_options.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// Keeps OpenSSL from freeing its state at `exit`, when the I/O thread may be in a handshake and
/// global guards have yet to be released. The first use of OpenSSL in a process decides that.
inline bool keep_openssl_at_exit() noexcept {
    return ::OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1;
}

/// This is initialised before `main`, in which the program may use OpenSSL before it uses a Client.
inline const bool openssl_is_kept = keep_openssl_at_exit();

/// Reads the files that `options` names, or throws `std::invalid_argument`.
inline std::shared_ptr<SSL_CTX> load_tls_context(const TlsOptions& options) {
    const auto require = [](bool worked, const std::string& what) {
        if (!worked) {
            throw std::invalid_argument{"redlock: TLS: cannot use " + what + ": " +
                                        take_openssl_error()};
        }
    };
    require(keep_openssl_at_exit(), "OpenSSL"); // A global's constructor may come here first.
    std::shared_ptr<SSL_CTX> owner{::SSL_CTX_new(::TLS_client_method()), OpenSslDeleter{}};
    SSL_CTX* const context = owner.get();
    require(context != nullptr, "OpenSSL");
    ::SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
    ::SSL_CTX_ctrl(context, SSL_CTRL_MODE,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, nullptr);
    // OpenSSL would otherwise ask on the terminal for an encrypted key's pass phrase.
    ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
    if (options.cert_file.empty() && !options.key_file.empty()) {
        throw std::invalid_argument{"redlock: TLS: there is a key_file but no cert_file"};
    }
    if (!options.cert_file.empty()) {
        const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
        require(::SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) == 1,
                "cert_file " + in_quotes(options.cert_file));
        require(::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                    ::SSL_CTX_check_private_key(context) == 1,
                "the private key in " + in_quotes(key));
    }
    if (options.ca_file.empty()) {
        require(::SSL_CTX_set_default_verify_paths(context) == 1, "the system's authorities");
    } else {
        require(::SSL_CTX_load_verify_locations(context, options.ca_file.c_str(), nullptr) == 1,
                "ca_file " + in_quotes(options.ca_file));
    }
    return owner;
}

/// Gives each new connection the certificates as they now are on disk, or the last that could be
/// used while they are half written.
class OpenSsl final : public Encryption {
public:
    explicit OpenSsl(const TlsOptions& options)
        : options_{with_absolute_paths(options)}, first_{digest(), load_tls_context(options)} {}

    [[nodiscard]] bool verifies() const noexcept override { return options_.verify; }

    [[nodiscard]] std::unique_ptr<Stream> wrap(std::unique_ptr<Stream> socket,
                                               bool must_verify) const override {
        Latest& latest = latest_.get(first_);
        const std::lock_guard lock{latest.mutex};
        std::string remark;
        if (const auto now = digest(); now && now != latest.loaded.digest) {
            try {
                if (options_.ca_file.empty() && !system_ca_file_.empty()) {
                    // As a default, a damaged file would be taken for one without authorities.
                    load_tls_context({.ca_file = system_ca_file_});
                }
                latest.loaded = {now, load_tls_context(options_)};
            } catch (const std::invalid_argument& refusal) {
                remark =
                    std::string{"; the earlier files are still in use ("} + refusal.what() + ')';
            }
        }
        return std::make_unique<TlsStream>(*latest.loaded.context, std::move(socket),
                                           options_.server_name, options_.verify || must_verify,
                                           std::move(remark));
    }

private:
    struct Loaded {
        std::optional<std::size_t> digest;
        std::shared_ptr<SSL_CTX> context;
    };

    struct Latest {
        Loaded loaded;
        std::mutex mutex{};
    };

    /// A daemon changes its directory after it has started.
    static TlsOptions with_absolute_paths(TlsOptions options) {
        for (std::string* const path : {&options.ca_file, &options.cert_file, &options.key_file}) {
            std::error_code error;
            const std::filesystem::path whole = std::filesystem::absolute(*path, error);
            *path = path->empty() || error ? *path : whole.string();
        }
        return options;
    }

    /// The file of the system's authorities, if it has one. OpenSSL reads their directory by
    /// itself.
    static std::string system_ca_file() {
        const char* const chosen = std::getenv(::X509_get_default_cert_file_env());
        const char* const path = chosen != nullptr ? chosen : ::X509_get_default_cert_file();
        std::error_code error;
        return std::filesystem::exists(path, error) ? path : "";
    }

    /// A hash of what the files hold, since a renewal need not change their times or sizes. There
    /// is none if one of them is missing or empty, or is a pipe, which can be read only once.
    [[nodiscard]] std::optional<std::size_t> digest() const {
        std::ostringstream all;
        for (const std::string& path :
             {options_.ca_file.empty() ? system_ca_file_ : options_.ca_file, options_.cert_file,
              options_.key_file}) {
            std::error_code error;
            if (!path.empty() && !(std::filesystem::is_regular_file(path, error) &&
                                   all << std::ifstream{path}.rdbuf())) {
                return std::nullopt;
            }
        }
        return std::hash<std::string>{}(all.str());
    }

    const std::string system_ca_file_ = system_ca_file();
    const TlsOptions options_;
    const Loaded first_;
    mutable PerProcess<Latest> latest_;
};

} // namespace redlock::detail
