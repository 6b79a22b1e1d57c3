/* Handlers, decoders and encoders written in C. */
#include <errno.h>

#include "socketless.h"

#define NOTING(event) \
    static void note_##event(ferrule_ctx *ctx, void *state) { \
        (void)ctx, (void)state, note(#event); \
    }
NOTING(added)
NOTING(open)
NOTING(read_complete)
NOTING(input_closed)
NOTING(flush)
NOTING(closing)
NOTING(removed)

static void note_closed(ferrule_ctx *ctx, ferrule_close_reason reason, const ferrule_error *error,
                        void *state) {
    ferrule_close_reason asked;
    (void)state;
    OK(ferrule_channel_close_reason(ferrule_ctx_channel(ctx), &asked));
    CHECK(asked.kind == reason.kind && (error != NULL) == (reason.status != FERRULE_OK));
    CHECK(ferrule_error_errno(error) == reason.system_errno);
    note("closed:%s", ferrule_close_kind_name(reason.kind));
}

static void note_destroyed(void *state) {
    (void)state;
    note("destroyed");
}

static const ferrule_handler EVERY_EVENT = {.size = sizeof EVERY_EVENT,
                                            .destroy = note_destroyed,
                                            .on_message = note_message,
                                            .on_added = note_added,
                                            .on_open = note_open,
                                            .on_read_complete = note_read_complete,
                                            .on_input_closed = note_input_closed,
                                            .on_flush = note_flush,
                                            .on_closing = note_closing,
                                            .on_closed = note_closed,
                                            .on_removed = note_removed};

static void events_come_in_order_and_the_destructor_last(void) {
    OPEN(&EVERY_EVENT);
    RECEIVE("x");
    OK(ferrule_channel_flush(channel));
    OK(ferrule_test_end_input(test));
    NOTED("added open [x] read_complete flush input_closed closing closed:peer_closed removed destroyed");
    finish();
}

static void a_reset_comes_with_its_errno(void) {
    OPEN(&EVERY_EVENT);
    OK(ferrule_test_reset(test));
    NOTED("added open closed:io removed destroyed");
    CHECK(close_reason().system_errno == ECONNRESET);
    finish();
}

static void a_table_and_its_name_are_copied(void) {
    ferrule_handler *table = malloc(sizeof *table);
    char *name = strdup("on the heap");
    *table = (ferrule_handler){.size = sizeof *table, .name = name, .on_message = note_message};
    OPEN(table);
    memset(name, 0, strlen(name));
    free(name), free(table);
    RECEIVE("x");
    OK(ferrule_pipeline_names(pipeline, note_name, NULL));
    NOTED("[x] on the heap");
    finish();
}

/* A frame is one digit for its length, the bytes, and ';'. */
static size_t decode_counted(ferrule_ctx *ctx, ferrule_bytes input, void *state) {
    (void)state;
    size_t length = input.data[0] - '0';
    if (length > 9) {
        OK(ferrule_ctx_fail(ctx, FERRULE_ERROR_CORRUPT_FRAME, "not a digit"));
        return 0;
    }
    if (input.len < length + 2) {
        note("short:%zu:%zu%s", ferrule_ctx_seen(ctx), input.len,
             ferrule_ctx_is_last_input(ctx) ? ":last" : "");
        OK(ferrule_ctx_need(ctx, length + 2));
        return 0;
    }
    OK(ferrule_ctx_pass(ctx, input.data + 1, length));
    return length + 2;
}

static void encode_counted(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    char digit = '0' + ferrule_message_bytes(message).len;
    if (ferrule_ctx_emit_framed(ctx, &digit, 1, message, BYTES(";"))) {
        OK(ferrule_ctx_pass_error(ctx, ferrule_last_error()));
    }
}

static const ferrule_handler COUNTED = {
    .size = sizeof COUNTED, .decode = decode_counted, .on_write = encode_counted};

static void a_decoder_is_asked_only_when_it_can_go_on(void) {
    OPEN(&COUNTED, &SINK);
    RECEIVE("1a;0;4b");
    RECEIVE("c");
    RECEIVE("de;3x");
    OK(ferrule_test_end_input(test));
    NOTED("[a] [] short:0:2 [bcde] short:0:2 short:2:2:last error:truncated_frame");
    finish();
}

