/* examples/c/frame_ack.c with its handler on a worker pool. Usage: frame_ack PORT WORKERS [parallel] */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>

static void on_frame(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    ferrule_bytes payload = ferrule_message_bytes(frame);
    ferrule_ctx_write(ctx, payload.data, payload.len < 8 ? payload.len : 8);
}

static const ferrule_handler ACK = {.size = sizeof ACK, .name = "ack", .on_message = on_frame};

static ferrule_status setup(ferrule_pipeline pipeline, void *offload) {
    ferrule_status status = ferrule_pipeline_add_length_field(pipeline, NULL, NULL);
    return status ? status : ferrule_pipeline_add_offloaded(pipeline, NULL, offload, &ACK, NULL);
}

int main(int argc, char **argv) {
    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%s", argc > 1 ? argv[1] : "9000");
    ferrule_worker_pool_options options;
    ferrule_worker_pool_defaults(&options, sizeof options);
    if (argc > 2) options.workers = strtoull(argv[2], NULL, 10);

    ferrule_offload offload = {.size = sizeof offload, .parallel = argc > 3};
    ferrule_engine engine;
    ferrule_listener listener;
    ferrule_address bound;
    if (ferrule_engine_start(NULL, &engine) ||
        ferrule_engine_worker_pool(engine, &options, NULL, NULL, NULL, &offload.pool) ||
        ferrule_engine_listen(engine, address, NULL, NULL, setup, &offload, NULL, &listener) ||
        ferrule_listener_address(listener, &bound)) {
        fprintf(stderr, "%s: %s\n", argv[0], ferrule_last_error_message());
        return 1;
    }
    printf("listening on %s\n", bound.text);
    fflush(stdout);
    return ferrule_engine_wait(engine, FERRULE_FOREVER);
}
