/* Load for a TCP proxy or a UDP echo server, on loopback. It starts the server on core 0, runs on core 1,
 * checks what comes back, and prints the server's CPU nanoseconds per message.
 *
 * Usage: relay_load tcp|udp PEERS DEPTH SIZE COMMAND...
 * Each peer sends DEPTH messages of SIZE bytes and waits for them all, again and again. The command gets the
 * port 0 as a further argument, and for tcp also the address to relay to, where this program echoes. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PEERS = 256, MOST_DEPTH = 256, LARGEST_ROUND = 1 << 20 };
static const double WARM_UP_SECONDS = 0.15, SECONDS = 0.6;

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* A socket, and how far it is with the bytes of this round. */
static struct end {
    int socket, is_origin;
    size_t to_send, received;
} ends[2 * MOST_PEERS];

static size_t peers, depth, size, rounds;
static char pattern[LARGEST_ROUND], input[LARGEST_ROUND];

static double seconds(clockid_t clock) {
    struct timespec time;
    MUST(clock_gettime(clock, &time) == 0);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void pin(int core) {
    cpu_set_t set = {0};
    CPU_SET(core, &set);
    MUST(sched_setaffinity(0, sizeof set, &set) == 0);
}

static pid_t start_server(char **command, unsigned short *port) {
    int output[2];
    MUST(pipe(output) == 0);
    pid_t server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pin(0);
        dup2(output[1], STDOUT_FILENO);
        MUST(execvp(command[0], command) == 0);
    }
    close(output[1]);
    MUST(fscanf(fdopen(output[0], "r"), "listening on 127.0.0.1:%hu", port) == 1);
    return server;
}

static void send_stream(struct end *end) {
    ssize_t sent = send(end->socket, pattern + depth * size - end->to_send, end->to_send, MSG_DONTWAIT);
    MUST(sent > 0 || errno == EAGAIN);
    if (sent > 0) end->to_send -= sent;
}

static void send_datagrams(struct end *end) {
    static struct mmsghdr headers[MOST_DEPTH];
    struct iovec bytes = {pattern, size};
    for (size_t i = 0; i < depth; i++) headers[i].msg_hdr = (struct msghdr){.msg_iov = &bytes, .msg_iovlen = 1};
    MUST(sendmmsg(end->socket, headers, depth, 0) == (int)depth);
    end->to_send = 0;
}

/* Takes what has come. Once a round is whole, an origin answers it and a client starts the next. */
static void receive(struct end *end, int is_udp) {
    for (ssize_t got; (got = recv(end->socket, input, sizeof input, MSG_DONTWAIT)) >= 0;) {
        size_t offset = is_udp ? 0 : end->received, sample = got < 64 ? got : 64;
        MUST(got > 0 && (!is_udp || (size_t)got == size) && memcmp(input, pattern + offset, sample) == 0);
        if ((end->received += got) == depth * size) {
            end->received = 0, end->to_send = depth * size;
            rounds += !end->is_origin;
            return;
        }
    }
}

static void run(int poller, int is_udp, double duration) {
    struct epoll_event events[2 * MOST_PEERS];
    for (double until = seconds(CLOCK_MONOTONIC) + duration; seconds(CLOCK_MONOTONIC) < until;) {
        int count = epoll_wait(poller, events, 2 * MOST_PEERS, 2000);
        errno = ETIMEDOUT; /* a datagram was lost, or the server has stalled */
        MUST(count > 0);
        for (int i = 0; i < count; i++) {
            struct end *end = events[i].data.ptr;
            if (events[i].events & EPOLLIN) receive(end, is_udp);
            if (end->to_send) (is_udp ? send_datagrams : send_stream)(end);
        }
    }
}

int main(int argc, char **argv) {
    MUST(argc >= 6);
    int is_udp = strcmp(argv[1], "udp") == 0;
    peers = atoi(argv[2]), depth = atoi(argv[3]), size = atoi(argv[4]);
    MUST(peers <= MOST_PEERS && depth <= MOST_DEPTH && depth * size <= LARGEST_ROUND);
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = i % 251;

    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int origin = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), poller = epoll_create1(EPOLL_CLOEXEC);
    MUST(bind(origin, (struct sockaddr *)&at, sizeof at) == 0 && listen(origin, MOST_PEERS) == 0);
    MUST(getsockname(origin, (struct sockaddr *)&at, &(socklen_t){sizeof at}) == 0);
    char target[32], **command = memcpy(calloc(argc, sizeof *argv), argv + 5, (argc - 5) * sizeof *argv);
    snprintf(target, sizeof target, "127.0.0.1:%d", ntohs(at.sin_port));
    command[argc - 5] = "0", command[argc - 4] = is_udp ? NULL : target;

    unsigned short port;
    pid_t server = start_server(command, &port);
    pin(1);
    at.sin_port = htons(port);
    for (size_t i = 0; i < (is_udp ? peers : 2 * peers); i++) {
        struct end *end = &ends[i];
        end->is_origin = !is_udp && i % 2;
        end->socket = end->is_origin ? accept(origin, NULL, NULL) : socket(AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
        MUST(end->is_origin || connect(end->socket, (struct sockaddr *)&at, sizeof at) == 0);
        MUST(is_udp || setsockopt(end->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
        end->to_send = end->is_origin ? 0 : depth * size;
        if (is_udp) send_datagrams(end);
        struct epoll_event watch = {is_udp ? EPOLLIN : EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = end}};
        MUST(epoll_ctl(poller, EPOLL_CTL_ADD, end->socket, &watch) == 0);
    }

    clockid_t server_clock;
    MUST(clock_getcpuclockid(server, &server_clock) == 0);
    run(poller, is_udp, WARM_UP_SECONDS);
    double before = seconds(server_clock);
    rounds = 0;
    run(poller, is_udp, SECONDS);
    printf("%.0f\n", (seconds(server_clock) - before) * 1e9 / (rounds * depth));
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
}
