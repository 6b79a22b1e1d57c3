/* Wrong arguments give error codes, and a call that fails calls nothing back. */
#include "loopback.h"
#include "socketless.h"

#define BAD(call) FAILS(INVALID_ARGUMENT, call)
/* Tries a call with NULL, and with bytes that are not UTF-8, in the place of `text`. */
#define BAD_TEXT(call) \
    for (const char **at = WRONG_TEXTS, *text; at < WRONG_TEXTS + 2 && (text = *at++, 1);) BAD(call)

static const char *WRONG_TEXTS[] = {NULL, "caf\xe9"};
static const ferrule_schedule SOON = {1, 0};
static const ferrule_status AN_ERROR = FERRULE_ERROR_HANDLER;
static char room[64];

static void forbidden(void *user) {
    (void)user, abort();
}
static void forbidden_timer(ferrule_ctx *ctx, void *user) {
    (void)ctx, forbidden(user);
}
static void forbidden_log(ferrule_log_level level, const char *line, void *user) {
    (void)level, (void)line, forbidden(user);
}
static ferrule_status forbidden_setup(ferrule_pipeline to, void *user) {
    return (void)to, forbidden(user), 0;
}

static const ferrule_handler FORBIDDEN = {
    .size = sizeof FORBIDDEN, .destroy = forbidden, .on_added = forbidden_timer};

static void null_contexts_messages_and_errors(void) {
    ferrule_taken out;
    BAD(ferrule_ctx_write(NULL, BYTES("x")));
    BAD(ferrule_ctx_write_message(NULL, NULL));
    BAD(ferrule_ctx_write_payload(NULL, PAYLOAD("x"), NULL));
    BAD(ferrule_ctx_emit(NULL, PAYLOAD("x")));
    BAD(ferrule_ctx_emit_framed(NULL, "", 0, NULL, "", 0));
    BAD(ferrule_ctx_pass(NULL, BYTES("x")));
    BAD(ferrule_ctx_pass_message(NULL, NULL));
    BAD(ferrule_ctx_pass_payload(NULL, PAYLOAD("x")));
    BAD(ferrule_ctx_pass_error(NULL, ferrule_last_error()));
    BAD(ferrule_ctx_fire(NULL, PAYLOAD("x")));
    BAD(ferrule_ctx_report(NULL, AN_ERROR, "x"));
    BAD(ferrule_ctx_fail(NULL, AN_ERROR, "x"));
    BAD(ferrule_ctx_need(NULL, 1));
    BAD(ferrule_ctx_close(NULL));
    BAD(ferrule_ctx_name(NULL, room, sizeof room, NULL));
    BAD(ferrule_ctx_retain(NULL, &(ferrule_kept_ctx){0}));
    BAD(ferrule_ctx_schedule(NULL, SOON, forbidden_timer, NULL, forbidden, NULL));
    ERROR_SAYS("ctx must not be NULL");
    BAD(ferrule_message_retain(NULL, &out.buffer));
    BAD(ferrule_message_retain_object(NULL, &out.object));
    BAD(ferrule_error_status(NULL));
    CHECK(!ferrule_ctx_seen(NULL) && !ferrule_ctx_is_last_input(NULL) && !ferrule_ctx_is_writable(NULL));
    CHECK(!ferrule_ctx_channel(NULL).id && !ferrule_ctx_pipeline(NULL).channel.id);
    CHECK(!ferrule_message_bytes(NULL).len && ferrule_message_kind(NULL) == FERRULE_KIND_NONE);
    CHECK(!ferrule_message_value(NULL, NULL) && !ferrule_message_type_name(NULL));
    CHECK(!*ferrule_error_message(NULL) && !ferrule_error_errno(NULL) && !ferrule_error_partly_sent(NULL));
}

