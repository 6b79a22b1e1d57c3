/* Callbacks that check when they are called, and go on with the script. */
#ifndef CALLBACKS_H
#define CALLBACKS_H

#include "ledger.h"

enum { DEEPEST = 4 };

static void call_any(ferrule_ctx *ctx, const ferrule_message *message);

/* Leaves the call that it interrupts as it was. */
static void act(ferrule_ctx *ctx, const ferrule_message *message) {
    bool was_doomed = ledger.is_doomed;
    if (++ledger.depth < DEEPEST) {
        for (size_t calls = below(8); calls > 3; calls--) call_any(ctx, message);
    }
    ledger.depth--;
    ledger.is_doomed = was_doomed;
}

static void enter(ferrule_ctx *ctx, const ferrule_message *message, user *data) {
    CHECK(!data->is_running && data->destructions == 0);
    data->is_running = true;
    data->calls++;
    act(ctx, message);
    data->is_running = false;
}

static void destroy(void *data) {
    CHECK(!((user *)data)->is_running && ((user *)data)->destructions++ == 0);
    act(NULL, NULL);
}

static void on_plain(ferrule_ctx *ctx, void *data) {
    enter(ctx, NULL, data);
}

static size_t decode(ferrule_ctx *ctx, ferrule_bytes input, void *data) {
    CHECK(input.len > 0 && ferrule_ctx_seen(ctx) <= input.len);
    enter(ctx, NULL, data);
    /* It may claim more than there is. */
    size_t used = input.len - below(8) % (input.len + 2);
    if (used > 0 && used <= input.len) OK(ferrule_ctx_pass(ctx, input.data, used));
    return used;
}

static void on_message(ferrule_ctx *ctx, const ferrule_message *message, void *data) {
    enter(ctx, message, data);
    OK(ferrule_ctx_pass_message(ctx, message));
}

static void on_write(ferrule_ctx *ctx, const ferrule_message *message, void *data) {
    enter(ctx, message, data);
    ferrule_ctx_write_message(ctx, message);
}

static void on_event(ferrule_ctx *ctx, const ferrule_message *event, void *data) {
    enter(ctx, event, data);
    OK(ferrule_ctx_fire(ctx, ferrule_payload_message(event)));
}

static void on_error(ferrule_ctx *ctx, const ferrule_error *error, void *data) {
    const char *text = ferrule_error_message(error);
    enter(ctx, NULL, data);
    CHECK(!strstr(text, "panicked"));
    if (below(2)) OK(ferrule_ctx_pass_error(ctx, error));
}

static void on_writability(ferrule_ctx *ctx, bool writable, void *data) {
    (void)writable;
    enter(ctx, NULL, data);
}

static void on_closed(ferrule_ctx *ctx, ferrule_close_reason reason, const ferrule_error *error, void *data) {
    (void)reason, (void)error;
    CHECK(!ferrule_channel_is_open(ferrule_ctx_channel(ctx)));
    enter(ctx, NULL, data);
}

static void on_done(const ferrule_outcome *outcome, const ferrule_error *error, void *data) {
    CHECK(!outcome != !error);
    enter(NULL, NULL, data);
}

static void on_name(const char *name, void *unused) {
    (void)unused;
    act(NULL, NULL);
    CHECK(strlen(name) < 100);
}

static void on_log(ferrule_log_level level, const char *line, void *unused) {
    (void)level, (void)unused;
    CHECK(!strstr(line, "panicked") && !strchr(line, '\n'));
}

static ferrule_handler any_handler(void) {
    size_t has = below(32);
    ferrule_handler handler = {.size = sizeof handler, .destroy = destroy};
    if (has & 1) handler.on_message = on_message, handler.on_event = on_event;
    if (has & 2) handler.on_write = on_write;
    if (has & 4) handler.decode = decode;
    if (has & 8) handler.on_error = on_error;
    if (has & 16) {
        handler.on_added = handler.on_open = handler.on_read_complete = handler.on_input_closed = on_plain;
        handler.on_flush = handler.on_closing = handler.on_removed = handler.on_draining = on_plain;
        handler.on_writability = on_writability;
        handler.on_closed = on_closed;
    }
    return handler;
}

#endif
