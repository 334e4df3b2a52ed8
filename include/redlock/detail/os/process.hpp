#pragma once

#include <array>
#include <string>

#ifdef _WIN32
#include <redlock/detail/os/windows/api.hpp>
#else
#include <unistd.h>
#endif

namespace redlock::detail {

/// This process as "host:pid".
inline std::string process_name() {
    std::array<char, 257> host{};
#ifdef _WIN32
    win32::start_winsock();
    win32::gethostname(host.data(), static_cast<int>(host.size() - 1));
    const unsigned long id = win32::GetCurrentProcessId();
#else
    ::gethostname(host.data(), host.size() - 1);
    const pid_t id = ::getpid();
#endif
    return std::string{host.data()} + ':' + std::to_string(id);
}

} // namespace redlock::detail