static void misuse_context(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    ferrule_kept_ctx kept;
    BAD(ferrule_ctx_write(ctx, NULL, 0));
    BAD(ferrule_ctx_write(ctx, "x", SIZE_MAX));
    BAD(ferrule_ctx_write_message(ctx, NULL));
    BAD(ferrule_ctx_emit_framed(ctx, NULL, 0, message, "", 0));
    BAD(ferrule_ctx_emit_framed(ctx, "", 0, NULL, "", 0));
    BAD(ferrule_ctx_emit_framed(ctx, "", 0, message, NULL, 1));
    BAD(ferrule_ctx_pass(ctx, NULL, 0));
    BAD(ferrule_ctx_pass_message(ctx, NULL));
    BAD(ferrule_ctx_fire(ctx, ferrule_payload_message(message)));
    BAD(ferrule_ctx_report(ctx, 9999, "x"));
    BAD_TEXT(ferrule_ctx_report(ctx, AN_ERROR, text));
    BAD(ferrule_ctx_name(ctx, NULL, 0, NULL));
    BAD(ferrule_ctx_retain(ctx, NULL));
    BAD(ferrule_ctx_schedule(ctx, SOON, NULL, state, forbidden, NULL));
    BAD(ferrule_message_retain(message, NULL));
    BAD(ferrule_message_retain_object(message, NULL));

    OK(ferrule_ctx_retain(ctx, &kept));
    ferrule_payload wrong[] = {
        ferrule_payload_bytes(NULL, 0),      ferrule_payload_text(NULL, 0), {0}, {.source = 9999},
        ferrule_payload_text(BYTES("\xff")), ferrule_payload_message(NULL)};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        BAD(ferrule_ctx_write_payload(ctx, wrong[i], NULL));
        BAD(ferrule_ctx_emit(ctx, wrong[i]));
        BAD(ferrule_ctx_pass_payload(ctx, wrong[i]));
        BAD(ferrule_ctx_fire(ctx, wrong[i]));
        BAD(ferrule_kept_ctx_write(kept, wrong[i], NULL));
        BAD(ferrule_kept_ctx_send(kept, wrong[i], 0));
        BAD(ferrule_kept_ctx_pass(kept, wrong[i]));
        BAD(ferrule_kept_ctx_fire(kept, wrong[i]));
        BAD(ferrule_channel_write_payload(channel, wrong[i], NULL));
        BAD(ferrule_channel_send(channel, wrong[i], 0));
        BAD(ferrule_channel_fire(channel, wrong[i]));
    }
    BAD(ferrule_kept_ctx_channel(kept, NULL));
    BAD(ferrule_kept_ctx_report(kept, 9999, "x"));
    BAD_TEXT(ferrule_kept_ctx_report(kept, AN_ERROR, text));
    BAD(ferrule_kept_ctx_schedule(kept, SOON, NULL, NULL, forbidden, NULL));
    OK(ferrule_kept_ctx_release(kept));
    BAD(ferrule_ctx_pass_error(ctx, NULL));
    BAD(ferrule_ctx_fail(ctx, 9999, "x"));
    BAD_TEXT(ferrule_ctx_fail(ctx, AN_ERROR, text));
}

static void wrong_arguments_in_a_callback(void) {
    const ferrule_handler handler = {.size = sizeof handler, .on_message = misuse_context};
    OPEN(&handler, &SINK);
    RECEIVE("x");
    NOTED("error:invalid_argument");
    SENT("");
    finish();
}

static void wrong_arguments_to_a_channel(void) {
    ferrule_object object;
    OPEN(&SINK);
    OK(ferrule_object_new("thing", NULL, NULL, &object));
    BAD(ferrule_channel_write(channel, NULL, 0));
    BAD(ferrule_channel_peer_address(channel, NULL));
    BAD(ferrule_channel_local_address(channel, NULL));
    BAD(ferrule_channel_get_options(channel, NULL, sizeof(ferrule_connection_options)));
    BAD(ferrule_channel_loop(channel, NULL));
    FAILS(NOT_FOUND, ferrule_channel_loop(channel, &(ferrule_loop){0}));
    BAD(ferrule_channel_backlog(channel, NULL));
    BAD(ferrule_channel_writable(channel, NULL));
    BAD(ferrule_channel_closed(channel, NULL));
    BAD(ferrule_channel_close_reason(channel, NULL));
    BAD(ferrule_channel_hold(channel, NULL));
    BAD(ferrule_channel_raise(channel, 9999, "x"));
    BAD_TEXT(ferrule_channel_raise(channel, AN_ERROR, text));
    BAD_TEXT(ferrule_channel_set_data(channel, text, object));
    BAD_TEXT(ferrule_channel_get_data(channel, text, &object));
    BAD_TEXT(ferrule_channel_remove_data(channel, text));
    BAD(ferrule_channel_get_data(channel, "key", NULL));
    BAD(ferrule_channel_data_keys(channel, NULL, NULL));
    BAD(ferrule_channel_schedule(channel, SOON, NULL, NULL, forbidden, NULL));
    BAD(ferrule_channel_schedule(channel, (ferrule_schedule){FERRULE_FOREVER, 0}, forbidden_timer, NULL,
                                 forbidden, NULL));
    BAD_TEXT(ferrule_object_new(text, NULL, forbidden, &object));
    BAD(ferrule_object_new("thing", NULL, forbidden, NULL));
    BAD_TEXT(ferrule_object_value(object, text, &(void *){0}));
    BAD(ferrule_object_value(object, "thing", NULL));
    BAD(ferrule_object_retain(object, NULL));
    OK(ferrule_object_release(object));

    BAD(ferrule_test_new(NULL, NULL, NULL, &test));
    BAD(ferrule_test_new(NULL, forbidden_setup, NULL, NULL));
    BAD(ferrule_test_receive(test, NULL, 0));
    BAD(ferrule_test_channel(test, NULL));
    BAD(ferrule_test_take_sent(test, NULL));
    BAD(ferrule_test_take_message(test, NULL));
    BAD(ferrule_test_has_ended_output(test, NULL));
    BAD(ferrule_test_close_reason(test, NULL));
    CHECK(close_reason().kind == FERRULE_CLOSE_NONE);
    finish();
}

