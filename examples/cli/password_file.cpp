#include "password_file.hpp"

#include "quote.hpp"
#include "text.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <sys/stat.h>

namespace cli {

namespace {

std::string read_password(const std::string& path) {
    constexpr std::size_t longest = 65'536;
    std::string text(longest + 1, '\0');
    std::FILE* const file = std::fopen(path.c_str(), "re");
    text.resize(file != nullptr ? std::fread(text.data(), 1, text.size(), file) : 0);
    const int error = file == nullptr || std::ferror(file) != 0 ? errno : 0;
    if (file != nullptr) {
        (void)std::fclose(file);
    }
    const bool too_long = text.size() > longest;
    text.erase(0, text.starts_with("\xef\xbb\xbf") ? 3 : 0); // Some editors start UTF-8 with this.
    text.erase(text.find_last_not_of("\r\n") + 1);
    const std::string flaw = error != 0     ? std::generic_category().message(error)
                             : too_long     ? "it is longer than 64 KiB"
                             : text.empty() ? "it is empty"
                             : text.find('\n') != std::string::npos ? "it has more than one line"
                                                                    : "";
    if (!flaw.empty()) {
        throw std::invalid_argument{"redlock: --password-file " + quote(path) + ": " + flaw};
    }
    return text;
}

/// The user in front of the host of `url`, which may be none. Empty if an option may name one.
std::optional<std::string> user_in(std::string_view url) {
    const std::size_t scheme = url.find("://");
    if (url.find('=') != std::string_view::npos &&
        lower_case(url).find("user") != std::string::npos) {
        return std::nullopt;
    }
    url = scheme == std::string_view::npos ? unquoted(url) : trimmed(url.substr(scheme + 3));
    const std::size_t at = url.starts_with('/') ? std::string_view::npos : url.rfind('@');
    url = url.substr(0, at == std::string_view::npos ? 0 : std::min(at, url.find(':')));
    if (scheme == std::string_view::npos && !url.empty()) {
        return std::nullopt; // In a connection string, an '@' is a part of some value.
    }
    std::string user;
    while (!url.empty()) {
        const auto byte = url.starts_with('%') ? number_in(url.substr(1, 2), 0, 255, 16) //
                                               : std::nullopt;
        user += byte ? static_cast<char>(*byte) : url.front();
        url.remove_prefix(byte ? std::min<std::size_t>(3, url.size()) : 1);
    }
    return user;
}

} // namespace

PasswordFile::PasswordFile(std::string path)
    : path_{std::move(path)}, first_{read_password(path_)} {}

void PasswordFile::apply(redlock::ClientOptions& options,
                         const std::vector<std::string>& urls) const {
    options.password = first_;
    // `credentials` replaces the user too, and a pipe can be read only once.
    const std::optional<std::string> user = user_in(urls.front());
    struct stat file {};
    if (!user || std::ranges::any_of(urls, [&](auto& url) { return user_in(url) != user; }) ||
        ::stat(path_.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) {
        return;
    }
    options.credentials = [path = path_, first = redlock::Credentials{*user, first_}] {
        try {
            return redlock::Credentials{first.user, read_password(path)};
        } catch (const std::invalid_argument&) {
            return first; // The file is being written, or was removed once the job had started.
        }
    };
}

} // namespace cli
