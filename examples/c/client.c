/* Sends lines to a server such as line_echo, and prints its replies. Usage: client HOST:PORT LINE... */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_MS = 10000 };

static void check(ferrule_status status) {
    if (status != FERRULE_OK) {
        fprintf(stderr, "client: %s\n", ferrule_last_error_message());
        exit(1);
    }
}

static void on_reply(ferrule_ctx *ctx, const ferrule_message *reply, void *state) {
    (void)ctx, (void)state;
    ferrule_bytes line = ferrule_message_bytes(reply);
    printf("%.*s\n", (int)line.len, (const char *)line.data);
}

static const ferrule_handler PRINT = {.size = sizeof PRINT, .name = "print", .on_message = on_reply};

/* Runs before the connect starts, so the promise of the close cannot come too late. */
static ferrule_status setup(ferrule_pipeline pipeline, void *closed) {
    check(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    check(ferrule_pipeline_add(pipeline, &PRINT, NULL));
    return ferrule_channel_closed(pipeline.channel, closed);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s HOST:PORT LINE...\n", argv[0]);
        return 2;
    }
    ferrule_engine engine;
    ferrule_channel channel;
    ferrule_promise connected, closed;
    check(ferrule_engine_start(NULL, &engine));
    check(ferrule_engine_connect(engine, argv[1], NULL, setup, &closed, &channel, &connected));
    check(ferrule_promise_wait(connected, TIMEOUT_MS, NULL));

    for (int i = 2; i < argc; i++) {
        check(ferrule_channel_send(channel, ferrule_payload_bytes(argv[i], strlen(argv[i])), TIMEOUT_MS));
    }
    /* The server sees the end of our input, finishes its replies and closes. */
    check(ferrule_channel_half_close(channel));
    check(ferrule_promise_wait(closed, TIMEOUT_MS, NULL));

    ferrule_promise_release(connected);
    ferrule_promise_release(closed);
    ferrule_engine_free(engine);
    return 0;
}