static void wrong_arguments_to_a_pipeline(void) {
    ferrule_handler misnamed = FORBIDDEN;
    ferrule_length_field_options framing;
    const ferrule_place nowhere = {.position = 9999};
    OPEN(&SINK);
    misnamed.name = "\xff";
    BAD(ferrule_pipeline_add(pipeline, NULL, NULL));
    BAD(ferrule_pipeline_add(pipeline, &misnamed, NULL));
    BAD(ferrule_pipeline_insert(pipeline, &nowhere, &FORBIDDEN, NULL));
    BAD_TEXT(
        ferrule_pipeline_insert(pipeline, &(ferrule_place){FERRULE_AFTER, text, NULL}, &FORBIDDEN, NULL));
    BAD(ferrule_pipeline_insert(pipeline, &(ferrule_place){.name = "\xff"}, &FORBIDDEN, NULL));
    BAD(ferrule_pipeline_insert(pipeline, &(ferrule_place){.name = "sink"}, &FORBIDDEN, NULL));
    BAD_TEXT(ferrule_pipeline_replace(pipeline, text, &FORBIDDEN, NULL));
    FAILS(NOT_FOUND, ferrule_pipeline_replace(pipeline, "absent", &FORBIDDEN, NULL));
    BAD_TEXT(ferrule_pipeline_remove(pipeline, text));
    BAD(ferrule_pipeline_names(pipeline, NULL, NULL));
    BAD(ferrule_pipeline_dump(pipeline, NULL, 0, NULL));
    BAD(ferrule_pipeline_add_lines(pipeline, &nowhere, NULL));
    BAD(ferrule_pipeline_add_text(pipeline, &nowhere, NULL));
    BAD(ferrule_pipeline_add_fixed_length(pipeline, NULL, 0, NULL));
    BAD(ferrule_pipeline_add_delimiter(pipeline, NULL, NULL, 0, NULL));
    BAD(ferrule_pipeline_add_delimiter(pipeline, NULL, &(ferrule_bytes){NULL, 1}, 1, NULL));
    OK(ferrule_length_field_defaults(&framing, sizeof framing));
    framing.width = 9;
    BAD(ferrule_pipeline_add_length_field(pipeline, NULL, &framing));
    ERROR_SAYS("width must be an integer from 1 to 8");
    framing.width = 4, framing.prefix.len = 1;
    BAD(ferrule_pipeline_add_length_field(pipeline, NULL, &framing));
    finish();
    FAILS(CLOSED, ferrule_pipeline_add(pipeline, &FORBIDDEN, NULL));
}

