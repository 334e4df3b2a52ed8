// The C library's sockets, events and names, on the simulated network. Nothing here falls back on
// the real network: only descriptors that the simulation did not make go to the real calls.

#include "sim/os/network.hpp"
#include "sim/os/real.hpp"
#include "sim/report.hpp"

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sim {
namespace {

constexpr int first_descriptor = 1000;

bool is_simulated(int number) { return number >= first_descriptor && acting_thread() != nullptr; }

int fail_with(int error) {
    errno = error;
    return -1;
}

/// The start of each call.
struct SystemCall {
    SystemCall() { preempt(); }

    InLibrary outside{false};
};

Descriptor& descriptor(int number) {
    const auto found = this_process().descriptors.find(number);
    if (found == this_process().descriptors.end()) {
        violation("guest: a descriptor is used after it was closed", number);
    }
    return found->second;
}

/// Like the kernel, it gives out the lowest free number, so a stale one soon names another socket.
int add_descriptor(Descriptor added, bool closes_on_exec) {
    const bool from_library = InLibrary::flag();
    const SystemCall call;
    Process& process = this_process();
    if (from_library && !closes_on_exec) {
        violation("guest: a descriptor would stay open across exec");
    }
    if (now() < process.no_descriptors_until) {
        reached<"a descriptor is refused">();
        return fail_with(EMFILE);
    }
    int number = first_descriptor;
    while (process.descriptors.contains(number)) {
        ++number;
    }
    process.descriptors.emplace(number, std::move(added));
    return number;
}

int readiness(const Descriptor& open) {
    if (open.is_event) {
        return POLLOUT | (open.count > 0 ? POLLIN : 0);
    }
    const Connection* const connection = open.connection.get();
    if (connection == nullptr || connection->error != 0) {
        return POLLIN | POLLOUT | POLLHUP | POLLERR;
    }
    return (connection->established ? POLLOUT : 0) |
           (!connection->received.empty() || connection->ended ? POLLIN : 0) |
           (connection->ended ? POLLRDHUP : 0);
}

int count_ready(Process& process, std::span<pollfd> entries) {
    int count = 0;
    for (pollfd& entry : entries) {
        const auto found = process.descriptors.find(entry.fd);
        const int events = found != process.descriptors.end()
                               ? readiness(found->second) & (entry.events | POLLHUP | POLLERR)
                           : entry.fd >= 0 ? POLLNVAL
                                           : 0;
        entry.revents = static_cast<short>(events);
        count += events != 0 ? 1 : 0;
    }
    return count;
}

/// As `poll`. A signal may interrupt a thread that does not block it.
int await_ready(std::span<pollfd> entries, Duration timeout) {
    Process& process = this_process();
    const bool interrupted = !acting_thread()->of_library && sometimes("signals", 10);
    const Duration longest = interrupted ? up_to(std::min<Duration>(timeout, 50ms)) : timeout;
    if (timeout > 0s) {
        wait(
            &process.descriptors, [&] { return count_ready(process, entries) > 0; },
            now() + longest);
    }
    const int count = count_ready(process, entries);
    return count == 0 && interrupted && timeout > 0s ? fail_with(EINTR) : count;
}

ssize_t receive(int number, void* buffer, std::size_t size, int flags) {
    pollfd entry{number, POLLIN, 0};
    const Descriptor open = descriptor(number);
    const bool blocks = open.blocking && (flags & MSG_DONTWAIT) == 0;
    if (const int ready = await_ready({&entry, 1}, blocks ? open.read_timeout : 0s); ready <= 0) {
        return ready < 0 ? -1 : fail_with(EAGAIN);
    }
    if (open.is_event) {
        std::memcpy(buffer, &descriptor(number).count, sizeof open.count);
        descriptor(number).count = 0;
        return sizeof open.count;
    }
    std::string& received = open.connection->received;
    if (received.empty()) {
        return open.connection->error != 0 ? fail_with(open.connection->error) : 0;
    }
    size = std::min(size, received.size());
    size = sometimes("short reads", 6) ? 1 + roll(size) : size;
    received.copy(static_cast<char*>(buffer), size);
    received.erase(0, (flags & MSG_PEEK) != 0 ? 0 : size);
    return static_cast<ssize_t>(size);
}

ssize_t transmit(int number, const void* buffer, std::size_t size) {
    Descriptor& open = descriptor(number);
    if (open.is_event) {
        ++open.count;
        wake_all(&this_process().descriptors);
        return static_cast<ssize_t>(size);
    }
    if (open.connection->error != 0 || !open.connection->established) {
        return fail_with(open.connection->error != 0 ? EPIPE : EAGAIN);
    }
    size = size > 0 && sometimes("short writes", 6) ? 1 + roll(size) : size;
    network.send(open.connection, {static_cast<const char*>(buffer), size});
    return static_cast<ssize_t>(size);
}

/// A lookup of a name that is not an address. It takes a while, and then the answer is read.
int look_up(const std::string& name, std::vector<ServerId>& found) {
    Process& process = this_process();
    const bool slow = now() < network.names_slow_until;
    reached<"a name lookup is slow">(slow);
    process.begin(Excuse::helpers);
    ++process.threads_in_user_code;
    sleep(slow ? network.names_slow_until - now() : up_to(network.latency));
    --process.threads_in_user_code;
    process.end(Excuse::helpers);
    if (now() < network.names_fail_until) {
        return one_of({EAI_AGAIN, EAI_NONAME});
    }
    found = network.names[name];
    return found.empty() ? EAI_NONAME : 0;
}

struct AddressEntry {
    addrinfo info;
    sockaddr_in address;
};

constexpr std::uint32_t first_address = 0x0a000001; // 10.0.0.1

} // namespace
} // namespace sim

