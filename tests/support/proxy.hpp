#pragma once

#include "support/port.hpp"

#include <chrono>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace support {

/// A loopback relay in front of one server that can delay, drop or cut either direction.
class Proxy {
public:
    enum class Direction { requests, replies, both };

    enum class Flow {
        pass,
        stall, ///< Kept, and delivered once the flow passes again.
        drop,  ///< Never delivered. A connection that has lost bytes stays silent that way.
    };

    /// What happens to the connection of one chosen request.
    enum class Mishap {
        none,         ///< Nothing: `sprung` only tells that it came.
        hold_up,      ///< Its requests are kept until `let_through`.
        cut_before,   ///< Closed, and the request is not delivered.
        cut_after,    ///< The request is delivered; it is closed in place of the reply.
        lose_replies, ///< Requests go on being delivered; no reply is.
        go_silent,    ///< The request is delivered; nothing more is, either way.
    };

    explicit Proxy(int server_port);
    Proxy(const Proxy&) = delete;
    Proxy& operator=(const Proxy&) = delete;
    ~Proxy();

    [[nodiscard]] int port() const { return port_.number(); }
    [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port()); }
    [[nodiscard]] std::string url() const { return "redis://" + address(); }

    void set(Direction direction, Flow flow);
    /// Applies to each direction named, so `both` adds twice this to a round trip.
    void delay(Direction direction, std::chrono::microseconds delay);
    /// Keeps the first bytes of each new connection for this long, as a slow handshake would.
    void delay_openings(std::chrono::microseconds delay);
    /// New connections go to this port, and the present ones stay where they are.
    void lead_to(int server_port);
    /// New connections go to the server and to this port in turn, as through a load balancer.
    void alternate_with(int server_port);
    /// Closes every connection.
    void cut();
    /// While true, new connections are closed at once.
    void refuse(bool refusing);
    /// Makes the present connections silent for good, or those of them that have sent `text`.
    void silence(const std::string& text = {});
    /// Arranges a mishap for the next request that contains `text`.
    void on_request(const std::string& text, Mishap mishap);
    void let_through();
    /// Keeps the next request that contains `text` from the server, and answers it with the bytes
    /// of `reply`, followed by those of `filler` again and again. With a `span`, it does so to
    /// every such request for that long.
    void answer(const std::string& text, const std::string& reply, const std::string& filler = {},
                std::chrono::milliseconds span = {});
    /// The bytes of the request that `answer` kept.
    [[nodiscard]] std::string kept();
    /// Whether that mishap has happened.
    [[nodiscard]] bool sprung();

private:
    using Clock = std::chrono::steady_clock;

    struct Chunk {
        Clock::time_point due;
        std::string bytes; ///< Empty: the sender has closed.
    };

    /// One direction of one connection.
    struct Half {
        int from = -1;
        int to = -1;
        std::deque<Chunk> queue{};
        bool ended = false;
        bool silent = false;
        bool cut_at_data = false;
        bool held_up = false;
        std::string filler{};
    };

    struct Link {
        Half requests;
        Half replies;
        std::string opening{}; ///< The first bytes that the client sent.
        bool closed = false;
    };

    struct Setting {
        Flow flow = Flow::pass;
        std::chrono::microseconds delay{};
    };

    struct Trap {
        std::string text;
        Mishap mishap;
        std::string reply{};
        std::string filler{};
        Clock::time_point until{}; ///< If set, it springs again and again until then.
    };

    template <class Change> void change(Change apply);
    void run();
    void accept();
    void read(Link& link, Half& half, const Setting& setting);
    void spring(Link& link, const std::string& bytes);
    static void write(Link& link, Half& half, const Setting& setting);

    Port port_;
    int server_port_;
    int other_port_ = 0;
    int listener_;
    int wake_;

    std::mutex mutex_;
    std::list<Link> links_;
    Setting requests_;
    Setting replies_;
    std::chrono::microseconds opening_delay_{};
    std::optional<Trap> trap_;
    std::string kept_;
    bool refusing_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace support
