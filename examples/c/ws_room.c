/* A WebSocket at /ws that sends each message to every member, the sender too. Usage: ws_room [PORT] */
#include "serve.h"

static ferrule_websocket_server server;
static ferrule_group room;

/* A channel leaves its groups by itself when it closes. */
static void on_open(ferrule_ctx *ctx, void *state) {
    (void)state;
    ferrule_group_add(room, ferrule_ctx_channel(ctx), /* added */ NULL);
}

static void on_message(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)ctx, (void)state;
    ferrule_group_broadcast(room, ferrule_payload_message(message));
}

static const ferrule_handler MEMBER = {
    .size = sizeof MEMBER, .name = "member", .on_open = on_open, .on_message = on_message};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_websocket_server(pipeline, /* place */ NULL, server);
    return status ? status : ferrule_pipeline_add(pipeline, &MEMBER, /* state */ NULL);
}

int main(int argc, char **argv) {
    ferrule_websocket_server_options options = {.size = sizeof options, .path = "/ws"};
    if (ferrule_websocket_server_new(&options, NULL, &server) || ferrule_group_new(&room)) return 1;
    int status = serve(argc, argv, setup);
    ferrule_group_release(room);
    ferrule_websocket_server_release(server);
    return status;
}