static void wrong_arguments_to_an_engine(void) {
    ferrule_loop loop;
    start_server(&ECHO);
    OK(ferrule_engine_next_loop(engine, &loop));
    BAD(ferrule_engine_start(NULL, NULL));
    BAD(ferrule_engine_get_options(engine, NULL, sizeof(ferrule_engine_options)));
    BAD(ferrule_engine_stats(engine, NULL, sizeof(ferrule_stats)));
    BAD(ferrule_engine_loop(engine, 0, NULL));
    BAD(ferrule_engine_next_loop(engine, NULL));
    BAD(ferrule_engine_descriptor(engine, NULL));
    BAD(ferrule_engine_next_timeout(engine, NULL));
    BAD(ferrule_engine_turn(engine, 0, NULL));
    BAD_TEXT(ferrule_engine_listen(engine, text, NULL, NULL, forbidden_setup, NULL, forbidden, NULL));
    BAD(ferrule_engine_listen(engine, "no port", NULL, NULL, forbidden_setup, NULL, forbidden, NULL));
    BAD(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, NULL, NULL, forbidden, NULL));
    BAD_TEXT(ferrule_engine_connect(engine, text, NULL, forbidden_setup, NULL, NULL, NULL));
    BAD(ferrule_loop_connect(loop, bound.text, NULL, NULL, NULL, NULL, NULL));
    BAD(ferrule_loop_index(loop, NULL));
    BAD(ferrule_loop_execute(loop, NULL, NULL, forbidden));
    BAD(ferrule_loop_schedule(loop, SOON, NULL, NULL, forbidden, NULL));
    BAD(ferrule_listener_address(listener, NULL));
    BAD(ferrule_listener_get_options(listener, NULL, sizeof(ferrule_listener_options)));
    BAD(ferrule_listener_get_connection_options(listener, NULL, sizeof(ferrule_connection_options)));

    OK(ferrule_engine_stop(engine));
    FAILS(CLOSED, ferrule_loop_execute(loop, forbidden, NULL, forbidden));
    FAILS(CLOSED, ferrule_loop_schedule(loop, SOON, forbidden, NULL, forbidden, NULL));
    FAILS(CLOSED,
          ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, forbidden_setup, NULL, forbidden, NULL));
    FAILS(CLOSED, ferrule_engine_connect(engine, bound.text, NULL, forbidden_setup, NULL, NULL, NULL));
    stop_server();
}

static void wrong_arguments_to_a_buffer(void) {
    ferrule_buffer buffer;
    BAD(ferrule_buffer_new(0, 0, NULL));
    FAILS(CAPACITY, ferrule_buffer_new(SIZE_MAX / 4, FERRULE_UNLIMITED, &buffer));
    BAD(ferrule_buffer_from_bytes(NULL, 0, &buffer));
    BAD(ferrule_buffer_from_bytes(BYTES("x"), NULL));
    OK(ferrule_buffer_from_bytes(BYTES("intact"), &buffer));
    BAD(ferrule_buffer_retain(buffer, NULL));
    BAD(ferrule_buffer_copy(buffer, NULL));
    BAD(ferrule_buffer_slice(buffer, 0, 1, NULL));
    BAD(ferrule_buffer_read_slice(buffer, 1, NULL));
    BAD(ferrule_buffer_bytes(buffer, NULL));
    BAD(ferrule_buffer_get_info(buffer, NULL, sizeof(ferrule_buffer_info)));
    BAD(ferrule_buffer_write(buffer, NULL, 0));
    BAD(ferrule_buffer_set(buffer, 0, NULL, 0));
    BAD(ferrule_buffer_read(buffer, NULL, 0));
    BAD(ferrule_buffer_peek(buffer, 0, NULL, 0));
    BAD(ferrule_buffer_write_uint(buffer, 1, 9999, 0));
    BAD(ferrule_buffer_write_int(buffer, 9, FERRULE_BIG_ENDIAN, 0));
    BAD(ferrule_buffer_set_uint(buffer, 0, 0, FERRULE_BIG_ENDIAN, 0));
    BAD(ferrule_buffer_set_int(buffer, 0, 1, 9999, 0));
    BAD(ferrule_buffer_read_uint(buffer, 1, FERRULE_BIG_ENDIAN, NULL));
    BAD(ferrule_buffer_read_int(buffer, 1, FERRULE_BIG_ENDIAN, NULL));
    BAD(ferrule_buffer_peek_uint(buffer, 0, 1, FERRULE_BIG_ENDIAN, NULL));
    BAD(ferrule_buffer_peek_int(buffer, 0, 1, FERRULE_BIG_ENDIAN, NULL));
    HOLDS(buffer, "intact");
    OK(ferrule_buffer_release(buffer));
}

