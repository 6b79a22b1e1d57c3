/* Relays each connection to another address. Usage: proxy PORT TARGET_HOST:PORT */
#include "serve.h"

static const char *target;

static ferrule_status join_client(ferrule_pipeline upstream, void *client) {
    return ferrule_channel_join(upstream.channel, *(ferrule_channel *)client);
}

static void report_failure(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    (void)outcome, (void)user;
    if (error) fprintf(stderr, "proxy: %s\n", ferrule_error_message(error));
}

/* Connects from the client's own loop, so that no byte has to cross threads. */
static ferrule_status setup(ferrule_pipeline client, void *user) {
    (void)user;
    ferrule_loop loop;
    ferrule_promise connected;
    ferrule_status status = ferrule_channel_loop(client.channel, &loop);
    if (status) return status;
    status = ferrule_loop_connect(loop, target, NULL, join_client, &client.channel, NULL, &connected);
    if (status) return status;
    status = ferrule_promise_on_done(connected, report_failure, NULL, NULL);
    ferrule_promise_release(connected);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s PORT TARGET_HOST:PORT\n", argv[0]);
        return 2;
    }
    target = argv[2];
    return serve(argc, argv, setup);
}
