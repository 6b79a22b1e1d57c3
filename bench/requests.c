/* The client's CPU time per request through C, against frame_ack.
 * Usage: requests PORT IN_FLIGHT SIZE COUNT */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static ferrule_channel channel;
static ferrule_completer finished;
static char *payload;
static size_t size;
static uint64_t asked, answered, count, in_flight;

static void check(ferrule_status status) {
    if (status != FERRULE_OK) {
        fprintf(stderr, "requests: %s\n", ferrule_last_error_message());
        exit(1);
    }
}

static void on_reply(const ferrule_outcome *outcome, const ferrule_error *error, void *user);

static void ask(void) {
    ferrule_promise promise;
    memcpy(payload, &asked, sizeof asked);
    asked++;
    check(ferrule_channel_request(channel, ferrule_payload_bytes(payload, size), 30000, &promise));
    check(ferrule_promise_on_done(promise, on_reply, NULL, NULL));
    check(ferrule_promise_release(promise));
}

static void on_reply(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    (void)user;
    if (!outcome) check(ferrule_set_last_error(ferrule_error_status(error), ferrule_error_message(error)));
    if (asked < count) ask();
    if (++answered == count) check(ferrule_completer_succeed(finished, NULL, NULL));
}

static void fill_window(ferrule_ctx *ctx, void *state) {
    (void)state;
    channel = ferrule_ctx_channel(ctx);
    while (asked < in_flight) ask();
}

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    static const ferrule_handler START = {.size = sizeof START, .name = "start", .on_open = fill_window};
    ferrule_requests_options options;
    check(ferrule_requests_defaults(&options, sizeof options));
    options.id_length = sizeof asked;
    check(ferrule_pipeline_add_length_field(pipeline, NULL, NULL));
    check(ferrule_pipeline_add_requests(pipeline, NULL, &options, NULL, NULL));
    return ferrule_pipeline_add(pipeline, &START, user);
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%s", argv[1]);
    in_flight = strtoull(argv[2], NULL, 10), size = strtoull(argv[3], NULL, 10),
    count = strtoull(argv[4], NULL, 10);
    payload = calloc(1, size + sizeof asked);

    ferrule_engine engine;
    ferrule_promise done;
    check(ferrule_engine_start(NULL, &engine));
    check(ferrule_promise_new(&done, &finished));
    clock_t before = clock();
    check(ferrule_engine_connect(engine, address, NULL, setup, NULL, NULL, NULL));
    check(ferrule_promise_wait(done, 60000, NULL));
    printf("%.0f\n", (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC / (double)count);
    ferrule_engine_free(engine);
    return 0;
}
