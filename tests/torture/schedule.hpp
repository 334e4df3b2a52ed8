#pragma once

#include "torture/crew.hpp"
#include "torture/failovers.hpp"

#include <functional>
#include <map>

namespace torture {

/// Inflicts short faults on the workers and their servers, in an order that the seed decides.
class Schedule {
public:
    Schedule(Stage& stage, Crew& crew, Failovers& failovers);

    /// Waits a moment, and starts the next fault. Earlier ones may still be going on.
    void strike();
    /// Lets a moment pass, in which faults end as they are due and none starts.
    void idle();
    /// Waits until every fault has ended.
    void calm();

    [[nodiscard]] bool all_dealt() const { return deck_.all_dealt(); }

private:
    static Deck<Schedule> deck_for(const Stage& stage);

    const Role& any_worker();
    support::Redis& any_running_master();
    void after(std::size_t milliseconds, std::function<void()> remedy);
    void idle_until(Moment end);
    void resume_servers();
    void drop_packets(Network::Drop drop);

    void freeze_worker();
    void kill_worker();
    void cut_link();
    void delay_link();
    void silence_link();
    void lose_packets();
    void freeze_server();
    void flush_scripts();
    void restart_server();
    void keep_server_out();
    void fail_over();
    void reshard();

    Stage& stage_;
    Crew& crew_;
    Failovers& failovers_;
    Deck<Schedule> deck_;
    std::multimap<Moment, std::function<void()>> remedies_;
};

} // namespace torture
