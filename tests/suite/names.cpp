#include "suite/names.hpp"

#include "support/wait.hpp"

#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include <dlfcn.h>
#include <netdb.h>

namespace suite {

namespace {

struct NameRecord {
    std::vector<int> ports;
    std::chrono::milliseconds delay{};
    bool failing = false;
    int lookups = 0;
};

std::mutex names_mutex;
std::map<std::string, NameRecord> name_records;

/// Waits out the name's delay, and returns what is then known of it.
NameRecord look_up(const std::string& host) {
    const support::Stopwatch watch;
    std::unique_lock lock{names_mutex};
    NameRecord& record = name_records[host];
    ++record.lookups;
    while (watch.elapsed() < record.delay) {
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds{5});
        lock.lock();
    }
    return record;
}

} // namespace

Name::Name(std::vector<int> ports) {
    const std::lock_guard lock{names_mutex};
    host_ = "server" + std::to_string(name_records.size()) + ".test";
    name_records[host_].ports = std::move(ports);
}

Name::~Name() {
    lead_to({});
    delay({});
}

void Name::lead_to(std::vector<int> ports) {
    const std::lock_guard lock{names_mutex};
    name_records[host_].ports = std::move(ports);
}

void Name::delay(std::chrono::milliseconds delay) {
    const std::lock_guard lock{names_mutex};
    name_records[host_].delay = delay;
}

void Name::fail_lookups() {
    const std::lock_guard lock{names_mutex};
    name_records[host_].failing = true;
}

int Name::lookups() const {
    const std::lock_guard lock{names_mutex};
    return name_records[host_].lookups;
}

} // namespace suite

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
    if (host == nullptr || !std::string_view{host}.ends_with(".test") ||
        (hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0)) {
        return real(host, service, hints, found);
    }
    const suite::NameRecord record = suite::look_up(host);
    if (record.failing) {
        return EAI_AGAIN;
    }
    // The C library frees a list entry by entry, so lists of its own can be joined.
    *found = nullptr;
    addrinfo** end = found;
    for (const int port : record.ports) {
        if (real("127.0.0.1", std::to_string(port).c_str(), hints, end) == 0) {
            end = &(*end)->ai_next;
        }
    }
    return *found != nullptr ? 0 : EAI_NONAME;
}
