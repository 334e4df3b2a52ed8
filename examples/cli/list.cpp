#include "describe.hpp"
#include "inspect.hpp"
#include "quote.hpp"

#include <algorithm>
#include <array>
#include <iostream>

namespace cli {

namespace {

using Row = std::array<std::string, 6>;

/// A name as it is, if it cannot be mistaken for two names or for none; otherwise in quotes.
std::string cell(const std::string& name) {
    const std::string quoted = quote(name);
    const bool plain = quoted.size() == name.size() + 2 && !name.empty() && name != "-" &&
                       name.find_first_of(" ,") == std::string::npos;
    return plain ? name : quoted;
}

std::string kind_cell(const redlock::Holder& holder) {
    using Kind = redlock::Holder::Kind;
    const std::string count = std::to_string(holder.count);
    const std::string kind = holder.kind == Kind::shared ? "shared " + count
                             : holder.kind == Kind::permits
                                 ? "permits " + count + '/' + std::to_string(holder.limit)
                                 : name_of(holder.kind);
    return holder.reserved ? kind + " (reserved)" : kind;
}

std::string waiting_cell(const redlock::Holder& holder) {
    const std::size_t named = std::min<std::size_t>(holder.waiting.size(), 3);
    std::string text;
    for (std::size_t index = 0; index < named; ++index) {
        text += (index == 0 ? "" : ", ") + cell(holder.waiting[index]);
    }
    if (holder.waiters > named) {
        text += (named == 0 ? "" : " and ") + std::to_string(holder.waiters - named) + " more";
    }
    return text.empty() ? "-" : text;
}

std::string aligned(const std::vector<Row>& rows) {
    constexpr std::size_t widest = 200; // One huge key must not pad every other row.
    std::array<std::size_t, std::tuple_size_v<Row>> widths{};
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::size_t size = row[column].size();
            widths[column] = std::max(widths[column], size > widest ? 0 : size);
        }
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            text += row[column];
            text.append(widths[column] - std::min(widths[column], row[column].size()) + 2, ' ');
        }
        text += row.back() + '\n';
    }
    return text;
}

} // namespace

int list(const redlock::Client& client, const Arguments& arguments) {
    const std::string pattern = arguments.keys.empty() ? "*" : arguments.keys.front();
    const std::vector<redlock::ListedLock> locks = client.list(pattern);
    if (arguments.json) {
        std::vector<std::string> objects;
        objects.reserve(locks.size());
        for (const auto& [key, holder] : locks) {
            objects.push_back(json_fields(key, holder));
        }
        print(json_array(objects));
    } else if (locks.empty()) {
        const bool exact = pattern.find_first_of("*?[") == std::string::npos;
        std::cerr << "redlock: no lock matches " + quote(pattern) +
                         (exact ? " (a pattern matches whole keys; end it in * for a prefix)\n"
                                : "\n");
    } else {
        std::vector<Row> rows{{"KEY", "KIND", "OWNER", "AGE", "LEFT", "WAITING"}};
        for (const auto& [key, holder] : locks) {
            rows.push_back({cell(key), kind_cell(holder), cell(holder.owner),
                            holder.age ? time_text(*holder.age) : "-",
                            holder.ttl ? time_text(*holder.ttl) : "forever", waiting_cell(holder)});
        }
        print(aligned(rows));
    }
    return 0;
}

} // namespace cli
