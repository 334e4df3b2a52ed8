#include "inspect.hpp"

#include "describe.hpp"
#include "quote.hpp"

#include <redlock/mutex.hpp>

#include <iostream>

namespace cli {

void point_to_list_if_pattern(const std::string& key) {
    if (key.find_first_of("*?[") != std::string::npos) {
        std::cerr << "redlock: " + quote(key) + " was taken as one key; to find the locks that " +
                         "match a pattern, use \"redlock list PATTERN\"\n";
    }
}

int status(const redlock::Client& client, const Arguments& arguments) {
    // Printed only once it is whole, so that a failure leaves no half of a JSON array.
    std::vector<std::string> objects;
    std::string lines;
    std::vector<std::string> free;
    for (const std::string& key : arguments.keys) {
        const std::optional<redlock::Holder> holder = redlock::Mutex{client, key}.holder();
        objects.push_back(json_fields(key, holder));
        lines +=
            quote(key) + ": " + describe(holder) + '\n' + (holder ? describe_holds(*holder) : "");
        if (!holder) {
            free.push_back(key);
        }
    }
    print(arguments.json ? json_array(objects) : lines);
    for (const std::string& key : free) {
        point_to_list_if_pattern(key);
    }
    return 0;
}

} // namespace cli
