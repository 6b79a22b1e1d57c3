// Sets of channels to broadcast to.
#ifndef FERRULE_GROUP_HPP
#define FERRULE_GROUP_HPP

#include "engine.hpp"

namespace ferrule {
/// A set of channels, across loops. A channel leaves its groups before its closed event.
class Group : public detail::Shared<ferrule_group, ferrule_group_release> {
public:
    /// A new, empty group that no name leads to.
    Group() : Shared(detail::fetch<ferrule_group>(ferrule_group_new)) {}
    explicit Group(ferrule_group raw) : Shared(raw) {}

    std::string name() const { return detail::fetch_text(ferrule_group_name, raw()); }
    /// False if the channel was a member already, or is closing.
    bool add(Channel channel) const {
        bool added = false;
        return detail::in_time(ferrule_group_add(raw(), channel.raw(), &added)) && added;
    }
    /// The channel still gets what was broadcast before. Returns whether it was a member.
    bool remove(Channel channel) const {
        return detail::fetch<bool>(ferrule_group_remove, raw(), channel.raw());
    }
    bool contains(Channel channel) const noexcept { return ferrule_group_contains(raw(), channel.raw()); }
    size_t size() const { return detail::fetch<size_t>(ferrule_group_count, raw()); }
    std::vector<Channel> channels() const {
        return detail::gather(detail::to_channel, ferrule_group_channels, raw());
    }

    /// Writes to every member, and never waits. It throws if the loops are 64 MiB behind.
    void broadcast(Payload payload) const { check(ferrule_group_broadcast(raw(), payload.raw())); }
    void broadcast_except(Payload payload, Channel except) const {
        check(ferrule_group_broadcast_except(raw(), payload.raw(), except.raw()));
    }
    /// To this node's members only, even if the group spans nodes.
    void broadcast_locally(Payload payload) const {
        check(ferrule_group_broadcast_locally(raw(), payload.raw()));
    }
    /// Waits until the loops have caught up and some member is writable, and then broadcasts.
    void send(Payload payload, Duration timeout = forever) const {
        check(ferrule_group_send(raw(), payload.raw(), timeout.millis));
    }
    /// Returns false, and writes nothing, if there is no room.
    bool try_send(Payload payload) const {
        return detail::fetch<bool>(ferrule_group_try_send, raw(), payload.raw());
    }
    /// Kept when try_send() is worth another try.
    Promise<> writable() const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_group_writable, raw()));
    }
    /// Kept as soon as what other nodes broadcast reaches the members here. Add a member first.
    Promise<> subscribed() const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_group_subscribed, raw()));
    }
    void close_members() const { check(ferrule_group_close_members(raw())); }
};

inline Group Engine::group(std::string_view name) const {
    return Group(detail::fetch<ferrule_group>(ferrule_engine_group, raw(), detail::terminated(name).c_str()));
}

inline Group Channel::group(std::string_view name) const {
    return Group(detail::fetch<ferrule_group>(ferrule_channel_group, raw_, detail::terminated(name).c_str()));
}

}  // namespace ferrule

#endif
