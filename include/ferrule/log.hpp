// Sends the log to a callback of the host's, and traces a pipeline there.
#ifndef FERRULE_LOG_HPP
#define FERRULE_LOG_HPP

#include <string_view>

#include "callback.hpp"
#include "codec.hpp"

namespace ferrule {

/// Logs each event that passes its place in a pipeline.
using Trace = detail::Codec<ferrule_trace_options, ferrule_trace_defaults, ferrule_pipeline_add_trace>;

/// Calls `logger(ferrule_log_level, std::string_view)`, or `logger(const ferrule_log_record &)`, for all
/// engines, from the level `lowest` up. It runs on several threads at once, and so is called as const.
template <class Logger>
void set_logger(ferrule_log_level lowest, Logger logger) {
    ferrule_log_record_fn run = [](const ferrule_log_record *record, void *user) {
        try {
            const Logger &take = *static_cast<const Logger *>(user);
            if constexpr (std::is_invocable_v<const Logger &, ferrule_log_level, std::string_view>) {
                take(record->level, std::string_view(record->line));
            } else {
                take(*record);
            }
        } catch (...) {
            // A failing logger has nowhere to be reported.
        }
    };
    detail::hand_over(detail::boxed(std::move(logger)), [&](void *user, auto destroy) {
        return ferrule_log_set_record_callback(lowest, run, user, destroy);
    });
}

/// Sends warnings and errors to stderr again.
inline void reset_logger() {
    check(ferrule_log_reset());
}

}  // namespace ferrule

#endif
