// One connection, from any thread.
#ifndef FERRULE_CHANNEL_HPP
#define FERRULE_CHANNEL_HPP

#include <optional>

#include "gather.hpp"
#include "message.hpp"
#include "promise.hpp"
#include "timer.hpp"

namespace ferrule {

class Group;
class Loop;
class Pipeline;
struct DrainReport;
struct Reply;

/// `text` is the form that listen and connect take; `host` and `port` are its parts.
using Address = ferrule_address;

/// While a copy lives, the peer's half-close does not close the channel. With a label, nor does a drain.
using Hold = detail::Shared<ferrule_hold, ferrule_hold_release>;

/// While a copy lives, the channel delivers no messages. Unlike pause(), these add up.
using PauseGuard = detail::Shared<ferrule_pause_guard, ferrule_pause_guard_release>;

/// A plain value that never names another connection. The calls that return bool give false, and throw
/// nothing, when the channel is closing or closed.
class Channel {
public:
    Channel() = default;
    explicit Channel(ferrule_channel raw) noexcept : raw_(raw) {}
    ferrule_channel raw() const noexcept { return raw_; }
    uint64_t id() const noexcept { return raw_.id; }

    /// Starts at the tail, and never waits.
    bool write(Payload payload) const {
        return detail::in_time(ferrule_channel_write_payload(raw_, payload.raw(), nullptr));
    }
    /// The promise is kept when the kernel has the bytes.
    Promise<> write_with_promise(Payload payload) const {
        return promised<void>(ferrule_channel_write_payload, payload.raw());
    }
    /// Waits for room and then writes. It throws on a closed channel, which ends a producer's loop.
    void send(Payload payload, Duration timeout = forever) const {
        check(ferrule_channel_send(raw_, payload.raw(), timeout.millis));
    }
    /// Returns false, and writes nothing, unless the channel is writable. It throws as send() does.
    bool try_send(Payload payload) const {
        return detail::fetch<bool>(ferrule_channel_try_send, raw_, payload.raw());
    }
    /// Needs a Requests handler. The promise fails only as not sent, or with an unknown outcome.
    Promise<Reply> request(Payload payload, Duration timeout) const;
    bool flush() const { return detail::in_time(ferrule_channel_flush(raw_)); }
    bool is_writable() const noexcept { return ferrule_channel_is_writable(raw_); }
    Promise<> writable() const { return promised<void>(ferrule_channel_writable); }
    size_t backlog() const { return detail::fetch<size_t>(ferrule_channel_backlog, raw_); }
    /// The channel's numbers, without waiting for its loop.
    ferrule_channel_info inspect() const {
        return detail::fetch_sized<ferrule_channel_info>(ferrule_channel_inspect, raw_);
    }
    /// Those, and its pipeline, addresses, pauses and holds.
    std::string inspect_json() const { return detail::fetch_text(ferrule_channel_inspect_json, raw_); }
    /// From now on, inspect_json() has the inbound messages that each handler gets.
    bool count_messages() const { return detail::in_time(ferrule_channel_count_messages(raw_)); }

    bool pause() const { return detail::in_time(ferrule_channel_pause(raw_)); }
    bool resume() const { return detail::in_time(ferrule_channel_resume(raw_)); }
    PauseGuard pause_guard() const {
        return PauseGuard(detail::fetch<ferrule_pause_guard>(ferrule_channel_pause_guard, raw_));
    }
    /// Sends an object through the pipeline as a user event.
    bool fire(Payload event) const { return detail::in_time(ferrule_channel_fire(raw_, event.raw())); }
    bool raise(const Error &error) const {
        return detail::in_time(ferrule_channel_raise(raw_, error.status(), error.what()));
    }
    /// Runs `callback(Context)` at the tail. The timer ends with the channel.
    template <class Callback>
    Timer schedule(Schedule when, Callback &&callback) const {
        return detail::start_context_timer(ferrule_channel_schedule, raw_, when,
                                           std::forward<Callback>(callback));
    }

    /// Writes what reaches either tail to the other channel. Backpressure and closing carry over.
    void join(Channel other) const { check(ferrule_channel_join(raw_, other.raw_)); }

    /// The group with this name in the channel's engine. The channel does not join it.
    Group group(std::string_view name) const;

    /// False if the channel is closing. It throws if the name is unknown, or the quota is full.
    bool join_quota(std::string_view name) const {
        return detail::in_time(ferrule_channel_join_quota(raw_, detail::terminated(name).c_str()));
    }
    /// Sets or replaces the limits of this channel alone.
    bool set_limits(const QuotaOptions &limits) const {
        return detail::in_time(ferrule_channel_set_limits(raw_, &limits));
    }

