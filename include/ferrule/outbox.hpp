// A bounded queue for a slow peer, the marks that say what it may drop, and timed batching.
#ifndef FERRULE_OUTBOX_HPP
#define FERRULE_OUTBOX_HPP

#include "channel.hpp"
#include "codec.hpp"

namespace ferrule {

/// Queues writes while the peer is behind. It belongs after the encoders.
using Outbox = detail::Codec<ferrule_outbox_options, ferrule_outbox_defaults, ferrule_pipeline_add_outbox>;
/// Holds small writes back for a short time, so that they leave in one send.
using Batching =
    detail::Codec<ferrule_batching_options, ferrule_batching_defaults, ferrule_pipeline_add_batching>;

// A marked payload borrows its arguments, so make it in the call that writes it.

/// A full outbox may drop it.
inline Payload droppable(Payload payload) noexcept {
    return Payload(ferrule_payload_droppable(payload.raw()));
}
/// It replaces the waiting message with the same key.
inline Payload latest(const char *key, Payload payload) noexcept {
    return Payload(ferrule_payload_latest(key, payload.raw()));
}
inline Payload latest(const std::string &key, Payload payload) {
    if (key.find('\0') != key.npos) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "a key must not hold NUL");
    return latest(key.c_str(), payload);
}
/// It goes ahead of the waiting messages that are not urgent.
inline Payload urgent(Payload payload) noexcept {
    return Payload(ferrule_payload_urgent(payload.raw()));
}

inline ferrule_outbox_stats outbox_stats(Channel channel) {
    return detail::fetch_sized<ferrule_outbox_stats>(ferrule_channel_outbox_stats, channel.raw());
}
/// Whether a user event says that an outbox has dropped or replaced messages.
inline bool is_outbox_report(Message event) noexcept {
    return ferrule_message_is_outbox_report(event.raw());
}

}  // namespace ferrule

#endif
