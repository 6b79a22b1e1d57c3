// Times, and the option structs of C with their defaults filled in.
#ifndef FERRULE_OPTIONS_HPP
#define FERRULE_OPTIONS_HPP

#include <chrono>

#include "handle.hpp"

namespace ferrule {

/// A time as the option structs hold it. It rounds up, so that nothing comes early; a negative one is 0.
template <class Count, class Unit>
constexpr ferrule_millis millis(std::chrono::duration<Count, Unit> time) {
    auto exact = std::chrono::duration<long double, std::milli>(time).count();
    if (!(exact > 0)) return 0;
    if (exact >= 9e18L) return FERRULE_FOREVER;
    auto whole = static_cast<ferrule_millis>(exact);
    return static_cast<long double>(whole) < exact ? whole + 1 : whole;
}

/// A parameter that takes any std::chrono duration.
struct Duration {
    template <class Count, class Unit>
    constexpr Duration(std::chrono::duration<Count, Unit> time) : millis(ferrule::millis(time)) {}

    ferrule_millis millis;
};

inline constexpr Duration forever = std::chrono::milliseconds::max();

namespace detail {

template <class Raw, auto defaults>
struct Options : Raw {
    Options() : Raw(fetch_sized<Raw>(defaults)) {}
    Options(const Raw &raw) : Raw(raw) {}
};

}  // namespace detail

using EngineOptions = detail::Options<ferrule_engine_options, ferrule_engine_defaults>;
using ListenerOptions = detail::Options<ferrule_listener_options, ferrule_listener_defaults>;
using ConnectionOptions = detail::Options<ferrule_connection_options, ferrule_connection_defaults>;
using QuotaOptions = detail::Options<ferrule_quota_options, ferrule_quota_defaults>;
using UdpOptions = detail::Options<ferrule_udp_options, ferrule_udp_defaults>;

}  // namespace ferrule

#endif
