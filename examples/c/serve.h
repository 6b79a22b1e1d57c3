/* What the example servers share: listen on the port in argv[1], and serve until SIGINT or SIGTERM. */
#ifndef SERVE_H
#define SERVE_H

#include <ferrule.h>
#include <signal.h>
#include <stdio.h>

static int serve(int argc, char **argv, ferrule_setup_fn setup) {
    /* Blocked signals wait for sigwait() below. The engine's own threads never take any. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%s", argc > 1 ? argv[1] : "9000");

    ferrule_engine engine;
    ferrule_listener listener;
    ferrule_address bound;
    if (ferrule_engine_start(NULL, &engine) ||
        ferrule_engine_listen(engine, address, NULL, NULL, setup, NULL, NULL, &listener) ||
        ferrule_listener_address(listener, &bound)) {
        fprintf(stderr, "%s: %s\n", argv[0], ferrule_last_error_message());
        return 1;
    }
    printf("listening on %s\n", bound.text);
    fflush(stdout);

    int received;
    sigwait(&stop_signals, &received);
    ferrule_listener_release(listener);
    ferrule_engine_free(engine); /* sends what is still queued, within a deadline */
    return 0;
}

#endif
