/* What a channel does, on the test channel's clock. */
#include "socketless.h"

static void note_and_pause(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    note_message(ctx, line, state);
    if (ferrule_message_bytes(line).data[0] == 'a') OK(ferrule_channel_pause(ferrule_ctx_channel(ctx)));
}

static void a_pause_holds_the_very_next_message(void) {
    const ferrule_handler pauser = {.size = sizeof pauser, .on_message = note_and_pause};
    OPEN(&pauser);
    OK(ferrule_pipeline_add_lines(pipeline, &(ferrule_place){.position = FERRULE_FIRST}, NULL));
    RECEIVE("a\nb\nc\n");
    NOTED("[a]");
    OK(ferrule_channel_resume(channel));
    OK(ferrule_test_run(test));
    NOTED("[b] [c]");
    finish();
}

static void note_writability(ferrule_ctx *ctx, bool writable, void *state) {
    (void)ctx, (void)state;
    note(writable ? "writable" : "unwritable");
}

static void open_with_small_marks(void) {
    const ferrule_handler watcher = {.size = sizeof watcher, .on_writability = note_writability};
    ferrule_connection_options options;
    OK(ferrule_connection_defaults(&options, sizeof options));
    options.low_water_mark = 100, options.high_water_mark = 200,
    options.pause_mark = options.hard_limit = 1000;
    open_with(&options, (const ferrule_handler *[]){&watcher, NULL});
    OK(ferrule_test_set_send_window(test, 0));
}

static const char BLOCK[300];

static void water_marks_turn_writability(void) {
    ferrule_promise room;
    size_t backlog;
    open_with_small_marks();
    OK(ferrule_channel_write(channel, BLOCK, sizeof BLOCK));
    OK(ferrule_test_run(test));
    OK(ferrule_channel_backlog(channel, &backlog));
    OK(ferrule_channel_writable(channel, &room));
    CHECK(backlog == 300 && !ferrule_channel_is_writable(channel));
    CHECK(ferrule_promise_result(room, NULL) == FERRULE_PENDING);
    OK(ferrule_test_set_send_window(test, FERRULE_UNLIMITED));
    NOTED("unwritable writable");
    CHECK(ferrule_channel_is_writable(channel) && was_sent(BLOCK, sizeof BLOCK));
    OK(ferrule_promise_result(room, NULL));
    OK(ferrule_promise_release(room));
    finish();
}

static void the_hard_limit_closes_a_slow_consumer(void) {
    ferrule_status status = FERRULE_OK;
    open_with_small_marks();
    for (int i = 0; i < 10 && status == FERRULE_OK; i++) {
        OK(ferrule_test_run(test));
        status = ferrule_channel_write(channel, BLOCK, sizeof BLOCK);
    }
    FAILS(SLOW_CONSUMER, status);
    CHECK(close_reason().kind == FERRULE_CLOSE_SLOW_CONSUMER);
    finish();
}

static void a_failed_write_says_whether_bytes_left(void) {
    ferrule_promise sent[3];
    OPEN(&SINK);
    OK(ferrule_test_set_send_window(test, 3));
    for (int i = 0; i < 3; i++) OK(ferrule_channel_write_payload(channel, PAYLOAD("ab"), &sent[i]));
    SENT("aba");
    OK(ferrule_channel_abort(channel));
    CHECK(close_reason().kind == FERRULE_CLOSE_ABORTED);
    for (int i = 0; i < 3; i++) {
        CHECK((ferrule_promise_result(sent[i], NULL) == FERRULE_OK) == (i == 0));
        CHECK(i == 0 || ferrule_error_partly_sent(ferrule_last_error()) == (i == 1));
        OK(ferrule_promise_release(sent[i]));
    }
    finish();
}

static void a_write_shares_a_large_buffer_and_leaves_it_the_callers(void) {
    static const char zeroes[100000];
    ferrule_buffer buffer;
    OPEN(&SINK);
    OK(ferrule_test_set_send_window(test, 0));
    OK(ferrule_buffer_from_bytes(zeroes, sizeof zeroes, &buffer));
    size_t before = pool_stats().live_bytes;
    OK(ferrule_channel_write_payload(channel, ferrule_payload_buffer(buffer), NULL));
    OK(ferrule_test_run(test));
    CHECK(pool_stats().live_bytes < before + sizeof zeroes);
    OK(ferrule_buffer_set(buffer, 0, BYTES("changed")));
    OK(ferrule_buffer_release(buffer));
    OK(ferrule_test_set_send_window(test, FERRULE_UNLIMITED));
    CHECK(was_sent(zeroes, sizeof zeroes));
    finish();
}

static void a_hold_keeps_a_half_closed_channel_for_its_reply(void) {
    ferrule_hold hold;
    OPEN(&SINK);
    OK(ferrule_channel_hold(channel, &hold));
    OK(ferrule_test_end_input(test));
    CHECK(ferrule_channel_is_open(channel));
    OK(ferrule_channel_write(channel, BYTES("reply")));
    OK(ferrule_hold_release(hold));
    FAILS(INVALID_HANDLE, ferrule_hold_release(hold));
    SENT("reply");
    CHECK(close_reason().kind == FERRULE_CLOSE_PEER_CLOSED);
    finish();
}

static void a_half_close_goes_on_reading(void) {
    bool ended;
    OPEN(&SINK);
    OK(ferrule_channel_half_close(channel));
    OK(ferrule_test_has_ended_output(test, &ended));
    CHECK(ended);
    FAILS(CLOSED, ferrule_channel_write(channel, BYTES("late")));
    RECEIVE("more");
    NOTED("[more]");
    finish();
}

