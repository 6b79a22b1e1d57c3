/* A closed loop: each client sends a round of messages in one write, and checks every reply before the next.
 * To the harness it is a job, whose operations are messages. Usage: load SCENARIO PORT */
#include <sys/epoll.h>

#include "load.h"

/* Rounds differ, so that a stale reply or another connection's does not pass. */
enum { SCRIPTS = 5 };

typedef struct {
    connection peer;
    size_t round;   /* picks the script */
    size_t checked; /* bytes of its replies */
    bytes wrapped;  /* input that waits to be unwrapped */
} client;

static const protocol *spoken;
static script scripts[SCRIPTS];
static client *clients;
static size_t client_count, size;
static bool reconnects;
static int port, poller;

static void watch(client *it, int change, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = it};
    if (epoll_ctl(poller, change, it->peer.socket, &event)) fail("cannot watch a socket");
}

static void open_client(client *it) {
    it->peer = connect_to_server(port, spoken->traits, size);
    watch(it, EPOLL_CTL_ADD, EPOLLIN);
}

static void start_round(client *it, size_t round) {
    if (reconnects) open_client(it);
    if (!start_sending(&it->peer, scripts[round % SCRIPTS].requests)) {
        watch(it, EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
    }
}

static void check(client *it, bytes got) {
    bytes expected = scripts[it->round % SCRIPTS].replies;
    if (got.len > expected.len - it->checked || memcmp(got.data, expected.data + it->checked, got.len)) {
        fail("a reply is wrong");
    }
    it->checked += got.len;
}

static void check_wrapped(client *it, bytes got) {
    append(&it->wrapped, got.data, got.len);
    bytes rest = it->wrapped, content;
    for (size_t len; (len = spoken->unwrap(rest, &content)); rest.data += len, rest.len -= len) {
        check(it, content);
    }
    memmove(it->wrapped.data, rest.data, rest.len);
    it->wrapped.len = rest.len;
}

/* Returns whether the client's round has ended. */
static bool take_replies(client *it) {
    while (it->checked < scripts[it->round % SCRIPTS].replies.len) {
        bytes got = receive(&it->peer);
        if (!got.len) return false;
        (spoken->unwrap ? check_wrapped : check)(it, got);
    }
    it->checked = 0;
    it->round++;
    if (reconnects) disconnect(&it->peer);
    return true;
}

/* Waits until every client has ended a round. The first `more` that do start another. */
static void finish_rounds(size_t more) {
    for (size_t running = client_count; running;) {
        struct epoll_event events[512];
        int ready = epoll_wait(poller, events, sizeof events / sizeof *events, -1);
        for (int index = 0; index < ready; index++) {
            client *it = events[index].data.ptr;
            if (events[index].events & EPOLLOUT && send_more(&it->peer)) watch(it, EPOLL_CTL_MOD, EPOLLIN);
            if (!take_replies(it)) continue;
            if (more) {
                more--;
                start_round(it, it->round);
            } else {
                running--;
            }
        }
    }
}

/* These two run at least `wanted` rounds, and return how many. */
static size_t exchange(size_t wanted) {
    size_t more = wanted > client_count ? wanted - client_count : 0;
    for (client *it = clients; it < clients + client_count; it++) start_round(it, it->round);
    finish_rounds(more);
    return client_count + more;
}

static size_t broadcast(client *sender, size_t wanted) {
    size_t done = 0;
    for (; done < wanted; done += client_count) {
        start_round(sender, clients->round);
        finish_rounds(0);
    }
    return done;
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage: load SCENARIO PORT");
    spoken = protocol_named(argv[1]);
    port = atoi(argv[2]);
    client_count = number("BENCH_CONNECTIONS"), size = number("BENCH_SIZE");
    reconnects = number("BENCH_RECONNECTS");
    size_t depth = number("BENCH_DEPTH");
    for (int index = 0; index < SCRIPTS; index++) scripts[index] = write_script(spoken, depth, size);

    poller = epoll_create1(0);
    clients = calloc(client_count, sizeof *clients);
    for (size_t index = 0; index < client_count; index++) {
        if (!(spoken->traits & BROADCAST)) clients[index].round = index;
        if (!reconnects) open_client(&clients[index]);
    }
    client publisher = {.round = 0}, *sender = spoken->traits & VIA_REDIS ? &publisher : clients;
    if (sender == &publisher) publisher.peer = connect_to_redis(number("BENCH_UPSTREAM"));

    for (size_t done = 0, wanted; (wanted = next_batch(done));) {
        size_t rounds = (wanted + depth - 1) / depth;
        done = depth * (spoken->traits & BROADCAST ? broadcast(sender, rounds) : exchange(rounds));
    }
    return 0;
}
