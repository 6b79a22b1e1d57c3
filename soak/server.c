/* An echo server for the soak test, and server.py's twin.
 *   server HOST HEARTBEAT_MILLIS STOP_MILLIS ECHO_PORT ORDERED_PORT PARALLEL_PORT
 * It prints its figures as a line of JSON when it has started, and for each line on stdin. When stdin ends it
 * drains, and prints them once more. */
#include <arpa/inet.h>
#include <ferrule.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MUST(call) ((call) ? (fprintf(stderr, "%s\n", ferrule_last_error_message()), exit(1)) : (void)0)

enum service { ECHO, ORDERED, PARALLEL, SERVICES };

static ferrule_engine engine;
static ferrule_worker_pool pool;
static ferrule_heartbeat_options heartbeat;

struct session {
    uint32_t received;
    bool is_draining;
};

static void expire(ferrule_ctx *ctx, void *user) {
    (void)user;
    ferrule_ctx_close(ctx);
}

/* The timer never runs: it is there to be left behind. */
static void begin(ferrule_ctx *ctx, void *session) {
    (void)session;
    ferrule_ctx_schedule(ctx, (ferrule_schedule){.delay = 24 * 3600 * 1000}, expire, NULL, NULL, NULL);
}

static void count(ferrule_ctx *ctx, const ferrule_message *request, void *session) {
    ((struct session *)session)->received++;
    ferrule_ctx_pass_message(ctx, request);
}

static void note_drain(ferrule_ctx *ctx, void *session) {
    (void)ctx;
    ((struct session *)session)->is_draining = true;
}

/* Tells the client how many replies it should have got. */
static void say_goodbye(ferrule_ctx *ctx, void *session) {
    struct session *it = session;
    char goodbye[8] = "DONE";
    memcpy(goodbye + 4, &(uint32_t){htonl(it->received)}, 4);
    if (it->is_draining) ferrule_ctx_write(ctx, goodbye, sizeof goodbye);
}

static void echo(ferrule_ctx *ctx, const ferrule_message *request, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, request);
}

/* The times differ, so that parallel requests finish out of order. */
static void work_and_echo(ferrule_ctx *ctx, const ferrule_message *request, void *state) {
    long millis = 2 + ferrule_message_bytes(request).len % 7;
    nanosleep(&(struct timespec){0, millis * 1000000}, NULL);
    echo(ctx, request, state);
}

static const ferrule_handler SESSION = {.size = sizeof SESSION,
                                        .on_open = begin,
                                        .on_message = count,
                                        .on_draining = note_drain,
                                        .on_closing = say_goodbye,
                                        .destroy = free},
                             ECHOER = {.size = sizeof ECHOER, .on_message = echo},
                             WORKER = {.size = sizeof WORKER, .on_message = work_and_echo};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    enum service service = (uintptr_t)user;
    ferrule_payload ping = ferrule_payload_bytes("PING", 4), pong = ferrule_payload_bytes("PONG", 4);
    ferrule_offload offload = {.size = sizeof offload, .pool = pool, .parallel = service == PARALLEL};
    MUST(ferrule_pipeline_add_length_field(pipeline, NULL, NULL));
    MUST(ferrule_pipeline_add_heartbeat(pipeline, NULL, ping, pong, &heartbeat));
    MUST(ferrule_pipeline_add(pipeline, &SESSION, calloc(1, sizeof(struct session))));
    if (service == ECHO) return ferrule_pipeline_add(pipeline, &ECHOER, NULL);
    return ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &WORKER, NULL);
}

static void start(ferrule_millis stop_timeout) {
    ferrule_engine_options options;
    ferrule_worker_pool_options workers;
    MUST(ferrule_engine_defaults(&options, sizeof options));
    MUST(ferrule_worker_pool_defaults(&workers, sizeof workers));
    options.loops = 2;
    options.stop_timeout = stop_timeout;
    workers.workers = 2;
    workers.queue_limit = 64;
    MUST(ferrule_engine_start(&options, &engine));
    MUST(ferrule_engine_worker_pool(engine, &workers, NULL, NULL, NULL, &pool));
}

static void serve(enum service service, const char *host, const char *port) {
    char address[64];
    ferrule_listener_options listener;
    ferrule_connection_options connection;
    MUST(ferrule_listener_defaults(&listener, sizeof listener));
    MUST(ferrule_connection_defaults(&connection, sizeof connection));
    listener.reuse_port = true;
    /* A slow reader's backlog should be Ferrule's to hold, and not the kernel's. */
    connection.send_buffer_size = 32 << 10;
    snprintf(address, sizeof address, "%s:%s", host, port);
    void *user = (void *)(uintptr_t)service;
    MUST(ferrule_engine_listen(engine, address, &listener, &connection, setup, user, NULL, NULL));
}

static void print_cut(const ferrule_cut *cut, void *printed) {
    printf("%s\"%s\"", (*(int *)printed)++ ? "," : "", cut->peer ? cut->peer : cut->what);
}

static void print_figures(void) {
    static char metrics[256 << 10];
    struct mallinfo2 heap = mallinfo2();
    ferrule_snapshot snapshot;
    MUST(ferrule_engine_snapshot(engine, &snapshot));
    MUST(ferrule_snapshot_to_json(snapshot, metrics, sizeof metrics, NULL));
    MUST(ferrule_snapshot_release(snapshot));
    printf("{\"heap\":%zu,\"objects\":0,\"metrics\":%s,\"cut\":[", heap.uordblks + heap.hblkhd, metrics);
    MUST(ferrule_engine_stop_report(engine, print_cut, &(int){0}));
    puts("]}");
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 4 + SERVICES) return fputs("the usage is at the top of server.c\n", stderr), 2;
    MUST(ferrule_heartbeat_defaults(&heartbeat, sizeof heartbeat));
    heartbeat.interval = atol(argv[2]);
    heartbeat.timeout = heartbeat.interval / 2;
    start(atol(argv[3]));
    for (enum service service = ECHO; service < SERVICES; service++) serve(service, argv[1], argv[4 + service]);
    do print_figures();
    while (getchar() != EOF);
    MUST(ferrule_engine_stop(engine));
    print_figures();
    MUST(ferrule_worker_pool_release(pool));
    return ferrule_engine_free(engine);
}
