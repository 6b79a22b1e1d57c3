/* Sockets that the host has made, and ports that several processes share. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "loopback.h"

static void adopt_listener(int descriptor, const ferrule_handler *handler) {
    OK(ferrule_engine_adopt_listener(engine, descriptor, NULL, NULL, add_and_publish, (void *)handler, NULL,
                                     &listener));
    OK(ferrule_listener_address(listener, &bound));
}

static void expect_echo(int peer) {
    PUT(peer, "hello");
    GET(peer, "hello");
}

/* Runs `serve` in a child, until the descriptor that this returns is given to stop_worker(). */
static int start_worker(void (*serve)(void)) {
    int line[2];
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, line) == 0);
    if (fork() == 0) {
        close(line[0]);
        serve();
        PUT(line[1], "ready");
        CHECK(read(line[1], &byte, 1) == 1);
        stop_server();
        PUT(line[1], "stopped");
        _exit(0);
    }
    close(line[1]);
    GET(line[0], "ready");
    return line[0];
}

static void stop_worker(int worker) {
    PUT(worker, "x");
    GET(worker, "stopped");
    close(worker);
    CHECK(wait(NULL) > 0);
}

static int inherited;

/* systemd passes the socket as descriptor 3, and starts the service because a client is waiting. */
static void serve_as_activated(void) {
    CHECK(dup2(inherited, 3) == 3);
    start_engine(1);
    adopt_listener(3, &ECHO);
    close(3);
}

static void an_activated_service_answers_the_client_that_woke_it(void) {
    uint16_t port;
    inherited = plain_listener(&port);
    for (int activation = 0; activation < 2; activation++) {
        int peer = dial(port);
        PUT(peer, "early");
        int service = start_worker(serve_as_activated);
        GET(peer, "early");
        close(peer);
        stop_worker(service);
    }
    close(inherited);
}

static void a_connection_that_was_waiting_gets_the_options(void) {
    uint16_t port;
    ferrule_connection_options applied;
    int own = plain_listener(&port), peer = dial(port), before = counted(&opened);
    start_engine(1);
    adopt_listener(own, &ECHO);
    CHECK(bound.port == port);
    EVENTUALLY(counted(&opened) > before);
    OK(ferrule_channel_get_options(newest, &applied, sizeof applied));
    CHECK(applied.no_delay && applied.keepalive);
    close(peer), close(own);
    stop_server();
}

static void stopping_one_worker_leaves_a_shared_listener_working(void) {
    uint16_t port;
    inherited = plain_listener(&port);
    int first = start_worker(serve_as_activated), second = start_worker(serve_as_activated);
    close(inherited);
    stop_worker(first);
    for (int i = 0; i < 20; i++) {
        int peer = dial(port);
        expect_echo(peer);
        close(peer);
    }
    stop_worker(second);
}

static void tell_process(ferrule_ctx *ctx, void *state) {
    (void)state;
    pid_t process = getpid();
    ferrule_ctx_write(ctx, &process, sizeof process);
}

static void serve_on_the_same_port(void) {
    static const ferrule_handler teller = {.size = sizeof teller, .on_open = tell_process};
    ferrule_listener_options options;
    OK(ferrule_listener_defaults(&options, sizeof options));
    options.reuse_port = true;
    start_engine(1);
    OK(ferrule_engine_listen(engine, bound.text, &options, NULL, add_one, (void *)&teller, NULL, &listener));
    OK(ferrule_listener_address(listener, &bound));
}

static pid_t process_that_answers(void) {
    pid_t process;
    int peer = dial(bound.port);
    CHECK(recv(peer, &process, sizeof process, MSG_WAITALL) == sizeof process);
    close(peer);
    return process;
}

static void two_processes_share_a_port_with_reuse_port(void) {
    strcpy(bound.text, "127.0.0.1:0");
    serve_on_the_same_port();
    int other = start_worker(serve_on_the_same_port);
    EVENTUALLY(process_that_answers() == getpid());
    EVENTUALLY(process_that_answers() != getpid());
    stop_worker(other);
    for (int i = 0; i < 20; i++) CHECK(process_that_answers() == getpid());
    stop_server();
}

