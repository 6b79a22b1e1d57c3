#ifndef MUST_H
#define MUST_H

#include <ferrule.h>

#include "../settings.h"

static inline void must(ferrule_status status) {
    if (status != FERRULE_OK) fail(ferrule_last_error_message());
}

static inline bool equals(ferrule_bytes bytes, const char *data, size_t len) {
    return bytes.len == len && memcmp(bytes.data, data, len) == 0;
}

static inline ferrule_engine start_engine(void) {
    ferrule_engine_options options;
    ferrule_engine engine;
    must(ferrule_engine_defaults(&options, sizeof options));
    options.loops = number("BENCH_LOOPS");
    must(ferrule_engine_start(&options, &engine));
    return engine;
}

static inline void wait_for(ferrule_promise promise) {
    must(ferrule_promise_wait(promise, FERRULE_FOREVER, NULL));
    must(ferrule_promise_release(promise));
}

static inline ferrule_redis_bridge start_bridge(ferrule_engine engine) {
    ferrule_redis_bridge bridge;
    ferrule_promise ready;
    must(ferrule_redis_bridge_new(engine, upstream("redis://"), NULL, NULL, NULL, NULL, NULL, &bridge));
    must(ferrule_redis_bridge_ready(bridge, &ready));
    wait_for(ready);
    return bridge;
}

#endif
