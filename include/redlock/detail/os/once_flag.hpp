#pragma once

#ifdef _WIN32
#include <mutex>
#else
#include <pthread.h>
#endif

namespace redlock::detail {

/// Runs a function once. Unlike the guard of a function's static, a fork cannot catch it locked.
class OnceFlag {
public:
#ifdef _WIN32
    void run(void (*function)()) noexcept { std::call_once(flag_, function); }

private:
    std::once_flag flag_;
#else
    void run(void (*function)()) noexcept { ::pthread_once(&flag_, function); }

private:
    pthread_once_t flag_ = PTHREAD_ONCE_INIT;
#endif
};

} // namespace redlock::detail
