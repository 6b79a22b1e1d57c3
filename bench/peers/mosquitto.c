/* libmosquitto in its own loop, on one thread, with MQTT 5. Usage: mosquitto SCENARIO */
#include <mosquitto.h>

#include "../settings.h"

enum { WINDOW = 100 };

static struct mosquitto *client;
static size_t answers, received, size;
static char *payload;

static void on_answer(struct mosquitto *it, void *user, int code) {
    answers++;
}

static void on_subscribed(struct mosquitto *it, void *user, int id, int count, const int *granted) {
    answers++;
}

static void on_message(struct mosquitto *it, void *user, const struct mosquitto_message *message) {
    if (message->payloadlen == 0) answers++;
    if ((size_t)message->payloadlen == size && memcmp(message->payload, payload, size) == 0) received++;
}

static void must(int status) {
    if (status != MOSQ_ERR_SUCCESS) fail(mosquitto_strerror(status));
}

static void wait_for_answers(size_t count) {
    while (answers < count) must(mosquitto_loop(client, 1000, 1));
}

static void publish(const char *topic, int qos) {
    for (size_t count = 0; (count = next_batch(count));) {
        answers = 0;
        for (size_t sent = 0; sent < count; sent++) {
            if (sent > WINDOW) wait_for_answers(sent - WINDOW);
            must(mosquitto_publish(client, NULL, topic, size, payload, qos, false));
        }
        must(mosquitto_publish(client, NULL, topic, 0, NULL, 1, false));
        wait_for_answers(count + 1);
    }
}

static void receive(const char *topic, int qos) {
    must(mosquitto_subscribe(client, NULL, topic, qos));
    wait_for_answers(2);
    for (size_t count = 0; (count = next_batch(count));) {
        answers = received = 0;
        wait_for_answers(1);
        if (received != count) fail("messages were lost or wrong");
    }
}

int main(int argc, char **argv) {
    size = number("BENCH_SIZE");
    payload = new_payload(size);
    mosquitto_lib_init();
    client = mosquitto_new(NULL, true, NULL);
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
    mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, 1024);
    mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, 1024);
    mosquitto_connect_callback_set(client, on_answer);
    mosquitto_publish_callback_set(client, on_answer);
    mosquitto_subscribe_callback_set(client, on_subscribed);
    mosquitto_message_callback_set(client, on_message);
    must(mosquitto_connect(client, "127.0.0.1", number("BENCH_UPSTREAM"), 60));
    wait_for_answers(1);
    bool publishes = strcmp(argv[argc - 1], "mqtt-publish") == 0;
    (publishes ? publish : receive)(setting("BENCH_TOPIC"), number("BENCH_QOS"));
    return 0;
}
