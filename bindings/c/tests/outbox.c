/* The outbox, marked payloads and timed batching. */
#include "socketless.h"

#define WRITE(payload) OK(ferrule_channel_write_payload(channel, payload, NULL))

static ferrule_outbox_stats stats(void) {
    ferrule_outbox_stats figures;
    OK(ferrule_channel_outbox_stats(channel, &figures, sizeof figures));
    return figures;
}

static void note_report(ferrule_ctx *ctx, const ferrule_message *event, void *state) {
    (void)ctx, (void)state;
    CHECK(ferrule_message_is_outbox_report(event));
    note("dropped:%d replaced:%d", (int)stats().dropped, (int)stats().replaced);
}

static void marks_decide_what_a_slow_peer_gets(void) {
    static const ferrule_handler REPORTS = {.size = sizeof REPORTS, .name = "reports", .on_event = note_report};
    ferrule_connection_options marks;
    ferrule_outbox_options options;
    ferrule_promise dropped;
    ferrule_buffer buffer;
    OK(ferrule_connection_defaults(&marks, sizeof marks));
    marks.low_water_mark = marks.high_water_mark = 1;
    open_with(&marks, (const ferrule_handler *[]){NULL});
    OK(ferrule_outbox_defaults(&options, sizeof options));
    options.max_messages = 0;
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_outbox(pipeline, NULL, &options));
    options.max_messages = 4;
    OK(ferrule_pipeline_add_outbox(pipeline, NULL, &options));
    OK(ferrule_pipeline_add(pipeline, &REPORTS, NULL));
    OK(ferrule_test_set_send_window(test, 0));

    char key[] = "price";
    WRITE(PAYLOAD("plug "));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_droppable(PAYLOAD("old ")), &dropped));
    WRITE(ferrule_payload_latest(key, ferrule_payload_text(BYTES("stale "))));
    key[0] = 'x';
    WRITE(ferrule_payload_latest(key, PAYLOAD("other ")));
    OK(ferrule_buffer_from_bytes(BYTES("fresh "), &buffer));
    WRITE(ferrule_payload_latest("price", ferrule_payload_buffer(buffer)));
    OK(ferrule_buffer_release(buffer));
    WRITE(PAYLOAD("kept"));
    WRITE(ferrule_payload_urgent(ferrule_payload_droppable(PAYLOAD("alarm "))));
    OK(ferrule_test_advance(test, 1));
    NOTED("dropped:1 replaced:1");
    CHECK(stats().queued_messages == 4 && stats().abandoned == 0);
    FAILS(NOT_SENT, ferrule_promise_wait(dropped, 0, NULL));
    OK(ferrule_promise_release(dropped));

    OK(ferrule_test_set_send_window(test, FERRULE_AUTO));
    SENT("plug alarm other fresh kept");
    finish();
}

static void answer_urgently(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    FAILS(INVALID_ARGUMENT, ferrule_ctx_write_payload(ctx, ferrule_payload_latest(NULL, PAYLOAD("a")), NULL));
    OK(ferrule_ctx_write_payload(ctx, ferrule_payload_urgent(ferrule_payload_message(message)), NULL));
}

static void a_bad_mark_is_refused_and_a_good_one_needs_no_outbox(void) {
    static const ferrule_handler URGENT = {.size = sizeof URGENT, .name = "urgent", .on_message = answer_urgently};
    OPEN(&URGENT);
    RECEIVE("echo");
    SENT("echo");
    FAILS(INVALID_ARGUMENT, ferrule_channel_write_payload(channel, ferrule_payload_latest(NULL, PAYLOAD("a")), NULL));
    FAILS(INVALID_ARGUMENT,
          ferrule_channel_write_payload(channel, ferrule_payload_urgent((ferrule_payload){0}), NULL));
    FAILS(INVALID_ARGUMENT, ferrule_channel_outbox_stats(channel, NULL, sizeof(ferrule_outbox_stats)));
    CHECK(!ferrule_message_is_outbox_report(NULL) && stats().dropped == 0);
    WRITE(ferrule_payload_latest("", PAYLOAD("a")));
    WRITE(ferrule_payload_latest("", PAYLOAD("b")));
    SENT("ab");
    finish();
}

static void batching_waits_for_its_delay_or_a_flush(void) {
    ferrule_batching_options options;
    OK(ferrule_batching_defaults(&options, sizeof options));
    options.delay = 20;
    OPEN(&SINK);
    OK(ferrule_pipeline_add_batching(pipeline, NULL, &options));
    WRITE(PAYLOAD("a"));
    OK(ferrule_test_advance(test, 19));
    SENT("");
    OK(ferrule_test_advance(test, 1));
    SENT("a");
    WRITE(PAYLOAD("b"));
    OK(ferrule_channel_flush(channel));
    SENT("b");
    finish();
}

int main(void) {
    RUN(marks_decide_what_a_slow_peer_gets);
    RUN(a_bad_mark_is_refused_and_a_good_one_needs_no_outbox);
    RUN(batching_waits_for_its_delay_or_a_flush);
}
