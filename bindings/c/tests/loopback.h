/* An engine with a listener on loopback, and plain blocking sockets to talk to it. */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <arpa/inet.h>
#include <dirent.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "check.h"

#define PUT(peer, literal) CHECK(send(peer, BYTES(literal), MSG_NOSIGNAL) == sizeof literal - 1)
#define GET(peer, literal) CHECK(arrives(peer, BYTES(literal)))

static ferrule_engine engine;
static ferrule_listener listener;
static ferrule_address bound;
/* How many channels the server has opened, and the last of them. */
static int opened;
static ferrule_channel newest;

static inline void echo_message(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, message);
}

static inline void publish_channel(ferrule_ctx *ctx, void *state) {
    (void)state;
    newest = ferrule_ctx_channel(ctx);
    count(&opened);
}

static const ferrule_handler ECHO = {.size = sizeof ECHO, .name = "echo", .on_message = echo_message};
static const ferrule_handler PUBLISH = {
    .size = sizeof PUBLISH, .name = "publish", .on_open = publish_channel};

/* A set-up for one handler. */
static inline ferrule_status add_one(ferrule_pipeline to, void *handler) {
    return ferrule_pipeline_add(to, handler, NULL);
}

static inline ferrule_status add_and_publish(ferrule_pipeline to, void *handler) {
    OK(add_one(to, handler));
    return ferrule_pipeline_add(to, &PUBLISH, NULL);
}

static inline void start_engine(uint64_t loops) {
    ferrule_engine_options options;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.loops = loops;
    OK(ferrule_engine_start(&options, &engine));
}

static inline void listen_with(ferrule_setup_fn setup, const void *user) {
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, setup, (void *)user, NULL, &listener));
    OK(ferrule_listener_address(listener, &bound));
}

static inline void start_server(const ferrule_handler *handler) {
    start_engine(2);
    listen_with(add_and_publish, handler);
}

static inline ferrule_stats engine_stats(void) {
    ferrule_stats stats;
    OK(ferrule_engine_stats(engine, &stats, sizeof stats));
    return stats;
}

static inline void stop_engine(void) {
    OK(ferrule_engine_stop(engine));
    ferrule_stats left = engine_stats();
    CHECK(left.open_channels == 0 && left.timers == 0 && left.buffered_bytes == 0);
    OK(ferrule_engine_free(engine));
}

static inline void stop_server(void) {
    OK(ferrule_listener_release(listener));
    stop_engine();
}

static inline int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    int threads = 0;
    for (struct dirent *entry; (entry = readdir(tasks));) threads += entry->d_name[0] != '.';
    closedir(tasks);
    return threads;
}

/* Waits for a promise and releases it. */
static inline ferrule_status await(ferrule_promise promise, ferrule_outcome *outcome) {
    ferrule_status status = ferrule_promise_wait(promise, PATIENCE_MS, outcome);
    OK(ferrule_promise_release(promise));
    return status;
}

static inline struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* A listening socket of the host's own. */
static inline int plain_listener(uint16_t *port) {
    int own = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in at = loopback(0);
    socklen_t size = sizeof at;
    CHECK(bind(own, (struct sockaddr *)&at, size) == 0 && listen(own, SOMAXCONN) == 0);
    CHECK(getsockname(own, (struct sockaddr *)&at, &size) == 0);
    *port = ntohs(at.sin_port);
    return own;
}

static inline int dial(uint16_t port) {
    int peer = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in to = loopback(port);
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    CHECK(setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    CHECK(connect(peer, (struct sockaddr *)&to, sizeof to) == 0);
    return peer;
}

/* Connects to the server, and waits until its side is `newest`. */
static inline int dial_server(void) {
    int before = counted(&opened), peer = dial(bound.port);
    EVENTUALLY(counted(&opened) > before);
    return peer;
}

static inline bool arrives(int peer, const void *wanted, size_t len) {
    char *got = malloc(len);
    bool same = recv(peer, got, len, MSG_WAITALL) == (ssize_t)len && memcmp(got, wanted, len) == 0;
    free(got);
    return same;
}

static inline void expect_end_and_close(int peer) {
    char byte;
    CHECK(recv(peer, &byte, 1, 0) == 0);
    close(peer);
}

#endif
