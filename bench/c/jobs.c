/* Ferrule's clients and buffers in C. Usage: jobs SCENARIO */
#include <semaphore.h>
#include <time.h>

#include "must.h"

static ferrule_engine engine;
static const char *topic;
static char *payload;
static size_t size;
static sem_t finished;

static void use_buffers(void) {
    for (size_t count = 0; (count = next_batch(count));) {
        for (size_t left = count; left; left--) {
            ferrule_buffer buffer, body;
            ferrule_bytes bytes;
            uint64_t length;
            must(ferrule_buffer_new(4 + size, FERRULE_UNLIMITED, &buffer));
            must(ferrule_buffer_write_uint(buffer, 4, FERRULE_BIG_ENDIAN, size));
            must(ferrule_buffer_write(buffer, payload, size));
            must(ferrule_buffer_read_uint(buffer, 4, FERRULE_BIG_ENDIAN, &length));
            must(ferrule_buffer_read_slice(buffer, length, &body));
            must(ferrule_buffer_release(buffer));
            must(ferrule_buffer_bytes(body, &bytes));
            if (bytes.len != size) fail("a slice is wrong");
            must(ferrule_buffer_release(body));
        }
    }
}

/* Calls are made on the loop, where each answer starts the next. */
static ferrule_channel channel;
static bool is_http;
static size_t unasked, unanswered;

static void on_answer(const ferrule_outcome *outcome, const ferrule_error *error, void *user);

static void ask(void) {
    static uint64_t id;
    ferrule_promise answer;
    ferrule_payload body = ferrule_payload_bytes(payload, size);
    unasked--;
    if (is_http) {
        must(ferrule_http_call(channel, "POST", "/echo", NULL, body, &answer));
    } else {
        id++;
        memcpy(payload, &id, sizeof id);
        must(ferrule_channel_request(channel, body, 30000, &answer));
    }
    must(ferrule_promise_on_done(answer, on_answer, NULL, NULL));
    must(ferrule_promise_release(answer));
}

static void on_answer(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    if (error) fail(ferrule_error_message(error));
    ferrule_bytes body =
        is_http ? ferrule_http_response_body(outcome->value) : ferrule_message_bytes(outcome->value);
    if (body.len != size || memcmp(body.data + 8, payload + 8, size - 8)) fail("a reply is wrong");
    if (unasked) ask();
    if (--unanswered == 0) sem_post(&finished);
}

static void fill_window(void *user) {
    for (size_t room = number("BENCH_DEPTH"); room && unasked; room--) ask();
}

static ferrule_status setup_client(ferrule_pipeline pipeline, void *user) {
    if (is_http) return ferrule_pipeline_add_http_client(pipeline, NULL, "localhost", NULL);
    ferrule_requests_options options;
    must(ferrule_requests_defaults(&options, sizeof options));
    options.id_length = 8;
    must(ferrule_pipeline_add_length_field(pipeline, NULL, NULL));
    return ferrule_pipeline_add_requests(pipeline, NULL, &options, NULL, NULL);
}

static void make_calls(void) {
    ferrule_promise connected;
    ferrule_loop loop;
    must(ferrule_engine_connect(engine, upstream(""), NULL, setup_client, NULL, &channel, &connected));
    wait_for(connected);
    must(ferrule_channel_loop(channel, &loop));
    for (size_t count = 0; (count = next_batch(count));) {
        unasked = unanswered = count;
        must(ferrule_loop_execute(loop, fill_window, NULL, NULL));
        sem_wait(&finished);
    }
}

static void call_over_http(void) {
    is_http = true;
    make_calls();
}

static ferrule_status on_publish(ferrule_mqtt_client client, const ferrule_mqtt_message *message,
                                 void *user) {
    static size_t received;
    received++;
    if (message->payload.len == 0) {
        *(size_t *)user = received - 1, received = 0;
        sem_post(&finished);
    } else if (!equals(message->payload, payload, size)) {
        fail("a message is wrong");
    }
    return FERRULE_OK;
}

static ferrule_mqtt_client connect_to_broker(size_t *received) {
    ferrule_mqtt_settings settings = {.size = sizeof settings, .on_message = on_publish};
    ferrule_mqtt_client client;
    ferrule_promise ready;
    must(ferrule_mqtt_client_new(engine, upstream("mqtt://"), NULL, &settings, received, &client));
    must(ferrule_mqtt_ready(client, &ready));
    wait_for(ready);
    return client;
}

static void publish_to_broker(void) {
    ferrule_mqtt_client client = connect_to_broker(NULL);
    ferrule_mqtt_message message = ferrule_mqtt_message_of(topic, payload, size, number("BENCH_QOS"));
    ferrule_mqtt_message end = ferrule_mqtt_message_of(topic, "", 0, 1);
    for (size_t count = 0; (count = next_batch(count));) {
        ferrule_promise acknowledged;
        for (size_t left = count; left; left--)
            must(ferrule_mqtt_send(client, &message, FERRULE_FOREVER, NULL));
        must(ferrule_mqtt_send(client, &end, FERRULE_FOREVER, &acknowledged));
        wait_for(acknowledged);
    }
}

static void receive_from_broker(void) {
    static size_t received;
    ferrule_promise subscribed;
    must(ferrule_mqtt_subscribe(connect_to_broker(&received), topic, number("BENCH_QOS"), &subscribed));
    wait_for(subscribed);
    for (size_t count = 0; (count = next_batch(count));) {
        sem_wait(&finished);
        if (received != count) fail("messages were lost");
    }
}

static void publish_to_redis(void) {
    ferrule_redis_bridge bridge = start_bridge(engine);
    ferrule_redis_bridge_stats stats;
    ferrule_group group;
    must(ferrule_engine_group(engine, topic, &group));
    for (size_t count = 0, total = 0; (count = next_batch(count));) {
        for (size_t left = count; left; left--) {
            must(ferrule_group_send(group, ferrule_payload_bytes(payload, size), FERRULE_FOREVER));
        }
        total += count;
        do {
            nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
            must(ferrule_redis_bridge_get_stats(bridge, &stats, sizeof stats));
        } while (stats.published < total);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} JOBS[] = {
    {"buffers", use_buffers},
    {"requests", make_calls},
    {"http-client", call_over_http},
    {"mqtt-publish", publish_to_broker},
    {"mqtt-receive", receive_from_broker},
    {"redis-publish", publish_to_redis},
};

int main(int argc, char **argv) {
    engine = start_engine();
    topic = setting("BENCH_TOPIC");
    size = number("BENCH_SIZE");
    payload = new_payload(size);
    sem_init(&finished, 0, 0);
    for (size_t index = 0; index < sizeof JOBS / sizeof *JOBS; index++) {
        if (strcmp(JOBS[index].name, argv[argc - 1]) == 0) {
            JOBS[index].run();
            return ferrule_engine_free(engine);
        }
    }
    fail("no such scenario");
}
