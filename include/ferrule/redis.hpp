// Groups across nodes.
#ifndef FERRULE_REDIS_HPP
#define FERRULE_REDIS_HPP

#include "engine.hpp"
#include "tls.hpp"

namespace ferrule::redis {

using BridgeStats = ferrule_redis_bridge_stats;

/// A time in which broadcasts may not have crossed; see ferrule_redis_gap.
struct Gap {
    using Time = std::chrono::system_clock::time_point;

    Time began;
    /// Nothing while the gap lasts.
    std::optional<Time> ended;
    uint64_t unsent;
    uint64_t unconfirmed;
    /// What began it.
    Error error;

    Gap(const ferrule_redis_gap &raw, const ferrule_error *cause)
        : began(std::chrono::milliseconds(raw.began)),
          unsent(raw.unsent),
          unconfirmed(raw.unconfirmed),
          error(cause) {
        if (raw.ended) ended.emplace(std::chrono::milliseconds(raw.ended));
    }
};

using OnGap = std::function<void(const Gap &)>;

struct BridgeOptions : detail::Options<ferrule_redis_bridge_options, ferrule_redis_bridge_defaults> {
    /// For a rediss:// URL, in place of the process's own client.
    std::optional<TlsClient> tls;
    /// Runs on the bridge's loop, once when a gap begins and once when it has ended. Without it, both are
    /// logged as warnings.
    OnGap on_gap;
};

/// An engine's connection to Redis, which makes its named groups span nodes. It connects again by itself,
/// and runs until the engine stops, whether or not this is kept.
class Bridge : public detail::Shared<ferrule_redis_bridge, ferrule_redis_bridge_release> {
public:
    /// Begins to connect. An engine can have one bridge.
    Bridge(const Engine &engine, std::string_view url, BridgeOptions options = {})
        : Shared(start(engine, url, options)) {}

    /// The URL's host and port.
    Address address() const { return detail::fetch<Address>(ferrule_redis_bridge_address, raw()); }
    /// Kept as soon as the bridge has logged in and subscribed. It fails if a login or a TLS handshake does.
    Promise<> ready() const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_redis_bridge_ready, raw()));
    }
    BridgeStats stats() const {
        return detail::fetch_sized<BridgeStats>(ferrule_redis_bridge_get_stats, raw());
    }

private:
    static ferrule_redis_bridge start(const Engine &engine, std::string_view url, BridgeOptions &options) {
        ferrule_redis_bridge bridge{};
        ferrule_tls_client tls = options.tls ? options.tls->raw() : ferrule_tls_client{};
        ferrule_redis_gap_fn on_gap = options.on_gap ? &tell : nullptr;
        detail::hand_over(detail::boxed(std::move(options.on_gap)), [&](void *user, auto destroy) {
            return ferrule_redis_bridge_new(engine.raw(), detail::terminated(url).c_str(), &options,
                                            options.tls ? &tls : nullptr, on_gap, user, destroy, &bridge);
        });
        return bridge;
    }

    static void tell(const ferrule_redis_gap *gap, const ferrule_error *error, void *user) noexcept {
        detail::run_logged("on_gap", [&] { (*static_cast<OnGap *>(user))(Gap(*gap, error)); });
    }
};

}  // namespace ferrule::redis

#endif
