#pragma once

#include "suite/common.hpp"

#include <redlock/testing.hpp>

#include <ostream>
#include <stop_token>

/// The contract that every kind of lock keeps on every deployment: one suite, run over all pairs.
namespace suite {

/// `dialect` is a Client of one server that has the habits of both Dragonfly and Garnet.
enum class Way { context, queued, client, tls, cluster, sentinel, quorum, dialect, fake };
enum class Form { mutex, recursive, writer, reader, permit };

struct Case {
    Way way;
    Form form;
    bool async = false; ///< Acquires, releases, extends and fences are asynchronous calls.
};

void PrintTo(const Case& pair, std::ostream* out);

/// Every way with one of `forms`; or, if REDLOCK_TEST_ALL is set, with each that it allows.
std::vector<Case> cases(std::initializer_list<Form> forms);
/// Those, and each of them that has asynchronous calls once more.
std::vector<Case> cases_with_async(std::initializer_list<Form> forms);

/// Those of `all` that have real servers.
std::vector<Case> on_servers(std::vector<Case> all);

/// Any kind of lock, through guards.
struct AnyLock {
    std::function<Guard(std::stop_token)> acquire_or_stop;
    std::function<Guard(std::chrono::milliseconds, std::stop_token)> try_for_or_stop;
    std::function<Guard(const std::string&)> adopt;
    std::function<std::optional<redlock::Holder>()> holder;
    std::function<bool()> force_unlock;

    /// The `lock()` family, where there is one.
    std::function<void()> lock{};
    std::function<bool()> try_lock{};
    std::function<void()> unlock{};
    std::function<Guard&()> guard{};

    Guard acquire() const { return acquire_or_stop({}); }
    Guard try_acquire() const { return try_acquire_for(0ms); }
    Guard try_acquire_for(std::chrono::milliseconds wait) const {
        return try_for_or_stop(wait, {});
    }
};

class Contract : public testing::TestWithParam<Case> {
protected:
    Contract();
    ~Contract() override;

    /// The lock under test, on a context or Client of its own.
    AnyLock make(const Options& options = {}, redlock::ExponentialBackoff retry = {});
    /// One that conflicts with it, on another.
    AnyLock rival(const Options& options = {});

    // The guard's own methods, or their asynchronous forms.
    static Release release(Guard& guard) {
        return GetParam().async ? wait_for_result(guard.async_release()) : guard.release();
    }
    static std::uint64_t fence(Guard& guard) {
        return GetParam().async ? wait_for_result(guard.async_fence()) : guard.fence();
    }
    template <class Duration> static bool extend(Guard& guard, Duration ttl) {
        return GetParam().async ? wait_for_result(guard.async_extend(ttl)) : guard.extend(ttl);
    }

    /// A new context or Client, and `options` with this way's mode of waiting.
    redlock::detail::Server server();
    [[nodiscard]] Options tuned(Options options = {}) const;

    [[nodiscard]] bool queued() const {
        return GetParam().way != Way::context && GetParam().way != Way::quorum;
    }
    [[nodiscard]] bool borrowed() const {
        return GetParam().way == Way::context || GetParam().way == Way::queued;
    }

    /// Where the key is. These three need real servers.
    [[nodiscard]] static Deployment& deployment();
    [[nodiscard]] std::vector<Redis*> masters() const { return deployment().masters_of(key); }
    void on_masters(const Words& words) const;

    /// How many masters have the key, and how many have its queue.
    [[nodiscard]] long copies() const;
    [[nodiscard]] long queues() const;
    /// Whether the key and its queue are gone, or go before they could have expired.
    [[nodiscard]] testing::AssertionResult nothing_left() const;
    [[nodiscard]] long ttl_on_server() const;

    void freeze();
    void resume();

    std::string key;

private:
    [[nodiscard]] static bool faked() { return GetParam().way == Way::fake; }
    [[nodiscard]] std::optional<redlock::Holder> holder_in_fake() const;
    [[nodiscard]] long count_of(const std::string& name) const;
    AnyLock build(Form form, const Options& wanted, redlock::ExponentialBackoff retry);

    redlock::testing::Fake fake_;
    std::vector<Context> contexts_;
    std::vector<Redis*> frozen_;
};

/// Where there are real servers, to break or to look into.
class ServerContract : public Contract {};
/// Where `acquire` takes a stop token, and `adopt` exists.
class GuardContract : public Contract {};
/// Where holds have fences.
class FenceContract : public Contract {};
/// Where there is an exclusive `lock()`.
class LockContract : public Contract {};
/// Once for each deployment, for tests that make their own locks.
class Family : public Contract {};
/// The same, where there are real servers.
class ServerFamily : public Contract {};
/// Once for each deployment that has semaphores.
class Permits : public Contract {};

} // namespace suite
