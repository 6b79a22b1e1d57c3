// The messages of a bound UDP channel.
#ifndef FERRULE_DATAGRAM_HPP
#define FERRULE_DATAGRAM_HPP

#include "channel.hpp"

namespace ferrule {

/// Bytes, and the peer that they came from or go to. It can be kept, used from any thread, and written.
class Datagram : public Object {
public:
    /// Retains a bound channel's message; throws if that is no datagram.
    explicit Datagram(Message message) : Object(message.retain_object()) { bytes(); }
    /// For "IP:port" or "[IPv6]:port".
    Datagram(std::string_view address, Payload data)
        : Object(detail::fetch<ferrule_object>(ferrule_datagram_new, detail::terminated(address).c_str(),
                                               data.raw())) {}

    std::string_view bytes() const {
        return detail::view(detail::fetch<ferrule_bytes>(ferrule_datagram_bytes, payload()));
    }
    Address address() const { return detail::fetch<Address>(ferrule_datagram_address, payload()); }
    /// A datagram for this one's sender, which leaves from the address that this one came to.
    Datagram make_reply(Payload data) const {
        return Datagram(detail::fetch<ferrule_object>(ferrule_datagram_new_reply, payload(), data.raw()));
    }

private:
    explicit Datagram(ferrule_object handle) noexcept : Object(handle) {}
    ferrule_payload payload() const noexcept { return ferrule_payload_object(raw()); }
};

}  // namespace ferrule

#endif
