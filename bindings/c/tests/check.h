/* Assertions, and the state that callbacks share with their test. */
#ifndef CHECK_H
#define CHECK_H

#include <ferrule.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* No test comes near this; it only turns a hang into a message. */
enum { PATIENCE_MS = 30000 };

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : give_up(__FILE__, __LINE__, "%s", #__VA_ARGS__))
#define FAILS(name, call) check_status(__FILE__, __LINE__, #call, (call), FERRULE_ERROR_##name)
#define OK(call) check_status(__FILE__, __LINE__, #call, (call), FERRULE_OK)
#define SAME(got, wanted) check_text(__FILE__, __LINE__, (got), (wanted), true)
#define CONTAINS(got, wanted) check_text(__FILE__, __LINE__, (got), (wanted), false)
#define ERROR_SAYS(wanted) CONTAINS(ferrule_last_error_message(), wanted)
#define HOLDS(buffer, literal) CHECK(buffer_holds(buffer, BYTES(literal)))
#define NOTED(wanted) (SAME(notes, wanted), (void)(notes[0] = 0))
#define RUN(test) run_test(#test, test)
#define BYTES(literal) literal, sizeof literal - 1
#define PAYLOAD(literal) ferrule_payload_bytes(BYTES(literal))
#define EVENTUALLY(condition) \
    for (int waited = 0; !(condition); nap()) (waited++ < PATIENCE_MS ? (void)0 : CHECK(condition))

static inline void give_up(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nlast error: %s\n", ferrule_last_error_message());
    va_end(arguments);
    abort();
}

static inline void check_status(const char *file, int line, const char *call, ferrule_status got,
                                ferrule_status wanted) {
    if (got != wanted) {
        give_up(file, line, "%s gave %s, not %s", call, ferrule_status_name(got),
                ferrule_status_name(wanted));
    }
}

static inline void check_text(const char *file, int line, const char *got, const char *wanted, bool whole) {
    if (whole ? strcmp(got, wanted) != 0 : !strstr(got, wanted)) {
        give_up(file, line, "got \"%s\"\nwanted \"%s\"", got, wanted);
    }
}

static inline void nap(void) {
    struct timespec millisecond = {0, 1000000};
    nanosleep(&millisecond, NULL);
}

/* A counter is an int that any thread may use. */
static inline void count(void *counter) {
    __atomic_add_fetch((int *)counter, 1, __ATOMIC_SEQ_CST);
}

static inline int counted(int *counter) {
    return __atomic_load_n(counter, __ATOMIC_SEQ_CST);
}

/* What callbacks on the test's own thread have seen, as words. */
static char notes[1024];

static inline void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (notes[0]) strcat(notes, " ");
    vsnprintf(notes + strlen(notes), sizeof notes - strlen(notes) - 1, format, arguments);
    va_end(arguments);
}

static inline void note_name(const char *name, void *user) {
    (void)user;
    note("%s", name);
}

static inline bool buffer_holds(ferrule_buffer buffer, const void *wanted, size_t len) {
    ferrule_bytes bytes;
    OK(ferrule_buffer_bytes(buffer, &bytes));
    return bytes.len == len && memcmp(bytes.data, wanted, len) == 0;
}

static inline ferrule_pool_stats pool_stats(void) {
    ferrule_pool_stats stats;
    OK(ferrule_pool_get_stats(&stats, sizeof stats));
    return stats;
}

static inline void run_test(const char *name, void (*test)(void)) {
    notes[0] = 0;
    test();
    size_t unreleased;
    OK(ferrule_leaks_count(&unreleased));
    CHECK(unreleased == 0 && pool_stats().live_buffers == 0);
    printf("ok %s\n", name);
    fflush(stdout);
}

#endif
