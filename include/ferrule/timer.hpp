// Timers of loops, channels and handlers.
#ifndef FERRULE_TIMER_HPP
#define FERRULE_TIMER_HPP

#include "callback.hpp"
#include "options.hpp"

namespace ferrule {

/// A parameter that takes a duration for a single run, or the result of every().
struct Schedule : ferrule_schedule {
    template <class Count, class Unit>
    Schedule(std::chrono::duration<Count, Unit> after) : ferrule_schedule{millis(after), 0} {}
    Schedule(Duration first, Duration interval) : ferrule_schedule{first.millis, interval.millis} {
        // To C, that would mean a single run.
        if (!period) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "a timer's period must be more than zero");
    }
};

inline Schedule every(Duration period) {
    return {period, period};
}

/// A way to cancel a timer, which runs whether or not this is kept.
class Timer : public detail::Shared<ferrule_timer, ferrule_timer_release> {
public:
    using Shared::Shared;

    /// Prevents every run that has not begun, and returns whether there was one.
    bool cancel() const { return *this && detail::fetch<bool>(ferrule_timer_cancel, raw()); }
};

namespace detail {

/// Defined with Context.
template <class Callback>
void run_with_context(ferrule_ctx *raw, void *callback) noexcept;

template <class Call, class Owner, class Run, class Callback>
Timer start_timer(Call call, Owner owner, Schedule when, Run run, Callback &&callback) {
    ferrule_timer timer{};
    hand_over(boxed(std::forward<Callback>(callback)),
              [&](void *user, auto destroy) { return call(owner, when, run, user, destroy, &timer); });
    return Timer(timer);
}

template <class Call, class Owner, class Callback>
Timer start_context_timer(Call call, Owner owner, Schedule when, Callback &&callback) {
    auto run = &run_with_context<std::decay_t<Callback>>;
    return start_timer(call, owner, when, run, std::forward<Callback>(callback));
}

}  // namespace detail
}  // namespace ferrule

#endif
