/* WebSocket: each call, between Ferrule's own server and client, and the examples against a plain socket. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

#define REQUEST \
    "GET /ws HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"

static ferrule_websocket_server server;
static ferrule_websocket_handshake kept;
static int asked, destroyed, replies, closes;
static ferrule_websocket_close_frame heard;

static void authenticate(ferrule_websocket_handshake handshake, const ferrule_http_request *request,
                         void *user) {
    CHECK(user == &destroyed);
    ferrule_bytes token = ferrule_http_request_header(request, "Authorization");
    if (token.data) {
        OK(ferrule_websocket_handshake_retain(handshake, &kept));
        count(&asked);
    } else {
        FAILS(INVALID_ARGUMENT, ferrule_websocket_handshake_refuse(handshake, 65536 + 401));
        OK(ferrule_websocket_handshake_refuse(handshake, 401));
    }
}

static void hear_close(ferrule_ctx *ctx, ferrule_close_reason reason, const ferrule_error *error,
                       void *state) {
    (void)reason, (void)error, (void)state;
    OK(ferrule_websocket_peer_close(ferrule_ctx_channel(ctx), &heard));
    count(&closes);
}

static void count_text(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)ctx, (void)state;
    CHECK(ferrule_message_kind(message) == FERRULE_KIND_TEXT && ferrule_message_bytes(message).len == 2);
    count(&replies);
}

static const ferrule_handler SERVED = {
    .size = sizeof SERVED, .on_open = publish_channel, .on_message = echo_message, .on_closed = hear_close};
static const ferrule_handler REPLIES = {.size = sizeof REPLIES, .on_message = count_text};

static ferrule_status own_port(ferrule_pipeline to, void *user) {
    (void)user;
    OK(ferrule_pipeline_add_websocket_server(to, NULL, server));
    return add_one(to, (void *)&SERVED);
}

static ferrule_status shared_port(ferrule_pipeline to, void *tls) {
    OK(ferrule_pipeline_add_tls_server(to, NULL, *(ferrule_tls_server *)tls));
    OK(ferrule_pipeline_add_http_server(to, NULL, NULL));
    FAILS(INVALID_ARGUMENT,
          ferrule_pipeline_add_websocket_upgrade(to, NULL, server, NULL, &destroyed, count));
    return ferrule_pipeline_add_websocket_upgrade(to, NULL, server, add_one, (void *)&SERVED, NULL);
}

static ferrule_status add_client(ferrule_pipeline to, void *client) {
    OK(ferrule_pipeline_add_websocket_client(to, NULL, *(ferrule_websocket_client *)client));
    return add_one(to, (void *)&REPLIES);
}

static ferrule_promise connect_to(const char *scheme, const ferrule_websocket_client_options *options,
                                  ferrule_channel *channel) {
    char url[200];
    ferrule_websocket_client client;
    ferrule_address address;
    ferrule_promise connected;
    snprintf(url, sizeof url, "%s://127.0.0.1:%d/ws", scheme, bound.port);
    OK(ferrule_websocket_client_new(url, options, NULL, &client));
    OK(ferrule_websocket_client_address(client, &address));
    OK(ferrule_engine_connect(engine, address.text, NULL, add_client, &client, channel, &connected));
    OK(ferrule_websocket_client_release(client));
    FAILS(INVALID_HANDLE, ferrule_websocket_client_address(client, &address));
    return connected;
}

static void talk_and_close(ferrule_channel channel) {
    ferrule_websocket_close_frame none;
    OK(ferrule_channel_write_payload(channel, ferrule_payload_text(BYTES("hi")), NULL));
    EVENTUALLY(counted(&replies) == 1 && counted(&opened) == 1);
    FAILS(NOT_FOUND, ferrule_websocket_peer_close(channel, &none));
    FAILS(INVALID_ARGUMENT, ferrule_websocket_close(channel, 1005, NULL));
    OK(ferrule_websocket_close(channel, 4000, "bye"));
    EVENTUALLY(counted(&closes) == 1);
    CHECK(heard.code == 4000 && heard.reason_len == 3);
    SAME(heard.reason, "bye");
    replies = opened = closes = 0;
}

static void a_hook_answers_later_with_an_identity(void) {
    ferrule_websocket_server_options options = {sizeof options, "/ws", "https://a.example, https://b.example",
                                                "v2, v1",       authenticate, &destroyed, count};
    OK(ferrule_websocket_server_new(&options, NULL, &server));
    start_engine(2);
    listen_with(own_port, NULL);
    FAILS(PROTOCOL, await(connect_to("ws", NULL, NULL), NULL));
    ERROR_SAYS("401");

    const char *const headers[] = {"Authorization", "Bearer t", "Origin", "https://b.example", NULL};
    ferrule_websocket_client_options asking = {
        .size = sizeof asking, .subprotocols = "v1", .headers = headers};
    ferrule_channel ours, theirs;
    ferrule_object identity, stored;
    ferrule_promise connected = connect_to("ws", &asking, &ours);
    EVENTUALLY(counted(&asked) == 1);
    OK(ferrule_websocket_handshake_channel(kept, &theirs));
    OK(ferrule_object_new("user", &destroyed, count, &identity));
    OK(ferrule_websocket_handshake_accept(kept, identity));
    FAILS(INVALID_ARGUMENT, ferrule_websocket_handshake_accept(kept, (ferrule_object){0}));
    OK(ferrule_websocket_handshake_release(kept));
    FAILS(INVALID_HANDLE, ferrule_websocket_handshake_refuse(kept, 401));
    OK(await(connected, NULL));
    OK(ferrule_channel_identity(theirs, &stored));
    OK(ferrule_object_release(stored));
    OK(ferrule_object_release(identity));

    char name[3];
    OK(ferrule_websocket_subprotocol(ours, name, sizeof name, NULL));
    SAME(name, "v1");
    talk_and_close(ours);
    stop_server();
    CHECK(destroyed == 1);
    OK(ferrule_websocket_server_release(server));
    CHECK(destroyed == 2);
}

static void a_port_with_tls_and_http_upgrades(void) {
    ferrule_tls_certificate certificate = {"engine/tests/data/tls/server.pem",
                                           "engine/tests/data/tls/server-key.pem"};
    ferrule_tls_server_options serving;
    ferrule_tls_client_options trusting;
    ferrule_tls_server tls;
    ferrule_websocket_client_options options = {.size = sizeof options};
    OK(ferrule_tls_server_defaults(&serving, sizeof serving));
    OK(ferrule_tls_client_defaults(&trusting, sizeof trusting));
    serving.certificates = &certificate, serving.certificate_count = 1;
    trusting.ca = "engine/tests/data/tls/ca.pem";
    OK(ferrule_tls_server_new(&serving, &tls));
    OK(ferrule_tls_client_new(&trusting, &options.tls));
    OK(ferrule_websocket_server_new(NULL, NULL, &server));

    ferrule_channel channel;
    start_engine(1);
    listen_with(shared_port, &tls);
    OK(await(connect_to("wss", &options, &channel), NULL));
    talk_and_close(channel);
    stop_server();
    CHECK(destroyed == 2);
    OK(ferrule_websocket_server_release(server));
    OK(ferrule_tls_client_release(options.tls));
    OK(ferrule_tls_server_release(tls));
}

static void wrong_arguments_leave_the_users_data_alone(void) {
    ferrule_websocket_options common;
    ferrule_websocket_client client;
    ferrule_websocket_server_options options = {.size = sizeof options, .user = &destroyed, .destroy = count};
    OK(ferrule_websocket_defaults(&common, sizeof common));
    CHECK(common.max_message == 16 << 20 && common.ping_interval == 20000 && common.compression);
    common.compression_level = 10;
    FAILS(INVALID_ARGUMENT, ferrule_websocket_server_new(&options, &common, &server));
    ERROR_SAYS("compression_level");
    FAILS(INVALID_ARGUMENT, ferrule_websocket_server_new(&options, NULL, NULL));
    options.origins = "a.example";
    FAILS(INVALID_ARGUMENT, ferrule_websocket_server_new(&options, NULL, &server));
    FAILS(INVALID_ARGUMENT, ferrule_websocket_client_new(NULL, NULL, NULL, &client));
    FAILS(INVALID_ARGUMENT, ferrule_websocket_client_new("ws://\xff", NULL, NULL, &client));
    FAILS(INVALID_HANDLE, ferrule_websocket_server_release(server));
    CHECK(destroyed == 2);
}

static int join(unsigned short port) {
    int peer = dial(port);
    char head[400] = "";
    PUT(peer, REQUEST);
    for (size_t got = 0; !strstr(head, "\r\n\r\n"); got++) CHECK(recv(peer, head + got, 1, 0) == 1);
    CONTAINS(head, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    return peer;
}

static void check_example(const char *path, bool is_room) {
    int output[2], status;
    unsigned short port;
    CHECK(pipe(output) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(output[1], STDOUT_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the server if the test dies first */
        execl(path, path, "0", (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    CHECK(fscanf(lines, "listening on 127.0.0.1:%hu", &port) == 1);
    int other = join(port), sender = join(port);
    PUT(sender, "\x81\x82\0\0\0\0hi\x82\x81\1\1\1\1\1");
    GET(sender, "\x81\2hi\x82\1\0");
    if (is_room) GET(other, "\x81\2hi\x82\1\0");
    close(other);
    kill(child, SIGTERM);
    GET(sender, "\x88\2\x03\xe9");
    close(sender);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    fclose(lines);
}

static void the_examples_answer_and_say_1001(void) {
    check_example("build/examples/c/ws_echo", false);
    check_example("build/examples/c/ws_room", true);
}

int main(void) {
    RUN(a_hook_answers_later_with_an_identity);
    RUN(a_port_with_tls_and_http_upgrades);
    RUN(wrong_arguments_leave_the_users_data_alone);
    RUN(the_examples_answer_and_say_1001);
}
