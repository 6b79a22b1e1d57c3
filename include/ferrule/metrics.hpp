// An engine's metrics, and the channels that stand out.
#ifndef FERRULE_METRICS_HPP
#define FERRULE_METRICS_HPP

#include <initializer_list>

#include "engine.hpp"

namespace ferrule {

/// All of an engine's metrics. It never changes, and may outlive the engine.
class Snapshot : public detail::Shared<ferrule_snapshot, ferrule_snapshot_release> {
public:
    using Shared::Shared;

    /// The sum of the metric's series that have all these labels. A histogram gives its count.
    double value(std::string_view name, std::initializer_list<ferrule_label> labels = {}) const {
        auto text = detail::terminated(name);
        return detail::fetch<double>(ferrule_snapshot_value, raw(), text.c_str(), labels.begin(),
                                     labels.size());
    }
    ferrule_totals totals() const {
        return detail::fetch_sized<ferrule_totals>(ferrule_snapshot_totals, raw());
    }
    std::string to_prometheus() const { return detail::fetch_text(ferrule_snapshot_to_prometheus, raw()); }
    std::string to_json() const { return detail::fetch_text(ferrule_snapshot_to_json, raw()); }
};

inline Snapshot Engine::snapshot() const {
    return Snapshot(detail::fetch<ferrule_snapshot>(ferrule_engine_snapshot, raw()));
}

inline std::vector<ferrule_channel_info> Engine::inspect_channels(ferrule_channel_order order,
                                                                  size_t limit) const {
    auto copy = +[](const ferrule_channel_info *it) { return *it; };
    return detail::gather(copy, ferrule_engine_inspect_channels, raw(), order, limit);
}

}  // namespace ferrule

#endif
