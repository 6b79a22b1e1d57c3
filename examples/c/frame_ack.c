/* Answers each length-prefixed frame with a frame of its first 8 bytes. Usage: frame_ack [PORT] */
#include "serve.h"

static void on_frame(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    ferrule_bytes payload = ferrule_message_bytes(frame); /* borrowed until we return */
    ferrule_ctx_write(ctx, payload.data, payload.len < 8 ? payload.len : 8);
}

static const ferrule_handler ACK = {.size = sizeof ACK, .name = "ack", .on_message = on_frame};

/* By default the codec takes a 4-byte big-endian length off each frame, and puts one on each reply. */
static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_length_field(pipeline, /* place */ NULL, /* options */ NULL);
    return status ? status : ferrule_pipeline_add(pipeline, &ACK, /* state */ NULL);
}

int main(int argc, char **argv) {
    return serve(argc, argv, setup);
}
