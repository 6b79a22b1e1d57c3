/* Checks every byte that arrives, and how each connection ends. */
#include "client.h"

#include <arpa/inet.h>
#include <string.h>

enum { MOST_COMPLAINTS = 10, EXACT_LATENCIES = 64, LATENCY_BUCKETS = 32 * EXACT_LATENCIES };

struct counts counts;

/* A bucket is an exponent and six bits of microseconds. */
static long latencies[LATENCY_BUCKETS];

static void record_latency(uint32_t time) {
    int shift = 0;
    while (time >> shift >= EXACT_LATENCIES) shift++;
    latencies[shift * EXACT_LATENCIES + (time >> shift)]++;
}

/* Those since the last call, as pairs of an upper bound and a count. */
void print_latencies(void) {
    const char *comma = "";
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        if (!latencies[i]) continue;
        printf("%s[%lld,%ld]", comma, (i % EXACT_LATENCIES + 1ll) << i / EXACT_LATENCIES, latencies[i]);
        latencies[i] = 0, comma = ",";
    }
}

void complain(const struct client *it, const char *fault, long detail) {
    static int complaints;
    if (complaints++ >= MOST_COMPLAINTS) return;
    fprintf(stderr, "client %u with role %d, after %u requests and %u replies: %s %ld\n", it->id, it->role,
            it->sent, it->expected, fault, detail);
}

static uint32_t field(const struct client *it, int index) {
    uint32_t value;
    return ntohl(*(uint32_t *)memcpy(&value, it->head + 4 * index, 4));
}

static bool is_tagged(const struct client *it, const char *tag, uint32_t size) {
    return memcmp(it->head + 4, tag, 4) == 0 && field(it, 0) == size - 4;
}

static void check_number(struct client *it, uint32_t number) {
    if (number != it->expected) complain(it, "the next reply has the number", number);
    if (number >= it->expected) {
        if (number > it->expected) it->skipped = it->expected + 1;
        counts.lost += number - it->expected;
        counts.unanswered -= number + 1 - it->expected;
        it->expected = number + 1;
    } else if (number + 1 == it->skipped) {
        counts.lost--, counts.reordered++, it->skipped = 0;
    } else {
        counts.doubled++;
    }
}

static void count_reply(struct client *it) {
    check_number(it, field(it, 3));
    counts.checked++;
    counts.checked_bytes += it->received_part;
    counts.checked_large += it->role == LARGE;
    counts.checked_slow += it->role == SLOW;
    counts.checked_work += it->role == WORK;
    if (it->role == ORDINARY) record_latency(micros() - field(it, 4));
}

static void check_goodbye(struct client *it, uint32_t received) {
    it->has_goodbye = true;
    if (received == it->expected) return;
    complain(it, "the server has received", received);
    if (received > it->expected) counts.lost += received - it->expected;
    if (received < it->expected) counts.doubled += it->expected - received;
}

static bool take_short_frame(struct client *it) {
    if (is_tagged(it, "PING", SIGNAL_SIZE)) {
        counts.unpinged -= !it->is_pinged;
        it->is_pinged = true, it->owes_pong = it->role != MUTE;
    } else if (is_tagged(it, "PONG", SIGNAL_SIZE) && !it->is_greeted) {
        counts.awaited -= it->is_awaited;
        it->is_greeted = true, it->is_awaited = false;
    } else if (is_tagged(it, "DONE", GOODBYE_SIZE)) {
        check_goodbye(it, field(it, 2));
    } else {
        return false;
    }
    return true;
}

static bool is_own_request(const struct client *it) {
    uint32_t number = field(it, 3);
    return field(it, 2) == it->id && number < it->sent && is_tagged(it, "ECHO", size_of(it, number));
}

/* Takes the start of `input`, up to the end of the length field, the head or the frame. Returns how many bytes
 * that was, or 0 if they are wrong. */
static size_t take(struct client *it, const unsigned char *input, size_t length) {
    uint32_t at = it->received_part, size = at < 4 ? 4 : field(it, 0) + 4;
    uint32_t end = at < HEAD_SIZE && size > HEAD_SIZE ? HEAD_SIZE : size;
    if (it->has_goodbye || end <= at) return 0;
    if (length > end - at) length = end - at;
    if (at < HEAD_SIZE) {
        memcpy(it->head + at, input, length);
    } else if (memcmp(input, body_of(it, field(it, 3)) + at - HEAD_SIZE, length) != 0) {
        return 0;
    }
    at = it->received_part += length;
    if (at == HEAD_SIZE && !is_own_request(it)) return 0;
    if (at == size && size > 4) {
        if (size >= HEAD_SIZE) count_reply(it);
        if (size < HEAD_SIZE && !take_short_frame(it)) return 0;
        it->received_part = 0;
    }
    return length;
}

/* Returns false if the stream makes no sense any more. */
bool check_input(struct client *it, const unsigned char *input, size_t length) {
    for (size_t taken; length > 0; input += taken, length -= taken) {
        if ((taken = take(it, input, length))) continue;
        complain(it, "wrong bytes in a frame, near its byte", it->received_part);
        counts.corrupt++;
        return false;
    }
    return true;
}

/* The server has ended the connection. The driver compares `cut` and `timed_out` with the servers' figures. */
void check_end(const struct client *it, int error) {
    if (it->has_goodbye) {
        counts.drained++;
    } else if (!it->is_greeted) {
        counts.refused++;
    } else if (it->role == SLOW) {
        counts.cut++;
    } else if (it->role == MUTE && it->is_pinged) {
        counts.timed_out++;
    } else {
        complain(it, "the connection ended with errno", error);
        counts.broken++;
    }
}