using namespace sim;

extern "C" {

int socket(int /*family*/, int type, int /*protocol*/) noexcept {
    return add_descriptor({.blocking = (type & SOCK_NONBLOCK) == 0}, (type & SOCK_CLOEXEC) != 0);
}

int eventfd(unsigned count, int flags) noexcept {
    return add_descriptor(
        {.is_event = true, .blocking = (flags & EFD_NONBLOCK) == 0, .count = count},
        (flags & EFD_CLOEXEC) != 0);
}

int connect(int number, const sockaddr* address, socklen_t /*size*/) {
    const SystemCall call;
    Descriptor& open = descriptor(number);
    if (open.connection) {
        const int error = open.connection->error;
        return fail_with(error != 0 ? error : open.connection->established ? EISCONN : EALREADY);
    }
    sockaddr_in target{};
    std::memcpy(&target, address, sizeof target);
    open.connection = network.open(this_process(), ntohl(target.sin_addr.s_addr) - first_address);
    return fail_with(EINPROGRESS);
}

int close(int number) {
    if (!is_simulated(number)) {
        return REAL(close)(number);
    }
    const SystemCall call;
    if (const std::shared_ptr<Connection> connection = descriptor(number).connection) {
        network.close(connection);
    }
    this_process().descriptors.erase(number);
    return 0;
}

int poll(pollfd* entries, nfds_t count, int milliseconds) {
    const SystemCall call;
    return await_ready({entries, count}, milliseconds < 0 ? never : milliseconds * 1ms);
}

ssize_t recv(int number, void* buffer, std::size_t size, int flags) {
    const SystemCall call;
    return receive(number, buffer, size, flags);
}

ssize_t read(int number, void* buffer, std::size_t size) {
    return is_simulated(number) ? recv(number, buffer, size, 0) : REAL(read)(number, buffer, size);
}

ssize_t send(int number, const void* buffer, std::size_t size, int flags) {
    const bool from_library = InLibrary::flag();
    const SystemCall call;
    if (from_library && (flags & MSG_NOSIGNAL) == 0) {
        violation("guest: a write could raise SIGPIPE");
    }
    return transmit(number, buffer, size);
}

ssize_t write(int number, const void* buffer, std::size_t size) {
    if (!is_simulated(number)) {
        return REAL(write)(number, buffer, size);
    }
    const SystemCall call;
    return transmit(number, buffer, size);
}

int fcntl(int number, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    const long argument = va_arg(arguments, long);
    va_end(arguments);
    if (!is_simulated(number)) {
        return REAL(fcntl)(number, command, argument);
    }
    const SystemCall call;
    Descriptor& open = descriptor(number);
    if (command == F_SETFL) {
        open.blocking = (argument & O_NONBLOCK) == 0;
    }
    return command == F_GETFL && !open.blocking ? O_NONBLOCK : 0;
}

int setsockopt(int number, int level, int name, const void* value, socklen_t /*size*/) noexcept {
    const SystemCall call;
    Descriptor& open = descriptor(number);
    if (level == SOL_SOCKET && name == SO_RCVTIMEO) {
        const auto* const time = static_cast<const timeval*>(value);
        const Duration timeout = time->tv_sec * 1s + time->tv_usec * 1us;
        open.read_timeout = timeout > 0s ? timeout : never;
    }
    return 0;
}

int getsockopt(int number, int level, int name, void* value, socklen_t* /*size*/) noexcept {
    const SystemCall call;
    if (level != SOL_SOCKET || name != SO_ERROR) {
        violation("simulation: it does not know this socket option", name);
    }
    *static_cast<int*>(value) = descriptor(number).connection->error;
    return 0;
}

int getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** result) {
    const SystemCall call;
    std::vector<ServerId> found;
    if (in_addr numeric{}; ::inet_pton(AF_INET, host, &numeric) == 1) {
        found = {ntohl(numeric.s_addr) - first_address};
    } else if ((hints->ai_flags & AI_NUMERICHOST) != 0) {
        return EAI_NONAME;
    } else if (const int error = look_up(host, found); error != 0) {
        return error;
    }
    for (const ServerId server : found) {
        auto* const entry = new AddressEntry{};
        entry->address.sin_family = AF_INET;
        entry->address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(port)));
        entry->address.sin_addr.s_addr = htonl(first_address + static_cast<std::uint32_t>(server));
        entry->info.ai_family = AF_INET;
        entry->info.ai_socktype = SOCK_STREAM;
        entry->info.ai_addrlen = sizeof entry->address;
        entry->info.ai_addr = reinterpret_cast<sockaddr*>(&entry->address);
        *result = &entry->info;
        result = &entry->info.ai_next;
    }
    return 0;
}

void freeaddrinfo(addrinfo* entry) noexcept {
    while (entry != nullptr) {
        delete reinterpret_cast<AddressEntry*>(std::exchange(entry, entry->ai_next));
    }
}

} // extern "C"
