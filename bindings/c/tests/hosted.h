/* An engine on the test's own thread, and callbacks that check that they run there. */
#ifndef HOSTED_H
#define HOSTED_H

#include "loopback.h"

static pthread_t home_thread;

static inline void start_hosted(uint64_t descriptor_floor) {
    ferrule_engine_options options;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.on_caller_thread = true;
    options.descriptor_floor = descriptor_floor;
    home_thread = pthread_self();
    OK(ferrule_engine_start(&options, &engine));
}

static inline ferrule_loop only_loop(void) {
    ferrule_loop only;
    OK(ferrule_engine_loop(engine, 0, &only));
    return only;
}

static inline void count_at_home(void *counter) {
    CHECK(pthread_equal(pthread_self(), home_thread));
    count(counter);
}

static int echoed;

static inline void echo_at_home(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    count_at_home(&echoed);
    echo_message(ctx, message, state);
}

static const ferrule_handler ECHO_AT_HOME = {.size = sizeof ECHO_AT_HOME, .on_message = echo_at_home};

#endif
