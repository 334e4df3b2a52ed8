// libFuzzer targets for what the project parses itself. The environment variable
// REDLOCK_FUZZ_TARGET names the one to run.

#include "../../examples/cli/duration.hpp"
#include "../../examples/cli/quote.hpp"

#include <redlock/detail/check/commands.hpp>
#include <redlock/detail/check/group.hpp>
#include <redlock/detail/check/settings.hpp>
#include <redlock/detail/net/login.hpp>
#include <redlock/detail/net/reply_limit.hpp>
#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/net/url.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/pacing.hpp>
#include <redlock/detail/protocol/starvation.hpp>
#include <redlock/detail/route/sentinel_survey.hpp>
#include <redlock/detail/route/slot_map.hpp>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace fuzz {

using namespace redlock::detail;
using redlock::Finding;
using redlock::Holder;

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

void require_printable(std::string_view text) {
    require(std::all_of(text.begin(), text.end(),
                        [](char letter) { return letter >= ' ' && letter <= '~'; }));
}

void require_readable(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
        require(!finding.problem.empty() && !finding.remedy.empty());
        require_printable(finding.problem + finding.remedy);
    }
}

void require_usable(const Address& address) {
    require(!address.host.empty() && address.port >= 1 && address.port <= 65535);
    require_printable(address.name());
}

void url(std::string_view text) {
    try {
        const Url parsed = parse_url(text);
        require(!parsed.addresses.empty() && parsed.database >= 0);
        require(parsed.tls || !parsed.verify);
        for (const Address& address : parsed.addresses) {
            address.port == 0 ? require(address.host.starts_with('/') && address.host.size() < 108)
                              : require_usable(address);
        }
    } catch (const std::invalid_argument& refusal) {
        require(contains(refusal.what(), "bad URL"));
        require_printable(refusal.what());
    }
}

/// An error reply: its cause, the script's line that it names, a redirect, and a refused login.
void error(std::string_view text) {
    require_printable(read_error(text, "a\nredis.call('B')\n").fault.text);
    if (const auto parsed = parse_redirect(text, {"asked", 1})) {
        require(cause_of(text) == Cause::redirect && parsed->slot < slot_count);
        require_usable(parsed->address);
    }
    const Fault refusal = login_refusal(text, "SeCrEt", "advice");
    require(!contains(refusal.text, "SeCrEt"));
    require(refusal.transient() || refusal.cause == Cause::credentials);
}

/// The bytes go through the limit on a reply's size and through hiredis, as a server's would.
std::optional<Reply> reply_in(std::string_view bytes) {
    if (!ReplyLimit{}.admit(bytes)) {
        return std::nullopt;
    }
    const Reader reader = make_reader();
    void* parsed = nullptr;
    ::redisReaderFeed(reader.get(), bytes.data(), bytes.size());
    if (::redisReaderGetReply(reader.get(), &parsed) != REDIS_OK || parsed == nullptr) {
        return std::nullopt;
    }
    return to_reply(*RawReply{static_cast<redisReply*>(parsed)});
}

/// What Cluster nodes, sentinels and HELLO say about where the masters are.
void topology(const Reply& reply) {
    for (const SlotRange& range : parse_slots(reply, {"asked", 1})) {
        require(range.first <= range.last && range.last < slot_count);
        require_usable(range.master);
        std::for_each(range.replicas.begin(), range.replicas.end(), require_usable);
    }
    for (const Instance& instance : parse_instances(reply).value_or(std::vector<Instance>{})) {
        require_usable(instance.address);
    }
    const Reply& role = reply.field("role");
    require(role.type == Reply::Type::nil || (&role - reply.items.data()) % 2 == 1);

    std::vector<SentinelView> views; // Each item is one sentinel's two answers.
    for (const Reply& answers : reply.items) {
        if (const auto view = parse_view(answers[0], answers[1])) {
            require_usable(view->master);
            require(view->epoch >= 0);
            views.push_back(*view);
        }
    }
    if (const auto winner = Election{views, 3}.winner({}, false)) {
        require(std::any_of(views.begin(), views.end(), [&](const SentinelView& view) {
            return view.master == winner->address;
        }));
    }
    if (std::vector<Finding> findings; !views.empty()) {
        judge_sentinels(views, {findings, "server"});
        require_readable(findings);
    }
}

