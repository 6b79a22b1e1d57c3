// Channels by key.
#ifndef FERRULE_REGISTRY_HPP
#define FERRULE_REGISTRY_HPP

#include "channel.hpp"

namespace ferrule {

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
        auto convert = +[](ferrule_bytes key, ferrule_channel it) { return Entry(detail::view(key), it); };
        return detail::gather(convert, ferrule_registry_entries, raw());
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
