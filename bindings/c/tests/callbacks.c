/* Calls from every kind of callback: none deadlocks, and waits fail with their own status. */
#include "loopback.h"

enum {
    ADDED,
    OPEN,
    DECODE,
    MESSAGE,
    WRITE,
    EVENT,
    ERROR,
    READ_COMPLETE,
    WRITABILITY,
    INPUT_CLOSED,
    FLUSH,
    CLOSING,
    CLOSED,
    REMOVED,
    DESTROY,
    SETUP,
    TASK,
    TIMER,
    DONE,
    LOG,
    CALLBACKS
};

static int visits[CALLBACKS];
static ferrule_channel own;
static const ferrule_handler IDLE = {.size = sizeof IDLE};

/* The last callbacks find their channel closed, which is an answer too. */
#define ANSWERS(call) \
    do { \
        ferrule_status status = (call); \
        if (status != FERRULE_ERROR_CLOSED) OK(status); \
    } while (0)

static void nothing(void *user) {
    (void)user;
}
static void ignore_name(const char *name, void *user) {
    (void)name, (void)user;
}
static void never(ferrule_ctx *ctx, void *user) {
    (void)ctx, (void)user, abort();
}

static void try_waits(void) {
    ferrule_promise promise;
    ferrule_completer completer;
    OK(ferrule_promise_new(&promise, &completer));
    FAILS(WOULD_DEADLOCK, ferrule_promise_wait(promise, FERRULE_FOREVER, NULL));
    FAILS(WOULD_DEADLOCK, ferrule_engine_wait(engine, FERRULE_FOREVER));
    FAILS(WOULD_DEADLOCK, ferrule_engine_turn(engine, FERRULE_FOREVER, NULL));
    FAILS(WOULD_DEADLOCK, ferrule_engine_stop(engine));
    FAILS(WOULD_DEADLOCK,
          ferrule_engine_listen(engine, "localhost:0", NULL, NULL, add_one, NULL, NULL, NULL));
    ferrule_status sent = ferrule_channel_send(own, PAYLOAD("x"), FERRULE_FOREVER);
    if (sent != FERRULE_ERROR_CLOSED) FAILS(WOULD_DEADLOCK, sent);
    OK(ferrule_completer_release(completer));
    OK(ferrule_promise_release(promise));
}

static void try_the_engine(void) {
    ferrule_listener extra;
    ferrule_address address;
    ferrule_loop loop;
    ferrule_channel client;
    ferrule_test test;
    CHECK(engine_stats().size == sizeof(ferrule_stats));
    OK(ferrule_engine_next_loop(engine, &loop));
    OK(ferrule_loop_execute(loop, nothing, NULL, nothing));
    OK(ferrule_loop_schedule(loop, (ferrule_schedule){0, 0}, nothing, NULL, NULL, NULL));
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, add_one, (void *)&IDLE, NULL, &extra));
    OK(ferrule_listener_address(extra, &address));
    OK(ferrule_engine_connect(engine, address.text, NULL, add_one, (void *)&IDLE, &client, NULL));
    OK(ferrule_channel_abort(client));
    OK(ferrule_listener_close(extra, NULL));
    OK(ferrule_listener_release(extra));
    OK(ferrule_test_new(NULL, add_one, (void *)&ECHO, &test));
    OK(ferrule_test_receive(test, BYTES("nested")));
    OK(ferrule_test_free(test));
}

