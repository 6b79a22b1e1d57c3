// Sends the log to a callback of the host's.
#ifndef FERRULE_LOG_HPP
#define FERRULE_LOG_HPP

#include <string_view>

#include "callback.hpp"

namespace ferrule {

/// Calls `logger(ferrule_log_level, std::string_view)` for all engines, from the level `lowest` up. It runs
/// on several threads at once, and so is called as const.
template <class Logger>
void set_logger(ferrule_log_level lowest, Logger logger) {
    ferrule_log_fn run = [](ferrule_log_level level, const char *line, void *user) {
        try {
            (*static_cast<const Logger *>(user))(level, std::string_view(line));
        } catch (...) {
            // A failing logger has nowhere to be reported.
        }
    };
    detail::hand_over(detail::boxed(std::move(logger)), [&](void *user, auto destroy) {
        return ferrule_log_set_callback(lowest, run, user, destroy);
    });
}

/// Sends warnings and errors to stderr again.
inline void reset_logger() {
    check(ferrule_log_reset());
}

}  // namespace ferrule

#endif
