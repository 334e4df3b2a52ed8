#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace redlock::detail {

/// `std::make_shared` for an object that is seldom made, and that has no `shared_from_this`. It
/// takes one more allocation, and saves the compiler some sixty functions for each type.
template <class T, class... Arguments> std::shared_ptr<T> share(Arguments&&... arguments) {
    auto* const object = new std::remove_const_t<T>(std::forward<Arguments>(arguments)...);
    void (*const destroy)(void*) = [](void* made) { delete static_cast<T*>(made); };
    return {std::shared_ptr<void>{static_cast<void*>(object), destroy}, object};
}

} // namespace redlock::detail
