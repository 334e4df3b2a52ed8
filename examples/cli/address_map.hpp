#pragma once

#include "quote.hpp"
#include "text.hpp"

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cli {

/// The rules of --map-address, as a function for `ClientOptions::map_address`.
class AddressMap {
public:
    /// Takes "FROM=TO", where each is a host with or without a port. Throws
    /// `std::invalid_argument` for anything else.
    void add(std::string_view rule) {
        const std::size_t equals = std::min(rule.find('='), rule.size());
        const std::string from = address_in(rule.substr(0, equals));
        const std::string to = address_in(rule.substr(std::min(equals + 1, rule.size())));
        if (from.empty() || to.empty()) {
            throw std::invalid_argument{"write it as HOST:PORT=HOST:PORT, or as HOST=HOST to keep "
                                        "the port; an IPv6 address goes in [brackets]"};
        }
        if (rules_.try_emplace(from, to).first->second != to) {
            throw std::invalid_argument{"another rule leads " + quote(from) + " elsewhere"};
        }
    }

    [[nodiscard]] bool empty() const { return rules_.empty(); }

    /// Where `announced` is to be reached, or nothing if no rule names it or its host.
    std::string operator()(const std::string& announced) const {
        const std::string address = lower_case(announced);
        auto rule = rules_.find(address);
        if (rule == rules_.end()) {
            rule = rules_.find(address.substr(0, address.rfind(':')));
        }
        return rule == rules_.end() ? "" : rule->second;
    }

private:
    /// "host" or "host:port" in the library's spelling, or nothing if `typed` is neither.
    static std::string address_in(std::string_view typed) {
        const std::string text = lower_case(trimmed(typed));
        const bool brackets = text.starts_with('[');
        const std::string host = text.substr(0, brackets ? text.find(']') + 1 : text.find(':'));
        const std::string letters = "abcdefghijklmnopqrstuvwxyz0123456789-._";
        if (host.empty() ||
            host.find_first_not_of(brackets ? letters + "[:%]" : letters) != std::string::npos) {
            return {};
        }
        if (host.size() == text.size()) {
            return std::string{host};
        }
        const auto port = number_in(std::string_view{text}.substr(host.size() + 1), 1, 65'535);
        return port && text[host.size()] == ':' ? host + ':' + std::to_string(*port) : "";
    }

    std::map<std::string, std::string> rules_;
};

} // namespace cli
