#pragma once

#include "sim/redis/host.hpp"

#include <memory>
#include <utility>

struct redisReader;

/// Replies, and the protocol as a server speaks it.
namespace sim::redis {

inline Reply number(std::int64_t value) { return {Reply::Type::number, value}; }
inline Reply count(std::size_t value) { return number(static_cast<std::int64_t>(value)); }
inline Reply text(std::string value) { return {Reply::Type::text, 0, std::move(value)}; }
inline Reply status(std::string value) { return {Reply::Type::status, 0, std::move(value)}; }
inline Reply error(std::string value) { return {Reply::Type::error, 0, std::move(value)}; }
inline Reply array(std::vector<Reply> items) {
    return {Reply::Type::array, 0, {}, std::move(items)};
}
inline Reply ok() { return status("OK"); }
Reply texts(const Words& words);

std::string encode(const Reply& reply);

/// For people to read, on one line.
std::string describe(const Reply& reply);
std::string describe(const Words& words);

/// Splits the bytes of a connection into replies, or into requests, which look like arrays.
class Reader {
public:
    Reader();

    void feed(std::string_view bytes);
    /// Nothing until a whole one has come. Bytes that are not RESP give an error.
    std::optional<Reply> next();

private:
    std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

} // namespace sim::redis
