#pragma once

#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/once.hpp>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

struct OpenSslDeleter {
    void operator()(BIO_METHOD* method) const noexcept { ::BIO_meth_free(method); }
    void operator()(SSL* session) const noexcept { ::SSL_free(session); }
    void operator()(SSL_CTX* context) const noexcept { ::SSL_CTX_free(context); }
    void operator()(X509_STORE* store) const noexcept { ::X509_STORE_free(store); }
    void operator()(X509_STORE_CTX* check) const noexcept { ::X509_STORE_CTX_free(check); }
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
    /// `server_name`, unless it is empty, takes the place of the inner stream's `peer_names`.
    /// `remark` is added to the message if either side refuses the other's certificate.
    TlsStream(SSL_CTX& context, std::unique_ptr<Stream> inner, const std::string& server_name,
              bool verify, std::string remark)
        : inner_{std::move(inner)}, session_{::SSL_new(&context)}, remark_{std::move(remark)} {
        BIO* const bio = session_ ? ::BIO_new(bio_method()) : nullptr;
        if (bio == nullptr) {
            throw std::bad_alloc{};
        }
        ::BIO_set_data(bio, this);
        ::BIO_set_init(bio, 1);
        ::SSL_set_bio(session_.get(), bio, bio);
        ::SSL_set_verify(session_.get(), verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, &check_names);
        if (!server_name.empty()) {
            names_.push_back(server_name);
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
            name_the_server();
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
    static bool is_address(const std::string& host) noexcept {
        ASN1_OCTET_STRING* const address = ::a2i_IPADDRESS(host.c_str());
        ::ASN1_OCTET_STRING_free(address);
        return address != nullptr;
    }

    /// Sends the first of the names as SNI, which must not be an address.
    void name_the_server() {
        if (names_.empty()) {
            names_ = inner_->peer_names();
        }
        // A final dot is for the resolver. SNI never has one, and certificates hardly ever.
        for (std::size_t index = 0, count = names_.size(); index < count; ++index) {
            if (std::string& host = names_[index]; host.size() > 1 && host.back() == '.') {
                names_.push_back(std::exchange(host, host.substr(0, host.size() - 1)));
            }
        }
        const auto name = std::find_if_not(names_.begin(), names_.end(), is_address);
        if (name != names_.end()) {
            ::SSL_ctrl(session_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                       name->data());
        }
    }

    /// Whether `certificate` is for `name`. OpenSSL compares names only as part of a verification,
    /// so this verifies the certificate with itself as the authority.
    static bool lists(X509* certificate, const std::string& name) noexcept {
        const std::unique_ptr<X509_STORE, OpenSslDeleter> store{::X509_STORE_new()};
        const std::unique_ptr<X509_STORE_CTX, OpenSslDeleter> check{::X509_STORE_CTX_new()};
        // An empty name would turn the comparison off.
        if (name.empty() || !store || !check ||
            ::X509_STORE_add_cert(store.get(), certificate) != 1 ||
            ::X509_STORE_CTX_init(check.get(), store.get(), certificate, nullptr) != 1) {
            return false;
        }
        X509_VERIFY_PARAM* const demands = ::X509_STORE_CTX_get0_param(check.get());
        ::X509_VERIFY_PARAM_set_flags(demands,
                                      X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
        ::X509_VERIFY_PARAM_set_hostflags(demands, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        ::ERR_set_mark();
        const int set = is_address(name)
                            ? ::X509_VERIFY_PARAM_set1_ip_asc(demands, name.c_str())
                            : ::X509_VERIFY_PARAM_set1_host(demands, name.data(), name.size());
        const bool listed = set == 1 && ::X509_verify_cert(check.get()) == 1;
        ::ERR_pop_to_mark();
        return listed;
    }

    /// OpenSSL calls this for each certificate of the chain, with its own verdict. It can itself
    /// demand a name and an address, but not one or the other.
    static int check_names(int trusted, X509_STORE_CTX* chain) noexcept {
        if (trusted != 1 || ::X509_STORE_CTX_get_error_depth(chain) != 0) {
            return trusted;
        }
        const auto* const session = static_cast<const SSL*>(
            ::X509_STORE_CTX_get_ex_data(chain, ::SSL_get_ex_data_X509_STORE_CTX_idx()));
        const std::vector<std::string>& names = owner(::SSL_get_rbio(session)).names_;
        X509* const certificate = ::X509_STORE_CTX_get_current_cert(chain);
        for (const std::string& name : names) {
            if (lists(certificate, name)) {
                return 1;
            }
        }
        const bool addresses = std::all_of(names.begin(), names.end(), is_address);
        ::X509_STORE_CTX_set_error(chain, addresses ? X509_V_ERR_IP_ADDRESS_MISMATCH
                                                    : X509_V_ERR_HOSTNAME_MISMATCH);
        return 0;
    }

    Io outcome(int status, std::size_t count) {
        const int error = status == 1 ? SSL_ERROR_NONE : ::SSL_get_error(session_.get(), status);
        switch (error) {
        case SSL_ERROR_NONE: return {.bytes = count};
        case SSL_ERROR_WANT_READ: return {.wants = poll_in};
        case SSL_ERROR_WANT_WRITE: return {.wants = poll_out};
        case SSL_ERROR_SSL: return {.fault = protocol_fault()};
        default: ::ERR_clear_error(); return transport_ ? Io{.fault = transport_} : closed();
        }
    }

    [[nodiscard]] Fault protocol_fault() const {
        const std::string reason = take_openssl_error();
        if (contains(reason, "certificate verify failed")) {
            const long verdict = ::SSL_get_verify_result(session_.get());
            return {Cause::credentials, std::string{"TLS: the server's certificate is refused: "} +
                                            ::X509_verify_cert_error_string(verdict) + " (" +
                                            advice_on(verdict) + ')' + remark_};
        }
        if (contains(reason, "alert") &&
            (contains(reason, "certificate") || contains(reason, "unknown ca") ||
             contains(reason, "handshake failure"))) {
            return {Cause::credentials, "TLS: " + reason +
                                            " (the server may want a client certificate that it "
                                            "trusts, as TlsOptions::cert_file)" +
                                            remark_};
        }
        return {Cause::broken, "TLS: " + reason};
    }

    static const char* advice_on(long verdict) noexcept {
        switch (verdict) {
        case X509_V_ERR_IP_ADDRESS_MISMATCH:
        case X509_V_ERR_HOSTNAME_MISMATCH:
            return "give the name that it lists as TlsOptions::server_name";
        case X509_V_ERR_CERT_HAS_EXPIRED:
        case X509_V_ERR_CERT_NOT_YET_VALID: return "renew it, or correct this host's clock";
        default: return "TlsOptions::ca_file names the authority to trust";
        }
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
    std::string remark_;
    std::vector<std::string> names_; ///< The certificate must list one of these.
    Fault transport_;
    bool connected_ = false;
};

} // namespace redlock::detail
