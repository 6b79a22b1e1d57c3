/* Answers each line with the same line. Usage: line_echo [PORT] */
#include "serve.h"

static void on_line(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, line);
}

static const ferrule_handler REPLY = {.size = sizeof REPLY, .name = "reply", .on_message = on_line};

/* The codec takes LF or CRLF off each line, and puts LF on each reply. */
static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_lines(pipeline, /* place */ NULL, /* options */ NULL);
    return status ? status : ferrule_pipeline_add(pipeline, &REPLY, /* state */ NULL);
}

int main(int argc, char **argv) {
    return serve(argc, argv, setup);
}
