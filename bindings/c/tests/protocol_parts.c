/* What a protocol of the user's own is built from: postponed writes, files, pauses, permits and goodbyes. */
#include <unistd.h>

#include "socketless.h"

static ferrule_postponed kept[3];
static size_t kept_count;

static void keep(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    FAILS(INVALID_ARGUMENT, ferrule_ctx_postpone(ctx, NULL, &kept[kept_count]));
    OK(ferrule_ctx_postpone(ctx, message, &kept[kept_count++]));
}

static void resume_first(ferrule_ctx *ctx, void *state) {
    (void)state;
    OK(ferrule_ctx_resume_write(ctx, kept[0]));
    FAILS(INVALID_ARGUMENT, ferrule_ctx_resume_write(ctx, kept[0]));
}

static void resume_at_the_tail(ferrule_ctx *ctx, void *user) {
    (void)user;
    note("%s", ferrule_status_name(ferrule_ctx_resume_write(ctx, kept[0])));
}

static void a_postponed_write_takes_its_promise_along(void) {
    const ferrule_handler keeper = {.size = sizeof keeper, .on_write = keep, .on_flush = resume_first};
    ferrule_promise sent[3];
    bool failed;
    OPEN(&keeper);
    for (int i = 0; i < 3; i++) OK(ferrule_channel_write_payload(channel, PAYLOAD("x"), &sent[i]));
    OK(ferrule_channel_schedule(channel, (ferrule_schedule){0, 0}, resume_at_the_tail, NULL, NULL, NULL));
    OK(ferrule_test_advance(test, 1));
    NOTED("invalid_argument");
    SENT("");
    CHECK(ferrule_promise_result(sent[0], NULL) == FERRULE_PENDING);

    OK(ferrule_channel_flush(channel));
    SENT("x");
    OK(ferrule_postponed_fail(kept[0], FERRULE_ERROR_OVERLOADED, "too late", &failed));
    CHECK(!failed);
    OK(ferrule_postponed_fail(kept[1], FERRULE_ERROR_OVERLOADED, "no credit", &failed));
    CHECK(failed);
    finish();
    for (int i = 0; i < 3; i++) OK(ferrule_postponed_release(kept[i]));
    FAILS(INVALID_HANDLE, ferrule_postponed_release(kept[0]));
    FAILS(INVALID_ARGUMENT, ferrule_ctx_resume_write(NULL, kept[0]));
    OK(ferrule_promise_result(sent[0], NULL));
    FAILS(OVERLOADED, ferrule_promise_result(sent[1], NULL));
    FAILS(NOT_SENT, ferrule_promise_result(sent[2], NULL));
    for (int i = 0; i < 3; i++) OK(ferrule_promise_release(sent[i]));
}

static void put_length_first(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    ferrule_file file;
    uint64_t len = ferrule_message_bytes(message).len;
    if (ferrule_message_file(message, &file) != FERRULE_ERROR_NOT_FOUND) {
        OK(ferrule_file_length(file, &len));
        OK(ferrule_file_release(file));
    }
    char header[32];
    OK(ferrule_ctx_emit_framed(ctx, header, sprintf(header, "%d:", (int)len), message, "", 0));
}

static void an_encoder_can_take_a_file_whole(void) {
    ferrule_handler framer = {
        .size = sizeof framer, .on_write = put_length_first, .flags = FERRULE_HANDLER_WANTS_FILES};
    FILE *stream = tmpfile();
    ferrule_file file;
    ferrule_buffer sent;
    ferrule_bytes bytes;
    CHECK(ftruncate(fileno(stream), 200000) == 0);
    OK(ferrule_file_from_descriptor(fileno(stream), 0, FERRULE_TO_END, &file));
    OPEN(&framer);
    OK(ferrule_channel_write(channel, BYTES("ab")));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_file(file), NULL));
    OK(ferrule_test_take_sent(test, &sent));
    OK(ferrule_buffer_bytes(sent, &bytes));
    CHECK(bytes.len == 200011 && memcmp(bytes.data, "2:ab200000:", 11) == 0);

    framer.flags = 2;
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add(pipeline, &framer, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_message_file(NULL, &file));
    OK(ferrule_buffer_release(sent));
    OK(ferrule_file_release(file));
    fclose(stream);
    finish();
}

