/* Plain clients on loopback for check.py. Frames have a 4-byte length, and figures are printed as name=value.
 *   load ping PORT SECONDS CONNECTIONS                  one request a millisecond, on each in turn
 *   load flood PORT SECONDS CONNECTIONS SIZE WINDOW     as much as is taken, up to WINDOW frames unanswered
 *   load subscribe PORT SECONDS CONNECTIONS SLOW        a publisher, and subscribers of which SLOW never read */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* A flood's rate leaves out its start, in which a saved-up burst is spent. */
#define WARM_UP 0.5

#define BOTH_WAYS (EPOLLIN | EPOLLOUT | EPOLLET)

enum { PING_SIZE = 16, NEWS_SIZE = 4096, NEWS_PER_SECOND = 12, MOST_EVENTS = 256 };

struct client {
    int socket;
    long sent, received, received_in_warm_up;
};

static int port, count, poller;
static double seconds;
static struct client *clients;
static unsigned char input[256 << 10], output[256 << 10];
static double *latencies;
static long samples;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int dial(int receive_buffer) {
    int it = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (receive_buffer) setsockopt(it, SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
    setsockopt(it, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    MUST(connect(it, (struct sockaddr *)&to, sizeof to) == 0);
    return it;
}

static void watch(struct client *it, unsigned events) {
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, it->socket, &(struct epoll_event){events, {.ptr = it}}) == 0);
}

static void put_frame(unsigned char *at, long size, int filling) {
    memset(at, filling, size);
    memcpy(at, &(uint32_t){htonl(size - 4)}, 4);
}

static int ascending(const void *left, const void *right) {
    return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

static void print_latencies(void) {
    MUST(samples > 0);
    qsort(latencies, samples, sizeof *latencies, ascending);
    printf("p50_ms=%.3f p99_ms=%.3f\n", latencies[samples / 2] * 1e3, latencies[samples * 99 / 100] * 1e3);
}

/* Requests leave on time, whether or not earlier ones have been answered. */
static void ping(void) {
    struct epoll_event events[MOST_EVENTS];
    long total = seconds * 1000, sent = 0;
    double *sent_at = calloc(total, sizeof *sent_at);
    latencies = calloc(total, sizeof *latencies);
    for (int i = 0; i < count; i++) clients[i].socket = dial(0), watch(&clients[i], EPOLLIN);
    put_frame(output, PING_SIZE, 0);
    struct client clock = {.socket = timerfd_create(CLOCK_MONOTONIC, 0)};
    MUST(timerfd_settime(clock.socket, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL) == 0);
    watch(&clock, EPOLLIN);
    while (samples < total) {
        for (int i = 0, ready = epoll_wait(poller, events, MOST_EVENTS, -1); i < ready; i++) {
            struct client *it = events[i].data.ptr;
            uint64_t due = 0;
            if (it == &clock) {
                MUST(read(clock.socket, &due, sizeof due) == sizeof due);
            } else {
                MUST(recv(it->socket, input, PING_SIZE, MSG_WAITALL) == PING_SIZE);
                latencies[samples++] = now() - sent_at[it->received++ * count + (it - clients)];
            }
            for (; due > 0 && sent < total; due--, sent++) {
                sent_at[sent] = now();
                MUST(send(clients[sent % count].socket, output, PING_SIZE, 0) == PING_SIZE);
            }
        }
    }
    print_latencies();
}

/* Until nothing more can be read or written. Returns false once the server has ended the connection. */
static int exchange(struct client *it, long size, long window, int *resets) {
    for (int has_moved = 1, rounds = 0; has_moved; rounds++) {
        long got = recv(it->socket, input, sizeof input, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN)) return *resets += got < 0, 0;
        it->received += got > 0 ? got : 0;
        long room = window * size - (it->sent - it->received), most = sizeof output / size * size - size;
        if (room > most) room = most;
        long put = send(it->socket, output + it->sent % size, room, MSG_DONTWAIT | MSG_NOSIGNAL);
        it->sent += put > 0 ? put : 0;
        has_moved = got > 0 || put > 0;
        if (rounds == 16) {
            /* Asking again raises a new event, after the others have had their turn. */
            epoll_ctl(poller, EPOLL_CTL_MOD, it->socket, &(struct epoll_event){BOTH_WAYS, {.ptr = it}});
            break;
        }
    }
    return 1;
}

