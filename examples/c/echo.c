/* Sends all bytes back. Usage: echo [PORT] */
#include "serve.h"

static void on_message(ferrule_ctx *ctx, const ferrule_message *bytes, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, bytes);
}

static const ferrule_handler ECHO = {.size = sizeof ECHO, .name = "echo", .on_message = on_message};

/* Runs once for each connection. */
static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    return ferrule_pipeline_add(pipeline, &ECHO, NULL);
}

int main(int argc, char **argv) {
    return serve(argc, argv, setup);
}
