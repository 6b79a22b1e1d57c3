/* frame_ack.c over TLS. Usage: tls_frame_ack PORT CHAIN [KEY] */
#include "serve.h"

static ferrule_tls_server tls;

static void on_frame(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    ferrule_bytes payload = ferrule_message_bytes(frame);
    ferrule_ctx_write(ctx, payload.data, payload.len < 8 ? payload.len : 8);
}

static const ferrule_handler ACK = {.size = sizeof ACK, .name = "ack", .on_message = on_frame};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_tls_server(pipeline, /* place */ NULL, tls);
    if (!status) status = ferrule_pipeline_add_length_field(pipeline, NULL, NULL);
    return status ? status : ferrule_pipeline_add(pipeline, &ACK, NULL);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s PORT CHAIN [KEY]\n", argv[0]);
        return 1;
    }
    /* Without a KEY, argv[3] is NULL, which means that the chain's file has it. */
    ferrule_tls_certificate certificate = {.chain = argv[2], .key = argv[3]};
    ferrule_tls_server_options options;
    ferrule_tls_server_defaults(&options, sizeof options);
    options.certificates = &certificate;
    options.certificate_count = 1;
    if (ferrule_tls_server_new(&options, &tls)) {
        fprintf(stderr, "%s: %s\n", argv[0], ferrule_last_error_message());
        return 1;
    }
    int status = serve(argc, argv, setup);
    ferrule_tls_server_release(tls);
    return status;
}
