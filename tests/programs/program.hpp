#pragma once

#include "support/redis.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

#include <sstream>
#include <string>

namespace programs {

using namespace support;

inline bool has(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

inline Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

/// A running program, and what it has printed on either stream.
class Program {
public:
    explicit Program(const Words& words) : process_{words, scratch_ / "output"} {}

    [[nodiscard]] Process& process() { return process_; }
    [[nodiscard]] std::string output() const { return read_file(scratch_ / "output"); }

    [[nodiscard]] Words lines() const {
        Words all;
        std::istringstream text{output()};
        for (std::string line; std::getline(text, line);) {
            all.push_back(line);
        }
        return all;
    }

    [[nodiscard]] testing::AssertionResult prints(const std::string& text) const {
        const bool printed = eventually([&] { return has(output(), text); });
        return testing::AssertionResult{printed} << "it printed: " << output();
    }

    /// Whether it exits with `status`, having printed each of `texts`.
    [[nodiscard]] testing::AssertionResult ends(int status, const Words& texts = {}) {
        bool right = eventually([&] { return !process_.running(); }, 240s);
        process_.kill();
        right = right && process_.wait() == status;
        for (const std::string& text : texts) {
            right = right && has(output(), text);
        }
        return testing::AssertionResult{right} << "it exited with " << process_.wait()
                                               << " and printed: " << output();
    }

private:
    Scratch scratch_;
    Process process_;
};

/// What Python makes of a program's JSON, which `expression` has as `data`.
inline testing::AssertionResult json_is(const std::string& json, const std::string& expression,
                                        const std::string& expected) {
    return Program{{REDLOCK_PYTHON, "-c",
                    "import json, sys; data = json.loads(sys.argv[1]); print(" + expression + ')',
                    json}}
        .ends(0, {expected});
}

/// A server, and the `redlock` command and the examples aimed at it.
class WithCommand : public testing::Test {
protected:
    static constexpr const char* binary = REDLOCK_EXAMPLES "/cli/redlock";

    [[nodiscard]] Program redlock(const Words& words) const {
        return Program{Words{"env", "REDIS_URL=" + redis.url(), binary} + words};
    }

    /// `redlock run`, with a shell script as its job.
    [[nodiscard]] Program run(const std::string& script, const Words& options = {}) const {
        return redlock(Words{"run"} + options + Words{"k", "--", "sh", "-c", script});
    }

    [[nodiscard]] Program example(const std::string& name) const {
        return Program{{REDLOCK_EXAMPLES "/" + name, redis.url()}};
    }

    [[nodiscard]] bool held() const { return redis({"EXISTS", "k"}).number == 1; }
    [[nodiscard]] long keys(const std::string& pattern) const {
        return static_cast<long>(redis({"KEYS", pattern}).items.size());
    }

    static constexpr const char* idle = "echo started; exec sleep 100";

    Redis redis;
};

} // namespace programs
