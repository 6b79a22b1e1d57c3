/* What the clients send. */
#include "client.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

enum { BODY_STARTS = 1 << 16, FRAMES_PER_SEND = 32 };

static unsigned char bodies[BODY_STARTS + LARGEST_FRAME];

/* It wraps after 71 minutes, which differences put up with. */
uint32_t micros(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000ull + time.tv_nsec / 1000;
}

uint32_t scramble(uint32_t left, uint32_t right) {
    uint64_t mixed = ((uint64_t)left << 32 | right) * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

void make_bodies(void) {
    for (size_t i = 0; i < sizeof bodies; i++) bodies[i] = scramble(0, i);
}

/* With the length field. */
uint32_t size_of(const struct client *it, uint32_t number) {
    uint32_t chance = scramble(it->id, number);
    switch (it->role) {
    case LARGE: return number % 8 == 1 ? LARGEST_FRAME : HEAD_SIZE + chance % (LARGEST_FRAME / 2);
    case SLOW: return (8 << 10) + chance % (16 << 10);
    case BREAKER: return HEAD_SIZE + chance % (32 << 10);
    default: return HEAD_SIZE + chance % 200;
    }
}

const unsigned char *body_of(const struct client *it, uint32_t number) {
    return bodies + scramble(number, it->id) % BODY_STARTS;
}

/* Sends up to `most` bytes of the requests that are due, and returns whether the kernel took them all. A
 * failure is left for the reading side to find, after any input that came before it. */
static bool send_requests(struct client *it, uint32_t frames, size_t most) {
    uint32_t heads[FRAMES_PER_SEND][HEAD_SIZE / 4];
    struct iovec parts[2 * FRAMES_PER_SEND];
    size_t count = 0, total = 0, skip = it->sent_part;
    for (uint32_t i = 0; i < frames; i++) {
        uint32_t number = it->sent + i, size = size_of(it, number);
        uint32_t head[] = {htonl(size - 4), 0, htonl(it->id), htonl(number), htonl(it->due_at)};
        memcpy(&head[1], "ECHO", 4);
        struct iovec frame[] = {{memcpy(heads[i], head, HEAD_SIZE), HEAD_SIZE},
                                {(void *)body_of(it, number), size - HEAD_SIZE}};
        for (struct iovec *part = frame; part < frame + 2; part++) {
            size_t skipped = skip < part->iov_len ? skip : part->iov_len, length = part->iov_len - skipped;
            if (length > most - total) length = most - total;
            parts[count++] = (struct iovec){(char *)part->iov_base + skipped, length};
            skip -= skipped, total += length;
        }
    }
    ssize_t taken = sendmsg(it->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
    if (taken < 0) return false;
    for (it->sent_part += taken; it->sent_part >= size_of(it, it->sent); it->sent++)
        it->sent_part -= size_of(it, it->sent);
    return (size_t)taken == total;
}

static bool send_signal(struct client *it) {
    ssize_t taken = send(it->socket, it->signal + SIGNAL_SIZE - it->signal_left, it->signal_left, MSG_NOSIGNAL);
    if (taken > 0) it->signal_left -= taken;
    return it->signal_left == 0;
}

/* It leaves with the next `send_due`. */
void send_ping(struct client *it) {
    it->signal = "\0\0\0\4PING", it->signal_left = SIGNAL_SIZE;
}

void send_due(struct client *it) {
    while (!it->is_in_mid_frame) {
        if (it->owes_pong && !it->sent_part && !it->signal_left)
            it->signal = "\0\0\0\4PONG", it->signal_left = SIGNAL_SIZE, it->owes_pong = false;
        if (it->signal_left && !send_signal(it)) return;
        uint32_t frames = it->wanted - it->sent;
        if (frames > FRAMES_PER_SEND) frames = FRAMES_PER_SEND;
        if (!frames || !send_requests(it, frames, SIZE_MAX)) return;
    }
}

/* Stops in the length field, in the head or in the body, and sends nothing after that. */
void send_part_of_a_frame(struct client *it) {
    if (it->sent != it->wanted || it->signal_left) return;
    uint32_t within = it->id % 4 ? size_of(it, it->sent) : SIGNAL_SIZE;
    send_requests(it, 1, 1 + scramble(it->id, it->id) % (within - 1));
    it->is_in_mid_frame = it->sent_part > 0;
}
