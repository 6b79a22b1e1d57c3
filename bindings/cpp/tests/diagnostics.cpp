// Log records, the trace handler and the watchdog.
#include "support.hpp"

static void a_trace_reaches_a_logger_of_records() {
    std::string lines;
    uint64_t channel = 0;
    set_logger(FERRULE_LOG_WARNING, [&](const ferrule_log_record &record) {
        lines += record.line;
        channel = record.channel.id;
    });
    {
        Trace trace;
        trace.payloads = true;
        TestChannel test = open_with(codec::Lines(), trace, echo);
        test.receive("hi\n");
        IS(test.take_sent(), "hi\n");
        CONTAINS(lines.c_str(), "trace: write 2 bytes \"hi\"");
        CHECK(channel == test.channel().raw().id);
    }
    reset_logger();
}

static void the_watchdog_reports_a_stuck_task() {
    std::atomic<bool> is_reported{false};
    set_logger(FERRULE_LOG_WARNING, [&](ferrule_log_level, std::string_view line) {
        if (line.find("loop 0: watchdog: the loop is blocked") == 0) is_reported = true;
    });
    {
        EngineOptions options;
        options.watchdog_threshold = millis(200ms);
        Engine engine(options);
        engine.loop(0).execute([&] { EVENTUALLY(is_reported); });
        EVENTUALLY(is_reported);
    }
    reset_logger();
}

int main() {
    RUN(a_trace_reaches_a_logger_of_records);
    RUN(the_watchdog_reports_a_stuck_task);
}
