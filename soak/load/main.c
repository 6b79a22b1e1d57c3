/* A crowd of clients, each with a role.
 *   load HOST SOURCE ECHO_PORT ORDERED_PORT PARALLEL_PORT ORDINARY SLOW LARGE BREAKER WORK MUTE
 * SOURCE numbers the process on loopback, and is 0 elsewhere. Each line on stdin is a command, and is answered
 * with the counts as a line of JSON:
 *   connect     drop every connection, half of them by a reset, and connect again at once
 *   close       drop them
 *   rate N      ordinary clients send N requests a second in all
 *   mix 0|1     whether the other roles are played
 *   report      only answer */
#include "client.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 256, MEAN_BURST = 4, SLOW_READ = 4 << 10, WORK_WINDOW = 24 };

/* Of about 16 KiB each. One slow reader in ten asks for enough to pass the server's pause mark. */
enum { SLOW_WINDOW = 16, SLOWEST_WINDOW = 96 };

/* The clients of one role, which take turns to act at a steady rate. */
static struct troop {
    struct client *clients;
    long size, turns;
    double turns_per_second;
    uint32_t started_at;
} troops[ROLES];

static struct client *clients;
static long client_count;
static bool is_mixed;

static void request(struct client *it, long count, uint32_t due_at) {
    if (count <= 0) return;
    /* A head that has partly left must not change. */
    if (it->sent == it->wanted) it->due_at = due_at;
    it->wanted += count, counts.unanswered += count;
    send_due(it);
}

static void fill_window(struct client *it, long window, uint32_t due_at) {
    request(it, window - (long)(it->wanted - it->expected), due_at);
}

static void send_burst(struct client *it, uint32_t due_at) {
    request(it, 1 + scramble(it->id, due_at) % (2 * MEAN_BURST - 1), due_at);
}

static void read_a_little(struct client *it, uint32_t due_at) {
    fill_window(it, it->id % 10 ? SLOW_WINDOW : SLOWEST_WINDOW, due_at);
    receive(it, SLOW_READ, false);
}

static void send_large_frame(struct client *it, uint32_t due_at) {
    fill_window(it, 1, due_at);
}

/* The server holds the unfinished frame for one turn. */
static void break_off(struct client *it, uint32_t due_at) {
    if (it->is_in_mid_frame) {
        counts.reset++;
        hang_up(it, true);
        dial(it);
    } else {
        request(it, 1, due_at);
        send_part_of_a_frame(it);
    }
}

static void queue_work(struct client *it, uint32_t due_at) {
    fill_window(it, WORK_WINDOW, due_at);
}

static const struct {
    void (*act)(struct client *it, uint32_t due_at);
    double times_per_second;
} PARTS[ROLES] = {
    [ORDINARY] = {send_burst, 0}, [SLOW] = {read_a_little, 4}, [LARGE] = {send_large_frame, 1},
    [BREAKER] = {break_off, 1},   [WORK] = {queue_work, 2},
};

static void set_pace(struct troop *it, double turns_per_second) {
    it->turns_per_second = it->size ? turns_per_second : 0;
    it->started_at = micros(), it->turns = 0;
}

/* A turn counts from when it was due, so latencies include this process's own delays. */
static bool take_turns(enum role role) {
    struct troop *it = &troops[role];
    if (!it->turns_per_second) return false;
    long due = (uint32_t)(micros() - it->started_at) / 1e6 * it->turns_per_second;
    for (int share = MOST_EVENTS; it->turns < due && share > 0; it->turns++, share--) {
        long index = role == ORDINARY ? scramble(it->started_at, it->turns) : it->turns;
        struct client *client = &it->clients[index % it->size];
        uint32_t due_at = it->started_at + (uint32_t)((it->turns + 1) * 1e6 / it->turns_per_second);
        if (client->is_greeted) PARTS[role].act(client, due_at);
    }
    return true;
}

static void serve(struct client *it, uint32_t events) {
    bool dawdles = is_mixed && it->role == SLOW && it->is_greeted;
    if (events & ~EPOLLOUT && !dawdles) receive(it, SIZE_MAX, events & ~(EPOLLIN | EPOLLOUT));
    send_due(it);
}

static void mix(bool is_on) {
    is_mixed = is_on;
    for (enum role role = SLOW; role < ROLES; role++)
        set_pace(&troops[role], is_on * PARTS[role].times_per_second * troops[role].size);
    for (struct client *it = clients; it < clients + client_count && !is_on; it++) {
        if (it->is_greeted && it->role == SLOW) serve(it, EPOLLIN | EPOLLRDHUP);
        if (it->is_greeted && it->is_in_mid_frame) break_off(it, 0);
    }
}

static void drop_all(bool is_coming_back) {
    for (struct client *it = clients; it < clients + client_count; it++) {
        hang_up(it, it->id % 2);
        it->is_awaited = is_coming_back;
    }
    counts.awaited = is_coming_back * client_count;
    for (long i = 0; i < counts.awaited; i++) dial(&clients[i]);
}

/* The driver waits for each answer, so one read is one line. */
static void obey(void) {
    char line[64] = "";
    long value;
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0) exit(0);
    if (strcmp(line, "connect\n") == 0) drop_all(true);
    if (strcmp(line, "close\n") == 0) drop_all(false);
    if (sscanf(line, "rate %ld", &value) == 1) set_pace(&troops[ORDINARY], (double)value / MEAN_BURST);
    if (sscanf(line, "mix %ld", &value) == 1) mix(value);
#define PRINT(name) printf("\"" #name "\":%ld,", counts.name);
    printf("{");
    COUNTS(PRINT)
    printf("\"latencies\":[");
    print_latencies();
    puts("]}");
    fflush(stdout);
}

static void enlist(char **sizes) {
    for (enum role role = 0; role < ROLES; role++) client_count += troops[role].size = atol(sizes[role]);
    struct client *next = clients = calloc(client_count, sizeof *clients);
    for (enum role role = 0; role < ROLES; role++) {
        troops[role].clients = next;
        for (long i = 0; i < troops[role].size; i++) *next++ = (struct client){.socket = -1, .role = role};
    }
}

int main(int argc, char **argv) {
    if (argc != 6 + ROLES) return fputs("the usage is at the top of main.c\n", stderr), 2;
    int ports[] = {atoi(argv[3]), atoi(argv[4]), atoi(argv[5])};
    aim_at(argv[1], atoi(argv[2]), ports);
    enlist(argv + 6);
    make_bodies();
    poller = epoll_create1(0);
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN, {.ptr = NULL}}) == 0);
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        bool is_acting = false, has_command = false;
        for (enum role role = 0; role < ROLES; role++) is_acting |= take_turns(role);
        for (int i = 0, ready = epoll_wait(poller, events, MOST_EVENTS, is_acting ? 1 : -1); i < ready; i++) {
            if (events[i].data.ptr) serve(events[i].data.ptr, events[i].events);
            has_command |= !events[i].data.ptr;
        }
        /* Last, since it may close sockets that have an event in the list. */
        if (has_command) obey();
    }
}
