/* The floor: an epoll loop that frames by hand, with no handlers, no limits and blocking sends.
 * It shows the kernel's share of a workload. Usage: bare SCENARIO */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "../settings.h"

enum { READ_SIZE = 1 << 18, MAX_MESSAGE = 1 << 20, MAX_SOCKETS = 1 << 16, DATAGRAMS = 32 };

typedef struct {
    char *unfinished; /* a message that needs more reads */
    size_t len;
    int target; /* where its replies go */
} connection;

static connection connections[MAX_SOCKETS];
static char input[READ_SIZE], output[READ_SIZE + MAX_MESSAGE], *output_end;
static size_t size;
static int poller, file;

static void put(const void *data, size_t len) {
    output_end = mempcpy(output_end, data, len);
}

/* Each of these answers the whole messages from `at` on, and returns where they end. */
static char *frames(char *at, char *end) {
    for (uint32_t len; end - at >= 4; at += 4 + len) {
        memcpy(&len, at, 4);
        if ((len = ntohl(len)) > end - at - 4) break;
        put("\0\0\0\10", 4);
        put(at + 4, 8);
    }
    return at;
}

static char *lines(char *at, char *end) {
    for (char *stop; (stop = memchr(at, '\n', end - at)); at = stop + 1) {
        put(at, stop - at - (stop > at && stop[-1] == '\r'));
        put("\n", 1);
    }
    return at;
}

static char *delimited(char *at, char *end) {
    for (char *stop; (stop = memchr(at, 0, end - at)); at = stop + 1) put(at, stop + 1 - at);
    return at;
}

static char *fixed(char *at, char *end) {
    for (; (size_t)(end - at) >= size; at += size) put(at, size);
    return at;
}

static char *(*answer)(char *at, char *end);

static void answer_messages(connection *it, size_t len) {
    char *start = input;
    if (it->len) {
        memcpy(it->unfinished + it->len, input, len);
        start = it->unfinished, len += it->len;
    }
    output_end = output;
    char *rest = answer(start, start + len);
    if (output_end > output) send(it->target, output, output_end - output, 0);
    it->len = start + len - rest;
    if (it->len && !it->unfinished) it->unfinished = malloc(MAX_MESSAGE + READ_SIZE);
    if (it->len && rest != it->unfinished) memmove(it->unfinished, rest, it->len);
}

static void pass_on(connection *it, size_t len) {
    send(it->target, input, len, 0);
}

static void send_files(connection *it, size_t len) {
    for (size_t requests = len / 8; requests; requests--) {
        send(it->target, &(uint32_t){htonl(size)}, 4, MSG_MORE);
        sendfile(it->target, file, &(off_t){0}, size);
    }
}

static void watch(int socket, int target) {
    connections[socket].target = target;
    epoll_ctl(poller, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN, .data.fd = socket});
}

/* Binds to a free port if `port` is 0, and otherwise connects. */
static int open_socket(int type, int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    struct sockaddr *any = (struct sockaddr *)&address;
    int opened = socket(AF_INET, type, 0);
    setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (port ? connect(opened, any, sizeof address) : bind(opened, any, sizeof address)) fail("no socket");
    if (port) return opened;
    listen(opened, SOMAXCONN);
    getsockname(opened, any, &(socklen_t){sizeof address});
    announce(ntohs(address.sin_port));
    return opened;
}

static void echo_datagrams(void) {
    static char contents[DATAGRAMS][1 << 16];
    struct sockaddr_in peers[DATAGRAMS];
    struct iovec parts[DATAGRAMS];
    struct mmsghdr all[DATAGRAMS];
    for (int socket = open_socket(SOCK_DGRAM, 0), count = DATAGRAMS;;) {
        for (int at = 0; at < count; at++) {
            parts[at] = (struct iovec){contents[at], sizeof *contents};
            all[at].msg_hdr = (struct msghdr){&peers[at], sizeof *peers, &parts[at], 1, NULL, 0, 0};
        }
        count = recvmmsg(socket, all, DATAGRAMS, MSG_WAITFORONE, NULL);
        for (int at = 0; at < count; at++) parts[at].iov_len = all[at].msg_len;
        sendmmsg(socket, all, count, 0);
    }
}

static void serve(void (*on_input)(connection *it, size_t len), int upstream_port) {
    int listener = open_socket(SOCK_STREAM, 0);
    watch(listener, -1);
    for (struct epoll_event events[512];;) {
        int ready = epoll_wait(poller, events, sizeof events / sizeof *events, -1);
        for (int index = 0; index < ready; index++) {
            int socket = events[index].data.fd;
            ssize_t len;
            if (socket == listener) {
                int client = accept(listener, NULL, NULL);
                int target = upstream_port ? open_socket(SOCK_STREAM, upstream_port) : client;
                watch(client, target);
                if (upstream_port) watch(target, client);
            } else if ((len = recv(socket, input, sizeof input, 0)) > 0) {
                on_input(&connections[socket], len);
            } else {
                connections[socket].len = 0;
                close(socket);
            }
        }
    }
}

int main(int argc, char **argv) {
    const char *scenario = argv[argc - 1];
    signal(SIGPIPE, SIG_IGN);
    size = number("BENCH_SIZE");
    poller = epoll_create1(0);
    file = open(setting("BENCH_FILE"), O_RDONLY);
    if (strcmp(scenario, "frames") == 0) answer = frames;
    if (strcmp(scenario, "lines") == 0) answer = lines;
    if (strcmp(scenario, "delimiter") == 0) answer = delimited;
    if (strcmp(scenario, "fixed") == 0) answer = fixed;
    if (answer) serve(answer_messages, 0);
    if (strcmp(scenario, "echo") == 0) serve(pass_on, 0);
    if (strcmp(scenario, "proxy") == 0) serve(pass_on, number("BENCH_UPSTREAM"));
    if (strcmp(scenario, "file") == 0) serve(send_files, 0);
    if (strcmp(scenario, "udp") == 0) echo_datagrams();
    fail("no such scenario");
}
