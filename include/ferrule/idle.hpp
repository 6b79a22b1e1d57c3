// Idle events and the heartbeat. Each handler is its C options, with the defaults filled in.
#ifndef FERRULE_IDLE_HPP
#define FERRULE_IDLE_HPP

#include <optional>

#include "codec.hpp"
#include "message.hpp"

namespace ferrule {

/// Fires a user event whenever the channel has been quiet for another `read`, `write` or `both`.
using Idle = detail::Codec<ferrule_idle_options, ferrule_idle_defaults, ferrule_pipeline_add_idle>;

using IdleEvent = ferrule_idle_event;

/// Empty unless Idle has fired this user event.
inline std::optional<IdleEvent> idle_event(Message event) noexcept {
    IdleEvent idle{};
    return ferrule_message_idle_event(event.raw(), &idle) ? std::optional(idle) : std::nullopt;
}

/// Sends pings while the channel is quiet, and answers the peer's. It belongs after the codec for the frames.
struct Heartbeat : detail::Options<ferrule_heartbeat_options, ferrule_heartbeat_defaults>, detail::BuiltIn {
    Heartbeat(std::string_view ping_message, std::string_view pong_message)
        : ping(ping_message), pong(pong_message) {}

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        auto payload = [&](const std::string &it) { return (is_text ? text(it) : Payload(it)).raw(); };
        return ferrule_pipeline_add_heartbeat(pipeline, place, payload(ping), payload(pong), this);
    }

    std::string ping, pong;
    /// Whether the two are written as text, and not as bytes.
    bool is_text = false;
};

}  // namespace ferrule

#endif
