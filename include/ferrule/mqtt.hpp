// MQTT 3.1.1 and 5: a client that keeps a session with a broker, and a codec for servers.
#ifndef FERRULE_MQTT_HPP
#define FERRULE_MQTT_HPP

#include "link.hpp"
#include "tls.hpp"

namespace ferrule::mqtt {

using Options = detail::Options<ferrule_mqtt_options, ferrule_mqtt_defaults>;
using Stats = ferrule_mqtt_stats;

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
            packet.read_subscriptions(from);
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

private:
    /// Counts them first, so that nothing can throw inside the callback.
    void read_subscriptions(Message from) {
        size_t total = 0;
        auto count = [](const ferrule_mqtt_subscription *, void *user) { ++*static_cast<size_t *>(user); };
        auto add = [](const ferrule_mqtt_subscription *it, void *user) {
            static_cast<Packet *>(user)->subscriptions.push_back({detail::view(it->filter), it->qos,
                                                                  it->no_local, it->retain_as_published,
                                                                  it->retain_handling});
        };
        check(ferrule_mqtt_packet_subscriptions(from.raw(), count, &total));
        subscriptions.reserve(total);
        check(ferrule_mqtt_packet_subscriptions(from.raw(), add, this));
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

class Client;

/// An exception counts as Client::fail().
using OnMessage = std::function<void(const Client &, const Publish &)>;
using OnState = std::function<void(const Client &, const LinkState &)>;

/// What a client is made from, beside its options. The callbacks run on its loop, one at a time.
struct Settings {
    /// Without it, messages wait for Client::receive().
    OnMessage on_message;
    /// Without it, going down is logged as a warning.
    OnState on_state;
    /// In place of the URL's.
    std::optional<std::string> username, password;
    std::optional<Publish> will;
    std::optional<TlsClient> tls;
    LinkOptions link;
    ConnectionOptions connection;
};

/// A session with a broker. It connects again whenever its connection ends, until it is closed or its engine
/// stops, whether or not this is kept.
class Client
    : public detail::Retained<ferrule_mqtt_client, ferrule_mqtt_client_release, ferrule_mqtt_client_retain> {
public:
    using Retained::Retained;

    /// Starts to connect to mqtt://user:password@host:1883 or mqtts://host:8883, and does not wait.
    Client(const Engine &engine, std::string_view url, Settings settings = {}, const Options &options = {})
        : Retained(start(engine, url, settings, options)) {}

    /// Never waits: a full queue throws FERRULE_ERROR_OVERLOADED. The promise is kept when the broker has
    /// acknowledged the message or, at QoS 0, when the kernel has it.
    Promise<> publish(const Publish &message) const {
        ferrule_mqtt_message given = message.raw();
        return promised(ferrule_mqtt_publish, &given);
    }
    /// The same without the promise. A failure is logged.
    void publish_untracked(const Publish &message) const {
        ferrule_mqtt_message given = message.raw();
        check(ferrule_mqtt_publish(raw(), &given, nullptr));
    }
    /// Waits for room in the queue, and then publishes. Not on a loop's thread.
    Promise<> send(const Publish &message, Duration timeout = forever) const {
        ferrule_mqtt_message given = message.raw();
        return promised(ferrule_mqtt_send, &given, timeout.millis);
    }
    /// Kept when the queue has room.
    Promise<> writable() const { return promised(ferrule_mqtt_writable); }

    /// Subscribes, now and whenever the broker has lost the session.
    Promise<> subscribe(const Subscription &it) const {
        ferrule_mqtt_subscription given{as_bytes(it.filter), it.qos, it.no_local, it.retain_as_published,
                                        it.retain_handling};
        return promised(ferrule_mqtt_subscribe_with, &given);
    }
    Promise<> unsubscribe(std::string_view filter) const {
        return promised(ferrule_mqtt_unsubscribe, detail::terminated(filter).c_str());
    }

    /// Waits for the next message and gives it to `handle` on this thread, just as `on_message` would get it.
    /// Returns false once the client is closing, and throws FERRULE_ERROR_TIMED_OUT.
    bool receive(const OnMessage &handle, Duration timeout = forever) const {
        struct Call {
            const Client &client;
            const OnMessage &handle;
            bool has_run;
        } call{*this, handle, false};
        auto run = [](ferrule_mqtt_client, const ferrule_mqtt_message *message, void *user) {
            auto &it = *static_cast<Call *>(user);
            it.has_run = true;
            return detail::status_of([&] { it.handle(it.client, Publish::of(*message)); });
        };
        ferrule_status status = ferrule_mqtt_receive(raw(), timeout.millis, run, &call);
        if (call.has_run || status != FERRULE_ERROR_CLOSED) check(status);
        return call.has_run;
    }
    /// False at QoS 0, for a second call, and at QoS 1 if the connection that brought the message has ended.
    bool ack(uint64_t receipt) const { return detail::fetch<bool>(ferrule_mqtt_ack, raw(), receipt); }
    /// Logs the error, and ends the connection so that a persistent session brings the message again.
    void fail(uint64_t receipt, const Error &error) const {
        check(ferrule_mqtt_fail(raw(), receipt, error.status(), error.what()));
    }

    /// Kept once a connection is accepted. It fails if the broker or TLS refuses; the client tries on.
    Promise<> ready() const { return promised(ferrule_mqtt_ready); }
    LinkState state() const {
        return LinkState(detail::fetch<ferrule_link_state>(ferrule_mqtt_get_state, raw()));
    }
    Stats stats() const { return detail::fetch_sized<Stats>(ferrule_mqtt_get_stats, raw()); }

    /// Disconnects once every publish has ended, or after `timeout`. Returns closed() at once.
    Promise<> close(Duration timeout = std::chrono::seconds(10)) const {
        return promised(ferrule_mqtt_close, timeout.millis);
    }
    /// Ends the client at once, so the broker publishes the will.
    void abort() const { check(ferrule_mqtt_abort(raw())); }
    /// Ends when the callbacks have been destroyed. It fails if publishes were left.
    Promise<> closed() const { return promised(ferrule_mqtt_closed); }

private:
    /// Keeps one handle for all callbacks, so that a message costs no retain.
    struct Callbacks {
        OnMessage on_message;
        OnState on_state;
        std::unique_ptr<Client> client;

        const Client &own(ferrule_mqtt_client lent) {
            if (!client) {
                auto retained = detail::fetch<ferrule_mqtt_client>(ferrule_mqtt_client_retain, lent);
                client = detail::boxed(Client(retained));
            }
            return *client;
        }
    };

    template <class Call, class... Arguments>
    Promise<> promised(Call call, Arguments... arguments) const {
        return Promise<>(detail::fetch<ferrule_promise>(call, raw(), arguments...));
    }

    static ferrule_mqtt_client start(const Engine &engine, std::string_view url, Settings &given,
                                     const Options &options) {
        auto callbacks = std::make_unique<Callbacks>();
        callbacks->on_message = std::move(given.on_message);
        callbacks->on_state = std::move(given.on_state);
        std::string username = detail::terminated(given.username.value_or(""));
        ferrule_mqtt_message will = given.will.value_or(Publish{}).raw();
        ferrule_mqtt_settings settings{sizeof settings,
                                       callbacks->on_message ? &tell_message : nullptr,
                                       callbacks->on_state ? &tell_state : nullptr,
                                       &detail::destroy<Callbacks>,
                                       given.username ? username.c_str() : nullptr,
                                       given.password ? as_bytes(*given.password) : ferrule_bytes{},
                                       given.will ? &will : nullptr,
                                       given.tls ? given.tls->raw() : ferrule_tls_client{},
                                       &given.link,
                                       &given.connection};
        ferrule_mqtt_client client{};
        detail::hand_over(std::move(callbacks), [&](void *user, auto) {
            return ferrule_mqtt_client_new(engine.raw(), detail::terminated(url).c_str(), &options, &settings,
                                           user, &client);
        });
        return client;
    }

    static ferrule_status tell_message(ferrule_mqtt_client lent, const ferrule_mqtt_message *message,
                                       void *user) noexcept {
        auto &callbacks = *static_cast<Callbacks *>(user);
        return detail::status_of([&] { callbacks.on_message(callbacks.own(lent), Publish::of(*message)); });
    }
    static void tell_state(ferrule_mqtt_client lent, const ferrule_link_state *state,
                           const ferrule_error *error, void *user) noexcept {
        auto &callbacks = *static_cast<Callbacks *>(user);
        detail::run_logged("an MQTT client's state callback",
                           [&] { callbacks.on_state(callbacks.own(lent), LinkState(*state, error)); });
    }
};

}  // namespace ferrule::mqtt

#endif
