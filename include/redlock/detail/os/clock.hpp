#pragma once

#include <chrono>
#include <ctime>

#ifdef _WIN32
#include <redlock/detail/os/windows/api.hpp>
#endif

namespace redlock::detail {

using Duration = std::chrono::nanoseconds;
using Millis = std::chrono::milliseconds;

/// Monotonic and, unlike `steady_clock`, running while the machine is suspended, as a ttl is.
struct Clock {
    using duration = Duration;
    using rep = Duration::rep;
    using period = Duration::period;
    using time_point = std::chrono::time_point<Clock>;
    static constexpr bool is_steady = true;

    static time_point now() noexcept {
#ifdef _WIN32
        // The performance counter includes the time in standby and hibernation.
        rep ticks = 0;
        rep per_second = 0;
        win32::QueryPerformanceCounter(reinterpret_cast<_LARGE_INTEGER*>(&ticks));
        win32::QueryPerformanceFrequency(reinterpret_cast<_LARGE_INTEGER*>(&per_second));
        return time_point{std::chrono::seconds{ticks / per_second} +
                          Duration{ticks % per_second * 1'000'000'000 / per_second}};
#else
        timespec time{};
#ifdef __APPLE__
        ::clock_gettime(CLOCK_MONOTONIC_RAW, &time);
#else
        ::clock_gettime(CLOCK_BOOTTIME, &time);
#endif
        return time_point{Duration{rep{time.tv_sec} * 1'000'000'000 + time.tv_nsec}};
#endif
    }
};

using Time = Clock::time_point;
inline constexpr Time never = Time::max();

/// Any duration, clamped to [0, Duration::max()]. Not-a-number is 0.
template <class Rep, class Period>
constexpr Duration to_duration(std::chrono::duration<Rep, Period> duration) noexcept {
    const long double nanos =
        static_cast<long double>(duration.count()) * (1e9L * Period::num / Period::den);
    if (nanos >= static_cast<long double>(Duration::max().count())) {
        return Duration::max();
    }
    return nanos > 0 ? Duration{static_cast<Duration::rep>(nanos)} : Duration::zero();
}

/// The time left until a point on any clock, clamped like `to_duration`.
template <class OtherClock, class OtherDuration>
Duration time_until(std::chrono::time_point<OtherClock, OtherDuration> when) {
    using Wide = std::chrono::duration<long double, std::nano>;
    return to_duration(Wide{when.time_since_epoch()} - Wide{OtherClock::now().time_since_epoch()});
}

/// `start + span`, or `never` where that would overflow.
constexpr Time after(Time start, Duration span) noexcept {
    return span >= never - start ? never : start + span;
}

constexpr Millis to_millis(Duration span) noexcept { return Millis{span.count() / 1'000'000}; }

} // namespace redlock::detail
