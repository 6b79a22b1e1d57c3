/* Admission rules, the PROXY header and the login. */
#include "loopback.h"

static ferrule_listener_options rules(void) {
    ferrule_listener_options options;
    OK(ferrule_listener_defaults(&options, sizeof options));
    options.goodbye = (ferrule_bytes){(const uint8_t *)BYTES("BUSY")};
    return options;
}

static ferrule_status add_lines(ferrule_pipeline to, void *handler) {
    OK(ferrule_pipeline_add_lines(to, NULL, NULL));
    return add_and_publish(to, handler);
}

static ferrule_status listen_under(const ferrule_listener_options *options, const ferrule_handler *handler) {
    ferrule_status status =
        ferrule_engine_listen(engine, "127.0.0.1:0", options, NULL, add_lines, (void *)handler, NULL, &listener);
    return status ? status : ferrule_listener_address(listener, &bound);
}

static ferrule_refusals refusals(void) {
    ferrule_refusals counts;
    OK(ferrule_listener_refusals(listener, &counts, sizeof counts));
    return counts;
}

static void rules_are_checked_and_copied(void) {
    char deny[] = "10.0.0.0/8, 127.0.0.0/88";
    ferrule_listener_options options = rules();
    options.deny = deny;
    start_engine(1);
    FAILS(INVALID_ARGUMENT, listen_under(&options, &ECHO));
    ERROR_SAYS("127.0.0.0/88");
    deny[sizeof deny - 2] = 0;
    OK(listen_under(&options, &ECHO));
    memset(deny, 0, sizeof deny);

    int peer = dial(bound.port);
    PUT(peer, "never read\n");
    GET(peer, "BUSY");
    expect_end_and_close(peer);
    CHECK(refusals().denied == 1 && refusals().max_connections == 0);
    FAILS(INVALID_ARGUMENT, ferrule_listener_refusals(listener, NULL, sizeof(ferrule_refusals)));
    OK(ferrule_listener_get_options(listener, &options, sizeof options));
    CHECK(!options.deny && options.goodbye.len == 0 && options.max_connections == FERRULE_AUTO);
    stop_server();
}

static void a_proxy_names_the_client(void) {
    ferrule_address address;
    ferrule_listener_options options = rules();
    options.trusted_proxies = "127.0.0.1";
    options.max_per_address = 1;
    start_engine(2);
    OK(listen_under(&options, &ECHO));

    int before = counted(&opened), first = dial(bound.port), second = dial(bound.port);
    PUT(first, "PROXY TCP4 192.0.2.1 192.0.2.2 5000 443\r\nhi\n");
    GET(first, "hi\n");
    EVENTUALLY(counted(&opened) > before);
    OK(ferrule_channel_peer_address(newest, &address));
    SAME(address.text, "192.0.2.1:5000");
    OK(ferrule_channel_proxy_address(newest, &address));
    SAME(address.host, "127.0.0.1");
    PUT(second, "PROXY TCP4 192.0.2.1 192.0.2.2 5001 443\r\n");
    GET(second, "BUSY");
    CHECK(refusals().max_per_address == 1);
    close(first);
    close(second);
    stop_server();
}

static int destroyed;

static void log_in(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    ferrule_channel channel = ferrule_ctx_channel(ctx);
    if (!ferrule_channel_is_authenticated(channel)) {
        ferrule_object identity;
        OK(ferrule_object_new("user", &destroyed, count, &identity));
        OK(ferrule_channel_authenticate(channel, identity));
        OK(ferrule_object_release(identity));
    }
    echo_message(ctx, line, state);
}

static void a_login_lifts_the_limits(void) {
    static const ferrule_handler LOGIN = {.size = sizeof LOGIN, .name = "login", .on_message = log_in};
    ferrule_object identity;
    ferrule_address address;
    void *value;
    ferrule_listener_options options = rules();
    options.login_max_frame = 8;
    options.max_unauthenticated = 1;
    start_engine(1);
    OK(listen_under(&options, &LOGIN));

    int peer = dial_server(), other = dial(bound.port);
    GET(other, "BUSY");
    close(other);
    CHECK(refusals().max_unauthenticated == 1);
    FAILS(NOT_FOUND, ferrule_channel_identity(newest, &identity));
    FAILS(NOT_FOUND, ferrule_channel_proxy_address(newest, &address));
    FAILS(INVALID_HANDLE, ferrule_channel_authenticate(newest, (ferrule_object){0}));
    PUT(peer, "login\nlonger than the limit\n");
    GET(peer, "login\nlonger than the limit\n");
    OK(ferrule_channel_identity(newest, &identity));
    OK(ferrule_object_value(identity, "user", &value));
    OK(ferrule_object_release(identity));
    CHECK(value == &destroyed && counted(&destroyed) == 0);
    close(peer);
    EVENTUALLY(counted(&destroyed) == 1);

    peer = dial(bound.port);
    PUT(peer, "longer than the limit\n");
    expect_end_and_close(peer);
    stop_server();
}

static void the_login_has_a_deadline(void) {
    ferrule_listener_options options = rules();
    options.login_timeout = 10;
    start_engine(1);
    OK(listen_under(&options, &ECHO));
    expect_end_and_close(dial(bound.port));
    CHECK(refusals().login_timeout == 1);
    stop_server();
}

int main(void) {
    RUN(rules_are_checked_and_copied);
    RUN(a_proxy_names_the_client);
    RUN(a_login_lifts_the_limits);
    RUN(the_login_has_a_deadline);
}
