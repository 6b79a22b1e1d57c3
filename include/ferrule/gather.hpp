// What a C call shows to its visitor, as a vector.
#ifndef FERRULE_GATHER_HPP
#define FERRULE_GATHER_HPP

#include <exception>
#include <vector>

#include "error.hpp"

namespace ferrule::detail {

template <class Item, class... Shown>
struct Gathering {
    static void visit(Shown... shown, void *user) noexcept {
        auto &self = *static_cast<Gathering *>(user);
        try {
            self.items.push_back(self.convert(shown...));
        } catch (...) {
            self.failure = std::current_exception();
        }
    }

    Item (*convert)(Shown...);
    std::vector<Item> items = {};
    std::exception_ptr failure = {};
};

/// Calls a C function whose last parameters are a visitor and its data. An exception waits until it returns.
template <class Item, class... Shown, class Call, class... Arguments>
std::vector<Item> gather(Item (*convert)(Shown...), Call call, Arguments... arguments) {
    Gathering<Item, Shown...> all{convert};
    check(call(arguments..., &all.visit, &all));
    if (all.failure) std::rethrow_exception(all.failure);
    return std::move(all.items);
}

inline std::string to_name(const char *name) { return name; }

}  // namespace ferrule::detail

#endif
