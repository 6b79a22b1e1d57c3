/* A pre-fork select() service that tells the time on one port, and has gained a Ferrule port that echoes
 * lines. Each worker turns its own engine from the loop that it already had; no thread is started.
 * Usage: prefork_select [ECHO_PORT [TIME_PORT]] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ferrule.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 2, LONGEST_SLEEP_MS = 500 };

static volatile sig_atomic_t is_stopping;

static void check(ferrule_status status) {
    if (status == FERRULE_OK) return;
    fprintf(stderr, "prefork_select: %s\n", ferrule_last_error_message());
    exit(1);
}

static void on_line(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, line);
}

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    static const ferrule_handler echo = {.size = sizeof echo, .name = "echo", .on_message = on_line};
    ferrule_status status = ferrule_pipeline_add_lines(pipeline, NULL, NULL);
    return status ? status : ferrule_pipeline_add(pipeline, &echo, NULL);
}

static void tell_time(int time_socket) {
    int client = accept(time_socket, NULL, NULL);
    if (client < 0) return; /* another worker was quicker */
    dprintf(client, "time %lld\n", (long long)time(NULL));
    close(client);
}

static void work(pid_t parent, int echo_socket, int time_socket) {
    /* An engine does not survive fork(), so each worker starts its own. */
    ferrule_engine engine;
    ferrule_engine_options options;
    int ferrule_descriptor;
    check(ferrule_engine_defaults(&options, sizeof options));
    options.on_caller_thread = true;
    options.descriptor_floor = FD_SETSIZE; /* its connections leave select()'s range to us */
    check(ferrule_engine_start(&options, &engine));
    check(ferrule_engine_adopt_listener(engine, echo_socket, NULL, NULL, setup, NULL, NULL, NULL));
    check(ferrule_engine_descriptor(engine, &ferrule_descriptor));

    while (!is_stopping && getppid() == parent) {
        ferrule_millis sleep_ms;
        check(ferrule_engine_next_timeout(engine, &sleep_ms));
        if (sleep_ms > LONGEST_SLEEP_MS) sleep_ms = LONGEST_SLEEP_MS;

        fd_set readable;
        FD_ZERO(&readable);
        FD_SET(time_socket, &readable);
        FD_SET(ferrule_descriptor, &readable);
        int ready = select(FD_SETSIZE, &readable, NULL, NULL, &(struct timeval){.tv_usec = sleep_ms * 1000});

        if (ready > 0 && FD_ISSET(time_socket, &readable)) tell_time(time_socket);
        check(ferrule_engine_turn(engine, /* timeout */ 0, NULL)); /* the callbacks run in here */
    }
    check(ferrule_engine_free(engine)); /* the other workers go on accepting */
}

static int open_port(const char *label, const char *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(port))};
    socklen_t size = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size) || fcntl(listener, F_SETFL, O_NONBLOCK)) {
        perror(port);
        exit(1);
    }
    printf("%s on 127.0.0.1:%d\n", label, ntohs(address.sin_port));
    return listener;
}

static void on_stop_signal(int signal) {
    (void)signal;
    is_stopping = 1;
}

int main(int argc, char **argv) {
    /* The usual soft limit is FD_SETSIZE, which leaves no descriptor above the floor. */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    struct sigaction stop = {.sa_handler = on_stop_signal};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    signal(SIGPIPE, SIG_IGN); /* for tell_time(); Ferrule raises none */

    int echo_socket = open_port("listening", argc > 1 ? argv[1] : "9000");
    int time_socket = open_port("telling the time", argc > 2 ? argv[2] : "0");
    fflush(stdout);

    pid_t parent = getpid(), workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        if ((workers[i] = fork()) == 0) {
            work(parent, echo_socket, time_socket);
            return 0;
        }
    }
    while (!is_stopping) sleep(1);
    for (int i = 0; i < WORKERS; i++) {
        if (workers[i] > 0) kill(workers[i], SIGTERM);
    }
    int status, failures = 0;
    while (wait(&status) > 0) failures += status != 0;
    return failures;
}
