// Seeded random programs, on each shape of deployment.

#include "sim/redis/agreement/programs.hpp"
#include "sim/redis/agreement/twins.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace agreement {

class RandomPrograms : public testing::Test {
protected:
    /// The connections to one server.
    struct Links {
        Link* worker;
        Link* listener;
        Link* witness; ///< It hears of each `barrier`.
    };

    static std::uint64_t setting(const char* name, std::uint64_t otherwise) {
        const char* const text = std::getenv(name);
        return text != nullptr ? std::stoull(text) : otherwise;
    }

    void connect_to_all() {
        twins.clock.stop();
        for (ServerId server = 0; server < twins.size(); ++server) {
            links.push_back(
                {&twins.connect(server), &twins.connect(server), &twins.connect(server)});
            twins.say(*links.back().witness, {"SUBSCRIBE", "barrier"});
        }
    }

    /// Returns once all that `server` has sent to other servers has arrived.
    void barrier(ServerId server) { twins.say(*links[server].worker, {"PUBLISH", "barrier", ""}); }

    /// One random step. `asking` puts ASKING before a command.
    void step(ServerId server, bool asking = false) {
        Links& to = links[server];
        const std::int64_t now = twins.clock.now() / 1000;
        const std::size_t kind = dice.below(40);
        if (kind < 3) {
            twins.clock.move(dice.pick({1, 700, 1000, 1000, 40'000, 40'000, 300'000, 1'100'000}));
        } else if (kind < 5) {
            twins.say(*to.listener, dice.one_in(8) ? data_command(dice, now) : subscription(dice));
        } else if (kind == 5) {
            read_key(*to.worker, dice.word(all_keys()));
        } else {
            if (asking) {
                twins.say(*to.worker, {"ASKING"});
            }
            twins.say(*to.worker, kind < 7    ? publication(dice)
                                  : kind < 15 ? data_command(dice, now)
                                  : kind < 20 ? data_script(dice, now)
                                              : library_request(dice, now));
        }
        if (twins.size() > 1) {
            barrier(server);
        }
    }

    void read_key(Link& link, const std::string& key) {
        twins.say(link, {"PTTL", key});
        twins.say(link, {"GET", key});
        twins.say(link, {"ZRANGE", key, "0", "-1", "WITHSCORES"});
    }

    void replace_listener(ServerId server) {
        twins.disconnect(*links[server].listener);
        links[server].listener = &twins.connect(server);
    }

    void configure(ServerId server, const std::string& name, const std::string& value) {
        ASSERT_EQ(twins.real(server)({"CONFIG", "SET", name, value}).text, "OK");
    }

    /// Ends the last trouble of server 0, and often begins another.
    void change_trouble() {
        sim::redis::Settings& settings = twins.model.settings(0);
        const std::size_t trouble = dice.below(8);
        settings.out_of_memory = trouble == 0;
        settings.min_replicas_to_write = trouble == 1 ? 1 : 0;
        settings.denied.clear();
        configure(0, "maxmemory", trouble == 0 ? "1" : "0");
        configure(0, "min-replicas-to-write", trouble == 1 ? "1" : "0");
        twins.real(0)({"ACL", "SETUSER", "default", "+@all"});
        if (trouble == 2 || trouble == 3) {
            const std::string name = dice.word({"publish", "pubsub", "time", "exists", "pttl",
                                                "set", "zadd", "zscore", "subscribe", "evalsha"});
            settings.denied = {name};
            twins.real(0)({"ACL", "SETUSER", "default", '-' + name});
        }
    }

    void track_keys() {
        Link& listener = *links[0].listener;
        twins.say(listener, {"SUBSCRIBE", "__redis__:invalidate"});
        twins.say(*links[0].worker, dice.one_in(4) ? Words{"CLIENT", "TRACKING", "off"}
                                                   : Words{"CLIENT", "TRACKING", "on", "REDIRECT",
                                                           std::to_string(listener.id)});
    }

    void follow(ServerId replica, ServerId master) {
        twins.real(replica)({"REPLICAOF", "127.0.0.1", std::to_string(twins.real(master).port())});
        twins.model.replicate(replica, master);
        twins.settle();
        // A real master may hold its stream back until the replica's first acknowledgement.
        twins.real(master)({"SET", "probe", std::to_string(++probes)});
        support::wait_for("a replica", [&] {
            return twins.real(replica)({"GET", "probe"}).text == std::to_string(probes);
        });
    }

    /// Each range of slots in a reply to CLUSTER SLOTS, with the address of its master.
    static std::set<std::string> masters_in(const Reply& rows) {
        std::set<std::string> ranges;
        for (Reply row : rows.items) {
            row.items.resize(3);
            row.items[2].items.resize(2);
            ranges.insert(describe(row));
        }
        return ranges;
    }

    const std::uint64_t seed = setting("REDLOCK_SEED", 1);
    const std::uint64_t rounds = setting("REDLOCK_ROUNDS", 20);
    const testing::ScopedTrace trace{__FILE__, __LINE__, "seed " + std::to_string(seed)};
    Dice dice{seed};
    Twins twins;
    std::vector<Links> links;
    int probes = 0;
};

TEST_F(RandomPrograms, OneServerAnswersAsItsModelDoes) {
    twins.start();
    connect_to_all();
    for (std::uint64_t round = 0; round < rounds * 4; ++round) {
        track_keys();
        change_trouble();
        for (int count = 0; count < 100; ++count) {
            step(0);
        }
        switch (dice.below(12)) {
        case 0: replace_listener(0); break;
        case 1: twins.say(*links[0].worker, {"SCRIPT", "FLUSH"}); break;
        case 2: twins.say(*links[0].worker, {"FLUSHALL"}); break;
        case 3: twins.say(*links[0].worker, {"SELECT", dice.word({"0", "3", "16"})}); break;
        default: break;
        }
    }
    twins.check_silence();
}

// This one is also run with Lua 5.4 in the model.
TEST_F(RandomPrograms, TheLibrarysScriptsDoTheSameInTheModelsLua) {
    twins.start();
    connect_to_all();
    for (std::uint64_t round = 0; round < rounds * 25; ++round) {
        twins.say(*links[0].listener, subscription(dice));
        for (int count = 0; count < 10; ++count) {
            twins.clock.move(dice.pick({0, 1, 700, 700, 20'000, 20'000, 200'000}));
            twins.say(*links[0].worker, library_request(dice, twins.clock.now() / 1000));
        }
        read_key(*links[0].worker, dice.word(all_keys()));
    }
    twins.check_silence();
}

TEST_F(RandomPrograms, AMasterAndItsReplicaAnswerAsTheirModelsDoAcrossPromotions) {
    ServerId master = twins.start();
    ServerId replica = twins.start();
    follow(replica, master);
    connect_to_all();
    for (std::uint64_t round = 1; round <= rounds; ++round) {
        for (int count = 0; count < 100; ++count) {
            step(dice.one_in(4) ? replica : master);
        }
        twins.say(*links[master].worker, {"WAIT", "1", "0"});
        if (round % 7 == 0) {
            twins.real(replica)({"REPLICAOF", "NO", "ONE"});
            twins.model.promote(replica);
            twins.settle();
            for (int count = 0; count < 50; ++count) {
                step(dice.below(2));
            }
            std::swap(master, replica);
            follow(replica, master);
        }
    }
    twins.check_silence();
}

TEST_F(RandomPrograms, AClusterAnswersAsItsModelDoesWhileASlotMigratesAndAfterAFailover) {
    const support::Deployment cluster{
        support::Deployment::Shape::cluster, {}, 1'000'000'000, twins.placement()};
    for (support::Redis* const node : cluster.servers()) {
        const ServerId server = twins.pair(*node);
        if (server >= 3) {
            twins.model.replicate(server, server - 3);
        }
    }
    std::vector<ServerId> masters{0, 1, 2};
    twins.model.form_cluster(masters);
    connect_to_all();
    const unsigned slot = sim::redis::slot_of(lock_key);
    const auto steps = [&](ServerId source, ServerId target) {
        for (int count = 0; count < 25; ++count) {
            const ServerId node =
                dice.pick({source, source, source, target, target, dice.below(6)});
            step(node, node == target && !dice.one_in(4));
        }
    };
    const auto gossip = [&] {
        support::wait_for("every node to know the slot's owner", [&] {
            const std::string port = ':' + std::to_string(cluster.masters_of(lock_key)[0]->port());
            return std::count_if(links.begin(), links.end(), [&](const Links& to) {
                       return twins.real(to.worker->server)({"TYPE", "{k}none"})
                           .text.ends_with(port);
                   }) == 5;
        });
        for (ServerId node = 0; node < twins.size(); ++node) {
            twins.model.gossip(node);
        }
        twins.settle();
    };
    for (std::uint64_t round = 1; round <= rounds / 3; ++round) {
        const ServerId source = twins.model.owner(slot);
        const ServerId target = masters[(source + 1 + dice.below(2)) % 3];
        steps(source, source);
        steps(source, source);
        cluster.begin_migration(lock_key, twins.real(target));
        twins.model.begin_migration(slot, target);
        steps(source, target);
        // The model's dice move the first key that is left.
        while (!twins.model.keys(source).empty()) {
            twins.real(source)({"MIGRATE", "127.0.0.1", std::to_string(twins.real(target).port()),
                                twins.model.keys(source).begin()->first, "0", "5000", "REPLACE"});
            twins.model.migrate_key(slot);
            steps(source, target);
        }
        // A node ends the subscriptions of a slot that it has lost in no particular order.
        for (const Links& to : links) {
            twins.say(*to.listener, {"SUNSUBSCRIBE", all_channels().back()});
        }
        twins.clock.run();
        cluster.finish_migration(lock_key, twins.real(target));
        twins.model.finish_migration(slot);
        gossip();
        if (round == 2) {
            const ServerId successor = (target + 3) % 6;
            twins.say(*links[target].worker, {"SET", "{k}a", "replicated"});
            twins.say(*links[target].worker, {"WAIT", "1", "0"});
            twins.real(successor)({"CLUSTER", "FAILOVER", "TAKEOVER"});
            twins.model.fail_over(successor);
            masters[target % 3] = successor;
            support::wait_for("the failover", [&] {
                return twins.real(target).info("role") == "slave" && cluster.healthy();
            });
            gossip();
        }
        twins.clock.stop();
    }
    const auto [modelled, real] = twins.ask(*links[0].worker, {"CLUSTER", "SLOTS"});
    EXPECT_EQ(masters_in(modelled), masters_in(real));
    twins.check_silence();
}

} // namespace agreement
