/* Turns any bytes into calls of the C interface, from outside and from callbacks, with handles that are live,
 * released or made up. Stale handles and NULL must give errors, and each destructor must run once, last. */
#include "values.h"

enum { MOST_TESTS = 8 };

static void add_handler(ferrule_pipeline pipeline) {
    ferrule_place place = {.position = (ferrule_position)below(6)};
    place.anchor = any_name();
    place.name = below(2) ? any_name() : NULL;
    switch (below(16)) {
    case 8: judge(ferrule_pipeline_add_lines(pipeline, &place, NULL)); break;
    case 9: judge(ferrule_pipeline_add_length_field(pipeline, &place, NULL)); break;
    case 10: judge(ferrule_pipeline_add_fixed_length(pipeline, &place, 100 * any_size(), NULL)); break;
    case 11: judge(ferrule_pipeline_add_text(pipeline, &place, NULL)); break;
    case 12: judge(ferrule_pipeline_add_outbox(pipeline, &place, NULL)); break;
    case 13: judge(ferrule_pipeline_add_batching(pipeline, &place, NULL)); break;
    case 14: judge(ferrule_pipeline_add_http_server(pipeline, &place, NULL)); break;
    default: {
        ferrule_handler handler = any_handler();
        user *data = new_user();
        hand_over(data, ferrule_pipeline_insert(pipeline, &place, required(&handler), data));
    }
    }
}

static ferrule_status set_up(ferrule_pipeline pipeline, void *unused) {
    (void)unused;
    ledger.depth++;
    for (size_t count = below(4); count > 0; count--) {
        add_handler(pipeline);
        ledger.is_doomed = false;
    }
    ledger.depth--;
    return below(16) == 15 ? FERRULE_ERROR_HANDLER : FERRULE_OK;
}

static void new_test(void) {
    ferrule_test test;
    ferrule_channel channel;
    if (ledger.counts[TEST] < MOST_TESTS && judge(ferrule_test_new(NULL, set_up, NULL, &test))) {
        OK(ferrule_test_channel(test, &channel));
        note_handle(TEST, test.id)->detail = channel.id;
    }
}

static void call_on_test(void) {
    static const char request[] = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\nx";
    ferrule_test test = {any_handle(TEST)->id};
    ferrule_buffer sent;
    ferrule_taken taken;
    switch (below(12)) {
    case 0: judge(ferrule_test_run(test)); break;
    case 1: judge(ferrule_test_advance(test, below(20))); break;
    case 2: judge(ferrule_test_set_send_window(test, below(2) ? any_size() : FERRULE_UNLIMITED)); break;
    case 3: judge(below(2) ? ferrule_test_reset(test) : ferrule_test_end_input(test)); break;
    case 4: judge(ferrule_test_take_error(test)); break;
    case 5: judge(ferrule_test_receive(test, BYTES(request))); break;
    case 6:
        if (judge(ferrule_test_take_sent(test, required(&sent)))) note_buffer(sent);
        break;
    case 7:
        if (!judge(ferrule_test_take_message(test, required(&taken)))) break;
        if (taken.buffer.id) note_buffer(taken.buffer);
        if (taken.object.id) note_handle(OBJECT, taken.object.id);
        break;
    default: judge(ferrule_test_receive(test, filler, any_size()));
    }
}

static ferrule_schedule any_schedule(void) {
    size_t times = below(16);
    return (ferrule_schedule){times % 4, times / 4 * 10};
}