static void wrong_arguments_to_the_rest(void) {
    BAD(ferrule_engine_defaults(NULL, sizeof(ferrule_engine_options)));
    BAD(ferrule_listener_defaults(NULL, sizeof(ferrule_listener_options)));
    BAD(ferrule_connection_defaults(NULL, sizeof(ferrule_connection_options)));
    BAD(ferrule_lines_defaults(NULL, sizeof(ferrule_lines_options)));
    BAD(ferrule_length_field_defaults(NULL, sizeof(ferrule_length_field_options)));
    BAD(ferrule_delimiter_defaults(NULL, sizeof(ferrule_delimiter_options)));
    BAD(ferrule_fixed_length_defaults(NULL, sizeof(ferrule_fixed_length_options)));
    BAD(ferrule_text_defaults(NULL, sizeof(ferrule_text_options)));
    BAD(ferrule_pool_get_stats(NULL, sizeof(ferrule_pool_stats)));
    ferrule_promise promise;
    ferrule_completer completer;
    BAD(ferrule_promise_new(NULL, &completer));
    BAD(ferrule_promise_new(&promise, NULL));
    OK(ferrule_promise_new(&promise, &completer));
    BAD(ferrule_promise_on_done(promise, NULL, NULL, forbidden));
    BAD(ferrule_promise_retain(promise, NULL));
    BAD(ferrule_completer_fail(completer, 9999, "x", NULL));
    BAD_TEXT(ferrule_completer_fail(completer, AN_ERROR, text, NULL));
    FAILS(INVALID_HANDLE, ferrule_completer_succeed(completer, &(ferrule_object){0}, NULL));
    CHECK(ferrule_promise_result(promise, NULL) == FERRULE_PENDING);
    OK(ferrule_promise_release(promise));
    OK(ferrule_completer_release(completer));
    BAD(ferrule_leaks_set_tracking(9999));
    BAD(ferrule_leaks_count(NULL));
    BAD(ferrule_leaks_report(NULL, 0, NULL));
    BAD(ferrule_log_set_callback(9999, forbidden_log, NULL, forbidden));
    BAD(ferrule_log_set_callback(FERRULE_LOG_DEBUG, NULL, NULL, forbidden));
    SAME(ferrule_status_name(9999), "unknown");
    SAME(ferrule_close_kind_name(9999), "unknown");
}

static void handles_that_never_existed(void) {
    FAILS(INVALID_HANDLE, ferrule_channel_close((ferrule_channel){0}));
    uint64_t ids[] = {0, 9999, UINT64_MAX};
    for (size_t i = 0; i < 3; i++) {
        CHECK(!ferrule_channel_is_open((ferrule_channel){ids[i]}) &&
              ferrule_channel_flush((ferrule_channel){ids[i]}) < 0);
        FAILS(INVALID_HANDLE, ferrule_engine_free((ferrule_engine){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_loop_execute((ferrule_loop){ids[i]}, forbidden, NULL, forbidden));
        FAILS(INVALID_HANDLE, ferrule_listener_release((ferrule_listener){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_timer_cancel((ferrule_timer){ids[i]}, NULL));
        FAILS(INVALID_HANDLE, ferrule_hold_release((ferrule_hold){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_kept_ctx_release((ferrule_kept_ctx){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_promise_wait((ferrule_promise){ids[i]}, 0, NULL));
        FAILS(INVALID_HANDLE, ferrule_completer_release((ferrule_completer){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_object_release((ferrule_object){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_buffer_release((ferrule_buffer){ids[i]}));
        FAILS(INVALID_HANDLE, ferrule_test_free((ferrule_test){ids[i]}));
    }
}

static void options_that_began_as_zeroes(void) {
    ferrule_test test;
    ferrule_connection_options connection = {.size = sizeof connection, .connect_timeout = 1000};
    BAD(ferrule_test_new(&connection, forbidden_setup, NULL, &test));
    ERROR_SAYS("_defaults()");

    ferrule_tls_client client;
    ferrule_tls_client_options tls = {.size = sizeof tls};
    BAD(ferrule_tls_client_new(&tls, &client));
    ERROR_SAYS("_defaults()");

    OK(ferrule_connection_defaults(&connection, sizeof connection));
    connection.connect_timeout = 0;
    BAD(ferrule_test_new(&connection, forbidden_setup, NULL, &test));
    CHECK(!strstr(ferrule_last_error_message(), "_defaults()"));
}

int main(void) {
    RUN(null_contexts_messages_and_errors);
    RUN(wrong_arguments_in_a_callback);
    RUN(wrong_arguments_to_a_channel);
    RUN(wrong_arguments_to_a_pipeline);
    RUN(wrong_arguments_to_an_engine);
    RUN(wrong_arguments_to_a_buffer);
    RUN(wrong_arguments_to_the_rest);
    RUN(options_that_began_as_zeroes);
    RUN(handles_that_never_existed);
}
