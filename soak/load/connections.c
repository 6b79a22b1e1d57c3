/* The clients' sockets. */
#include "client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

int poller;

static struct in_addr server;
static int source;
static const int *ports;

void aim_at(const char *host, int new_source, const int new_ports[3]) {
    MUST(inet_pton(AF_INET, host, &server) == 1);
    source = new_source, ports = new_ports;
}

static void set_option(const struct client *it, int level, int name, int value) {
    MUST(setsockopt(it->socket, level, name, &value, sizeof value) == 0);
}

/* From 127.SOURCE.ROLE.x, so that ports never run out, and a server's report tells whom it has cut. */
static void bind_source(const struct client *it) {
    uint32_t address = 127u << 24 | source << 16 | it->role << 8 | (1 + it->id % 250);
    struct sockaddr_in from = {.sin_family = AF_INET, .sin_addr = {htonl(address)}};
    set_option(it, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    MUST(bind(it->socket, (struct sockaddr *)&from, sizeof from) == 0);
}

void dial(struct client *it) {
    static uint32_t dialled;
    *it = (struct client){.socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0),
                          .id = ((uint32_t)source << 24) + ++dialled,
                          .role = it->role,
                          .is_awaited = it->is_awaited};
    MUST(it->socket >= 0);
    counts.unpinged++;
    set_option(it, IPPROTO_TCP, TCP_NODELAY, 1);
    if (it->role == SLOW) {
        set_option(it, SOL_SOCKET, SO_RCVBUF, 8 << 10);
        set_option(it, SOL_SOCKET, SO_SNDBUF, 32 << 10);
    }
    if (source) bind_source(it);
    int port = ports[it->role == WORK ? 1 + it->id % 2 : 0];
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = server};
    MUST(connect(it->socket, (struct sockaddr *)&to, sizeof to) == 0 || errno == EINPROGRESS);
    struct epoll_event interest = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = it}};
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, it->socket, &interest) == 0);
    send_ping(it);
}

void hang_up(struct client *it, bool with_reset) {
    if (it->socket < 0) return;
    struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    if (with_reset) MUST(setsockopt(it->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
    close(it->socket);
    counts.unanswered -= it->wanted - it->expected;
    counts.unpinged -= !it->is_pinged;
    it->socket = -1, it->is_greeted = false;
}

static void dial_again(struct client *it) {
    counts.awaited += !it->is_awaited;
    it->is_awaited = true;
    hang_up(it, false);
    dial(it);
}

/* Reads up to `most` bytes. A short read has emptied the socket, unless the stream's end is waiting too. */
void receive(struct client *it, size_t most, bool to_the_end) {
    static unsigned char input[256 << 10];
    while (most > 0) {
        size_t room = most < sizeof input ? most : sizeof input;
        ssize_t got = recv(it->socket, input, room, 0);
        if (got < 0 && errno == EAGAIN) return;
        if (got <= 0) check_end(it, got ? errno : 0);
        if (got <= 0 || !check_input(it, input, got)) {
            dial_again(it);
            return;
        }
        most = (size_t)got < room && !to_the_end ? 0 : most - got;
    }
}