static void call_on_channel(const ferrule_message *message) {
    ferrule_channel channel = any_channel();
    ferrule_pipeline pipeline = ferrule_channel_pipeline(channel);
    ferrule_promise promise = {0};
    ferrule_object object = {0};
    ferrule_timer timer = {0};
    ferrule_hold hold = {0};
    char text[40];
    size_t what = below(28);
    const char *name = any_name();
    user *data;
    switch (what) {
    case 0: judge(ferrule_channel_write_payload(channel, any_payload(message), NULL)); break;
    case 1: judge(ferrule_channel_write_payload(channel, any_payload(message), &promise)); break;
    case 2: judge(ferrule_channel_send(channel, any_payload(message), 0)); break;
    case 3: judge(ferrule_channel_fire(channel, any_payload(message))); break;
    case 4: judge(ferrule_channel_pause(channel)); break;
    case 5: judge(ferrule_channel_resume(channel)); break;
    case 6: judge(ferrule_channel_flush(channel)); break;
    case 7: judge(ferrule_channel_half_close(channel)); break;
    case 8: judge(below(2) ? ferrule_channel_abort(channel) : ferrule_channel_close(channel)); break;
    case 9: judge(ferrule_channel_drain(channel, below(20), &promise)); break;
    case 10: judge(ferrule_channel_raise(channel, below(2) ? FERRULE_OK : FERRULE_ERROR_IO, name)); break;
    case 11: judge(ferrule_channel_closed(channel, required(&promise))); break;
    case 12: judge(ferrule_channel_writable(channel, required(&promise))); break;
    case 13: judge(ferrule_channel_hold_for(channel, name, required(&hold))); break;
    case 14: judge(ferrule_channel_set_data(channel, name, (ferrule_object){any_handle(OBJECT)->id})); break;
    case 15: judge(ferrule_channel_get_data(channel, name, required(&object))); break;
    case 16: judge(ferrule_channel_remove_data(channel, required(name))); break;
    case 17: judge(ferrule_channel_authenticate(channel, (ferrule_object){any_handle(OBJECT)->id})); break;
    case 18: judge(ferrule_channel_join(channel, any_channel())); break;
    case 19: judge(ferrule_pipeline_remove(pipeline, required(name))); break;
    case 20: judge(ferrule_pipeline_names(pipeline, on_name, NULL)); break;
    case 21: judge(ferrule_pipeline_dump(pipeline, text, below(sizeof text + 1), NULL)); break;
    case 22:
        data = new_user();
        hand_over(data, ferrule_channel_schedule(channel, any_schedule(), on_plain, data, destroy, &timer));
        break;
    default: add_handler(pipeline);
    }
    if (promise.id) note_handle(PROMISE, promise.id);
    if (object.id) note_handle(OBJECT, object.id);
    if (timer.id) note_handle(TIMER, timer.id);
    if (hold.id) note_handle(HOLD, hold.id);
}

static void call_on_ctx(ferrule_ctx *given, const ferrule_message *message) {
    ferrule_ctx *ctx = required(given);
    ferrule_promise promise = {0};
    ferrule_kept_ctx kept = {0};
    ferrule_timer timer = {0};
    user *data;
    switch (below(14)) {
    case 0: judge(ferrule_ctx_write_payload(ctx, any_payload(message), NULL)); break;
    case 1: judge(ferrule_ctx_write_payload(ctx, any_payload(message), &promise)); break;
    case 2: judge(ferrule_ctx_emit(ctx, any_payload(message))); break;
    case 3: judge(ferrule_ctx_emit_framed(ctx, BYTES("<"), required(message), BYTES(">"))); break;
    case 4: judge(ferrule_ctx_pass_payload(ctx, any_payload(message))); break;
    case 5: judge(ferrule_ctx_fire(ctx, any_payload(message))); break;
    case 6: judge(ferrule_ctx_report(ctx, FERRULE_ERROR_CORRUPT_FRAME, any_name())); break;
    case 7: judge(ferrule_ctx_fail(ctx, FERRULE_ERROR_HANDLER, any_name())); break;
    case 8: judge(ferrule_ctx_need(ctx, any_index())); break;
    case 9: judge(ferrule_ctx_close(ctx)); break;
    case 10: judge(ferrule_ctx_retain(ctx, required(&kept))); break;
    case 11: judge(ferrule_ctx_begin_handshake(ctx, "a handshake", any_index())); break;
    case 12: judge(ferrule_ctx_end_handshake(ctx)); break;
    default:
        data = new_user();
        hand_over(data, ferrule_ctx_schedule(ctx, any_schedule(), on_plain, data, destroy, &timer));
    }
    if (promise.id) note_handle(PROMISE, promise.id);
    if (kept.id) note_handle(KEPT, kept.id);
    if (timer.id) note_handle(TIMER, timer.id);
}

