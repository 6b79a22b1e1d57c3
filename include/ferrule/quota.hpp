// Limits that a set of channels shares.
#ifndef FERRULE_QUOTA_HPP
#define FERRULE_QUOTA_HPP

#include "engine.hpp"

namespace ferrule {

/// Limits for the channels of one tenant. A channel leaves its quotas when it closes.
class Quota : public detail::Shared<ferrule_quota, ferrule_quota_release> {
public:
    /// A new quota that no name leads to.
    explicit Quota(const QuotaOptions &options = {})
        : Shared(detail::fetch<ferrule_quota>(ferrule_quota_new, &options)) {}
    explicit Quota(ferrule_quota raw) : Shared(raw) {}

    std::string name() const { return detail::fetch_text(ferrule_quota_name, raw()); }
    QuotaOptions options() const {
        return detail::fetch_sized<ferrule_quota_options>(ferrule_quota_get_options, raw());
    }
    /// Replaces the limits, at once and for every channel.
    void set_options(const QuotaOptions &options) const { check(ferrule_quota_set_options(raw(), &options)); }
    /// False if the channel is closing. It throws FERRULE_ERROR_OVERLOADED if the quota is full.
    bool add(Channel channel) const { return detail::in_time(ferrule_quota_add(raw(), channel.raw())); }
    /// Returns whether the channel was a member.
    bool remove(Channel channel) const {
        return detail::fetch<bool>(ferrule_quota_remove, raw(), channel.raw());
    }
    std::vector<Channel> channels() const {
        return detail::gather(detail::to_channel, ferrule_quota_channels, raw());
    }
    ferrule_quota_usage usage() const {
        return detail::fetch_sized<ferrule_quota_usage>(ferrule_quota_get_usage, raw());
    }
};

inline Quota Engine::set_quota(std::string_view name, const QuotaOptions &options) const {
    auto text = detail::terminated(name);
    return Quota(detail::fetch<ferrule_quota>(ferrule_engine_set_quota, raw(), text.c_str(), &options));
}

inline Quota Engine::quota(std::string_view name) const {
    return Quota(detail::fetch<ferrule_quota>(ferrule_engine_quota, raw(), detail::terminated(name).c_str()));
}

inline std::vector<std::string> Engine::quota_names() const {
    return detail::gather(detail::to_name, ferrule_engine_quota_names, raw());
}

}  // namespace ferrule

#endif
