// Sets of channels to broadcast to, and channels by key.
#ifndef FERRULE_GROUP_HPP
#define FERRULE_GROUP_HPP

#include <exception>
#include <optional>
#include <vector>

#include "engine.hpp"

namespace ferrule {
namespace detail {

/// What a C call shows to its visitor. An exception waits until the call has returned.
template <class Item>
struct Gathered {
    template <class... Arguments>
    void add(Arguments... arguments) noexcept {
        try {
            items.emplace_back(arguments...);
        } catch (...) {
            failure = std::current_exception();
        }
    }
    std::vector<Item> take() {
        if (failure) std::rethrow_exception(failure);
        return std::move(items);
    }

    std::vector<Item> items;
    std::exception_ptr failure;
};

}  // namespace detail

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
        detail::Gathered<Channel> all;
        auto add = [](ferrule_channel it, void *to) { static_cast<decltype(all) *>(to)->add(it); };
        check(ferrule_group_channels(raw(), add, &all));
        return all.take();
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

/// At most one channel for each key. A channel gives up its keys before its closed event, but never one that
/// a newer channel has taken.
class Registry : public detail::Shared<ferrule_registry, ferrule_registry_release> {
public:
    using Entry = std::pair<std::string, Channel>;

    Registry() : Shared(detail::fetch<ferrule_registry>(ferrule_registry_new)) {}

    /// Gives `key` to `channel`. Another that had it is closed as replaced, and returned.
    std::optional<Channel> add(std::string_view key, Channel channel) const {
        return with_key(ferrule_registry_register, key, channel.raw());
    }
    /// Like add(), but leaves the old channel open, to be told why it has to go.
    std::optional<Channel> swap(std::string_view key, Channel channel) const {
        return with_key(ferrule_registry_swap, key, channel.raw());
    }
    std::optional<Channel> get(std::string_view key) const { return with_key(ferrule_registry_get, key); }
    /// Returns the channel that had the key, which stays open.
    std::optional<Channel> remove(std::string_view key) const {
        return with_key(ferrule_registry_remove, key);
    }
    size_t size() const { return detail::fetch<size_t>(ferrule_registry_count, raw()); }
    std::vector<Entry> entries() const {
        detail::Gathered<Entry> all;
        auto add = [](ferrule_bytes key, ferrule_channel it, void *to) {
            static_cast<decltype(all) *>(to)->add(detail::view(key), Channel(it));
        };
        check(ferrule_registry_entries(raw(), add, &all));
        return all.take();
    }

private:
    template <class Call, class... Arguments>
    std::optional<Channel> with_key(Call call, std::string_view key, Arguments... arguments) const {
        ferrule_channel found{};
        ferrule_status status = call(raw(), detail::start(key), key.size(), arguments..., &found);
        if (status != FERRULE_ERROR_NOT_FOUND) check(status);
        return found.id ? std::optional(Channel(found)) : std::nullopt;
    }
};

}  // namespace ferrule

#endif
