// The user's own C++ values, as messages, events and channel data.
#ifndef FERRULE_OBJECT_HPP
#define FERRULE_OBJECT_HPP

#include <cstdint>
#include <mutex>
#include <set>

#include "callback.hpp"
#include "handle.hpp"
#include "text.hpp"

namespace ferrule {
namespace detail {

/// Types in an unnamed namespace or inside a function may be spelt alike, and must not pass for each other.
/// Clang's spelling does not always show that, so a name that is taken counts as local too.
inline const char *claim_name(std::string_view spelt) {
    // Never freed, since a loop may still run while statics are destroyed.
    static auto *const names = new std::set<std::string>;
    static std::mutex mutex;
    std::lock_guard<std::mutex> lock(mutex);
    std::string name(spelt);
    if (name.find_first_of("({") != name.npos || names->count(name)) {
        // The address tells shared libraries apart that each have a set of their own.
        name += " #" + std::to_string(reinterpret_cast<std::uintptr_t>(names) + names->size());
    }
    return names->insert(name).first->c_str();
}

}  // namespace detail

/// The type name of objects that hold a T, such as "app::Login": what C code asks for.
template <class T>
const char *type_name() {
    if constexpr (std::is_const_v<T>) {
        return type_name<std::remove_const_t<T>>();
    } else {
        static const char *const name = detail::claim_name(detail::spelling<T>());
        return name;
    }
}

/// One reference to a value, which is destroyed with the last of them, on whichever thread that is.
class Object : public detail::Retained<ferrule_object, ferrule_object_release, ferrule_object_retain> {
public:
    using Retained::Retained;

    /// The value if it is exactly a T; null otherwise, and for an empty handle.
    template <class T>
    T *get() const {
        void *value = nullptr;
        if (*this) ferrule_object_value(raw(), type_name<T>(), &value);
        return static_cast<T *>(value);
    }
};

/// Makes a T in place, with parentheses if it has such a constructor and with braces otherwise.
template <class T, class... Arguments>
Object make_object(Arguments &&...arguments) {
    std::unique_ptr<T> value;
    if constexpr (std::is_constructible_v<T, Arguments...>) {
        value.reset(new T(std::forward<Arguments>(arguments)...));
    } else {
        value.reset(new T{std::forward<Arguments>(arguments)...});
    }
    ferrule_object raw{};
    detail::hand_over(std::move(value), [&](void *pointer, ferrule_destructor destroy) {
        return ferrule_object_new(type_name<T>(), pointer, destroy, &raw);
    });
    return Object(raw);
}

}  // namespace ferrule

#endif
