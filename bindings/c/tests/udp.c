/* UDP channels and their datagrams, against plain sockets. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

static int peer;
static char peer_address[32];
static ferrule_object kept;
static int deliveries, truncations;

static void start(void) {
    struct sockaddr_in at = loopback(0);
    socklen_t size = sizeof at;
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    peer = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    CHECK(bind(peer, (struct sockaddr *)&at, size) == 0);
    CHECK(getsockname(peer, (struct sockaddr *)&at, &size) == 0);
    snprintf(peer_address, sizeof peer_address, "127.0.0.1:%d", ntohs(at.sin_port));
    start_engine(2);
}

static void stop(void) {
    close(peer);
    stop_engine();
}

static void aim_at(ferrule_channel channel) {
    OK(ferrule_channel_local_address(channel, &bound));
    struct sockaddr_in to = loopback(bound.port);
    CHECK(connect(peer, (struct sockaddr *)&to, sizeof to) == 0);
}

static void expect_datagram(const char *wanted) {
    char got[100] = "";
    CHECK(recv(peer, got, sizeof got - 1, 0) == (ssize_t)strlen(wanted));
    SAME(got, wanted);
}

static void reply_with_the_rest(ferrule_ctx *ctx, const ferrule_message *datagram, void *state) {
    (void)state;
    ferrule_bytes bytes;
    ferrule_address sender;
    OK(ferrule_datagram_bytes(ferrule_payload_message(datagram), &bytes));
    OK(ferrule_datagram_address(ferrule_payload_message(datagram), &sender));
    SAME(sender.text, peer_address);
    FAILS(INVALID_ARGUMENT, ferrule_ctx_reply(ctx, NULL, "", 0));
    FAILS(INVALID_ARGUMENT, ferrule_ctx_reply(ctx, datagram, NULL, 0));
    OK(ferrule_ctx_reply(ctx, datagram, bytes.data + 1, bytes.len - 1));
}

static void count_truncations(ferrule_ctx *ctx, const ferrule_error *error, void *state) {
    (void)ctx, (void)state;
    CHECK(ferrule_error_status(error) == FERRULE_ERROR_TRUNCATED_FRAME);
    count(&truncations);
}

static void a_bound_channel_replies_and_reports_what_is_too_long(void) {
    static const ferrule_handler REPLY = {
        .size = sizeof REPLY, .name = "reply", .on_message = reply_with_the_rest, .on_error = count_truncations};
    ferrule_udp_options options;
    ferrule_channel channel;
    start();
    OK(ferrule_udp_defaults(&options, sizeof options));
    CHECK(options.max_datagram_size == 65535 && options.receive_buffer_size == FERRULE_AUTO);
    options.max_datagram_size = 5;
    OK(ferrule_engine_bind_udp(engine, "127.0.0.1:0", &options, add_one, (void *)&REPLY, &channel, NULL));
    aim_at(channel);
    PUT(peer, "too long");
    PUT(peer, ">ping");
    PUT(peer, ">");
    expect_datagram("ping");
    expect_datagram("");
    CHECK(counted(&truncations) == 1);

    FAILS(IO, ferrule_engine_bind_udp(engine, bound.text, NULL, add_one, (void *)&REPLY, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_engine_bind_udp(engine, NULL, NULL, add_one, NULL, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_engine_bind_udp(engine, "127.0.0.1:0", NULL, NULL, NULL, NULL, NULL));
    stop();
}

static void keep(ferrule_ctx *ctx, const ferrule_message *datagram, void *state) {
    (void)ctx, (void)state;
    OK(ferrule_message_retain_object(datagram, &kept));
    count(&deliveries);
}

static void write_and_release(ferrule_channel channel, ferrule_object datagram) {
    ferrule_promise sent;
    OK(ferrule_channel_write_payload(channel, ferrule_payload_object(datagram), &sent));
    OK(ferrule_object_release(datagram));
    OK(await(sent, NULL));
}

static void datagrams_can_be_kept_and_made_on_any_thread(void) {
    static const ferrule_handler KEEP = {.size = sizeof KEEP, .name = "keep", .on_message = keep};
    ferrule_loop loop;
    ferrule_channel channel;
    ferrule_object made;
    ferrule_bytes bytes;
    start();
    OK(ferrule_engine_loop(engine, 1, &loop));
    OK(ferrule_loop_bind_udp(loop, "127.0.0.1:0", NULL, add_one, (void *)&KEEP, &channel, NULL));
    aim_at(channel);
    PUT(peer, "request");
    EVENTUALLY(counted(&deliveries) == 1);
    OK(ferrule_datagram_bytes(ferrule_payload_object(kept), &bytes));
    CHECK(bytes.len == 7 && memcmp(bytes.data, "request", 7) == 0);

    OK(ferrule_datagram_new_reply(ferrule_payload_object(kept), PAYLOAD("late"), &made));
    write_and_release(channel, made);
    expect_datagram("late");
    OK(ferrule_datagram_new(peer_address, PAYLOAD("unasked"), &made));
    write_and_release(channel, made);
    expect_datagram("unasked");

    FAILS(INVALID_ARGUMENT, ferrule_datagram_new("localhost:53", PAYLOAD(""), &made));
    FAILS(INVALID_ARGUMENT, ferrule_datagram_new(peer_address, ferrule_payload_object(kept), &made));
    FAILS(INVALID_ARGUMENT, ferrule_datagram_bytes(PAYLOAD("plain"), &bytes));
    ERROR_SAYS("not a datagram");
    FAILS(INVALID_ARGUMENT, ferrule_datagram_address(ferrule_payload_object(kept), NULL));
    OK(ferrule_object_release(kept));
    FAILS(INVALID_HANDLE, ferrule_datagram_bytes(ferrule_payload_object(kept), &bytes));
    stop();
}

static void a_connected_channel_has_plain_messages(void) {
    ferrule_loop loop;
    ferrule_channel channel;
    ferrule_promise connected;
    start();
    OK(ferrule_engine_connect_udp(engine, peer_address, NULL, add_one, (void *)&ECHO, &channel, &connected));
    OK(ferrule_channel_write(channel, BYTES("early")));
    OK(await(connected, NULL));
    expect_datagram("early");
    aim_at(channel);
    PUT(peer, "back");
    expect_datagram("back");

    OK(ferrule_engine_loop(engine, 0, &loop));
    FAILS(INVALID_ARGUMENT, ferrule_loop_connect_udp(loop, "unix:/tmp/x", NULL, add_one, NULL, NULL, NULL));
    OK(ferrule_loop_connect_udp(loop, peer_address, NULL, add_one, (void *)&ECHO, NULL, &connected));
    OK(await(connected, NULL));
    stop();
}

static void the_example_echoes(void) {
    int output[2], status;
    CHECK(pipe(output) == 0);
    pid_t server = fork();
    if (server == 0) {
        dup2(output[1], STDOUT_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the server if the test dies first */
        execl("build/examples/c/udp_echo", "udp_echo", "0", (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    CHECK(fscanf(lines, "listening on 127.0.0.1:%hu", &bound.port) == 1);
    start();
    struct sockaddr_in to = loopback(bound.port);
    CHECK(sendto(peer, BYTES("ping"), 0, (struct sockaddr *)&to, sizeof to) == 4);
    expect_datagram("ping");
    kill(server, SIGTERM);
    CHECK(waitpid(server, &status, 0) == server && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    fclose(lines);
    stop();
}

int main(void) {
    RUN(a_bound_channel_replies_and_reports_what_is_too_long);
    RUN(datagrams_can_be_kept_and_made_on_any_thread);
    RUN(a_connected_channel_has_plain_messages);
    RUN(the_example_echoes);
}
