/* What the benchmark's C and C++ programs share. harness/programs.py describes how they are run. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    _Exit(1);
}

static inline const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) fail("this program takes its settings from the benchmark's harness");
    return value;
}

static inline size_t number(const char *name) {
    return strtoul(setting(name), NULL, 10);
}

/* The upstream server's address behind `scheme`. It is valid until the next call. */
static inline const char *upstream(const char *scheme) {
    static char address[64];
    snprintf(address, sizeof address, "%s127.0.0.1:%s", scheme, setting("BENCH_UPSTREAM"));
    return address;
}

/* What jobs send, and expect to get. */
static inline char *new_payload(size_t size) {
    return (char *)memset(malloc(size + 1), 'x', size);
}

static inline void announce(int port) {
    printf("listening on 127.0.0.1:%d\n", port);
    fflush(stdout);
}

/* Reports how many operations were done, and returns how many to do next: 0 at the end. */
static inline size_t next_batch(size_t done) {
    size_t wanted;
    printf("%zu\n", done);
    fflush(stdout);
    return scanf("%zu", &wanted) == 1 ? wanted : 0;
}

#endif
