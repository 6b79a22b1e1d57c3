/* What the harness knows: the rest of its script, every handle that it has had, and every pointer it gave. */
#ifndef LEDGER_H
#define LEDGER_H

#include "../../bindings/c/tests/check.h"

enum { LONGEST_SCRIPT = 1000, MOST_ENTRIES = LONGEST_SCRIPT, LARGEST_PAYLOAD = 70000 };

typedef enum { TEST, BUFFER, OBJECT, PROMISE, COMPLETER, TIMER, HOLD, KEPT, GROUP, REGISTRY, KINDS } kind;

typedef struct {
    uint64_t id;
    bool is_live;
    /* A test's channel, or the checksum of a buffer. */
    uint64_t detail;
} handle;

typedef struct {
    bool is_refused, is_running, is_once;
    int calls, destructions;
} user;

static struct {
    const uint8_t *script;
    size_t left;
    handle handles[KINDS][MOST_ENTRIES];
    size_t counts[KINDS];
    user users[MOST_ENTRIES];
    size_t user_count;
    /* The call that is being put together has an argument for which it must fail. */
    bool is_doomed;
    int depth;
    /* The test that is being freed. */
    const handle *ending;
} ledger;

/* As in the Rust harnesses, a digit stands for itself, and every choice is 0 once the script has ended. */
static size_t below(size_t limit) {
    if (ledger.left == 0) return 0;
    ledger.left--;
    return (uint8_t)(*ledger.script++ - '0') % limit;
}

static size_t any_size(void) {
    size_t number = below(256);
    return number < 224 ? number : (number - 223) * (number - 223) * 64;
}

static size_t any_index(void) {
    size_t number = below(256);
    return number < 250 ? number % 40 : SIZE_MAX >> (number - 250) % 2;
}

static handle *note_handle(kind of, uint64_t id) {
    for (size_t i = 0; i < ledger.counts[of]; i++) CHECK(ledger.handles[of][i].id != id);
    CHECK(id != 0 && ledger.counts[of] < MOST_ENTRIES);
    handle *fresh = &ledger.handles[of][ledger.counts[of]++];
    *fresh = (handle){id, true, 0};
    return fresh;
}

/* One of the latest handles, live or released, or one that never existed. */
static handle *any_handle(kind of) {
    static handle unknown[] = {{0, false, 0}, {UINT64_MAX, false, UINT64_MAX}};
    size_t age = below(8), count = ledger.counts[of];
    handle *chosen = age < 6 && count > 0 ? &ledger.handles[of][count - 1 - age % count] : &unknown[age % 2];
    ledger.is_doomed |= !chosen->is_live;
    return chosen;
}

/* A channel outlives its test's handle by its last callbacks. */
static ferrule_channel any_channel(void) {
    bool was_doomed = ledger.is_doomed;
    const handle *test = any_handle(TEST);
    if (test == ledger.ending) ledger.is_doomed = was_doomed;
    return (ferrule_channel){test->detail};
}

/* `pointer`, or now and then NULL. */
static void *required(const void *pointer) {
    bool is_null = below(32) == 31;
    ledger.is_doomed |= is_null || !pointer;
    return is_null ? NULL : (void *)pointer;
}

static const char *any_name(void) {
    static const char *const names[] = {"a", "b", "c", "handler", "lines", "", "\xff"};
    return names[below(7)];
}

/* Returns whether the call succeeded. Only a doomed call may blame a handle, and none may hide a panic. */
static bool judge(ferrule_status status) {
    CHECK(ledger.is_doomed ? status < 0 : status != FERRULE_ERROR_INVALID_HANDLE);
    CHECK(strcmp(ferrule_status_name(status), "unknown") != 0);
    if (status < 0) {
        CHECK(ferrule_error_status(ferrule_last_error()) == status);
        CHECK(*ferrule_last_error_message() && !strstr(ferrule_last_error_message(), "panicked"));
    }
    return status == FERRULE_OK;
}

static user *new_user(void) {
    CHECK(ledger.user_count < MOST_ENTRIES);
    return memset(&ledger.users[ledger.user_count++], 0, sizeof(user));
}

/* Like judge(), for a call that was given `data`. */
static bool hand_over(user *data, ferrule_status status) {
    data->is_refused = !judge(status);
    return !data->is_refused;
}

static void check_users(void) {
    for (user *it = ledger.users; it < ledger.users + ledger.user_count; it++) {
        CHECK(it->destructions == !it->is_refused);
        CHECK(it->is_refused ? it->calls == 0 : !it->is_once || it->calls == 1);
    }
}

#endif
