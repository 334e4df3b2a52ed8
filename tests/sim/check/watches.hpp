#pragma once

#include "sim/check/records.hpp"

#include <redlock/holder.hpp>

namespace sim::check {

/// What is promised of one watch.
class Watcher {
public:
    Watcher(App& app, Key& key) : app_{app}, key_{key} {}

    void begin_callback(const std::optional<redlock::Holder>& holder);
    void end_callback() { running_ = false; }
    /// Checks that it has been told the present state, if it has had the time.
    void check_up_to_date() const;
    /// The destructor of the `Watch` has returned.
    void end();

private:
    App& app_;
    Key& key_;
    Time began_ = now();
    std::optional<std::optional<redlock::Holder>> reported_;
    bool running_ = false;
    bool ended_ = false;
};

/// Checks the answer of a `holder()` that began at `began`.
void on_holder(const App& app, Key& key, Time began, const std::optional<redlock::Holder>& holder);

} // namespace sim::check