static void a_connected_socket_becomes_a_channel(void) {
    uint16_t port;
    ferrule_promise open;
    ferrule_outcome outcome;
    ferrule_address local;
    int own = plain_listener(&port), peer = dial(port), accepted = accept(own, NULL, NULL);
    PUT(peer, "early");
    start_engine(2);
    OK(ferrule_engine_adopt(engine, accepted, NULL, add_one, (void *)&ECHO, NULL, &open));
    CHECK(close(accepted) == 0 && close(own) == 0);
    OK(await(open, &outcome));
    GET(peer, "early");
    OK(ferrule_channel_local_address(outcome.channel, &local));
    CHECK(local.port == port);
    OK(ferrule_channel_close(outcome.channel));
    expect_end_and_close(peer);
    stop_engine();
}

static void one_end_of_a_socketpair_becomes_a_channel_on_a_chosen_loop(void) {
    int pair[2];
    ferrule_loop chosen, home;
    ferrule_channel channel;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    start_engine(2);
    OK(ferrule_engine_loop(engine, 1, &chosen));
    OK(ferrule_loop_adopt(chosen, pair[0], NULL, add_one, (void *)&ECHO, &channel, NULL));
    OK(ferrule_channel_write(channel, BYTES("first")));
    GET(pair[1], "first");
    expect_echo(pair[1]);
    OK(ferrule_channel_loop(channel, &home));
    CHECK(home.id == chosen.id);
    /* The peer sees the end even though the host still has its descriptor. */
    OK(ferrule_channel_close(channel));
    expect_end_and_close(pair[1]);
    CHECK(close(pair[0]) == 0);
    stop_engine();
}

static int lowest_free_descriptor(void) {
    int probe = dup(STDERR_FILENO);
    close(probe);
    return probe;
}

static void expect_refusal(int descriptor, bool as_listener, int error, const char *words) {
    int flags = fcntl(descriptor, F_GETFL), lowest = lowest_free_descriptor(), destroyed = 0;
    ferrule_status status =
        as_listener
            ? ferrule_engine_adopt_listener(engine, descriptor, NULL, NULL, add_one, &destroyed, count, NULL)
            : ferrule_engine_adopt(engine, descriptor, NULL, add_one, NULL, NULL, NULL);
    CHECK(status == (error ? FERRULE_ERROR_IO : FERRULE_ERROR_INVALID_ARGUMENT));
    CHECK(ferrule_last_errno() == error && destroyed == 0);
    ERROR_SAYS(words);
    note("descriptor %d", descriptor);
    ERROR_SAYS(notes);
    notes[0] = 0;
    CHECK(fcntl(descriptor, F_GETFL) == flags && lowest_free_descriptor() == lowest);
}

static void wrong_descriptors_are_refused_and_left_as_they_were(void) {
    uint16_t port;
    FILE *file = tmpfile();
    int udp = socket(AF_INET, SOCK_DGRAM, 0), fresh = socket(AF_INET, SOCK_STREAM, 0);
    int listening = plain_listener(&port), connected = dial(port);
    start_engine(1);
    for (int as_listener = 0; as_listener < 2; as_listener++) {
        expect_refusal(-1, as_listener, EBADF, "Bad file descriptor");
        expect_refusal(lowest_free_descriptor(), as_listener, EBADF, "Bad file descriptor");
        expect_refusal(fileno(file), as_listener, ENOTSOCK, "non-socket");
        expect_refusal(udp, as_listener, 0, "neither a TCP nor a Unix stream socket");
    }
    expect_refusal(fresh, true, 0, "is not listening");
    expect_refusal(connected, true, 0, "is not listening");
    expect_refusal(fresh, false, ENOTCONN, "not connected");
    expect_refusal(listening, false, 0, "is listening, not connected");
    FAILS(INVALID_ARGUMENT, ferrule_engine_adopt(engine, connected, NULL, NULL, NULL, NULL, NULL));
    FAILS(INVALID_ARGUMENT,
          ferrule_engine_adopt_listener(engine, listening, NULL, NULL, NULL, NULL, NULL, NULL));
    stop_engine();
    FAILS(INVALID_HANDLE, ferrule_engine_adopt(engine, connected, NULL, add_one, NULL, NULL, NULL));
    fclose(file), close(udp), close(fresh), close(connected), close(listening);
}

int main(void) {
    RUN(an_activated_service_answers_the_client_that_woke_it);
    RUN(a_connection_that_was_waiting_gets_the_options);
    RUN(stopping_one_worker_leaves_a_shared_listener_working);
    RUN(two_processes_share_a_port_with_reuse_port);
    RUN(a_connected_socket_becomes_a_channel);
    RUN(one_end_of_a_socketpair_becomes_a_channel_on_a_chosen_loop);
    RUN(wrong_descriptors_are_refused_and_left_as_they_were);
}
