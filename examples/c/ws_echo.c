/* A WebSocket at /ws that sends each message back, text as text. Usage: ws_echo [PORT] */
#include "serve.h"

static ferrule_websocket_server server;

static void on_message(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, message);
}

static const ferrule_handler ECHO = {.size = sizeof ECHO, .name = "echo", .on_message = on_message};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_websocket_server(pipeline, /* place */ NULL, server);
    return status ? status : ferrule_pipeline_add(pipeline, &ECHO, /* state */ NULL);
}

int main(int argc, char **argv) {
    ferrule_websocket_server_options options = {.size = sizeof options, .path = "/ws"};
    if (ferrule_websocket_server_new(&options, /* limits and compression */ NULL, &server)) return 1;
    int status = serve(argc, argv, setup);
    ferrule_websocket_server_release(server);
    return status;
}
