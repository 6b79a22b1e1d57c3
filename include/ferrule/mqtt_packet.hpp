// MQTT's messages, packets and topics, and the codec for servers.
#ifndef FERRULE_MQTT_PACKET_HPP
#define FERRULE_MQTT_PACKET_HPP

#include "pipeline.hpp"

namespace ferrule::mqtt {

/// The server's side: passes each Packet on, answers pings, and enforces the keepalive.
using Codec =
    detail::Codec<ferrule_mqtt_codec_options, ferrule_mqtt_codec_defaults, ferrule_pipeline_add_mqtt>;

/// One of MQTT 5's properties, by its number in the specification. It borrows its text.
struct Property {
    uint8_t id;
    uint32_t number = 0;
    std::string_view value = {};
    /// A user property's.
    std::string_view name = {};
};

/// A list for the `properties` of a message or a packet.
inline std::string write_properties(const std::vector<Property> &properties) {
    Buffer list(detail::fetch<ferrule_buffer>(ferrule_buffer_new, size_t{64}, FERRULE_UNLIMITED));
    for (const Property &it : properties) {
        ferrule_mqtt_property raw{it.id, it.number, as_bytes(it.value), as_bytes(it.name)};
        check(ferrule_mqtt_property_append(list.raw(), &raw));
    }
    return std::string(detail::view(detail::fetch<ferrule_bytes>(ferrule_buffer_bytes, list.raw())));
}

inline std::vector<Property> read_properties(std::string_view list) {
    std::vector<Property> properties;
    for (ferrule_bytes rest = as_bytes(list); rest.len;) {
        auto raw = detail::fetch<ferrule_mqtt_property>(ferrule_mqtt_property_next, &rest);
        properties.push_back({raw.id, raw.number, detail::view(raw.value), detail::view(raw.name)});
    }
    return properties;
}

/// A message, or a will. It borrows its bytes.
struct Publish {
    std::string_view topic;
    std::string_view payload = {};
    uint8_t qos = 0;
    bool retain = false;
    std::string_view properties = {};
    /// In one that was received: whether it may have come before, and what Client::ack() takes.
    bool duplicate = false;
    uint64_t receipt = 0;

    static Publish of(const ferrule_mqtt_message &raw) noexcept {
        using detail::view;
        return {view(raw.topic),      view(raw.payload), raw.qos,    raw.retain,
                view(raw.properties), raw.duplicate,     raw.receipt};
    }
    ferrule_mqtt_message raw() const noexcept {
        return {as_bytes(topic), as_bytes(payload), as_bytes(properties), receipt, qos, retain, duplicate};
    }
};

/// A filter, which it borrows, with its options. All but `qos` are MQTT 5's.
struct Subscription {
    std::string_view filter;
    uint8_t qos = 0;
    bool no_local = false;
    bool retain_as_published = false;
    uint8_t retain_handling = 0;

    static Subscription of(const ferrule_mqtt_subscription *it) {
        return {detail::view(it->filter), it->qos, it->no_local, it->retain_as_published,
                it->retain_handling};
    }
};

/// Any packet, as a view. Fields that do not apply to its kind are empty; ferrule_mqtt_packet has details.
struct Packet {
    /// One of FERRULE_MQTT_*.
    ferrule_mqtt_kind kind;
    uint16_t id = 0;
    uint8_t code = 0;
    std::string_view codes = {};
    std::string_view properties = {};
    bool session_present = false;
    /// In a CONNECT it is the will, unless its topic is empty.
    Publish message = {};
    std::vector<Subscription> subscriptions = {};
    std::string_view client_id = {};
    std::optional<std::string_view> username = {}, password = {};
    uint16_t keepalive = 0;
    bool clean_start = false, mqtt5 = false;

    /// The packet that a Codec has passed on, borrowed for as long as the message.
    static Packet of(Message from) {
        using detail::view;
        auto raw = detail::fetch<ferrule_mqtt_packet>(ferrule_mqtt_packet_of, from.raw());
        Packet packet{raw.kind, raw.id, raw.code, view(raw.codes), view(raw.properties), raw.session_present};
        packet.message = Publish::of(raw.message);
        packet.client_id = view(raw.client_id);
        if (raw.username.data) packet.username = view(raw.username);
        if (raw.password.data) packet.password = view(raw.password);
        packet.keepalive = raw.keepalive, packet.clean_start = raw.clean_start, packet.mqtt5 = raw.mqtt5;
        if (raw.kind == FERRULE_MQTT_SUBSCRIBE || raw.kind == FERRULE_MQTT_UNSUBSCRIBE) {
            packet.subscriptions =
                detail::gather(Subscription::of, ferrule_mqtt_packet_subscriptions, from.raw());
        }
        return packet;
    }

    /// A copy of a packet that servers send, to write or broadcast.
    Object to_message() const {
        ferrule_mqtt_packet raw{};
        raw.kind = kind, raw.id = id, raw.code = code, raw.session_present = session_present;
        raw.codes = as_bytes(codes), raw.properties = as_bytes(properties), raw.message = message.raw();
        return Object(detail::fetch<ferrule_object>(ferrule_mqtt_packet_new, &raw));
    }
};

/// Makes any UTF-8 safe as exactly one level of a topic or a filter.
inline std::string escape_level(std::string_view text) {
    return detail::fetch_text(ferrule_mqtt_escape_level, as_bytes(text));
}
inline std::string unescape_level(std::string_view level) {
    return detail::fetch_text(ferrule_mqtt_unescape_level, as_bytes(level));
}
inline bool matches(std::string_view filter, std::string_view topic) {
    return detail::fetch<bool>(ferrule_mqtt_matches, as_bytes(filter), as_bytes(topic));
}

}  // namespace ferrule::mqtt

#endif
