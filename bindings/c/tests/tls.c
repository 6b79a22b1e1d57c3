/* TLS: its options, handles and peer identity, STARTTLS, and SIGPIPE. */
#include <signal.h>

#include "loopback.h"

#define DATA "engine/tests/data/tls/"

static const ferrule_tls_certificate SERVER_FILES = {DATA "server.pem", DATA "server-key.pem"};
static const ferrule_tls_certificate CLIENT_FILES = {DATA "client.pem", DATA "client-key.pem"};

static ferrule_tls_server server;
static ferrule_tls_client client;

static ferrule_tls_server_options server_options(const ferrule_tls_certificate *certificate) {
    ferrule_tls_server_options options;
    OK(ferrule_tls_server_defaults(&options, sizeof options));
    options.certificates = certificate;
    options.certificate_count = 1;
    return options;
}

static ferrule_tls_client_options client_options(void) {
    ferrule_tls_client_options options;
    OK(ferrule_tls_client_defaults(&options, sizeof options));
    options.ca = DATA "ca.pem";
    return options;
}

static void make_both(ferrule_tls_server_options for_server, ferrule_tls_client_options for_client) {
    OK(ferrule_tls_server_new(&for_server, &server));
    OK(ferrule_tls_client_new(&for_client, &client));
}

static void release_both(void) {
    OK(ferrule_tls_server_release(server));
    OK(ferrule_tls_client_release(client));
}

static ferrule_status accept_tls(ferrule_pipeline pipeline, void *handler) {
    OK(ferrule_pipeline_add_tls_server(pipeline, NULL, server));
    return add_and_publish(pipeline, handler);
}

static ferrule_status dial_tls(ferrule_pipeline pipeline, void *server_name) {
    return ferrule_pipeline_add_tls_client(pipeline, NULL, client, server_name);
}

static ferrule_status connect_as(const char *server_name, ferrule_channel *channel) {
    ferrule_promise connected;
    int before = counted(&opened);
    OK(ferrule_engine_connect(engine, bound.text, NULL, dial_tls, (void *)server_name, channel, &connected));
    ferrule_status status = await(connected, NULL);
    if (status == FERRULE_OK) EVENTUALLY(counted(&opened) > before);
    return status;
}

static void each_side_reads_what_was_agreed(void) {
    ferrule_tls_server_options for_server = server_options(&SERVER_FILES);
    ferrule_tls_client_options for_client = client_options();
    for_server.alpn = "new, old", for_server.client_ca = DATA "ca.pem";
    for_client.alpn = "old,new", for_client.certificate = CLIENT_FILES;
    for_client.server_name = "localhost", for_client.max_version = FERRULE_TLS_1_2;
    make_both(for_server, for_client);
    start_engine(1);
    listen_with(accept_tls, &ECHO);

    ferrule_channel channel;
    ferrule_tls_info info;
    OK(connect_as(NULL, &channel));
    OK(ferrule_channel_tls_info(newest, &info, sizeof info));
    CHECK(info.version == FERRULE_TLS_1_2 && info.peer_certificates == 1);
    CHECK(!info.is_resumed && !info.peer_closed_cleanly);
    SAME(info.alpn, "new"), SAME(info.server_name, "localhost"), CONTAINS(info.cipher, "ECDHE_ECDSA");

    char text[64];
    size_t needed;
    ferrule_buffer der;
    ferrule_bytes bytes;
    OK(ferrule_channel_tls_peer_subject(newest, text, sizeof text, NULL));
    SAME(text, "CN=device-1,O=Example");
    FAILS(CAPACITY, ferrule_channel_tls_peer_common_name(newest, text, 4, &needed));
    OK(ferrule_channel_tls_peer_common_name(newest, text, needed, NULL));
    SAME(text, "device-1");
    OK(ferrule_channel_tls_peer_names(channel, note_name, NULL));
    NOTED("DNS:localhost IP:127.0.0.1 IP:::1");
    FAILS(NOT_FOUND, ferrule_channel_tls_peer_certificate(newest, 1, &der));
    OK(ferrule_channel_tls_peer_certificate(newest, 0, &der));
    OK(ferrule_buffer_bytes(der, &bytes));
    CHECK(bytes.data[0] == 0x30 && bytes.len == 4u + (bytes.data[2] << 8 | bytes.data[3]));
    OK(ferrule_buffer_release(der));

    FAILS(TLS, connect_as("other.test", &channel));
    ERROR_SAYS("not for other.test");
    stop_server();
    release_both();
}

