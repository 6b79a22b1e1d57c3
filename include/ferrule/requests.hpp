// Requests over a channel, whose replies are matched by an id.
#ifndef FERRULE_REQUESTS_HPP
#define FERRULE_REQUESTS_HPP

#include <functional>

#include "pipeline.hpp"

namespace ferrule {

/// A copy of a request's reply.
struct Reply {
    /// Empty for an object.
    std::string bytes;
    /// Empty for bytes.
    Object object;
};

namespace detail {

template <>
inline Reply value_of<Reply>(const ferrule_outcome &outcome) {
    Message reply(static_cast<const ferrule_message *>(outcome.value));
    return {std::string(reply.bytes()),
            reply.kind() == FERRULE_KIND_OBJECT ? reply.retain_object() : Object()};
}

}  // namespace detail

/// The handler that lets a channel make requests: its C options, and callbacks that may be empty.
/// It goes after the codecs, and passes on what is no reply.
struct Requests : detail::Options<ferrule_requests_options, ferrule_requests_defaults>, detail::BuiltIn {
    /// Gives a message's id, or nothing if it has none.
    using FindId = std::function<std::string(Message)>;

    /// Runs on each thread that makes a request. Without it, the id is where the options say.
    FindId request_id;
    /// Without it, `request_id` serves for replies too.
    FindId reply_id;
    /// Gets the replies to requests that have ended, which otherwise pass on.
    std::function<void(Channel, Message)> on_late;

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        detail::hand_over(detail::boxed(*this), [&](void *user, auto destroy) {
            ferrule_requests_callbacks callbacks{
                sizeof callbacks, request_id ? &find<&Requests::request_id> : nullptr,
                reply_id ? &find<&Requests::reply_id> : nullptr, on_late ? &tell_late : nullptr, destroy};
            return ferrule_pipeline_add_requests(pipeline, place, this, &callbacks, user);
        });
        return FERRULE_OK;
    }

private:
    template <FindId Requests::*which>
    static ferrule_status find(const ferrule_message *message, ferrule_request_id *id, void *user) noexcept {
        return detail::status_of([&] {
            std::string found = (static_cast<Requests *>(user)->*which)(Message(message));
            found.copy(reinterpret_cast<char *>(id->data), sizeof id->data);
            id->len = found.size();
        });
    }
    static ferrule_status tell_late(ferrule_channel channel, const ferrule_message *reply,
                                    void *user) noexcept {
        return detail::status_of(
            [&] { static_cast<Requests *>(user)->on_late(Channel(channel), Message(reply)); });
    }
};

inline Promise<Reply> Channel::request(Payload payload, Duration timeout) const {
    return promised<Reply>(ferrule_channel_request, payload.raw(), timeout.millis);
}

}  // namespace ferrule

#endif
