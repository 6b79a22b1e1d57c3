/* Listening and connecting over real sockets. */
#include <errno.h>

#include "loopback.h"

static void applied_options_can_be_read_back(void) {
    ferrule_listener_options options;
    ferrule_connection_options asked, applied;
    OK(ferrule_listener_defaults(&options, sizeof options));
    OK(ferrule_connection_defaults(&asked, sizeof asked));
    options.backlog = 7, options.own_loop = true;
    asked.send_buffer_size = 20000, asked.keepalive_idle = 5000, asked.no_delay = false;
    start_engine(1);
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", &options, &asked, add_and_publish, (void *)&ECHO, NULL,
                             &listener));
    OK(ferrule_listener_address(listener, &bound));
    OK(ferrule_listener_get_options(listener, &options, sizeof options));
    CHECK(options.backlog == 7 && options.own_loop && options.reuse_address);
    OK(ferrule_listener_get_connection_options(listener, &applied, sizeof applied));
    CHECK(applied.send_buffer_size == 40000 && applied.receive_buffer_size != FERRULE_AUTO);

    int peer = dial_server();
    OK(ferrule_channel_get_options(newest, &applied, sizeof applied));
    CHECK(applied.send_buffer_size == 40000 && applied.keepalive_idle == 5000 && !applied.no_delay);
    close(peer);
    stop_server();
}

static void a_busy_port_and_a_refusal_name_the_address_and_errno(void) {
    ferrule_promise promise;
    int destroyed = 0, opened_before = counted(&opened);
    start_server(&ECHO);
    FAILS(IO, ferrule_engine_listen(engine, bound.text, NULL, NULL, add_one, &destroyed, count, NULL));
    CHECK(ferrule_last_errno() == EADDRINUSE);
    ERROR_SAYS(bound.text);

    OK(ferrule_listener_close(listener, &promise));
    OK(await(promise, NULL));
    OK(ferrule_engine_connect(engine, bound.text, NULL, add_one, (void *)&PUBLISH, NULL, &promise));
    FAILS(IO, await(promise, NULL));
    CHECK(ferrule_last_errno() == ECONNREFUSED);
    ERROR_SAYS(bound.text);
    stop_server();
    CHECK(destroyed == 0 && opened == opened_before);
}

static int received;

static void count_bytes(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)ctx, (void)state;
    __atomic_add_fetch(&received, ferrule_message_bytes(message).len, __ATOMIC_SEQ_CST);
}

static const ferrule_handler COUNT_BYTES = {.size = sizeof COUNT_BYTES, .on_message = count_bytes};

static void talk_to(const char *address) {
    ferrule_loop loop, home;
    ferrule_channel client;
    ferrule_promise promise;
    ferrule_outcome outcome;
    int before = counted(&received);
    OK(ferrule_engine_loop(engine, 1, &loop));
    OK(ferrule_loop_connect(loop, address, NULL, add_one, (void *)&COUNT_BYTES, &client, &promise));
    OK(ferrule_channel_write(client, BYTES("early")));
    OK(await(promise, &outcome));
    OK(ferrule_channel_loop(client, &home));
    CHECK(outcome.channel.id == client.id && home.id == loop.id);
    EVENTUALLY(counted(&received) == before + 5);

    ferrule_address peer, local;
    OK(ferrule_channel_peer_address(client, &peer));
    OK(ferrule_channel_local_address(newest, &local));
    SAME(peer.text, bound.text);
    SAME(local.host, bound.host);
    OK(ferrule_channel_closed(client, &promise));
    OK(ferrule_channel_close(client));
    OK(await(promise, &outcome));
    CHECK(outcome.close_reason.kind == FERRULE_CLOSE_LOCAL);
}

static void a_client_connects_by_address_name_or_path(void) {
    char address[64];
    start_server(&ECHO);
    talk_to(bound.text);
    snprintf(address, sizeof address, "localhost:%d", bound.port);
    talk_to(address);
    OK(ferrule_listener_release(listener));

    snprintf(address, sizeof address, "unix:@ferrule-c-test-%d", (int)getpid());
    OK(ferrule_engine_listen(engine, address, NULL, NULL, add_and_publish, (void *)&ECHO, NULL, &listener));
    OK(ferrule_listener_address(listener, &bound));
    talk_to(address);
    stop_server();
}

/* On the loop's own thread the connect cannot get ahead of the cancel. */
static void connect_and_cancel(void *counter) {
    ferrule_channel client;
    ferrule_promise promise;
    ferrule_address local;
    bool cancelled;
    OK(ferrule_engine_connect(engine, bound.text, NULL, add_one, (void *)&PUBLISH, &client, &promise));
    FAILS(NOT_FOUND, ferrule_channel_local_address(client, &local));
    OK(ferrule_promise_cancel(promise, &cancelled));
    CHECK(cancelled);
    FAILS(CANCELLED, ferrule_promise_result(promise, NULL));
    OK(ferrule_promise_release(promise));
    count(counter);
}