static void a_close_carries_the_users_code(void) {
    ferrule_status (*closers[])(ferrule_channel, uint32_t) = {ferrule_channel_close_with,
                                                              ferrule_channel_abort_with};
    for (uint32_t i = 0; i < 2; i++) {
        ferrule_promise closed;
        ferrule_outcome outcome;
        OPEN(&SINK);
        OK(ferrule_channel_closed(channel, &closed));
        OK(closers[i](channel, 4000 + i));
        CHECK(!ferrule_channel_is_open(channel));
        OK(ferrule_test_run(test));
        OK(ferrule_promise_result(closed, &outcome));
        CHECK(outcome.close_reason.kind == FERRULE_CLOSE_USER && outcome.close_reason.user_code == 4000 + i);
        OK(ferrule_promise_release(closed));
        finish();
    }
}

static void store_counter(const char *key, int *destroyed) {
    ferrule_object object;
    OK(ferrule_object_new("counter", destroyed, count, &object));
    OK(ferrule_channel_set_data(channel, key, object));
    OK(ferrule_object_release(object));
}

static void user_data_ends_with_its_channel(void) {
    int replaced = 0, removed = 0, stays = 0;
    ferrule_object found;
    void *value;
    OPEN(&SINK);
    store_counter("a", &replaced), store_counter("b", &removed), store_counter("a", &stays);
    OK(ferrule_channel_data_keys(channel, note_name, NULL));
    NOTED("a b");
    OK(ferrule_channel_remove_data(channel, "b"));
    FAILS(NOT_FOUND, ferrule_channel_remove_data(channel, "b"));
    FAILS(NOT_FOUND, ferrule_channel_get_data(channel, "b", &found));
    OK(ferrule_channel_get_data(channel, "a", &found));
    OK(ferrule_object_value(found, "counter", &value));
    OK(ferrule_object_release(found));
    CHECK(value == &stays && replaced == 1 && removed == 1 && stays == 0);
    finish();
    CHECK(stays == 1);
}

static void tick(ferrule_ctx *ctx, void *user) {
    (void)user;
    OK(ferrule_ctx_write(ctx, BYTES(".")));
}

static void timers_run_on_time_and_end_with_the_channel(void) {
    ferrule_timer timer;
    int destroyed = 0;
    bool cancelled;
    OPEN(&SINK);
    OK(ferrule_channel_schedule(channel, (ferrule_schedule){100, 10}, tick, &destroyed, count, &timer));
    OK(ferrule_channel_schedule(channel, (ferrule_schedule){.delay = 5000}, tick, &destroyed, count, NULL));
    OK(ferrule_test_advance(test, 99));
    SENT("");
    OK(ferrule_test_advance(test, 21));
    SENT("...");
    OK(ferrule_timer_cancel(timer, &cancelled));
    CHECK(cancelled && destroyed == 1);
    OK(ferrule_timer_cancel(timer, &cancelled));
    OK(ferrule_timer_release(timer));
    OK(ferrule_test_advance(test, 1000));
    SENT("");
    finish();
    CHECK(!cancelled && destroyed == 2);
}

static ferrule_kept_ctx kept;

static void keep_ctx(ferrule_ctx *ctx, void *state) {
    OK(ferrule_ctx_retain(ctx, &kept));
    OK(ferrule_ctx_schedule(ctx, (ferrule_schedule){10, 10}, tick, state, NULL, NULL));
}

static void a_kept_context_works_until_its_handler_is_removed(void) {
    const ferrule_handler keeper = {.size = sizeof keeper, .name = "keeper", .on_added = keep_ctx};
    ferrule_object event;
    ferrule_channel its;
    ferrule_promise sent;
    OPEN(&SINK, &keeper, &SINK);
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    OK(ferrule_object_new("ping", NULL, NULL, &event));
    OK(ferrule_kept_ctx_channel(kept, &its));
    CHECK(its.id == channel.id);
    OK(ferrule_kept_ctx_write(kept, PAYLOAD("a"), &sent));
    OK(ferrule_kept_ctx_send(kept, PAYLOAD("b"), 0));
    OK(ferrule_kept_ctx_pass(kept, PAYLOAD("in")));
    OK(ferrule_kept_ctx_fire(kept, ferrule_payload_object(event)));
    OK(ferrule_kept_ctx_report(kept, FERRULE_ERROR_HANDLER, "note"));
    OK(ferrule_kept_ctx_schedule(kept, (ferrule_schedule){.delay = 5}, tick, NULL, NULL, NULL));
    OK(ferrule_test_advance(test, 10));
    SENT("ab..");
    NOTED("[in] event:ping error:handler");
    OK(ferrule_promise_result(sent, NULL));

    OK(ferrule_pipeline_remove(pipeline, "keeper"));
    FAILS(NOT_FOUND, ferrule_kept_ctx_write(kept, PAYLOAD("late"), NULL));
    OK(ferrule_test_advance(test, 100));
    SENT("");
    finish();
    FAILS(CLOSED, ferrule_kept_ctx_pass(kept, PAYLOAD("late")));
    OK(ferrule_kept_ctx_release(kept));
    OK(ferrule_object_release(event));
    OK(ferrule_promise_release(sent));
}

int main(void) {
    RUN(a_pause_holds_the_very_next_message);
    RUN(water_marks_turn_writability);
    RUN(the_hard_limit_closes_a_slow_consumer);
    RUN(a_failed_write_says_whether_bytes_left);
    RUN(a_write_shares_a_large_buffer_and_leaves_it_the_callers);
    RUN(a_hold_keeps_a_half_closed_channel_for_its_reply);
    RUN(a_half_close_goes_on_reading);
    RUN(a_close_carries_the_users_code);
    RUN(user_data_ends_with_its_channel);
    RUN(timers_run_on_time_and_end_with_the_channel);
    RUN(a_kept_context_works_until_its_handler_is_removed);
}
