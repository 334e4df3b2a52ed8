#pragma once

#include <redlock/detail/net/connection.hpp>
#include <redlock/detail/net/connection_observer.hpp>
#include <redlock/detail/net/endpoint.hpp>

#include <string>
#include <utility>

namespace redlock::detail {

/// Tells an `Endpoint` and the Client's observer what one connection finds out, and reads that
/// connection's faults in the light of what the others have found.
template <class = void> class EndpointReport final : public ConnectionListener {
public:
    /// `observer` may be null. A `replacement` takes the place of a connection that was lost.
    EndpointReport(Node node, Pipeline& pipeline, ConnectionObserver* observer,
                   bool replacement) noexcept
        : node_{std::move(node)}, pipeline_{pipeline}, observer_{observer}, replacement_{
                                                                                replacement} {}
    EndpointReport(const EndpointReport&) = delete;
    EndpointReport& operator=(const EndpointReport&) = delete;
    ~EndpointReport() override {
        set_stage(Stage::ended);
        if (counted_) {
            --observer_->open;
        }
    }

    /// `connection` must be a Client's.
    static EndpointReport& of(Connection& connection) noexcept {
        return static_cast<EndpointReport&>(*connection.pipeline().listener());
    }

    [[nodiscard]] bool answered() const noexcept { return stage_ == Stage::answered; }

    void on_open() noexcept override {
        if (observer_ != nullptr) {
            counted_ = true;
            ++observer_->open;
            observer_->reconnects += replacement_ ? 1 : 0;
            observer_->on_connection(ConnectionEvent::Kind::made, node_->name, {});
        }
    }

    void on_end(const Fault& fault) noexcept override {
        if (observer_ != nullptr) {
            observer_->open -= counted_ ? 1 : 0;
            observer_->on_connection(std::exchange(counted_, false)
                                         ? ConnectionEvent::Kind::lost
                                         : ConnectionEvent::Kind::refused,
                                     node_->name, fault.text);
        }
    }

    void on_reply(Fault& fault, bool writes) override {
        if (fault.cause == Cause::credentials || fault.cause == Cause::full) {
            on_turned_away(fault);
            return;
        }
        if (stage_ == Stage::new_connection) {
            node_->state.note_answer(pipeline_.made_at());
            set_stage(Stage::answered);
        }
        if (fault.cause == Cause::read_only) {
            on_read_only(fault);
        } else if (fault.cause == Cause::redirect && node_->config.identify) {
            fault.text += " (it is a node of a Cluster, and a quorum needs independent servers)";
        } else if (writes && !fault) {
            node_->state.note_write();
        }
    }

    void on_no_reply(Fault& fault) const override {
        advise_on_tls(fault);
        const bool has_another =
            node_->idle.working > 0 || (shared_ && node_->shared_connections > 0);
        if (fault.cause == Cause::credentials && has_another) {
            fault.cause = Cause::unready; // The next try can use a connection that is logged in.
        } else if (node_->announced && !node_->state.has_answered() &&
                   (fault.cause == Cause::broken || fault.cause == Cause::timed_out)) {
            advise(fault, "the deployment announced this address; if it cannot be reached from "
                          "here, set ClientOptions::direct or ClientOptions::map_address");
        } else if (node_->config.identify && !node_->state.has_answered() &&
                   fault.cause == Cause::broken && pipeline_.phase() == Pipeline::Phase::greeting) {
            advise(fault, "if this is a proxy that refuses INFO, set ClientOptions::direct");
        }
    }

    /// The connection is being given up.
    void on_close() {
        const Stage stage = stage_;
        set_stage(Stage::ended);
        const Time dialled = pipeline_.made_at();
        // A connection that drains has missed a deadline, or is outdated.
        Fault fault = pipeline_.fault() ? pipeline_.fault() : Fault{Cause::timed_out};
        if (stage == Stage::ended || node_->state.outdated(dialled)) {
            return;
        }
        if (stage == Stage::answered) {
            node_->resolver->expire();
            node_->state.note_loss(fault, dialled, Clock::now());
        } else if (pipeline_.phase() == Pipeline::Phase::preparing) {
            // The user's callback is at fault, and the server is not to be backed off from.
            node_->state.note_refusal({Cause::credentials}, dialled, Clock::now());
        } else if (fault.cause == Cause::timed_out) {
            node_->resolver->pass_over();
        } else {
            node_->resolver->pass_over();
            if (fault.transient()) {
                on_no_reply(fault); // Calls get this fault during the backoff.
            }
            node_->state.note_refusal(fault, dialled, Clock::now());
        }
    }

private:
    enum class Stage { new_connection, answered, ended };

    void set_stage(Stage stage) noexcept {
        std::atomic<int>& count = shared_ ? node_->shared_connections : node_->idle.working;
        count += (stage == Stage::answered ? 1 : 0) - (answered() ? 1 : 0);
        stage_ = stage;
    }

    static void advise(Fault& fault, std::string_view advice) {
        if (!contains(fault.text, advice)) {
            fault.text += " (" + std::string{advice} + ')';
        }
    }

    /// When only one side speaks TLS, the server accepts the connection, and then hangs up, stays
    /// silent or sends what cannot be parsed.
    void advise_on_tls(Fault& fault) const {
        const ConnectionConfig& config = node_->config;
        const bool accepted =
            config.encryption
                ? pipeline_.phase() == Pipeline::Phase::connecting && contains(fault.text, "TLS")
                : pipeline_.phase() >= Pipeline::Phase::greeting;
        const bool unanswered = fault.cause == Cause::other ? contains(fault.text, "Redis protocol")
                                                            : (fault.cause == Cause::broken ||
                                                               fault.cause == Cause::timed_out) &&
                                                                  pipeline_.heard_at() == Time{};
        if (accepted && unanswered && node_->address.port != 0 && !node_->state.has_answered()) {
            advise(fault, config.tls_advice);
        }
    }

    /// A connection that needs no greeting hears that it is unwelcome in reply to a request.
    void on_turned_away(Fault& fault) {
        if (answered()) {
            fault.cause = Cause::broken; // Its login has expired, and a new one may be accepted.
        } else if (fault.cause == Cause::credentials) {
            fault.text += " (" + std::string{node_->config.login_advice} + ')';
        }
        pipeline_.fail(fault);
        on_no_reply(fault);
    }

    void on_read_only(Fault& fault) {
        if (node_->state.note_read_only(pipeline_.made_at(), Clock::now())) {
            node_->resolver->pass_over();
        }
        if (node_->state.has_taken_a_write()) {
            fault.cause = Cause::unready;
            fault.text += " (it was the primary, and its name has yet to lead to the next)";
        } else if (!node_->announced) {
            fault.text += " (the URL must name the primary)";
        }
    }

    Node node_;
    Pipeline& pipeline_;
    ConnectionObserver* observer_;
    Stage stage_ = Stage::new_connection;
    bool shared_ = pipeline_.users() == Pipeline::Users::many;
    bool replacement_;
    bool counted_ = false; ///< The observer counts it as open.
};

} // namespace redlock::detail
