#include "properties/generators.hpp"
#include "support/redis.hpp"

#include <redlock/detail/protocol/slots.hpp>

namespace properties {

TEST(Slots, AKeyAndItsCompanionsAreInTheSlotThatTheServerNames) {
    const support::Redis redis{{"cluster-enabled yes"}};
    const support::Context context = redis.context();
    const auto slot = [&](const std::string& key) {
        return support::command(context.get(), {"CLUSTER", "KEYSLOT", key}).number;
    };
    EXPECT_TRUE(rc::check([&](const std::string& bytes) {
        const std::string key = text_of("{}ab").substr(0, 5) + bytes + text_of("{}ab").substr(0, 3);
        RC_ASSERT(redlock::detail::slot_of(key) == slot(key));
        for (const char* const role : {"queue", "fence", "wake:0123456789abcdef"}) {
            RC_ASSERT(slot(key + redlock::detail::companion_suffix(key, role)) == slot(key));
        }
    }));
}

} // namespace properties
