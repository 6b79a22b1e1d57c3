/* A test channel, and handlers that several tests use. */
#ifndef SOCKETLESS_H
#define SOCKETLESS_H

#include "check.h"

#define RECEIVE(literal) OK(ferrule_test_receive(test, BYTES(literal)))
#define SENT(literal) CHECK(was_sent(BYTES(literal)))

static ferrule_test test;
static ferrule_channel channel;
static ferrule_pipeline pipeline;

/* A set-up that adds the handlers in a list that ends in NULL. */
static inline ferrule_status add_all(ferrule_pipeline to, void *list) {
    for (const ferrule_handler **handler = list; *handler; handler++)
        OK(ferrule_pipeline_add(to, *handler, NULL));
    return FERRULE_OK;
}

#define OPEN(...) open_with(NULL, (const ferrule_handler *[]){__VA_ARGS__, NULL})

static inline void open_with(const ferrule_connection_options *options, const ferrule_handler **handlers) {
    OK(ferrule_test_new(options, add_all, handlers, &test));
    OK(ferrule_test_channel(test, &channel));
    pipeline = ferrule_channel_pipeline(channel);
}

static inline void finish(void) {
    OK(ferrule_test_free(test));
    FAILS(CLOSED, ferrule_channel_flush(channel));
}

static inline bool was_sent(const void *wanted, size_t len) {
    ferrule_buffer sent;
    OK(ferrule_test_take_sent(test, &sent));
    bool same = buffer_holds(sent, wanted, len);
    OK(ferrule_buffer_release(sent));
    return same;
}

static inline ferrule_close_reason close_reason(void) {
    ferrule_close_reason reason;
    OK(ferrule_test_close_reason(test, &reason));
    return reason;
}

static inline void note_message(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)ctx, (void)state;
    ferrule_bytes bytes = ferrule_message_bytes(message);
    const char *type_name = ferrule_message_type_name(message);
    if (type_name) {
        note("<%s>", type_name);
    } else {
        note(ferrule_message_kind(message) == FERRULE_KIND_TEXT ? "'%.*s'" : "[%.*s]", (int)bytes.len,
             bytes.data);
    }
}

static inline void note_event(ferrule_ctx *ctx, const ferrule_message *event, void *state) {
    (void)ctx, (void)state;
    note("event:%s", ferrule_message_type_name(event));
}

static inline void note_error(ferrule_ctx *ctx, const ferrule_error *error, void *state) {
    (void)ctx, (void)state;
    note("error:%s", ferrule_status_name(ferrule_error_status(error)));
}

/* Notes and takes every message, event and error. */
static const ferrule_handler SINK = {.size = sizeof SINK,
                                     .name = "sink",
                                     .on_message = note_message,
                                     .on_event = note_event,
                                     .on_error = note_error};

#endif
