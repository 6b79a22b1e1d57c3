/* The soak test's clients, which use nothing of Ferrule. Every frame is a length, a tag and its fields, each
 * of 4 bytes and big-endian:
 *
 *   ECHO client number time body...   a request, which comes back as it is
 *   PING, PONG                        heartbeats; a client's first frame is a ping
 *   DONE count                        a draining server's last frame: the requests that it has received
 *
 * A request's size and body follow from its client and number, so nothing is stored to check a reply. */
#ifndef SOAK_CLIENT_H
#define SOAK_CLIENT_H

#define _DEFAULT_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum { SIGNAL_SIZE = 8, GOODBYE_SIZE = 12, HEAD_SIZE = 20, LARGEST_FRAME = 1 << 20 };

/* In the order of `Crowd` in programs.py. */
enum role { ORDINARY, SLOW, LARGE, BREAKER, WORK, MUTE, ROLES };

#define COUNTS(X)                                                                                            \
    X(awaited)     /* clients whose first ping is unanswered, apart from those that reconnect by plan */     \
    X(unanswered)  /* requests in flight */                                                                  \
    X(unpinged)    /* connections that have had no ping */                                                   \
    X(checked) X(checked_bytes) X(checked_large) X(checked_slow) X(checked_work)                             \
    X(lost) X(doubled) X(reordered) X(corrupt)                                                               \
    X(broken)      /* connections that ended for no good reason */                                           \
    X(refused)     /* those that failed before they were greeted */                                          \
    X(drained)     /* those that ended with a goodbye */                                                     \
    X(cut)         /* slow readers' that ended without one */                                                \
    X(timed_out)   /* mute ones that the server gave up */                                                   \
    X(reset)       /* those that we reset in mid-frame */

#define DECLARE(name) long name;
extern struct counts {
    COUNTS(DECLARE)
} counts;

struct client {
    int socket;
    /* New for each connection, so that a reply that reaches the wrong one is noticed. */
    uint32_t id;
    enum role role;
    bool is_awaited, is_greeted, is_pinged, has_goodbye;

    /* Requests up to `wanted` are due since `due_at`. Those up to `sent`, and `sent_part` bytes, have left. */
    uint32_t wanted, sent, sent_part, due_at;
    const char *signal;
    uint32_t signal_left;
    bool owes_pong, is_in_mid_frame;

    uint32_t expected;
    /* The first number of the last gap, plus 1. */
    uint32_t skipped;
    unsigned char head[HEAD_SIZE];
    uint32_t received_part;
};

/* frames.c */
uint32_t micros(void);
uint32_t scramble(uint32_t left, uint32_t right);
void make_bodies(void);
uint32_t size_of(const struct client *it, uint32_t number);
const unsigned char *body_of(const struct client *it, uint32_t number);
void send_ping(struct client *it);
void send_due(struct client *it);
void send_part_of_a_frame(struct client *it);

/* checking.c */
void complain(const struct client *it, const char *fault, long detail);
bool check_input(struct client *it, const unsigned char *input, size_t length);
void check_end(const struct client *it, int error);
void print_latencies(void);

/* connections.c */
extern int poller;
void aim_at(const char *host, int source, const int ports[3]);
void dial(struct client *it);
void hang_up(struct client *it, bool with_reset);
void receive(struct client *it, size_t most, bool to_the_end);

#endif
