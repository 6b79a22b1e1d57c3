/* The server that check.py overloads: one loop, and a listener for each service. It prints their ports, and
 * after SIGTERM its figures. */
#include <ferrule.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MUST(call) ((call) ? (fprintf(stderr, "%s\n", ferrule_last_error_message()), exit(1)) : (void)0)

static ferrule_engine engine;
static ferrule_group room;
static ferrule_offload offload = {.size = sizeof offload};
/* Only the loop changes these. */
static unsigned long received, slow_consumers;

static void echo(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, frame);
}

static void sleep_and_echo(ferrule_ctx *ctx, const ferrule_message *frame, void *millis) {
    nanosleep(&(struct timespec){0, *(long *)millis * 1000000}, NULL);
    ferrule_ctx_write_message(ctx, frame);
}

static void count_and_pass(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    received++;
    ferrule_ctx_pass_message(ctx, frame);
}

static void answer_now(ferrule_ctx *ctx, void *hold) {
    static const char reply[12];
    ferrule_ctx_write(ctx, reply, sizeof reply);
    MUST(ferrule_hold_release(*(ferrule_hold *)hold));
}

static void answer_later(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)frame, (void)state;
    ferrule_hold *hold = malloc(sizeof *hold);
    MUST(ferrule_channel_hold_for(ferrule_ctx_channel(ctx), "a timer's reply", hold));
    MUST(ferrule_ctx_schedule(ctx, (ferrule_schedule){.delay = 100}, answer_now, hold, free, NULL));
}

static void subscribe(ferrule_ctx *ctx, void *state) {
    (void)state;
    MUST(ferrule_group_add(room, ferrule_ctx_channel(ctx), NULL));
}

static void publish(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    MUST(ferrule_group_broadcast_except(room, ferrule_payload_message(frame), ferrule_ctx_channel(ctx)));
}

static void note_close(ferrule_ctx *ctx, ferrule_close_reason why, const ferrule_error *error, void *state) {
    (void)ctx, (void)error, (void)state;
    slow_consumers += why.kind == FERRULE_CLOSE_SLOW_CONSUMER;
}

static const ferrule_handler COUNT = {.size = sizeof COUNT, .name = "count", .on_message = count_and_pass},
                             ECHO = {.size = sizeof ECHO, .on_message = echo},
                             SLEEP = {.size = sizeof SLEEP, .on_message = sleep_and_echo},
                             LATER = {.size = sizeof LATER, .on_message = answer_later},
                             ROOM = {.size = sizeof ROOM,
                                     .on_open = subscribe,
                                     .on_message = publish,
                                     .on_closed = note_close};

static struct service {
    const char *name;
    const ferrule_handler *handler;
    long sleep_millis;
    /* It joins the quota of its name. */
    bool is_limited;
} SERVICES[] = {
    {"echo", &ECHO, 0, false},    {"room", &ROOM, 0, false},     {"sleep_200", &SLEEP, 200, false},
    {"sleep_1", &SLEEP, 1, false}, {"later", &LATER, 0, false},   {"messages", &ECHO, 0, true},
    {"read", &ECHO, 0, true},     {"write", &ECHO, 0, true},
};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    struct service *it = user;
    if (it->is_limited) MUST(ferrule_channel_join_quota(pipeline.channel, it->name));
    MUST(ferrule_pipeline_add_length_field(pipeline, NULL, NULL));
    MUST(ferrule_pipeline_add(pipeline, &COUNT, NULL));
    if (!it->sleep_millis) return ferrule_pipeline_add(pipeline, it->handler, NULL);
    return ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, it->handler, &it->sleep_millis);
}

static void define_quotas(uint64_t messages, uint64_t bytes) {
    ferrule_quota_options limits[3];
    for (int i = 0; i < 3; i++) MUST(ferrule_quota_defaults(&limits[i], sizeof limits[i]));
    limits[0].messages_per_second = messages;
    limits[1].read_bytes_per_second = limits[2].write_bytes_per_second = bytes;
    MUST(ferrule_engine_set_quota(engine, "messages", &limits[0], NULL));
    MUST(ferrule_engine_set_quota(engine, "read", &limits[1], NULL));
    MUST(ferrule_engine_set_quota(engine, "write", &limits[2], NULL));
}

static void open_service(struct service *it, uint64_t subscribers_limit) {
    ferrule_connection_options options;
    ferrule_listener listener;
    ferrule_address bound;
    MUST(ferrule_connection_defaults(&options, sizeof options));
    if (it->handler == &ROOM) {
        /* With the defaults, a subscriber would take minutes to fall that far behind. */
        options.pause_mark = options.hard_limit = subscribers_limit;
        options.send_buffer_size = 16 << 10;
    }
    MUST(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, &options, setup, it, NULL, &listener));
    MUST(ferrule_listener_address(listener, &bound));
    printf("%s=%u ", it->name, bound.port);
}

static void count_cut(const ferrule_cut *cut, void *total) {
    *(unsigned long *)total += cut->count;
}

int main(int argc, char **argv) {
    if (argc != 4) return fputs("usage: server MESSAGE_RATE BYTE_RATE SUBSCRIBERS_HARD_LIMIT\n", stderr), 2;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    ferrule_engine_options options;
    ferrule_worker_pool_options pool;
    MUST(ferrule_engine_defaults(&options, sizeof options));
    MUST(ferrule_worker_pool_defaults(&pool, sizeof pool));
    options.loops = 1;
    pool.workers = 8;
    MUST(ferrule_engine_start(&options, &engine));
    MUST(ferrule_engine_worker_pool(engine, &pool, NULL, NULL, NULL, &offload.pool));
    MUST(ferrule_group_new(&room));
    define_quotas(strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
    for (size_t i = 0; i < sizeof SERVICES / sizeof *SERVICES; i++)
        open_service(&SERVICES[i], strtoull(argv[3], NULL, 10));
    puts("");
    fflush(stdout);

    int signal;
    unsigned long cut = 0;
    sigwait(&stop, &signal);
    MUST(ferrule_engine_stop(engine));
    MUST(ferrule_engine_stop_report(engine, count_cut, &cut));
    printf("received=%lu slow_consumers=%lu cut=%lu\n", received, slow_consumers, cut);
    return ferrule_engine_free(engine);
}