static void a_reload_takes_new_options_or_keeps_the_old(void) {
    static char both[4096];
    size_t size = 0;
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(i ? CLIENT_FILES.chain : CLIENT_FILES.key, "r");
        size += fread(both + size, 1, sizeof both - 1 - size, file);
        fclose(file);
    }
    ferrule_tls_certificate in_memory = {both, NULL}, mismatched = {SERVER_FILES.chain, CLIENT_FILES.key};
    ferrule_tls_server_options good = server_options(&in_memory), bad = server_options(&mismatched);
    ferrule_tls_client_options trusting = client_options();
    trusting.ca = NULL, trusting.verify = trusting.resumption = false;
    make_both(server_options(&SERVER_FILES), trusting);
    start_engine(1);
    listen_with(accept_tls, &ECHO);

    OK(ferrule_tls_server_reload(server, &good));
    memset(both, 0, sizeof both);
    FAILS(TLS, ferrule_tls_server_reload(server, &bad));
    ERROR_SAYS("does not match");
    OK(ferrule_tls_server_reload(server, NULL));
    char name[64];
    ferrule_channel channel;
    OK(connect_as(NULL, &channel));
    OK(ferrule_channel_tls_peer_common_name(channel, name, sizeof name, NULL));
    SAME(name, "device-1");
    FAILS(NOT_FOUND, ferrule_channel_tls_peer_subject(newest, name, sizeof name, NULL));
    release_both();
    stop_server();
}

static int upgrades;

static void count_upgrade(ferrule_ctx *ctx, const ferrule_message *event, void *state) {
    (void)ctx, (void)state;
    if (ferrule_message_is_tls_info(event)) count(&upgrades);
}

static const ferrule_handler UPGRADES = {
    .size = sizeof UPGRADES, .name = "upgrades", .on_event = count_upgrade};

static void tls_added_to_an_open_channel_ends_with_an_event(void) {
    ferrule_place first = {.position = FERRULE_FIRST};
    ferrule_channel channel;
    ferrule_promise connected;
    ferrule_tls_info info;
    make_both(server_options(&SERVER_FILES), client_options());
    start_server(&UPGRADES);
    int before = counted(&opened);
    OK(ferrule_engine_connect(engine, bound.text, NULL, add_one, (void *)&UPGRADES, &channel, &connected));
    OK(await(connected, NULL));
    EVENTUALLY(counted(&opened) > before);
    FAILS(NOT_FOUND, ferrule_channel_tls_info(channel, &info, sizeof info));
    OK(ferrule_pipeline_add_tls_server(ferrule_channel_pipeline(newest), &first, server));
    ferrule_tls_client named;
    FAILS(INVALID_ARGUMENT, ferrule_tls_client_with_server_name(client, "a:1", &named));
    OK(ferrule_tls_client_with_server_name(client, "localhost", &named));
    OK(ferrule_tls_client_release(named));
    OK(ferrule_pipeline_add_tls_client(ferrule_channel_pipeline(channel), &first, client, NULL));
    EVENTUALLY(counted(&upgrades) == 2);
    OK(ferrule_channel_tls_info(channel, &info, sizeof info));
    SAME(info.server_name, "127.0.0.1"), SAME(info.alpn, "");
    stop_server();
    release_both();
}

static ferrule_status add_nothing(ferrule_pipeline pipeline, void *user) {
    (void)pipeline, (void)user;
    return FERRULE_OK;
}

static void the_default_client_trusts_the_roots_in_ssl_cert_file(void) {
    ferrule_tls_server_options options = server_options(&SERVER_FILES);
    ferrule_channel channel;
    CHECK(setenv("SSL_CERT_FILE", DATA "ca.pem", 1) == 0);
    OK(ferrule_tls_server_new(&options, &server));
    start_engine(1);
    listen_with(accept_tls, &ECHO);
    client = (ferrule_tls_client){0};
    OK(connect_as(NULL, &channel));
    OK(ferrule_tls_client_new(NULL, &client));
    OK(connect_as(NULL, &channel));
    stop_server();
    release_both();
}