/// What `check()` makes of INFO, of two settings, and of the commands that a script was refused.
void settings(const Reply& reply) {
    std::vector<Finding> findings;
    const CheckTerms terms{.layout = reply[4].number % 2 == 0 ? Inventory::Layout::single
                                                              : Inventory::Layout::quorum,
                           .replicas = reply[4].number > 1 ? 1 : 0};
    judge_settings({{.reply = reply[0]}, {.reply = reply[1]}, {.reply = reply[2]}}, true, terms,
                   {findings, "server"});
    judge_script_commands(reply[3], terms, {findings, "server"});
    require_readable(findings);
    require(info_field(reply[0].text, "role").find_first_of("\r\n") == std::string_view::npos);
}

/// What the scripts say about a lock: who holds it, and how a refused waiter should go on.
void lock(const Reply& reply) {
    for (const Result& result :
         {Result{.reply = reply}, Result{.replies = reply.items, .majority = 2}}) {
        const std::optional<Holder> holder = holder_in(result);
        require(!holder || holder->token.ends_with(holder->owner));
        require_printable(explain(result));
    }
    const LockConfig config{"k", Kind::reader(), {}, Topology::master};
    const Refusal advice{reply};
    const Time now{std::chrono::hours{1}};
    StarvationDetector{config}.note(advice.obstacle, now);
    Pacing pacing;
    pacing.note_refusal(advice, Footprint::Role::queued, now, now, {});
    require(pacing.due() >= now && pacing.due() < now + Pacing::overdue_after({}));
}

template <void (*Read)(const Reply&)> void as_reply(std::string_view bytes) {
    if (const std::optional<Reply> reply = reply_in(bytes)) {
        Read(*reply);
    }
}

/// Anyone may publish on a wake channel, and nothing but the proof itself may pass for a grant.
void message(std::string_view text) {
    const LockConfig config{"k", Kind::exclusive(), {}, Topology::master};
    EarlyClaim claim;
    const std::string address = claim.next_address(config, "token", "s7:channel", true);
    const std::size_t from = 1 + ClaimDigits::until;
    const std::string proof = sha1_hex("token" + address.substr(from, address.find(':') - from));
    const WakeMessage parsed{text};
    claim.note_proof(parsed.proof);
    require(parsed.waiter >= 0 && text.ends_with(parsed.proof));
    require(claim.granted() == (parsed.proof == proof));
}

/// Any bytes may be a key: its companions share its slot, and the command prints it safely.
void key(std::string_view bytes) {
    require(slot_of(std::string{bytes} + companion_suffix(bytes, "queue")) == slot_of(bytes));
    require_printable(in_quotes(bytes));
    require_printable(cli::quote(bytes));
}

void duration(std::string_view text) {
    std::chrono::milliseconds parsed{};
    try {
        parsed = cli::parse_duration(text);
    } catch (const std::invalid_argument&) {
        return;
    }
    require(parsed.count() >= 0 && parsed <= std::chrono::days{3653});
    require(cli::parse_duration(std::to_string(parsed.count()) + "ms") == parsed);
}

using Target = void (*)(std::string_view);

Target chosen_target() {
    const std::map<std::string_view, Target> targets{{"url", url},
                                                     {"error", error},
                                                     {"topology", as_reply<topology>},
                                                     {"settings", as_reply<settings>},
                                                     {"lock", as_reply<lock>},
                                                     {"message", message},
                                                     {"key", key},
                                                     {"duration", duration}};
    const char* const name = std::getenv("REDLOCK_FUZZ_TARGET");
    return targets.at(name != nullptr ? name : "");
}

} // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    static const fuzz::Target target = fuzz::chosen_target();
    target({data, size});
    return 0;
}