static void a_decoders_failure_closes_even_if_it_is_taken(void) {
    OPEN(&COUNTED, &SINK);
    RECEIVE("x1a;");
    NOTED("error:corrupt_frame");
    CHECK(close_reason().status == FERRULE_ERROR_CORRUPT_FRAME);
    finish();
}

static void write_every_way(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    ferrule_promise sent;
    char name[10];
    (void)state;
    OK(ferrule_ctx_name(ctx, name, sizeof name, NULL));
    OK(ferrule_ctx_write(ctx, name, strlen(name)));
    OK(ferrule_ctx_write_message(ctx, message));
    OK(ferrule_ctx_emit(ctx, PAYLOAD("")));
    OK(ferrule_ctx_write_payload(ctx, ferrule_payload_message(message), &sent));
    CHECK(ferrule_promise_result(sent, NULL) == FERRULE_PENDING && ferrule_ctx_is_writable(ctx));
    OK(ferrule_promise_release(sent));
    OK(ferrule_ctx_close(ctx));
    FAILS(CLOSED, ferrule_ctx_write_payload(ctx, PAYLOAD("late"), NULL));
}

static void writes_go_through_the_encoders_before_their_handler(void) {
    const ferrule_handler writer = {.size = sizeof writer, .name = "me", .on_message = write_every_way};
    OPEN(&COUNTED, &writer, &COUNTED);
    RECEIVE("1a;1b;");
    SENT("2me;1a;0;1a;");
    CHECK(close_reason().kind == FERRULE_CLOSE_LOCAL);
    finish();
}

static void pass_and_judge(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    OK(ferrule_ctx_pass_message(ctx, message));
    switch (ferrule_message_bytes(message).data[0]) {
    case 'f': OK(ferrule_ctx_fail(ctx, FERRULE_ERROR_HANDLER, "refused")); break;
    case 'r': OK(ferrule_ctx_report(ctx, FERRULE_ERROR_CAPACITY, "survived")); break;
    case '?': FAILS(INVALID_ARGUMENT, ferrule_ctx_fail(ctx, FERRULE_OK, "not an error")); break;
    }
}

static void hand_on(ferrule_ctx *ctx, const ferrule_error *error, void *state) {
    (void)state;
    note("(%s)", ferrule_error_message(error));
    OK(ferrule_ctx_pass_error(ctx, error));
}

static const ferrule_handler JUDGE = {
    .size = sizeof JUDGE, .on_message = pass_and_judge, .on_error = hand_on};

static void a_failed_handler_passes_nothing_on(void) {
    OPEN(&JUDGE, &SINK);
    RECEIVE("f");
    NOTED("(refused) error:handler");
    RECEIVE("r");
    NOTED("[r] error:capacity");
    RECEIVE("?");
    NOTED("(0 is not an error status) error:invalid_argument");
    OK(ferrule_channel_raise(channel, FERRULE_ERROR_TIMED_OUT, "idle"));
    CHECK(close_reason().kind == FERRULE_CLOSE_NONE);
    NOTED("(idle) error:timed_out");
    finish();
}

static void an_error_that_nobody_takes_closes_the_channel(void) {
    OPEN(&JUDGE);
    RECEIVE("f");
    FAILS(HANDLER, ferrule_test_take_error(test));
    ERROR_SAYS("refused");
    OK(ferrule_test_take_error(test));
    CHECK(close_reason().kind == FERRULE_CLOSE_ERROR);
    finish();
}

static void parse_number(ferrule_ctx *ctx, const ferrule_message *digits, void *state) {
    ferrule_object object;
    int *number = malloc(sizeof *number);
    (void)state;
    *number = ferrule_message_bytes(digits).data[0] - '0';
    OK(ferrule_object_new("number", number, free, &object));
    OK(ferrule_ctx_pass_payload(ctx, ferrule_payload_object(object)));
    OK(ferrule_ctx_fire(ctx, ferrule_payload_object(object)));
    OK(ferrule_object_release(object));
}

static void print_number(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    int *number = ferrule_message_value(message, "number");
    (void)state;
    CHECK(ferrule_message_kind(message) == FERRULE_KIND_OBJECT && !ferrule_message_value(message, "other"));
    OK(number ? ferrule_ctx_write(ctx, "**********", *number) : ferrule_ctx_write_message(ctx, message));
}