static void call_on_message(ferrule_ctx *ctx, const ferrule_message *given) {
    const ferrule_message *message = required(given);
    const ferrule_http_request *request = ferrule_message_http_request(message);
    ferrule_http_headers none = {0};
    ferrule_buffer buffer;
    ferrule_object object;
    size_t what = below(5);
    if (what == 0 && judge(ferrule_message_retain(message, required(&buffer)))) note_buffer(buffer);
    if (what == 1 && judge(ferrule_message_retain_object(message, &object))) note_handle(OBJECT, object.id);
    if (what == 2) judge(ferrule_http_respond(ctx, request, 200, NULL, none, any_payload(message)));
    if (what == 3) judge(ferrule_http_start(request, 200, NULL, none));
    if (what == 4) judge(below(2) ? ferrule_http_finish(request) : ferrule_http_write(request, any_payload(message)));
}

static void call_on_kept(const ferrule_message *message) {
    ferrule_kept_ctx kept = {any_handle(KEPT)->id};
    switch (below(4)) {
    case 0: judge(ferrule_kept_ctx_write(kept, any_payload(message), NULL)); break;
    case 1: judge(ferrule_kept_ctx_pass(kept, any_payload(message))); break;
    case 2: judge(ferrule_kept_ctx_fire(kept, any_payload(message))); break;
    default: judge(ferrule_kept_ctx_end_handshake(kept));
    }
}

static void call_on_group(const ferrule_message *message) {
    size_t what = below(6);
    if (what == 5) {
        ferrule_registry registry = {any_handle(REGISTRY)->id};
        judge(ferrule_registry_register(registry, BYTES("key"), any_channel(), NULL));
        return;
    }
    ferrule_group group = {any_handle(GROUP)->id};
    if (what == 0) judge(ferrule_group_add(group, any_channel(), NULL));
    if (what == 1) judge(ferrule_group_close_members(group));
    if (what > 1) judge(ferrule_group_broadcast(group, any_payload(message)));
}

static void call_any(ferrule_ctx *ctx, const ferrule_message *message) {
    if (ledger.left == 0) return;
    ledger.is_doomed = false;
    size_t what = below(16);
    /* No call on a test may be made from a callback. */
    bool is_outside = ledger.depth == 0;
    if (what < 4 && !is_outside) what = 15;
    kind of;
    switch (what) {
    case 0: new_test(); break;
    case 1: case 2: case 3: call_on_test(); break;
    case 4: make_value(); break;
    case 5: call_on_buffer(); break;
    case 6: call_on_promise(); break;
    case 7: call_on_group(message); break;
    case 8: call_on_kept(message); break;
    case 9:
        of = (kind)below(KINDS);
        if (of != TEST || is_outside) release(of, any_handle(of));
        break;
    case 10: judge(ferrule_timer_cancel((ferrule_timer){any_handle(TIMER)->id}, NULL)); break;
    case 11: call_on_message(ctx, message); break;
    case 15: call_on_ctx(ctx, message); break;
    default: call_on_channel(message);
    }
}

void run_calls(const uint8_t *script, size_t len) {
    if (!filler[0]) {
        for (size_t i = 0; i < sizeof filler; i++) filler[i] = i % 97 == 5 ? '\n' : (char)('a' + i % 26);
        OK(ferrule_leaks_set_tracking(FERRULE_LEAKS_OFF));
        OK(ferrule_log_set_callback(FERRULE_LOG_DEBUG, on_log, NULL, NULL));
    }
    size_t live_buffers = pool_stats().live_buffers;
    ledger.script = script;
    ledger.left = len < LONGEST_SCRIPT ? len : LONGEST_SCRIPT;
    ledger.user_count = 0;
    memset(ledger.counts, 0, sizeof ledger.counts);

    size_t first = below(KINDS);
    while (ledger.left > 0) call_any(NULL, NULL);
    ledger.is_doomed = false;
    for (size_t turn = 0; turn < KINDS; turn++) {
        kind of = (kind)((first + turn) % KINDS);
        for (handle *it = ledger.handles[of]; it < ledger.handles[of] + ledger.counts[of]; it++) {
            if (it->is_live) release(of, it);
        }
    }
    check_users();
    CHECK(pool_stats().live_buffers == live_buffers);
}
