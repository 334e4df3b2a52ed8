#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/once.hpp>
#include <redlock/tls_options.hpp>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

struct OpenSslDeleter {
    void operator()(BIO_METHOD* method) const noexcept { ::BIO_meth_free(method); }
    void operator()(SSL* session) const noexcept { ::SSL_free(session); }
    void operator()(SSL_CTX* context) const noexcept { ::SSL_CTX_free(context); }
};

/// The first error on this thread's OpenSSL queue, which is left empty.
inline std::string take_openssl_error() {
    const unsigned long code = ::ERR_get_error();
    ::ERR_clear_error();
    if (ERR_GET_LIB(code) == ERR_LIB_SYS) {
        return std::generic_category().message(ERR_GET_REASON(code));
    }
    const char* const reason = ::ERR_reason_error_string(code);
    return reason != nullptr ? reason : "unknown error";
}

/// TLS over another stream. OpenSSL's own socket I/O would raise SIGPIPE, so it gets a BIO that
/// calls the inner stream.
class TlsStream final : public Stream {
public:
    TlsStream(SSL_CTX& context, std::unique_ptr<Stream> inner, const std::string& host)
        : inner_{std::move(inner)}, session_{::SSL_new(&context)} {
        BIO* const bio = session_ ? ::BIO_new(bio_method()) : nullptr;
        if (bio == nullptr) {
            throw std::bad_alloc{};
        }
        ::BIO_set_data(bio, this);
        ::BIO_set_init(bio, 1);
        ::SSL_set_bio(session_.get(), bio, bio);
        X509_VERIFY_PARAM* const check = ::SSL_get0_param(session_.get());
        // An address is checked against the certificate's addresses, and is not sent as SNI.
        if (::X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str()) != 1) {
            ::X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
            if (::X509_VERIFY_PARAM_set1_host(check, host.data(), host.size()) != 1) {
                transport_ = {Cause::credentials, "TLS: the host's name cannot be verified"};
            }
            ::SSL_ctrl(session_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                       const_cast<char*>(host.c_str()));
        }
    }

    [[nodiscard]] int descriptor() const noexcept override { return inner_->descriptor(); }
    [[nodiscard]] redisReader& parser() noexcept override { return inner_->parser(); }

    Io establish() override {
        if (transport_) {
            return {.fault = transport_};
        }
        if (!connected_) {
            Io io = inner_->establish();
            if (io.wants != 0 || io.fault) {
                return io;
            }
            connected_ = true;
        }
        ::ERR_clear_error();
        return outcome(::SSL_connect(session_.get()), 0);
    }

    [[nodiscard]] std::string awaited() const override {
        return connected_ ? "TLS handshake" : inner_->awaited();
    }

    Io write(std::string_view bytes) override {
        std::size_t count = 0;
        ::ERR_clear_error();
        const int status = ::SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count);
        Io io = outcome(status, count);
        if (char byte = 0; io.fault) {
            // A server that refuses our certificate says so and closes before our first write.
            Io last_words = read(&byte, 1);
            return last_words.fault.cause == Cause::credentials ? last_words : io;
        }
        return io;
    }

    Io read(char* buffer, std::size_t size) override {
        std::size_t count = 0;
        ::ERR_clear_error();
        const int status = ::SSL_read_ex(session_.get(), buffer, size, &count);
        return outcome(status, count);
    }

