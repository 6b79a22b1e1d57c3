// MQTT 3.1.1 and 5: a client that keeps a session with a broker.
#ifndef FERRULE_MQTT_HPP
#define FERRULE_MQTT_HPP

#include "link.hpp"
#include "mqtt_packet.hpp"
#include "tls.hpp"

namespace ferrule::mqtt {

using Options = detail::Options<ferrule_mqtt_options, ferrule_mqtt_defaults>;
using Stats = ferrule_mqtt_stats;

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
    void send_untracked(const Publish &message, Duration timeout = forever) const {
        ferrule_mqtt_message given = message.raw();
        check(ferrule_mqtt_send(raw(), &given, timeout.millis, nullptr));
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
    std::string client_id() const { return detail::fetch_text(ferrule_mqtt_client_id, raw()); }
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
