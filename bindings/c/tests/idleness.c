/* Idle events, the heartbeat and handshakes, on a test channel's clock. */
#include "socketless.h"

static void note_idle(ferrule_ctx *ctx, const ferrule_message *event, void *state) {
    (void)state;
    ferrule_idle_event idle;
    ferrule_idle_times times;
    CHECK(ferrule_message_idle_event(event, &idle) && ferrule_message_idle_event(event, NULL));
    OK(ferrule_ctx_idle_times(ctx, &times));
    note("%s#%u:%d/%d", idle.kind == FERRULE_IDLE_READ ? "read" : "other", idle.count,
         (int)(times.read / 100), (int)(times.write / 100));
}

static const ferrule_handler WATCH = {.size = sizeof WATCH, .on_event = note_idle};

static void idle_events_count_the_silence(void) {
    ferrule_idle_options options;
    OK(ferrule_idle_defaults(&options, sizeof options));
    CHECK(options.read == FERRULE_AUTO && !ferrule_message_idle_event(NULL, NULL));
    OPEN(&WATCH);
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_idle(pipeline, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_ctx_idle_times(NULL, &(ferrule_idle_times){0}));
    options.read = 1000;
    OK(ferrule_pipeline_add_idle(pipeline, &(ferrule_place){.position = FERRULE_FIRST}, &options));
    OK(ferrule_test_advance(test, 1500));
    OK(ferrule_channel_write(channel, BYTES("x")));
    OK(ferrule_test_advance(test, 600));
    NOTED("read#1:10/10 read#2:20/5");
    finish();
}

static void a_heartbeat_pings_answers_and_gives_up(void) {
    ferrule_heartbeat_options options;
    OK(ferrule_heartbeat_defaults(&options, sizeof options));
    options.misses = 1;
    OPEN(NULL);
    FAILS(INVALID_ARGUMENT,
          ferrule_pipeline_add_heartbeat(pipeline, NULL, ferrule_payload_bytes(NULL, 0), PAYLOAD(""), NULL));
    OK(ferrule_pipeline_add_heartbeat(pipeline, NULL, PAYLOAD("ping"), PAYLOAD("pong"), &options));
    RECEIVE("ping");
    OK(ferrule_test_advance(test, 39000));
    SENT("pongping");
    OK(ferrule_test_advance(test, 2000));
    CHECK(close_reason().kind == FERRULE_CLOSE_IDLE);
    finish();
}

static ferrule_kept_ctx later;

static void ask(ferrule_ctx *ctx, void *state) {
    (void)state;
    char what[] = "login";
    FAILS(INVALID_ARGUMENT, ferrule_ctx_begin_handshake(ctx, NULL, 1000));
    OK(ferrule_ctx_begin_handshake(ctx, what, 1000));
    memset(what, 0, sizeof what);
    OK(ferrule_ctx_emit(ctx, PAYLOAD("who?")));
}

static void hear(ferrule_ctx *ctx, const ferrule_message *answer, void *state) {
    (void)state;
    bool is_now = ferrule_message_bytes(answer).len == 3;
    OK(is_now ? ferrule_ctx_end_handshake(ctx) : ferrule_ctx_retain(ctx, &later));
}

static void note_open(ferrule_ctx *ctx, void *state) {
    (void)ctx, (void)state;
    note("open");
}

static void note_end(ferrule_ctx *ctx, ferrule_close_reason reason, const ferrule_error *error, void *state) {
    (void)ctx, (void)reason, (void)state;
    if (error) note("%s", ferrule_error_message(error));
}

static const ferrule_handler LOGIN = {
    .size = sizeof LOGIN, .on_open = ask, .on_message = hear, .on_closed = note_end};
static const ferrule_handler BEHIND = {.size = sizeof BEHIND, .on_open = note_open};

static void later_handlers_and_writes_wait_for_a_handshake(void) {
    for (int is_late = 0; is_late < 2; is_late++) {
        OPEN(&LOGIN, &BEHIND);
        OK(ferrule_channel_write(channel, BYTES("early")));
        SENT("who?");
        NOTED("");
        if (is_late) {
            RECEIVE("later");
            OK(ferrule_kept_ctx_end_handshake(later));
            OK(ferrule_kept_ctx_release(later));
        } else {
            RECEIVE("now");
        }
        SENT("early");
        NOTED("open");
        finish();
    }
    OPEN(&LOGIN, &BEHIND);
    OK(ferrule_test_advance(test, 2000));
    NOTED("the login did not end within 1s");
    finish();
    FAILS(INVALID_ARGUMENT, ferrule_ctx_end_handshake(NULL));
}

int main(void) {
    RUN(idle_events_count_the_silence);
    RUN(a_heartbeat_pings_answers_and_gives_up);
    RUN(later_handlers_and_writes_wait_for_a_handshake);
}