static void a_cancelled_connect_never_opens(void) {
    ferrule_loop loop;
    int before = counted(&opened), done = 0;
    start_engine(1);
    listen_with(add_one, &ECHO);
    OK(ferrule_engine_next_loop(engine, &loop));
    OK(ferrule_loop_execute(loop, connect_and_cancel, &done, NULL));
    EVENTUALLY(counted(&done));
    stop_server();
    CHECK(opened == before);
}

static ferrule_status fail_the_first(ferrule_pipeline pipeline, void *calls) {
    count(calls);
    return counted(calls) == 1 ? ferrule_pipeline_remove(pipeline, "absent")
                               : add_one(pipeline, (void *)&ECHO);
}

static void a_failed_setup_costs_only_its_connection(void) {
    int calls = 0, client_calls = 0;
    ferrule_promise promise;
    char byte;
    start_engine(1);
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, fail_the_first, &calls, count, &listener));
    OK(ferrule_listener_address(listener, &bound));
    int first = dial(bound.port), second = dial(bound.port);
    CHECK(recv(first, &byte, 1, 0) == 0 || errno == ECONNRESET);
    PUT(second, "fine");
    GET(second, "fine");
    close(first), close(second);

    OK(ferrule_engine_connect(engine, bound.text, NULL, fail_the_first, &client_calls, NULL, &promise));
    FAILS(NOT_FOUND, await(promise, NULL));
    ERROR_SAYS("absent");
    stop_server();
    CHECK(calls == 3); /* two set-ups and the destructor */
}

static void a_stale_channel_never_reaches_its_successor(void) {
    start_server(&ECHO);
    close(dial_server());
    ferrule_channel stale = newest;
    EVENTUALLY(ferrule_channel_backlog(stale, &(size_t){0}) == FERRULE_ERROR_CLOSED);
    int peer = dial_server();
    CHECK(newest.id != stale.id);
    FAILS(CLOSED, ferrule_channel_write(stale, BYTES("wrong")));
    FAILS(CLOSED, ferrule_channel_abort(stale));
    FAILS(CLOSED, ferrule_pipeline_remove(ferrule_channel_pipeline(stale), "echo"));
    PUT(peer, "right");
    GET(peer, "right");
    close(peer);
    stop_server();
}

static void *write_first(void *channel) {
    OK(ferrule_channel_write(*(ferrule_channel *)channel, BYTES("A")));
    return NULL;
}

static void write_after_a_thread(ferrule_ctx *ctx, void *state) {
    ferrule_channel channel = ferrule_ctx_channel(ctx);
    pthread_t thread;
    (void)state;
    CHECK(pthread_create(&thread, NULL, write_first, &channel) == 0 && pthread_join(thread, NULL) == 0);
    OK(ferrule_ctx_write(ctx, BYTES("B")));
    OK(ferrule_ctx_close(ctx));
}

static void calls_keep_their_order_across_threads(void) {
    const ferrule_handler handler = {.size = sizeof handler, .on_open = write_after_a_thread};
    start_server(&handler);
    int peer = dial(bound.port);
    GET(peer, "AB");
    expect_end_and_close(peer);
    stop_server();
}

static void send_waits_for_room_and_close_loses_nothing(void) {
    static char block[1 << 16];
    ferrule_status status;
    int blocks = 0;
    start_server(&ECHO);
    int peer = dial_server();
    while ((status = ferrule_channel_send(newest, ferrule_payload_bytes(block, sizeof block), 50)) ==
           FERRULE_OK) {
        block[0] = ++blocks;
        CHECK(blocks < 2000);
    }
    FAILS(TIMED_OUT, status);
    OK(ferrule_channel_close(newest));
    for (int i = 0; i < blocks; i++) {
        block[0] = i;
        CHECK(arrives(peer, block, sizeof block));
    }
    expect_end_and_close(peer);
    stop_server();
}

int main(void) {
    RUN(applied_options_can_be_read_back);
    RUN(a_busy_port_and_a_refusal_name_the_address_and_errno);
    RUN(a_client_connects_by_address_name_or_path);
    RUN(a_cancelled_connect_never_opens);
    RUN(a_failed_setup_costs_only_its_connection);
    RUN(a_stale_channel_never_reaches_its_successor);
    RUN(calls_keep_their_order_across_threads);
    RUN(send_waits_for_room_and_close_loses_nothing);
}
