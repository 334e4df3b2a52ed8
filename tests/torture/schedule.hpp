#pragma once

#include "torture/stage.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace torture {

/// Runs the workers, and inflicts faults on them and their servers in an order that the seed
/// decides.
class Schedule {
public:
    Schedule(Stage& stage, std::uint64_t seed);

    /// Waits a moment, and starts the next fault. Earlier ones may still be going on.
    void strike();
    /// Ends every fault.
    void calm();
    /// Tells the workers to leave. Returns how many have crashed or hung since the start.
    [[nodiscard]] long dismiss();

    [[nodiscard]] const std::map<std::string, long>& faults() const { return faults_; }

private:
    struct Fault {
        const char* name;
        int weight;
        void (Schedule::*inflict)();
    };

    std::size_t draw(std::size_t below) { return random_() % below; }
    support::Redis& any_master();
    support::Proxy& any_proxy();
    std::string any_key() { return keys.at(draw(keys.size())); }
    std::size_t any_worker();
    void spawn(std::size_t worker);
    void count_crash(std::size_t worker);
    void after(std::size_t milliseconds, std::function<void()> remedy);
    void remedy_until(Moment end);
    void lose_data(const std::function<void()>& how);

    void freeze_worker();
    void kill_worker();
    void cut_link();
    void delay_link();
    void silence_link();
    void freeze_server();
    void flush_scripts();
    void restart_server();
    void fail_over();
    void reshard();

    Stage& stage_;
    std::mt19937_64 random_;
    std::vector<Fault> deck_;
    std::vector<Fault> hand_;
    std::vector<std::optional<support::Process>> workers_;
    std::multimap<Moment, std::function<void()>> remedies_;
    std::map<std::string, long> faults_;
    std::int64_t lives_ = 0;
    long crashes_ = 0;
};

} // namespace torture
