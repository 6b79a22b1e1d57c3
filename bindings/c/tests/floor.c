/* descriptor_floor keeps select()'s range for the host. The clients are in another process. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "hosted.h"

enum { CROWD = 2000, ROOMY_LIMIT = 4096 };

#define TURN_UNTIL(condition) EVENTUALLY((OK(ferrule_engine_turn(engine, 0, NULL)), (condition)))

static void set_limit(rlim_t descriptors) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = descriptors;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static bool has_bytes(int descriptor) {
    char byte;
    return recv(descriptor, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

/* Forks clients that all connect and send. At the word "go" each reads its echo and leaves, in order. */
static int start_clients(int clients) {
    int line[2], peers[CROWD];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, line) == 0);
    if (fork() == 0) {
        close(line[0]);
        for (int i = 0; i < clients; i++) {
            peers[i] = dial(bound.port);
            PUT(peers[i], "x");
        }
        GET(line[1], "go");
        for (int i = 0; i < clients; i++) {
            GET(peers[i], "x");
            close(peers[i]);
        }
        PUT(line[1], "served");
        _exit(0);
    }
    close(line[1]);
    return line[0];
}

static void see_all_served(int clients) {
    PUT(clients, "go");
    TURN_UNTIL(has_bytes(clients));
    GET(clients, "served");
    close(clients);
    CHECK(wait(NULL) > 0);
}

static int low_descriptors_in_use(void) {
    int used = 0;
    for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++) used += fcntl(descriptor, F_GETFD) >= 0;
    return used;
}

static void a_crowd_of_connections_takes_nothing_below_the_floor(void) {
    int watched;
    ferrule_promise connected;
    set_limit(ROOMY_LIMIT);
    start_hosted(FD_SETSIZE);
    int before = low_descriptors_in_use();
    listen_with(add_one, &ECHO_AT_HOME);
    int clients = start_clients(CROWD);
    TURN_UNTIL(echoed == CROWD);
    OK(ferrule_engine_connect(engine, bound.text, NULL, add_one, (void *)&ECHO, NULL, &connected));
    TURN_UNTIL(engine_stats().open_channels == CROWD + 2);
    OK(ferrule_promise_release(connected));

    CHECK(low_descriptors_in_use() == before + 1); /* the line to the clients */
    OK(ferrule_engine_descriptor(engine, &watched));
    CHECK(watched < FD_SETSIZE);
    see_all_served(clients);
    stop_server();
}

static void count_warning(ferrule_log_level level, const char *line, void *warnings) {
    CHECK(level == FERRULE_LOG_WARNING);
    CONTAINS(line, "clients wait meanwhile");
    count(warnings);
}

static void running_out_above_the_floor_loses_no_client(void) {
    enum { ROOM = 10, CLIENTS = 35 };
    int warnings = 0;
    OK(ferrule_log_set_callback(FERRULE_LOG_WARNING, count_warning, &warnings, NULL));
    set_limit(ROOMY_LIMIT);
    start_hosted(FD_SETSIZE);
    listen_with(add_one, &ECHO_AT_HOME);
    int clients = start_clients(CLIENTS);
    set_limit(FD_SETSIZE + 1 + ROOM); /* one is the listener's */
    echoed = 0;
    TURN_UNTIL(warnings > 0 && echoed == ROOM);
    CHECK(engine_stats().open_channels == ROOM);
    see_all_served(clients);
    CHECK(echoed == CLIENTS);
    stop_server();
    OK(ferrule_log_reset());
}

static void a_floor_at_the_limit_is_refused(void) {
    ferrule_engine_options options;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.descriptor_floor = FD_SETSIZE;
    set_limit(FD_SETSIZE);
    FAILS(INVALID_ARGUMENT, ferrule_engine_start(&options, &engine));
    ERROR_SAYS("descriptor_floor must be below RLIMIT_NOFILE");
}

int main(void) {
    RUN(a_crowd_of_connections_takes_nothing_below_the_floor);
    RUN(running_out_above_the_floor_loses_no_client);
    RUN(a_floor_at_the_limit_is_refused);
}