static void wrong_arguments_give_errors(void) {
    ferrule_tls_certificate no_chain = {NULL, SERVER_FILES.key}, missing = {DATA "none.pem", NULL};
    ferrule_tls_server_options options = server_options(NULL);
    ferrule_tls_client_options for_client = client_options();
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_defaults(NULL, sizeof options));
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_new(NULL, &server));
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_new(&options, &server));
    options.certificates = &no_chain;
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_new(&options, &server));
    options.certificates = &missing;
    FAILS(IO, ferrule_tls_server_new(&options, &server));
    options.certificates = &SERVER_FILES;
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_new(&options, NULL));
    options.min_version = 9999;
    FAILS(INVALID_ARGUMENT, ferrule_tls_server_new(&options, &server));
    for_client.alpn = "\xff";
    FAILS(INVALID_ARGUMENT, ferrule_tls_client_new(&for_client, &client));
    CHECK(!ferrule_message_is_tls_info(NULL));

    ferrule_test test;
    ferrule_channel channel;
    OK(ferrule_test_new(NULL, add_nothing, NULL, &test));
    OK(ferrule_test_channel(test, &channel));
    ferrule_pipeline pipeline = ferrule_channel_pipeline(channel);
    make_both(server_options(&SERVER_FILES), client_options());
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_tls_client(pipeline, NULL, client, "no name"));
    release_both();
    FAILS(INVALID_HANDLE, ferrule_pipeline_add_tls_server(pipeline, NULL, server));
    FAILS(INVALID_HANDLE, ferrule_pipeline_add_tls_client(pipeline, NULL, client, NULL));
    FAILS(INVALID_HANDLE, ferrule_tls_server_reload(server, NULL));
    FAILS(INVALID_HANDLE, ferrule_tls_server_release(server));
    OK(ferrule_test_free(test));
}

/* The loop runs on this thread, where no mask hides the signal. */
static void writing_to_a_closed_peer_raises_no_sigpipe(void) {
    static const char block[20000];
    ferrule_engine_options options;
    ferrule_connection_options half_open;
    ferrule_engine peers;
    ferrule_channel peer;
    ferrule_promise closed;
    ferrule_outcome outcome;
    signal(SIGPIPE, SIG_DFL);
    make_both(server_options(&SERVER_FILES), client_options());
    OK(ferrule_engine_defaults(&options, sizeof options));
    OK(ferrule_connection_defaults(&half_open, sizeof half_open));
    options.on_caller_thread = half_open.allow_half_open = true;
    OK(ferrule_engine_start(&options, &engine));
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, &half_open, accept_tls, (void *)&ECHO, NULL,
                             &listener));
    OK(ferrule_listener_address(listener, &bound));
    OK(ferrule_engine_start(NULL, &peers));
    OK(ferrule_engine_connect(peers, bound.text, NULL, dial_tls, NULL, &peer, NULL));
    for (int before = opened; opened == before;) OK(ferrule_engine_turn(engine, PATIENCE_MS, NULL));

    OK(ferrule_engine_free(peers));
    OK(ferrule_channel_closed(newest, &closed));
    while (ferrule_promise_result(closed, &outcome) == FERRULE_PENDING) {
        /* The first send draws a reset, and the next finds it before the loop has polled. */
        for (int i = 0; i < 4; i++) {
            ferrule_channel_write(newest, block, sizeof block);
            ferrule_channel_flush(newest);
        }
        OK(ferrule_engine_turn(engine, 10, NULL));
    }
    CHECK(outcome.close_reason.kind == FERRULE_CLOSE_IO);
    OK(ferrule_promise_release(closed));
    stop_server();
    release_both();
}

int main(void) {
    RUN(each_side_reads_what_was_agreed);
    RUN(a_reload_takes_new_options_or_keeps_the_old);
    RUN(tls_added_to_an_open_channel_ends_with_an_event);
    RUN(the_default_client_trusts_the_roots_in_ssl_cert_file);
    RUN(wrong_arguments_give_errors);
    RUN(writing_to_a_closed_peer_raises_no_sigpipe);
}