private:
    Io outcome(int status, std::size_t count) {
        const int error = status == 1 ? SSL_ERROR_NONE : ::SSL_get_error(session_.get(), status);
        switch (error) {
        case SSL_ERROR_NONE: return {.bytes = count};
        case SSL_ERROR_WANT_READ: return {.wants = POLLIN};
        case SSL_ERROR_WANT_WRITE: return {.wants = POLLOUT};
        case SSL_ERROR_SSL: return {.fault = protocol_fault()};
        default: ::ERR_clear_error(); return transport_ ? Io{.fault = transport_} : closed();
        }
    }

    [[nodiscard]] Fault protocol_fault() const {
        const std::string reason = take_openssl_error();
        if (contains(reason, "certificate verify failed")) {
            const long verdict = ::SSL_get_verify_result(session_.get());
            return {Cause::credentials, std::string{"TLS: the server's certificate is refused: "} +
                                            ::X509_verify_cert_error_string(verdict)};
        }
        const bool refused = contains(reason, "alert") &&
                             (contains(reason, "certificate") || contains(reason, "unknown ca") ||
                              contains(reason, "handshake failure"));
        return {refused ? Cause::credentials : Cause::broken, "TLS: " + reason};
    }

    /// Turns a step on the inner stream into what a BIO returns.
    static int relay(BIO* bio, Io io, std::size_t* count, int direction) noexcept {
        ::BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
        if (io.wants != 0) {
            ::BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
        }
        owner(bio).transport_ = std::move(io.fault);
        *count = io.bytes;
        return io.bytes > 0 ? 1 : 0;
    }

    static TlsStream& owner(BIO* bio) noexcept {
        return *static_cast<TlsStream*>(::BIO_get_data(bio));
    }

    static const BIO_METHOD* bio_method() {
        static constinit Once<std::unique_ptr<BIO_METHOD, OpenSslDeleter>> method;
        const auto make = [] {
            BIO_METHOD* const made = ::BIO_meth_new(BIO_TYPE_SOURCE_SINK, "redlock");
            if (made == nullptr) {
                throw std::bad_alloc{};
            }
            ::BIO_meth_set_write_ex(made, [](BIO* bio, const char* bytes, std::size_t size,
                                             std::size_t* count) {
                return relay(bio, owner(bio).inner_->write({bytes, size}), count, BIO_FLAGS_WRITE);
            });
            ::BIO_meth_set_read_ex(
                made, [](BIO* bio, char* buffer, std::size_t size, std::size_t* count) {
                    return relay(bio, owner(bio).inner_->read(buffer, size), count, BIO_FLAGS_READ);
                });
            ::BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) {
                return command == BIO_CTRL_FLUSH ? 1L : 0L;
            });
            return made;
        };
        return method.get(make).get();
    }

    std::unique_ptr<Stream> inner_;
    std::unique_ptr<SSL, OpenSslDeleter> session_;
    Fault transport_;
    bool connected_ = false;
};

class OpenSsl final : public Encryption {
public:
    explicit OpenSsl(const TlsOptions& options) : server_name_{options.server_name} {
        SSL_CTX* const context = context_.get();
        require(context != nullptr, "OpenSSL");
        ::SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
        ::SSL_CTX_ctrl(context, SSL_CTRL_MODE,
                       SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER,
                       nullptr);
        ::SSL_CTX_set_verify(context, options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
        // OpenSSL would otherwise ask on the terminal for an encrypted key's pass phrase.
        ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
        if (options.ca_file.empty()) {
            require(::SSL_CTX_set_default_verify_paths(context) == 1, "the system's authorities");
        } else {
            require(::SSL_CTX_load_verify_locations(context, options.ca_file.c_str(), nullptr) == 1,
                    "ca_file " + in_quotes(options.ca_file));
        }
        if (options.cert_file.empty() && !options.key_file.empty()) {
            throw std::invalid_argument{"redlock: TLS: there is a key_file but no cert_file"};
        }
        if (!options.cert_file.empty()) {
            const std::string& key =
                options.key_file.empty() ? options.cert_file : options.key_file;
            require(::SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) == 1,
                    "cert_file " + in_quotes(options.cert_file));
            require(::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                        ::SSL_CTX_check_private_key(context) == 1,
                    "the private key in " + in_quotes(key));
        }
    }

    [[nodiscard]] std::unique_ptr<Stream> wrap(std::unique_ptr<Stream> socket,
                                               const std::string& host) const override {
        return std::make_unique<TlsStream>(*context_, std::move(socket),
                                           server_name_.empty() ? host : server_name_);
    }

private:
    static void require(bool worked, const std::string& what) {
        if (!worked) {
            throw std::invalid_argument{"redlock: TLS: cannot use " + what + ": " +
                                        take_openssl_error()};
        }
    }

    std::unique_ptr<SSL_CTX, OpenSslDeleter> context_{::SSL_CTX_new(::TLS_client_method())};
    std::string server_name_;
};

} // namespace redlock::detail
