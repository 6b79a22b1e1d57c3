/* Publishes or receives COUNT messages of SIZE bytes, and prints the CPU time of each in microseconds.
 * Usage: mqtt_client publish|receive QOS COUNT SIZE PORT */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void must(ferrule_status status) {
    if (status == FERRULE_OK) return;
    fprintf(stderr, "%s\n", ferrule_last_error_message());
    exit(1);
}

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static ferrule_status count_down(ferrule_mqtt_client client, const ferrule_mqtt_message *it, void *left) {
    (void)it;
    return --*(long *)left ? FERRULE_OK : ferrule_mqtt_close(client, 0, NULL);
}

int main(int argc, char **argv) {
    if (argc != 6) return fprintf(stderr, "usage: mqtt_client publish|receive QOS COUNT SIZE PORT\n");
    uint8_t qos = (uint8_t)atoi(argv[2]);
    long count = atol(argv[3]), left = count;
    size_t size = (size_t)atol(argv[4]);
    char url[64];
    snprintf(url, sizeof url, "mqtt://127.0.0.1:%s", argv[5]);

    ferrule_engine engine;
    ferrule_mqtt_client client;
    ferrule_promise ready, closed;
    ferrule_mqtt_settings settings = {.size = sizeof settings, .on_message = count_down};
    bool publishes = strcmp(argv[1], "publish") == 0;
    must(ferrule_engine_start(NULL, &engine));
    must(ferrule_mqtt_client_new(engine, url, NULL, &settings, &left, &client));
    must(publishes ? ferrule_mqtt_ready(client, &ready)
                   : ferrule_mqtt_subscribe(client, "bench/#", qos, &ready));
    must(ferrule_promise_wait(ready, 10000, NULL));
    puts("ready");
    fflush(stdout);

    ferrule_mqtt_message message = ferrule_mqtt_message_of("bench/meter/7", calloc(1, size), size, qos);
    double started = cpu_time();
    for (long sent = 0; publishes && sent < count; sent++) {
        must(ferrule_mqtt_send(client, &message, 60000, NULL));
    }
    must(publishes ? ferrule_mqtt_close(client, 60000, &closed) : ferrule_mqtt_closed(client, &closed));
    must(ferrule_promise_wait(closed, 60000, NULL));
    printf("%f\n", (cpu_time() - started) / (double)count);
    return ferrule_engine_free(engine);
}
