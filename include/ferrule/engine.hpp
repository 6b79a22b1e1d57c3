// Engines and their listeners.
#ifndef FERRULE_ENGINE_HPP
#define FERRULE_ENGINE_HPP

#include <vector>

#include "loop.hpp"

namespace ferrule {

class Quota;
class Snapshot;

/// The socket listens until it is closed or its engine stops, whether or not this is kept.
class Listener : public detail::Shared<ferrule_listener, ferrule_listener_release> {
public:
    using Shared::Shared;

    /// With the port that the kernel chose for port 0.
    Address address() const { return detail::fetch<Address>(ferrule_listener_address, raw()); }
    /// How many connections its admission rules have turned away.
    ferrule_refusals refusals() const {
        return detail::fetch_sized<ferrule_refusals>(ferrule_listener_refusals, raw());
    }
    /// Leaves open connections alone. The promise is kept when the address is free.
    Promise<> close() const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_listener_close, raw()));
    }
    /// Stops accepting, and drains every channel that this listener has accepted.
    Promise<DrainReport> drain(Duration timeout) const;
};

/// A group of event loops. Destroying it stops it and waits for that, so declare it after whatever its
/// callbacks refer to. It moves but does not copy: a copy in one of its own callbacks would keep it running.
class Engine : public detail::Unique<ferrule_engine, ferrule_engine_free> {
public:
    explicit Engine(const EngineOptions &options = {})
        : Unique(detail::fetch<ferrule_engine>(ferrule_engine_start, &options)) {}

    /// `setup(Pipeline)` runs for each connection, on several threads at once, and so is called as const.
    template <class Setup>
    Listener listen(std::string_view address, Setup setup, const ListenerOptions &options = {},
                    const ConnectionOptions &connection = {}) const {
        return serve(ferrule_engine_listen, detail::terminated(address).c_str(), setup, options, connection);
    }
    /// Like listen(), with a copy of a listening socket; `descriptor` stays the caller's to close.
    template <class Setup>
    Listener adopt_listener(int descriptor, Setup setup, const ListenerOptions &options = {},
                            const ConnectionOptions &connection = {}) const {
        return serve(ferrule_engine_adopt_listener, descriptor, setup, options, connection);
    }
    /// Loop::connect() on the next loop.
    template <class Setup>
    Connecting connect(std::string_view address, Setup setup, const ConnectionOptions &options = {}) const {
        return next_loop().connect(address, std::move(setup), options);
    }
    /// Loop::adopt() on the next loop.
    template <class Setup>
    Connecting adopt(int descriptor, Setup setup, const ConnectionOptions &options = {}) const {
        return next_loop().adopt(descriptor, std::move(setup), options);
    }
    /// Loop::bind_udp() on the next loop.
    template <class Setup>
    Connecting bind_udp(std::string_view address, Setup setup, const UdpOptions &options = {}) const {
        return next_loop().bind_udp(address, std::move(setup), options);
    }
    /// Loop::connect_udp() on the next loop.
    template <class Setup>
    Connecting connect_udp(std::string_view address, Setup setup, const UdpOptions &options = {}) const {
        return next_loop().connect_udp(address, std::move(setup), options);
    }

    Loop loop(size_t index) const {
        return Loop(detail::fetch<ferrule_loop>(ferrule_engine_loop, raw(), index));
    }
    Loop next_loop() const { return Loop(detail::fetch<ferrule_loop>(ferrule_engine_next_loop, raw())); }
    /// It exists for as long as it has a member or a handle.
    Group group(std::string_view name) const;
    ferrule_stats stats() const { return detail::fetch_sized<ferrule_stats>(ferrule_engine_stats, raw()); }
    EngineOptions options() const {
        return detail::fetch_sized<ferrule_engine_options>(ferrule_engine_get_options, raw());
    }

    /// Looks at every channel, and waits for no loop.
    Snapshot snapshot() const;
    std::vector<ferrule_channel_info> inspect_channels(ferrule_channel_order order, size_t limit) const;
    /// Serves /metrics, /metrics.json, /healthz and /channels, with no login, until the engine has stopped.
    Listener serve_admin(uint16_t port, std::string_view host = "127.0.0.1") const {
        auto text = detail::terminated(host);
        return Listener(detail::fetch<ferrule_listener>(ferrule_engine_serve_admin, raw(), text.c_str(), port));
    }

    /// Defines the quota with this name, or replaces its limits.
    Quota set_quota(std::string_view name, const QuotaOptions &options) const;
    Quota quota(std::string_view name) const;
    /// The quota goes on binding the channels that are in it. Returns whether the name was known.
    bool remove_quota(std::string_view name) const {
        return detail::fetch<bool>(ferrule_engine_remove_quota, raw(), detail::terminated(name).c_str());
    }
    std::vector<std::string> quota_names() const;
    void set_memory_budget(uint64_t bytes) const { check(ferrule_engine_set_memory_budget(raw(), bytes)); }

    /// What a health check should answer.
    bool is_ready() const noexcept { return ferrule_engine_is_ready(raw()); }
    void set_ready(bool ready) const { check(ferrule_engine_set_ready(raw(), ready)); }
    ferrule_phase phase() const { return detail::fetch<ferrule_phase>(ferrule_engine_phase, raw()); }

    /// Returns whether the engine stopped in that time. With on_caller_thread, the loop runs meanwhile.
    bool wait(Duration timeout = forever) const {
        ferrule_status status = ferrule_engine_wait(raw(), timeout.millis);
        if (status != FERRULE_ERROR_TIMED_OUT) check(status);
        return status == FERRULE_OK;
    }
    /// Returns at once, so callbacks may call it. What is left after `timeout` is cut.
    void request_stop(Duration timeout) const { check(ferrule_engine_request_stop(raw(), timeout.millis)); }
    /// Stops within stop_timeout, and waits for that.
    DrainReport stop() const;
    /// What stopping has had to cut so far.
    DrainReport stop_report() const;

    /// For a host's own loop: runs one turn, and returns false once the engine has stopped.
    bool turn(Duration timeout = std::chrono::milliseconds(0)) const {
        return detail::fetch<bool>(ferrule_engine_turn, raw(), timeout.millis);
    }
    /// For a host's own loop: readable when a turn has work.
    int descriptor() const { return detail::fetch<int>(ferrule_engine_descriptor, raw()); }
    /// For a host's own loop: how long it may sleep, if there is a limit.
    std::optional<std::chrono::milliseconds> next_timeout() const {
        auto timeout = detail::fetch<ferrule_millis>(ferrule_engine_next_timeout, raw());
        if (timeout == FERRULE_FOREVER) return std::nullopt;
        return std::chrono::milliseconds(timeout);
    }

private:
    template <class Call, class Target, class Setup>
    Listener serve(Call call, Target target, Setup &setup, const ListenerOptions &options,
                   const ConnectionOptions &connection) const {
        static_assert(
            std::is_invocable_v<const Setup &, Pipeline &>,
            "a listener's set-up takes a Pipeline, and is not mutable: several threads run it at once");
        ferrule_listener listener{};
        detail::hand_over(detail::boxed(std::move(setup)), [&](void *user, auto destroy) {
            auto run = &detail::run_setup<const Setup>;
            return call(raw(), target, &options, &connection, run, user, destroy, &listener);
        });
        return Listener(listener);
    }
};

}  // namespace ferrule

#endif