static void try_the_channel(void) {
    ferrule_pipeline pipeline = ferrule_channel_pipeline(own);
    ferrule_connection_options options;
    ferrule_address address;
    ferrule_object object;
    ferrule_buffer buffer;
    ferrule_promise promise;
    ferrule_hold hold;
    char dump[200];
    OK(ferrule_buffer_from_bytes(BYTES("x"), &buffer));
    OK(ferrule_object_new("thing", NULL, nothing, &object));
    ANSWERS(ferrule_channel_write_payload(own, ferrule_payload_buffer(buffer), NULL));
    ANSWERS(ferrule_channel_flush(own));
    ANSWERS(ferrule_channel_pause(own));
    ANSWERS(ferrule_channel_resume(own));
    ANSWERS(ferrule_channel_fire(own, ferrule_payload_object(object)));
    ANSWERS(ferrule_channel_set_data(own, "key", object));
    ANSWERS(ferrule_channel_data_keys(own, ignore_name, NULL));
    ANSWERS(ferrule_channel_remove_data(own, "key"));
    ANSWERS(ferrule_channel_peer_address(own, &address));
    ANSWERS(ferrule_channel_get_options(own, &options, sizeof options));
    ANSWERS(ferrule_channel_schedule(own, (ferrule_schedule){.delay = 3600000}, never, NULL, nothing, NULL));
    ANSWERS(ferrule_pipeline_add(pipeline, &IDLE, NULL));
    ANSWERS(ferrule_pipeline_dump(pipeline, dump, sizeof dump, NULL));
    ANSWERS(ferrule_pipeline_remove(pipeline, "handler"));
    if (ferrule_channel_hold(own, &hold) == FERRULE_OK) OK(ferrule_hold_release(hold));
    if (ferrule_channel_closed(own, &promise) == FERRULE_OK) OK(ferrule_promise_release(promise));
    if (ferrule_channel_writable(own, &promise) == FERRULE_OK) OK(ferrule_promise_release(promise));
    OK(ferrule_object_release(object));
    OK(ferrule_buffer_release(buffer));
}

/* Only the first visit tries everything, since those calls cause more callbacks. */
static void visit(int callback, ferrule_ctx *ctx) {
    ferrule_kept_ctx kept;
    if (counted(&visits[callback])) return;
    try_waits(), try_the_engine(), try_the_channel();
    if (ctx) {
        ANSWERS(ferrule_ctx_write(ctx, BYTES("x")));
        OK(ferrule_ctx_emit(ctx, PAYLOAD("x")));
        OK(ferrule_ctx_pass(ctx, BYTES("x")));
        OK(ferrule_ctx_report(ctx, FERRULE_ERROR_HANDLER, "only a report"));
        OK(ferrule_ctx_retain(ctx, &kept));
        FAILS(WOULD_DEADLOCK, ferrule_kept_ctx_send(kept, PAYLOAD("x"), FERRULE_FOREVER));
        OK(ferrule_kept_ctx_release(kept));
    }
    count(&visits[callback]);
}

#define VISITOR(name, ...) \
    static void on_##name(ferrule_ctx *ctx, __VA_ARGS__) { \
        (void)state, visit(name, ctx); \
    }
VISITOR(ADDED, void *state)
VISITOR(OPEN, void *state)
VISITOR(READ_COMPLETE, void *state)
VISITOR(INPUT_CLOSED, void *state)
VISITOR(FLUSH, void *state)
VISITOR(CLOSING, void *state)
VISITOR(REMOVED, void *state)
VISITOR(TIMER, void *state)
#define UNUSED __attribute__((unused))
VISITOR(MESSAGE, const ferrule_message *message UNUSED, void *state)
VISITOR(EVENT, const ferrule_message *event UNUSED, void *state)
VISITOR(ERROR, const ferrule_error *error UNUSED, void *state)
VISITOR(WRITABILITY, bool writable UNUSED, void *state)
VISITOR(CLOSED, ferrule_close_reason reason UNUSED, const ferrule_error *error UNUSED, void *state)

static size_t decode(ferrule_ctx *ctx, ferrule_bytes input, void *state UNUSED) {
    visit(DECODE, ctx);
    OK(ferrule_ctx_pass(ctx, input.data, input.len));
    return input.len;
}

static void on_write(ferrule_ctx *ctx, const ferrule_message *message, void *state UNUSED) {
    visit(WRITE, ctx);
    OK(ferrule_ctx_write_message(ctx, message));
}

