/* Log records, the trace handler, the watchdog and the leak report at shutdown. */
#include "loopback.h"

/* The records that have certain words. The last is kept. */
static const char *words;
static int matches;
static ferrule_log_record last;
static char last_line[2048];

static void match(const ferrule_log_record *record, void *user) {
    (void)user;
    if (!strstr(record->line, words)) return;
    last = *record;
    snprintf(last_line, sizeof last_line, "%s", record->line);
    count(&matches);
}

static void look_for(const char *wanted) {
    words = wanted;
    matches = 0;
    OK(ferrule_log_set_record_callback(FERRULE_LOG_WARNING, match, NULL, NULL));
}

static void a_line_of_no_loop_or_channel_has_empty_fields(void) {
    FAILS(INVALID_ARGUMENT, ferrule_log_set_record_callback(FERRULE_LOG_WARNING, NULL, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_log_set_record_callback(9999, match, NULL, NULL));
    look_for("rare");
    for (int i = 0; i < 1000; i++) OK(ferrule_log_write(FERRULE_LOG_ERROR, "common: x"));
    OK(ferrule_log_write(FERRULE_LOG_ERROR, "rare: x"));
    CHECK(matches == 1 && last.size == sizeof last && last.level == FERRULE_LOG_ERROR);
    CHECK(last.loop_index == FERRULE_AUTO && last.channel.id == 0);
    OK(ferrule_log_reset());
}

static ferrule_status trace_and_echo(ferrule_pipeline pipeline, void *user) {
    ferrule_trace_options options;
    (void)user;
    OK(ferrule_trace_defaults(&options, sizeof options));
    CHECK(!options.payloads);
    options.payloads = true;
    options.max_payload = 0;
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_trace(pipeline, NULL, &options));
    options.max_payload = 3;
    OK(ferrule_pipeline_add_trace(pipeline, NULL, &options));
    return add_and_publish(pipeline, (void *)&ECHO);
}

static void a_trace_names_its_loop_and_channel(void) {
    look_for("trace: write");
    start_engine(1);
    listen_with(trace_and_echo, NULL);
    int peer = dial_server();
    PUT(peer, "a\nbcd");
    GET(peer, "a\nbcd");
    close(peer);
    stop_server();
    CHECK(matches == 1 && last.loop_index == 0 && last.channel.id == newest.id);
    CONTAINS(last_line, "loop 0: channel ");
    CONTAINS(last_line, "write 5 bytes \"a\\nb\"...");
    OK(ferrule_log_reset());
}

static void block_until_reported(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    EVENTUALLY(counted(&matches) > 0);
    echo_message(ctx, message, state);
}

static void the_watchdog_names_the_handler(void) {
    static const ferrule_handler SLOW = {.size = sizeof SLOW, .name = "slow", .on_message = block_until_reported};
    ferrule_engine_options options;
    look_for("so far, in handler slow");
    OK(ferrule_engine_defaults(&options, sizeof options));
    CHECK(options.watchdog_threshold == FERRULE_AUTO);
    options.loops = 1;
    options.watchdog_threshold = 200;
    OK(ferrule_engine_start(&options, &engine));
    listen_with(add_and_publish, &SLOW);
    int peer = dial_server();
    PUT(peer, "x");
    GET(peer, "x");
    close(peer);
    stop_server();
    CHECK(last.loop_index == 0 && last.channel.id == newest.id);
    OK(ferrule_log_reset());
}

static void a_buffer_that_outlives_the_last_engine_is_logged(void) {
    ferrule_buffer older, leaked;
    OK(ferrule_leaks_set_tracking(FERRULE_LEAKS_EVERY));
    look_for("possible leak: 1 buffer,");
    OK(ferrule_buffer_from_bytes(BYTES("older"), &older));
    start_engine(1);
    OK(ferrule_buffer_from_bytes(BYTES("leaked"), &leaked));
    OK(ferrule_engine_free(engine));
    CHECK(matches == 1);
    CONTAINS(last_line, "diagnostics");
    OK(ferrule_buffer_release(older));
    OK(ferrule_buffer_release(leaked));
    OK(ferrule_log_reset());
}

int main(void) {
    RUN(a_line_of_no_loop_or_channel_has_empty_fields);
    RUN(a_trace_names_its_loop_and_channel);
    RUN(the_watchdog_names_the_handler);
    RUN(a_buffer_that_outlives_the_last_engine_is_logged);
}
