/* Ferrule's servers in C. Usage: servers SCENARIO */
#include "handlers.h"

enum layer {
    TLS = 1 << 0,
    FRAMES = 1 << 1,
    LINES = 1 << 2,
    DELIMITER = 1 << 3,
    FIXED = 1 << 4,
    TEXT = 1 << 5,
    HTTP = 1 << 6,
    WEBSOCKET = 1 << 7,
    OFFLOAD = 1 << 8,
    DEADLINE = 1 << 9,
};

typedef struct {
    const char *name;
    unsigned layers;
    ferrule_handler handler;
} scenario;

static scenario SCENARIOS[] = {
    {"echo", 0, {.on_message = echo}},
    {"frames", FRAMES, {.on_message = ack}},
    {"lines", LINES, {.on_message = echo}},
    {"delimiter", DELIMITER, {.on_message = echo}},
    {"fixed", FIXED, {.on_message = echo}},
    {"text", LINES | TEXT, {.on_message = echo}},
    {"tls", TLS | FRAMES, {.on_message = echo}},
    {"http", HTTP, {.on_message = serve_page}},
    {"post", HTTP, {.on_message = serve_page}},
    {"ws", WEBSOCKET, {.on_message = echo}},
    {"wss", TLS | WEBSOCKET, {.on_message = echo}},
    {"deflate", WEBSOCKET, {.on_message = echo}},
    {"fanout", WEBSOCKET, {.on_open = join, .on_message = broadcast}},
    {"threads", FRAMES, {.on_message = place_order}},
    {"offload", FRAMES | OFFLOAD, {.on_message = ack}},
    {"tasks", FRAMES, {.on_message = submit_task}},
    {"timers", FRAMES, {.on_message = tick_later}},
    {"deadlines", FRAMES | DEADLINE, {.on_message = renew_deadline, .destroy = free_deadline}},
    {"udp", 0, {.on_message = echo_datagram}},
    {"proxy", 0, {0}},
    {"file", FRAMES, {.on_message = send_file}},
    {"redis-receive", FRAMES, {.on_open = join_and_greet}},
};

static scenario *chosen;
static ferrule_tls_server tls;
static ferrule_websocket_server websocket;

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    static const ferrule_bytes NUL = {(const uint8_t *)"", 1};
    unsigned layers = chosen->layers;
    if (layers & TLS) must(ferrule_pipeline_add_tls_server(pipeline, NULL, tls));
    if (layers & FRAMES) must(ferrule_pipeline_add_length_field(pipeline, NULL, NULL));
    if (layers & LINES) must(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    if (layers & DELIMITER) must(ferrule_pipeline_add_delimiter(pipeline, NULL, &NUL, 1, NULL));
    if (layers & FIXED) must(ferrule_pipeline_add_fixed_length(pipeline, NULL, number("BENCH_SIZE"), NULL));
    if (layers & TEXT) must(ferrule_pipeline_add_text(pipeline, NULL, NULL));
    if (layers & HTTP) must(ferrule_pipeline_add_http_server(pipeline, NULL, NULL));
    if (layers & WEBSOCKET) must(ferrule_pipeline_add_websocket_server(pipeline, NULL, websocket));
    if (layers & OFFLOAD) {
        ferrule_offload offload = {.size = sizeof offload, .pool = pool};
        return ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &chosen->handler, NULL);
    }
    void *state = layers & DEADLINE ? calloc(1, sizeof(ferrule_timer)) : NULL;
    return ferrule_pipeline_add(pipeline, &chosen->handler, state);
}

static ferrule_status join_client(ferrule_pipeline pipeline, void *client) {
    return ferrule_channel_join(pipeline.channel, *(ferrule_channel *)client);
}

static ferrule_status setup_proxy(ferrule_pipeline client, void *user) {
    ferrule_loop loop;
    must(ferrule_channel_loop(client.channel, &loop));
    return ferrule_loop_connect(loop, upstream(""), NULL, join_client, &client.channel, NULL, NULL);
}

static bool is(const char *name) {
    return strcmp(chosen->name, name) == 0;
}

static void prepare(ferrule_engine engine) {
    if (chosen->layers & TLS) {
        ferrule_tls_certificate certificate = {setting("BENCH_CERTIFICATE"), setting("BENCH_KEY")};
        ferrule_tls_server_options options;
        must(ferrule_tls_server_defaults(&options, sizeof options));
        options.certificates = &certificate, options.certificate_count = 1;
        must(ferrule_tls_server_new(&options, &tls));
    }
    if (is("offload") || is("tasks")) {
        ferrule_worker_pool_options options;
        must(ferrule_worker_pool_defaults(&options, sizeof options));
        options.workers = number("BENCH_WORKERS");
        must(ferrule_engine_worker_pool(engine, &options, NULL, NULL, NULL, &pool));
    }
    if (is("file")) must(ferrule_file_open(setting("BENCH_FILE"), &file));
    if (is("redis-receive")) start_bridge(engine);
    must(ferrule_engine_group(engine, setting("BENCH_TOPIC"), &room));
    ferrule_websocket_server_options at_path = {.size = sizeof at_path, .path = "/ws"};
    must(ferrule_websocket_server_new(&at_path, NULL, &websocket));
}

static int open_port(ferrule_engine engine) {
    ferrule_address bound;
    if (is("udp")) {
        ferrule_channel channel;
        must(ferrule_engine_bind_udp(engine, "127.0.0.1:0", NULL, setup, NULL, &channel, NULL));
        must(ferrule_channel_local_address(channel, &bound));
    } else {
        ferrule_setup_fn each = is("proxy") ? setup_proxy : setup;
        ferrule_listener listener;
        must(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, each, NULL, NULL, &listener));
        must(ferrule_listener_address(listener, &bound));
    }
    return bound.port;
}

int main(int argc, char **argv) {
    for (size_t index = 0; index < sizeof SCENARIOS / sizeof *SCENARIOS; index++) {
        if (strcmp(SCENARIOS[index].name, argv[argc - 1]) == 0) chosen = &SCENARIOS[index];
    }
    if (!chosen) fail("no such scenario");
    chosen->handler.size = sizeof chosen->handler;

    ferrule_engine engine = start_engine();
    prepare(engine);
    announce(open_port(engine));
    if (is("threads")) produce(number("BENCH_DEPTH"));
    return ferrule_engine_wait(engine, FERRULE_FOREVER);
}