static void on_destroy(void *state UNUSED) {
    visit(DESTROY, NULL);
}
static void on_task(void *user UNUSED) {
    visit(TASK, NULL);
}
static void on_log(ferrule_log_level level UNUSED, const char *line UNUSED, void *user UNUSED) {
    visit(LOG, NULL);
}
static void on_done(const ferrule_outcome *outcome UNUSED, const ferrule_error *error UNUSED,
                    void *user UNUSED) {
    visit(DONE, NULL);
}

static ferrule_status setup(ferrule_pipeline pipeline, void *user UNUSED) {
    const ferrule_handler codec = {
        .size = sizeof codec, .name = "codec", .decode = decode, .on_write = on_write};
    const ferrule_handler rest = {.size = sizeof rest,
                                  .name = "rest",
                                  .destroy = on_destroy,
                                  .on_message = on_MESSAGE,
                                  .on_event = on_EVENT,
                                  .on_error = on_ERROR,
                                  .on_added = on_ADDED,
                                  .on_open = on_OPEN,
                                  .on_read_complete = on_READ_COMPLETE,
                                  .on_writability = on_WRITABILITY,
                                  .on_input_closed = on_INPUT_CLOSED,
                                  .on_flush = on_FLUSH,
                                  .on_closing = on_CLOSING,
                                  .on_closed = on_CLOSED,
                                  .on_removed = on_REMOVED};
    own = pipeline.channel;
    OK(ferrule_pipeline_add(pipeline, &codec, NULL));
    OK(ferrule_pipeline_add(pipeline, &rest, NULL));
    visit(SETUP, NULL);
    return ferrule_pipeline_add(pipeline, &PUBLISH, NULL);
}

static void every_callback_may_call_anything(void) {
    static char block[1 << 20];
    ferrule_promise sent;
    ferrule_loop loop;
    OK(ferrule_log_set_callback(FERRULE_LOG_WARNING, on_log, NULL, NULL));
    start_engine(1);
    listen_with(setup, NULL);
    int peer = dial_server();
    OK(ferrule_engine_next_loop(engine, &loop));
    OK(ferrule_loop_execute(loop, on_task, NULL, NULL));
    OK(ferrule_channel_schedule(own, (ferrule_schedule){0, 0}, on_TIMER, NULL, NULL, NULL));
    OK(ferrule_channel_write_payload(own, ferrule_payload_bytes(block, sizeof block), &sent));
    OK(ferrule_promise_on_done(sent, on_done, NULL, NULL));
    EVENTUALLY(counted(&visits[TIMER]));
    PUT(peer, "hello");
    CHECK(shutdown(peer, SHUT_WR) == 0);
    while (recv(peer, block, sizeof block, 0) > 0) continue;
    close(peer);
    OK(await(sent, NULL));
    for (int callback = 0; callback < CALLBACKS; callback++) EVENTUALLY(counted(&visits[callback]));
    stop_server();
    OK(ferrule_log_reset());
}

static ferrule_test test;

static void reenter_and_free(ferrule_ctx *ctx UNUSED, const ferrule_message *message UNUSED,
                             void *state UNUSED) {
    FAILS(WOULD_DEADLOCK, ferrule_test_run(test));
    OK(ferrule_test_free(test));
}

static void a_test_channel_cannot_be_entered_twice_but_can_be_freed(void) {
    const ferrule_handler handler = {.size = sizeof handler, .on_message = reenter_and_free};
    OK(ferrule_test_new(NULL, add_one, (void *)&handler, &test));
    OK(ferrule_test_receive(test, BYTES("x")));
    FAILS(INVALID_HANDLE, ferrule_test_run(test));
}

int main(void) {
    RUN(every_callback_may_call_anything);
    RUN(a_test_channel_cannot_be_entered_twice_but_can_be_freed);
}
