// What a drain or a stop had to cut.
#ifndef FERRULE_DRAIN_HPP
#define FERRULE_DRAIN_HPP

#include "engine.hpp"

namespace ferrule {

/// Something that a drain did not wait for any longer.
struct Cut {
    explicit Cut(const ferrule_cut *raw)
        : what(raw->what), count(raw->count), channel(raw->channel), peer(raw->peer ? raw->peer : "") {}

    /// The label of a hold or of other work, or "unsent bytes".
    std::string what;
    uint64_t count;
    /// For work that belonged to no channel, the id is 0 and the peer is empty.
    Channel channel;
    std::string peer;
};

struct DrainReport {
    /// Empty if everything ended in time.
    std::vector<Cut> cuts;
};

namespace detail {

template <class Call, class Source>
DrainReport gather_cuts(Call call, Source source) {
    return {gather(+[](const ferrule_cut *it) { return Cut(it); }, call, source)};
}

template <>
inline DrainReport value_of<DrainReport>(const ferrule_outcome &outcome) {
    return gather_cuts(ferrule_drain_report_cuts, static_cast<const ferrule_drain_report *>(outcome.value));
}

}  // namespace detail

inline Promise<DrainReport> Channel::drain(Duration timeout) const {
    return promised<DrainReport>(ferrule_channel_drain, timeout.millis);
}

inline Promise<DrainReport> Listener::drain(Duration timeout) const {
    return Promise<DrainReport>(detail::fetch<ferrule_promise>(ferrule_listener_drain, raw(), timeout.millis));
}

inline DrainReport Engine::stop_report() const { return detail::gather_cuts(ferrule_engine_stop_report, raw()); }

inline DrainReport Engine::stop() const {
    check(ferrule_engine_stop(raw()));
    return stop_report();
}

}  // namespace ferrule

#endif
