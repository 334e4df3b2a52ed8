#include "support/process.hpp"

#include <gtest/gtest.h>

#include <cctype>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;
using support::read_file;

constexpr std::size_t npos = std::string::npos;

std::vector<fs::path> files_under(const char* directory, const char* extension) {
    std::vector<fs::path> found;
    for (const auto& entry :
         fs::recursive_directory_iterator{fs::path{REDLOCK_SOURCE} / directory}) {
        if (entry.path().extension() == extension) {
            found.push_back(entry.path());
        }
    }
    return found;
}

/// Each stretch of `text` that `open` and `close` enclose.
std::vector<std::string> between(const std::string& text, const std::string& open, char close) {
    std::vector<std::string> found;
    for (std::size_t at = 0, end = 0; (at = text.find(open, at)) != npos; at = end + 1) {
        at += open.size();
        end = std::min(text.find(close, at), text.size());
        found.push_back(text.substr(at, end - at));
    }
    return found;
}

bool has_heading(const fs::path& page, const std::string& anchor) {
    for (const std::string& heading : between(read_file(page), "# ", '\n')) {
        std::string name;
        for (const char letter : heading) {
            const auto byte = static_cast<unsigned char>(letter);
            if (std::isalnum(byte) != 0 || letter == ' ' || letter == '-' || letter == '_') {
                name += letter == ' ' ? '-' : static_cast<char>(std::tolower(byte));
            }
        }
        if (name == anchor) {
            return true;
        }
    }
    return false;
}

TEST(Manual, EveryLinkLeadsSomewhere) {
    std::vector<fs::path> pages = files_under("docs", ".md");
    pages.emplace_back(REDLOCK_SOURCE "/README.md");
    int links = 0;
    for (const fs::path& page : pages) {
        for (const std::string& link : between(read_file(page), "](", ')')) {
            if (link.find(' ') != npos || link.starts_with("https://")) {
                continue; // A lambda's parameters, or another site.
            }
            ++links;
            const std::size_t mark = link.find('#');
            const fs::path target = mark == 0 ? page : page.parent_path() / link.substr(0, mark);
            EXPECT_TRUE(fs::exists(target) &&
                        (mark == npos || has_heading(target, link.substr(mark + 1))))
                << page << " links to " << link;
        }
    }
    EXPECT_GT(links, 20);
}

TEST(Manual, EveryTestBehindAGuaranteeExists) {
    std::string sources;
    for (const fs::path& file : files_under("tests", ".cpp")) {
        sources += read_file(file);
    }
    int tests = 0;
    for (std::string name :
         between(read_file(REDLOCK_SOURCE "/docs/internals/tests.md"), "`", '`')) {
        const std::size_t dot = name.find('.');
        if (dot != npos && std::isupper(static_cast<unsigned char>(name.front())) != 0) {
            ++tests;
            EXPECT_NE(sources.find('(' + name.replace(dot, 1, ", ") + ')'), npos) << name;
        }
    }
    EXPECT_GT(tests, 20);
}

} // namespace
