// Bytes and strings between string_view and C.
#ifndef FERRULE_TEXT_HPP
#define FERRULE_TEXT_HPP

#include <string>
#include <string_view>
#include <vector>

#include "error.hpp"

namespace ferrule::detail {

inline std::string_view view(ferrule_bytes bytes) noexcept {
    return {reinterpret_cast<const char *>(bytes.data), bytes.len};
}

/// An empty view may have no address, which C refuses.
inline const char *start(std::string_view bytes) noexcept {
    return bytes.data() ? bytes.data() : "";
}

/// C would cut the text at a NUL, and so mean another name or address.
inline std::string terminated(std::string_view text) {
    if (text.find('\0') != text.npos) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "a name must not hold NUL");
    return std::string(text);
}

/// A list as C takes it, where a comma would make two names of one.
inline std::string with_commas(const std::vector<std::string> &names) {
    std::string list;
    for (auto &name : names) {
        if (name.find(',') != name.npos) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, name + " holds a comma");
        list += terminated(name) + ",";
    }
    return list;
}

/// Reads from a C function that fills an array and tells the size that it needs.
template <class Call, class Handle>
std::string fetch_text(Call call, Handle handle) {
    std::string text(64, '\0');
    for (size_t needed = 0;; text.resize(needed)) {
        ferrule_status status = call(handle, text.data(), text.size(), &needed);
        if (status == FERRULE_ERROR_CAPACITY) continue;
        check(status);
        return text.erase(needed - 1);
    }
}

/// The type as the compiler spells it. Unlike typeid, this needs no RTTI and no demangling.
template <class T>
constexpr auto spelling() {
    std::string_view signature = __PRETTY_FUNCTION__;
    size_t first = signature.find("T = ") + 4;
    return signature.substr(first, signature.size() - first - 1);
}

}  // namespace ferrule::detail

namespace ferrule {

/// Borrows bytes for a field of an option struct.
inline ferrule_bytes as_bytes(std::string_view bytes) noexcept {
    return {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()};
}

}  // namespace ferrule

#endif