static void flood(long size, long window) {
    struct epoll_event events[MOST_EVENTS];
    int open = count, resets = 0;
    for (long at = 0; at + size <= (long)sizeof output; at += size) put_frame(output + at, size, 0);
    for (int i = 0; i < count; i++) clients[i].socket = dial(0), watch(&clients[i], BOTH_WAYS);
    puts("connected");
    fflush(stdout);
    double start = now(), warm_at = 0;
    while (open > 0 && now() < start + seconds) {
        for (int i = 0, ready = epoll_wait(poller, events, MOST_EVENTS, 1); i < ready; i++) {
            struct client *it = events[i].data.ptr;
            if (!exchange(it, size, window, &resets)) close(it->socket), open--;
        }
        if (!warm_at && now() > start + WARM_UP) {
            warm_at = now();
            for (int i = 0; i < count; i++) clients[i].received_in_warm_up = clients[i].received;
        }
    }
    long all = 0, warm = 0, least = -1, most = 0;
    for (int i = 0; i < count; i++) {
        long own = clients[i].received - clients[i].received_in_warm_up;
        all += clients[i].received, warm += own;
        if (least < 0 || own < least) least = own;
        if (own > most) most = own;
    }
    printf("replies=%ld bytes_per_second=%.0f least=%ld most=%ld resets=%d open=%d\n", all / size,
           warm / (now() - warm_at), least, most, resets, open);
}

static void subscribe(int slow) {
    struct epoll_event events[MOST_EVENTS];
    long news = seconds * NEWS_PER_SECOND, published = 0, wanted = news * (count - slow), wrong = 0;
    double *published_at = calloc(news, sizeof *published_at);
    latencies = calloc(wanted, sizeof *latencies);
    for (int i = 0; i < count; i++) {
        int is_slow = slow && i % (count / slow) == 0;
        clients[i].socket = dial(is_slow ? 4096 : 0);
        if (!is_slow) watch(&clients[i], EPOLLIN);
    }
    /* The server accepts in order, so everyone has subscribed when it hears from this one. */
    int publisher = dial(0);
    double start = now() + 0.3;
    while (samples < wanted && now() < start + seconds + 3) {
        if (published < news && now() >= start + (double)published / NEWS_PER_SECOND) {
            put_frame(output, NEWS_SIZE, published);
            published_at[published++] = now();
            MUST(send(publisher, output, NEWS_SIZE, 0) == NEWS_SIZE);
        }
        for (int i = 0, ready = epoll_wait(poller, events, MOST_EVENTS, 1); i < ready; i++) {
            struct client *it = events[i].data.ptr;
            long before = it->received, got = recv(it->socket, input, sizeof input, 0);
            if (got <= 0) close(it->socket);
            it->received += got > 0 ? got : 0;
            for (long number = before / NEWS_SIZE; number < it->received / NEWS_SIZE; number++) {
                MUST(number < published);
                wrong += input[(number + 1) * NEWS_SIZE - 1 - before] != (unsigned char)number;
                latencies[samples++] = now() - published_at[number];
            }
        }
    }
    printf("missed=%ld ", wanted - samples + wrong);
    print_latencies();
}

int main(int argc, char **argv) {
    if (argc < 5) return fputs("the usage is at the top of load.c\n", stderr), 2;
    port = atoi(argv[2]), seconds = atof(argv[3]), count = atoi(argv[4]);
    clients = calloc(count, sizeof *clients);
    poller = epoll_create1(0);
    if (strcmp(argv[1], "flood") == 0 && argc == 7) {
        flood(atol(argv[5]), atol(argv[6]));
    } else if (strcmp(argv[1], "subscribe") == 0 && argc == 6) {
        subscribe(atoi(argv[5]));
    } else {
        ping();
    }
}