static void pause_guards_add_up(void) {
    ferrule_pause_guard first, second;
    OPEN(&SINK);
    OK(ferrule_channel_pause_guard(channel, &first));
    OK(ferrule_channel_pause_guard(channel, &second));
    OK(ferrule_channel_resume(channel));
    OK(ferrule_pause_guard_release(first));
    FAILS(INVALID_HANDLE, ferrule_pause_guard_release(first));
    RECEIVE("a");
    NOTED("");
    OK(ferrule_pause_guard_release(second));
    OK(ferrule_test_run(test));
    NOTED("[a]");
    finish();
}

static void take_permit(ferrule_work_permit permit, void *slot) {
    *(ferrule_work_permit *)slot = permit;
    note("started");
}

static void note_end(void *user) {
    (void)user;
    note("destroyed");
}

static void work_waits_for_its_permit(void) {
    ferrule_quota_options limits;
    ferrule_work_permit first, second;
    OK(ferrule_quota_defaults(&limits, sizeof limits));
    limits.work = 1;
    OPEN(&SINK);
    OK(ferrule_channel_set_limits(channel, &limits));
    FAILS(INVALID_ARGUMENT, ferrule_channel_start_work(channel, NULL, NULL, note_end));
    OK(ferrule_channel_start_work(channel, take_permit, &first, note_end));
    NOTED("started destroyed");
    OK(ferrule_channel_start_work(channel, take_permit, &second, note_end));
    OK(ferrule_test_run(test));
    NOTED("");
    OK(ferrule_work_permit_release(first));
    OK(ferrule_test_run(test));
    NOTED("started destroyed");
    OK(ferrule_work_permit_release(second));
    FAILS(INVALID_HANDLE, ferrule_work_permit_release(second));
    finish();
}

static void obey(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    OK(ferrule_message_bytes(message).data[0] == 'e' ? ferrule_ctx_end_input(ctx)
                                                     : ferrule_ctx_close_with(ctx, 7));
}

static void note_reason(ferrule_ctx *ctx, void *state) {
    (void)state;
    ferrule_close_reason reason = ferrule_ctx_closing_reason(ctx);
    note("%s:%u", ferrule_close_kind_name(reason.kind), reason.user_code);
}

static void a_handler_ends_the_input_or_the_channel_and_hears_why(void) {
    const ferrule_handler handler = {.size = sizeof handler, .on_message = obey, .on_closing = note_reason};
    OPEN(&handler);
    RECEIVE("end");
    NOTED("peer_closed:0");
    finish();
    OPEN(&handler);
    RECEIVE("close");
    NOTED("user:7");
    finish();
    OPEN(&handler);
    OK(ferrule_channel_half_close(channel));
    OK(ferrule_test_run(test));
    NOTED("none:0");
    finish();
    CHECK(ferrule_ctx_closing_reason(NULL).kind == FERRULE_CLOSE_NONE);
    FAILS(INVALID_ARGUMENT, ferrule_ctx_end_input(NULL));
    FAILS(INVALID_ARGUMENT, ferrule_ctx_close_with(NULL, 7));
}

static ferrule_kept_ctx place;

static void keep_place(ferrule_ctx *ctx, void *state) {
    (void)state;
    OK(ferrule_ctx_retain(ctx, &place));
}

static void a_kept_context_tries_to_send_and_raises(void) {
    const ferrule_handler handler = {.size = sizeof handler, .on_added = keep_place};
    static char large[100000];
    bool sent;
    OPEN(&handler, &SINK);
    OK(ferrule_test_set_send_window(test, 0));
    OK(ferrule_kept_ctx_try_send(place, ferrule_payload_bytes(large, sizeof large), &sent));
    CHECK(sent);
    OK(ferrule_channel_try_send(channel, PAYLOAD("x"), &sent));
    CHECK(!sent);
    OK(ferrule_kept_ctx_raise(place, FERRULE_ERROR_PROTOCOL, "refused"));
    OK(ferrule_test_run(test));
    NOTED("error:protocol");
    finish();
    FAILS(CLOSED, ferrule_kept_ctx_try_send(place, PAYLOAD("x"), &sent));
    OK(ferrule_kept_ctx_release(place));
}

int main(void) {
    RUN(a_postponed_write_takes_its_promise_along);
    RUN(an_encoder_can_take_a_file_whole);
    RUN(pause_guards_add_up);
    RUN(work_waits_for_its_permit);
    RUN(a_handler_ends_the_input_or_the_channel_and_hears_why);
    RUN(a_kept_context_tries_to_send_and_raises);
}
