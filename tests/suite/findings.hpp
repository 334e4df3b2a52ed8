#pragma once

#include "suite/common.hpp"

namespace suite {

using Findings = std::vector<redlock::Finding>;
using Severity = redlock::Finding::Severity;

inline std::string told(const Findings& findings) {
    std::string text;
    for (const redlock::Finding& finding : findings) {
        text += std::to_string(static_cast<int>(finding.severity)) + ' ' + finding.server + ": " +
                finding.problem + ". " + finding.remedy + '\n';
    }
    return text;
}

/// Whether one finding has that severity, and each of `words` in one of its texts.
inline testing::AssertionResult finds(const Findings& findings, Severity severity,
                                      const Words& words) {
    for (const redlock::Finding& finding : findings) {
        const std::string text = told({finding});
        const auto occurs = [&](const std::string& word) { return text.find(word) != text.npos; };
        if (finding.severity == severity && std::all_of(words.begin(), words.end(), occurs)) {
            return testing::AssertionSuccess();
        }
    }
    return testing::AssertionFailure() << told(findings);
}

inline testing::AssertionResult nothing_serious(const Findings& findings) {
    const auto serious = [](const auto& finding) { return finding.severity >= Severity::error; };
    return std::none_of(findings.begin(), findings.end(), serious)
               ? testing::AssertionSuccess()
               : testing::AssertionFailure() << told(findings);
}

class Check : public OneServer {
protected:
    [[nodiscard]] Client as_user(Words rules) const {
        rules.insert(rules.begin(), {"ACL", "SETUSER", "app", "reset", "on", ">secret"});
        EXPECT_EQ(redis(rules).text, "OK");
        return Client{"redis://app:secret@" + redis.address()};
    }
};

} // namespace suite