static void forward_event(ferrule_ctx *ctx, const ferrule_message *event, void *state) {
    (void)state;
    note("=%d", *(int *)ferrule_message_value(event, "number"));
    OK(ferrule_ctx_fire(ctx, ferrule_payload_message(event)));
}

static void objects_travel_as_messages_and_events(void) {
    const ferrule_handler numbers = {
        .size = sizeof numbers, .on_message = parse_number, .on_write = print_number};
    const ferrule_handler forward = {.size = sizeof forward, .on_event = forward_event};
    const ferrule_handler last = {.size = sizeof last, .on_event = note_event};
    ferrule_taken taken;
    ferrule_object stranger;
    OPEN(&numbers, &forward, &last);
    RECEIVE("3");
    NOTED("=3 event:number");
    OK(ferrule_test_take_message(test, &taken));
    CHECK(taken.kind == FERRULE_KIND_OBJECT);
    OK(ferrule_channel_fire(channel, ferrule_payload_object(taken.object)));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_object(taken.object), NULL));
    OK(ferrule_object_release(taken.object));
    SENT("***");
    NOTED("=3 event:number");

    OK(ferrule_object_new("stranger", NULL, NULL, &stranger));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_object(stranger), NULL));
    FAILS(UNENCODABLE, ferrule_test_take_error(test));
    ERROR_SAYS("of type stranger");
    OK(ferrule_object_release(stranger));
    finish();
}

static void an_object_cannot_be_framed(void) {
    ferrule_object object;
    OPEN(&COUNTED, &SINK);
    OK(ferrule_object_new("thing", NULL, NULL, &object));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_object(object), NULL));
    OK(ferrule_object_release(object));
    SENT("");
    NOTED("error:unencodable");
    finish();
}

static ferrule_taken kept;

static void keep(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    bool is_object = ferrule_message_kind(message) == FERRULE_KIND_OBJECT;
    CHECK((ferrule_message_retain(message, &kept.buffer) == FERRULE_OK) != is_object);
    CHECK((ferrule_message_retain_object(message, &kept.object) == FERRULE_OK) == is_object);
    OK(ferrule_ctx_pass_payload(ctx, ferrule_payload_text(BYTES("kept"))));
}

static void what_is_retained_outlives_the_channel(void) {
    const ferrule_handler keeper = {.size = sizeof keeper, .on_message = keep, .on_event = keep};
    ferrule_object event, second;
    ferrule_taken taken;
    int destroyed = 0;
    void *value;
    OPEN(&keeper);
    RECEIVE("bytes");
    OK(ferrule_test_take_message(test, &taken));
    CHECK(taken.kind == FERRULE_KIND_TEXT);
    HOLDS(taken.buffer, "kept");
    OK(ferrule_buffer_release(taken.buffer));
    OK(ferrule_test_take_message(test, &taken));
    CHECK(taken.kind == FERRULE_KIND_NONE);
    OK(ferrule_object_new("counter", &destroyed, count, &event));
    OK(ferrule_channel_fire(channel, ferrule_payload_object(event)));
    OK(ferrule_object_release(event));
    OK(ferrule_test_run(test));
    finish();

    HOLDS(kept.buffer, "bytes");
    OK(ferrule_buffer_release(kept.buffer));
    OK(ferrule_object_retain(kept.object, &second));
    OK(ferrule_object_release(kept.object));
    FAILS(INVALID_HANDLE, ferrule_object_release(kept.object));
    FAILS(INVALID_ARGUMENT, ferrule_object_value(second, "other", &value));
    OK(ferrule_object_value(second, "counter", &value));
    CHECK(value == &destroyed && destroyed == 0);
    OK(ferrule_object_release(second));
    CHECK(destroyed == 1);
}

int main(void) {
    RUN(events_come_in_order_and_the_destructor_last);
    RUN(a_reset_comes_with_its_errno);
    RUN(a_table_and_its_name_are_copied);
    RUN(a_decoder_is_asked_only_when_it_can_go_on);
    RUN(a_decoders_failure_closes_even_if_it_is_taken);
    RUN(writes_go_through_the_encoders_before_their_handler);
    RUN(a_failed_handler_passes_nothing_on);
    RUN(an_error_that_nobody_takes_closes_the_channel);
    RUN(objects_travel_as_messages_and_events);
    RUN(an_object_cannot_be_framed);
    RUN(what_is_retained_outlives_the_channel);
}
