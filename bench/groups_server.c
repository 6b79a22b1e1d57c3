/* The server that bench/groups.py measures, on one loop. Usage: groups_server MODE [FILE] */
#include <ferrule.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferrule_group room;
static ferrule_file file;
static const char *mode;
static sem_t wanted;
static int burst;

static void join(ferrule_ctx *ctx, void *state) {
    (void)state;
    ferrule_group_add(room, ferrule_ctx_channel(ctx), NULL);
    ferrule_ctx_write(ctx, "", 0);
}

static void broadcast(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)ctx, (void)state;
    ferrule_group_broadcast(room, ferrule_payload_message(frame));
}

/* The frame's length is the size of the burst that it asks for. */
static void ask_producer(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)ctx, (void)state;
    burst = (int)ferrule_message_bytes(frame).len;
    sem_post(&wanted);
}

static void *produce(void *unused) {
    static const char body[32];
    while (sem_wait(&wanted) == 0) {
        for (int left = burst; left > 0; left--)
            ferrule_group_broadcast(room, ferrule_payload_bytes(body, sizeof body));
    }
    return unused;
}

static void echo(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    (void)state;
    ferrule_ctx_write_message(ctx, frame);
}

static void send_file(ferrule_ctx *ctx, void *state) {
    (void)state;
    ferrule_ctx_write_payload(ctx, ferrule_payload_file(file), NULL);
    ferrule_ctx_close(ctx);
}

static bool is(const char *name) {
    return strcmp(mode, name) == 0;
}

static ferrule_status setup(ferrule_pipeline pipeline, void *handler) {
    if (!is("file")) ferrule_pipeline_add_length_field(pipeline, NULL, NULL);
    if (is("idle")) {
        ferrule_idle_options idle;
        ferrule_idle_defaults(&idle, sizeof idle);
        idle.read = idle.write = idle.both = 10000;
        ferrule_pipeline_add_idle(pipeline, NULL, &idle);
    }
    return ferrule_pipeline_add(pipeline, handler, NULL);
}

static void check(ferrule_status status) {
    if (status == FERRULE_OK) return;
    fprintf(stderr, "%s\n", ferrule_last_error_message());
    exit(1);
}

int main(int argc, char **argv) {
    mode = argc > 1 ? argv[1] : "echo";
    ferrule_handler handler = {.size = sizeof handler};
    handler.on_message = is("room") ? broadcast : is("producer") ? ask_producer : echo;
    handler.on_open = is("room") || is("producer") ? join : is("file") ? send_file : NULL;
    if (is("file")) check(ferrule_file_open(argv[2], &file));

    ferrule_engine_options options;
    ferrule_engine engine;
    ferrule_listener listener;
    ferrule_address bound;
    pthread_t producer;
    check(ferrule_engine_defaults(&options, sizeof options));
    options.loops = 1;
    check(ferrule_engine_start(&options, &engine));
    check(ferrule_group_new(&room));
    check(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, setup, &handler, NULL, &listener));
    check(ferrule_listener_address(listener, &bound));
    sem_init(&wanted, 0, 0);
    pthread_create(&producer, NULL, produce, NULL);
    printf("listening on %s\n", bound.text);
    fflush(stdout);
    return ferrule_engine_wait(engine, FERRULE_FOREVER);
}
