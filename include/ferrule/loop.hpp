// One of an engine's loops: its tasks, timers and outgoing connections.
#ifndef FERRULE_LOOP_HPP
#define FERRULE_LOOP_HPP

#include "pipeline.hpp"

namespace ferrule {

/// A channel that takes writes already, and the promise that is kept after its open event.
struct Connecting {
    Channel channel;
    Promise<Channel> opened;

    /// Throws if the connect or the set-up has failed.
    Channel wait(Duration timeout = forever) const { return opened.wait(timeout); }
};

/// A plain value that ends with its engine. An exception in a task or a timer is logged.
class Loop {
public:
    explicit Loop(ferrule_loop raw) noexcept : raw_(raw) {}
    ferrule_loop raw() const noexcept { return raw_; }
    size_t index() const { return detail::fetch<size_t>(ferrule_loop_index, raw_); }

    /// Runs `task()` on the loop, after those queued before it.
    template <class Task>
    void execute(Task &&task) const {
        detail::hand_over(detail::boxed(std::forward<Task>(task)), [&](void *user, auto destroy) {
            return ferrule_loop_execute(raw_, &run<std::decay_t<Task>>, user, destroy);
        });
    }
    template <class Task>
    Timer schedule(Schedule when, Task &&task) const {
        auto run_task = &run<std::decay_t<Task>>;
        return detail::start_timer(ferrule_loop_schedule, raw_, when, run_task, std::forward<Task>(task));
    }

    /// `setup(Pipeline)` runs on this thread before the call returns; its exception goes to the promise.
    template <class Setup>
    Connecting connect(std::string_view address, Setup setup, const ConnectionOptions &options = {}) const {
        return open(ferrule_loop_connect, detail::terminated(address).c_str(), setup, options);
    }
    /// Like connect(), with a copy of a connected socket; `descriptor` stays the caller's to close.
    template <class Setup>
    Connecting adopt(int descriptor, Setup setup, const ConnectionOptions &options = {}) const {
        return open(ferrule_loop_adopt, descriptor, setup, options);
    }
    /// Like connect(), for a UDP socket that is bound at once and talks to any peer, in Datagram objects.
    template <class Setup>
    Connecting bind_udp(std::string_view address, Setup setup, const UdpOptions &options = {}) const {
        return open(ferrule_loop_bind_udp, detail::terminated(address).c_str(), setup, options);
    }
    /// Like connect(), for a UDP socket that talks to one peer, in plain bytes.
    template <class Setup>
    Connecting connect_udp(std::string_view address, Setup setup, const UdpOptions &options = {}) const {
        return open(ferrule_loop_connect_udp, detail::terminated(address).c_str(), setup, options);
    }

private:
    template <class Task>
    static void run(void *task) noexcept {
        detail::run_logged("a task", [task] { (*static_cast<Task *>(task))(); });
    }

    template <class Call, class Target, class Setup, class Options>
    Connecting open(Call call, Target target, Setup &setup, const Options &options) const {
        ferrule_channel channel{};
        auto opened = detail::fetch<ferrule_promise>(call, raw_, target, &options, &detail::run_setup<Setup>,
                                                     &setup, &channel);
        return {Channel(channel), Promise<Channel>(opened)};
    }

    ferrule_loop raw_;
};

inline Loop Channel::loop() const {
    return Loop(detail::fetch<ferrule_loop>(ferrule_channel_loop, raw_));
}

}  // namespace ferrule

#endif