    Hold hold() const { return Hold(detail::fetch<ferrule_hold>(ferrule_channel_hold, raw_)); }
    /// A hold that a drain waits for.
    Hold hold_for(std::string_view label) const { return labelled(ferrule_channel_hold_for, label); }
    /// Like hold_for(), and a draining channel goes on delivering messages.
    Hold hold_for_input(std::string_view label) const {
        return labelled(ferrule_channel_hold_for_input, label);
    }
    /// Takes no new messages, calls on_draining, waits for labelled holds and closes, within `timeout`.
    Promise<DrainReport> drain(Duration timeout) const;
    bool is_draining() const noexcept { return ferrule_channel_is_draining(raw_); }
    bool half_close() const { return detail::in_time(ferrule_channel_half_close(raw_)); }
    bool close() const { return detail::in_time(ferrule_channel_close(raw_)); }
    bool close(uint32_t user_code) const {
        return detail::in_time(ferrule_channel_close_with(raw_, user_code));
    }
    bool abort() const { return detail::in_time(ferrule_channel_abort(raw_)); }
    bool abort(uint32_t user_code) const {
        return detail::in_time(ferrule_channel_abort_with(raw_, user_code));
    }
    bool is_open() const noexcept { return ferrule_channel_is_open(raw_); }
    /// Take it before the channel can have closed, as in its set-up.
    Promise<CloseReason> closed() const { return promised<CloseReason>(ferrule_channel_closed); }

    /// The channel keeps a reference until it has closed.
    void set_data(std::string_view key, const Object &value) const {
        check(ferrule_channel_set_data(raw_, detail::terminated(key).c_str(), value.raw()));
    }
    /// Empty if there is none.
    Object data(std::string_view key) const {
        ferrule_object value{};
        ferrule_status status = ferrule_channel_get_data(raw_, detail::terminated(key).c_str(), &value);
        if (status != FERRULE_ERROR_NOT_FOUND) check(status);
        return Object(value);
    }
    void remove_data(std::string_view key) const {
        check(ferrule_channel_remove_data(raw_, detail::terminated(key).c_str()));
    }

    /// Lifts the listener's login limits. The channel keeps a reference until it has closed.
    bool authenticate(const Object &identity) const {
        return detail::in_time(ferrule_channel_authenticate(raw_, identity.raw()));
    }
    /// Empty until the channel is authenticated.
    Object identity() const {
        ferrule_object value{};
        ferrule_status status = ferrule_channel_identity(raw_, &value);
        if (status != FERRULE_ERROR_NOT_FOUND) check(status);
        return Object(value);
    }
    bool is_authenticated() const noexcept { return ferrule_channel_is_authenticated(raw_); }

    /// The proxy whose PROXY header has given the peer's address.
    std::optional<Address> proxy_address() const {
        Address address;
        ferrule_status status = ferrule_channel_proxy_address(raw_, &address);
        if (status == FERRULE_ERROR_NOT_FOUND) return std::nullopt;
        check(status);
        return address;
    }
    Address peer_address() const { return detail::fetch<Address>(ferrule_channel_peer_address, raw_); }
    Address local_address() const { return detail::fetch<Address>(ferrule_channel_local_address, raw_); }
    ConnectionOptions options() const {
        return detail::fetch_sized<ferrule_connection_options>(ferrule_channel_get_options, raw_);
    }
    Pipeline pipeline() const noexcept;
    Loop loop() const;

    friend bool operator==(Channel left, Channel right) noexcept { return left.id() == right.id(); }
    friend bool operator!=(Channel left, Channel right) noexcept { return left.id() != right.id(); }
    friend bool operator<(Channel left, Channel right) noexcept { return left.id() < right.id(); }

private:
    template <class Call>
    Hold labelled(Call call, std::string_view label) const {
        return Hold(detail::fetch<ferrule_hold>(call, raw_, detail::terminated(label).c_str()));
    }
    template <class T, class Call, class... Arguments>
    Promise<T> promised(Call call, Arguments... arguments) const {
        return Promise<T>(detail::fetch<ferrule_promise>(call, raw_, arguments...));
    }

    ferrule_channel raw_{};
};

namespace detail {

inline Channel to_channel(ferrule_channel raw) { return Channel(raw); }

}  // namespace detail
}  // namespace ferrule

template <>
struct std::hash<ferrule::Channel> {
    size_t operator()(ferrule::Channel channel) const noexcept { return hash<uint64_t>()(channel.id()); }
};

#endif
