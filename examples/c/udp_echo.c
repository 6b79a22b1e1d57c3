/* Sends each datagram's bytes back. Usage: udp_echo [PORT] */
#include <ferrule.h>
#include <signal.h>
#include <stdio.h>

static void on_message(ferrule_ctx *ctx, const ferrule_message *datagram, void *state) {
    (void)state;
    ferrule_bytes bytes;
    ferrule_datagram_bytes(ferrule_payload_message(datagram), &bytes);
    ferrule_ctx_reply(ctx, datagram, bytes.data, bytes.len);
}

static const ferrule_handler ECHO = {.size = sizeof ECHO, .name = "echo", .on_message = on_message};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    return ferrule_pipeline_add(pipeline, &ECHO, NULL);
}

int main(int argc, char **argv) {
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%s", argc > 1 ? argv[1] : "9000");

    ferrule_engine engine;
    ferrule_channel channel;
    ferrule_address bound;
    if (ferrule_engine_start(NULL, &engine) ||
        ferrule_engine_bind_udp(engine, address, NULL, setup, NULL, &channel, NULL) ||
        ferrule_channel_local_address(channel, &bound)) {
        fprintf(stderr, "%s: %s\n", argv[0], ferrule_last_error_message());
        return 1;
    }
    printf("listening on %s\n", bound.text);
    fflush(stdout);

    int received;
    sigwait(&stop_signals, &received);
    ferrule_engine_free(engine);
    return 0;
}
