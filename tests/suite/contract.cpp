#include "suite/contract.hpp"

#include "suite/dialect.hpp"

#include <array>
#include <map>

// Forked children start threads here, as they may in users' programs.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "die_after_fork=0"; }

// An exception that crosses threads is counted inside libstdc++, where ThreadSanitizer cannot see.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() { return "race:exception_ptr::_M_release"; }

namespace suite {

namespace {

Deployment& deployment_for(Way way) {
    static std::map<Way, Deployment> running;
    if (!running.contains(way)) {
        const Shape shape = way == Way::cluster    ? Shape::cluster
                            : way == Way::sentinel ? Shape::sentinel
                            : way == Way::quorum   ? Shape::quorum
                                                   : Shape::single;
        running.try_emplace(way, shape,
                            way == Way::tls ? Security{"secret", std::make_shared<Certificates>()}
                                            : Security{});
    }
    return running.at(way);
}

const Dialect& relay() {
    static const Dialect running{*deployment_for(Way::dialect).servers().front(), Dialect::both()};
    return running;
}

template <class Lock> AnyLock erased(const std::shared_ptr<Lock>& lock) {
    AnyLock any{{}, {}, {}, [=] { return lock->holder(); }, [=] { return lock->force_unlock(); }};
    if constexpr (requires { lock->acquire(); }) {
        any.acquire_or_stop = [=](const std::stop_token& stop) { return lock->acquire(stop); };
        any.try_for_or_stop = [=](auto wait, const std::stop_token& stop) {
            return lock->try_acquire_for(wait, stop);
        };
        any.adopt = [=](const std::string& token) { return lock->adopt(token); };
    } else {
        const auto take_guard = [=] {
            Guard guard = std::move(lock->guard());
            lock->unlock();
            return guard;
        };
        any.acquire_or_stop = [=](const std::stop_token&) { return lock->lock(), take_guard(); };
        any.try_for_or_stop = [=](auto wait, const std::stop_token&) {
            return lock->try_lock_for(wait) ? take_guard() : Guard{};
        };
    }
    if constexpr (requires { lock->lock(); }) {
        any.lock = [=] { lock->lock(); };
        any.try_lock = [=] { return lock->try_lock(); };
        any.unlock = [=] { lock->unlock(); };
        any.guard = [=]() -> Guard& { return lock->guard(); };
    }
    return any;
}

AnyLock erased_reader(const std::shared_ptr<redlock::SharedMutex<>>& lock) {
    return {[=](const std::stop_token& stop) { return lock->acquire_shared(stop); },
            [=](auto wait, const std::stop_token& stop) {
                return lock->try_acquire_shared_for(wait, stop);
            },
            [=](const std::string& token) { return lock->adopt_shared(token); },
            [=] { return lock->holder(); }, [=] { return lock->force_unlock(); }};
}

/// Replaces the acquires of `any` by the asynchronous calls that `insist` and `try_for` make.
template <class Insist, class TryFor>
AnyLock made_async(AnyLock any, Insist insist, TryFor try_for) {
    if (Contract::GetParam().async) {
        any.acquire_or_stop = [=](const std::stop_token& stop) {
            return wait_for_result(insist(stop));
        };
        any.try_for_or_stop = [=](auto wait, const std::stop_token& stop) {
            return wait_for_result(try_for(wait, stop));
        };
    }
    return any;
}

template <class Lock> AnyLock with_guards(const std::shared_ptr<Lock>& lock) {
    return made_async(
        erased(lock), [=](const std::stop_token& stop) { return lock->async_acquire(stop); },
        [=](auto wait, const std::stop_token& stop) {
            return lock->async_try_acquire_for(wait, stop);
        });
}

AnyLock reader_with_guards(const std::shared_ptr<redlock::SharedMutex<>>& lock) {
    return made_async(
        erased_reader(lock),
        [=](const std::stop_token& stop) { return lock->async_acquire_shared(stop); },
        [=](auto wait, const std::stop_token& stop) {
            return lock->async_try_acquire_shared_for(wait, stop);
        });
}

} // namespace

namespace {

/// Adds the cases of each way. Unless REDLOCK_TEST_ALL is set, that is one of its forms, chosen so
/// that each form still meets several ways.
void add_cases(std::vector<Case>& all, std::initializer_list<Form> forms, bool async) {
    for (std::size_t number = 0; number <= static_cast<std::size_t>(Way::fake); ++number) {
        const auto way = static_cast<Way>(number);
        std::vector<Case> possible;
        for (const Form form : forms) {
            // Asynchronous calls send the same scripts, so a dialect has nothing more to show.
            const bool has_async =
                way >= Way::client && way != Way::dialect && form != Form::recursive;
            if ((form != Form::permit || way != Way::quorum) && (!async || has_async)) {
                possible.push_back({way, form, async});
            }
        }
        if (std::getenv("REDLOCK_TEST_ALL") != nullptr) {
            all.insert(all.end(), possible.begin(), possible.end());
        } else if (!possible.empty()) {
            all.push_back(possible[(number + (async ? 2 : 0)) % possible.size()]);
        }
    }
}

} // namespace

std::vector<Case> cases(std::initializer_list<Form> forms) {
    std::vector<Case> all;
    add_cases(all, forms, false);
    return all;
}

std::vector<Case> cases_with_async(std::initializer_list<Form> forms) {
    std::vector<Case> all = cases(forms);
    add_cases(all, forms, true);
    return all;
}

std::vector<Case> on_servers(std::vector<Case> all) {
    std::erase_if(all, [](const Case& pair) { return pair.way == Way::fake; });
    return all;
}

void PrintTo(const Case& pair, std::ostream* out) {
    const std::array ways{"context",  "queued", "client",  "tls", "cluster",
                          "sentinel", "quorum", "dialect", "fake"};
    const std::array forms{"mutex", "recursive", "writer", "reader", "permit"};
    *out << (pair.async ? "async_" : "") << ways.at(static_cast<std::size_t>(pair.way)) << '_'
         << forms.at(static_cast<std::size_t>(pair.form));
}

Deployment& Contract::deployment() {
    if (faked()) {
        throw std::logic_error{"a test that needs real servers belongs in a Server... fixture"};
    }
    return deployment_for(GetParam().way);
}

Contract::Contract() {
    if (!faked()) {
        (void)deployment(); // Its start is no part of any time that a test measures.
    }
    if (GetParam().way == Way::dialect) {
        (void)relay();
    }
    static int made = 0;
    key = "lock:" + std::to_string(++made);
}

Contract::~Contract() {
    if (!faked()) {
        deployment_for(GetParam().way).heal();
    }
}

AnyLock Contract::make(const Options& options, redlock::ExponentialBackoff retry) {
    return build(GetParam().form, options, retry);
}

AnyLock Contract::rival(const Options& options) {
    return build(GetParam().form == Form::reader ? Form::writer : GetParam().form, options, {});
}

redlock::detail::Server Contract::server() {
    if (borrowed()) {
        return contexts_.emplace_back(masters().front()->context()).get();
    }
    if (GetParam().way == Way::dialect) {
        return Client{relay().url(), {.connect_timeout = 10s}};
    }
    return faked() ? fake_.client() : client_of(deployment(), {.connect_timeout = 10s});
}

Options Contract::tuned(Options options) const {
    options.waiting = GetParam().way == Way::queued ? Waiting::queue : options.waiting;
    return options;
}

AnyLock Contract::build(Form form, const Options& wanted, redlock::ExponentialBackoff retry) {
    const Options options = tuned(wanted);
    switch (form) {
    case Form::mutex: return with_guards(std::make_shared<Mutex<>>(server(), key, options, retry));
    case Form::recursive:
        return erased(std::make_shared<redlock::RecursiveMutex<>>(server(), key, options, retry));
    case Form::permit:
        return with_guards(
            std::make_shared<redlock::Semaphore<>>(server(), key, 1, options, retry));
    default:
        const auto shared = std::make_shared<redlock::SharedMutex<>>(server(), key, options, retry);
        return form == Form::writer ? with_guards(shared) : reader_with_guards(shared);
    }
}

void Contract::on_masters(const Words& words) const {
    for (const Redis* const master : masters()) {
        const Reply reply = (*master)(words);
        EXPECT_NE(reply.type, Reply::Type::error) << reply.text;
    }
}

long Contract::count_of(const std::string& name) const {
    long count = 0;
    for (const Redis* const master : masters()) {
        count += (*master)({"EXISTS", name}).number;
    }
    return count;
}

std::optional<redlock::Holder> Contract::holder_in_fake() const {
    return Mutex{fake_.client(), key}.holder();
}

long Contract::copies() const {
    return faked() ? static_cast<long>(holder_in_fake().has_value()) : count_of(key);
}

long Contract::queues() const {
    if (faked()) {
        return holder_in_fake().value_or(redlock::Holder{}).waiters > 0 ? 1 : 0;
    }
    return count_of(key + redlock::detail::companion_suffix(key, "queue"));
}

testing::AssertionResult Contract::nothing_left() const {
    if (eventually([this] { return copies() + queues() == 0; }, 10s)) {
        return testing::AssertionSuccess();
    }
    testing::AssertionResult failure = testing::AssertionFailure();
    failure << copies() << " copies of the key and " << queues() << " of its queue are left";
    for (const Redis* const master : faked() ? std::vector<Redis*>{} : masters()) {
        const Reply members = (*master)({"ZRANGE", key, "0", "-1"});
        for (const Reply& item : members.items) {
            failure << '\n' << master->address() << " has the member " << item.text;
        }
        if (const Reply value = (*master)({"GET", key}); value.type == Reply::Type::text) {
            failure << '\n' << master->address() << " has the value " << value.text;
        }
    }
    return failure;
}

long Contract::ttl_on_server() const {
    if (faked()) {
        return static_cast<long>(holder_in_fake().value().ttl.value().count());
    }
    long longest = 0;
    for (const Redis* const master : masters()) {
        longest = std::max<long>(longest, (*master)({"PTTL", key}).number);
    }
    return longest;
}

void Contract::freeze() {
    fake_.set_reachable(false);
    frozen_ = faked() ? std::vector<Redis*>{} : masters();
    for (Redis* const master : frozen_) {
        master->freeze();
    }
}

void Contract::resume() {
    fake_.set_reachable(true);
    for (Redis* const master : frozen_) {
        master->resume();
    }
}

INSTANTIATE_TEST_SUITE_P(Every, Contract,
                         testing::ValuesIn(cases_with_async({Form::mutex, Form::recursive,
                                                             Form::writer, Form::reader,
                                                             Form::permit})),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(
    Every, ServerContract,
    testing::ValuesIn(on_servers(cases_with_async({Form::mutex, Form::recursive, Form::writer,
                                                   Form::reader, Form::permit}))),
    testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, GuardContract,
                         testing::ValuesIn(cases_with_async({Form::mutex, Form::writer,
                                                             Form::reader, Form::permit})),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, FenceContract,
                         testing::ValuesIn(cases_with_async({Form::mutex, Form::recursive,
                                                             Form::writer, Form::reader})),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, LockContract,
                         testing::ValuesIn(cases({Form::mutex, Form::recursive, Form::writer})),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, Family, testing::ValuesIn(cases({Form::mutex})),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, ServerFamily, testing::ValuesIn(on_servers(cases({Form::mutex}))),
                         testing::PrintToStringParamName{});
INSTANTIATE_TEST_SUITE_P(Every, Permits, testing::ValuesIn(cases({Form::permit})),
                         testing::PrintToStringParamName{});

} // namespace suite
