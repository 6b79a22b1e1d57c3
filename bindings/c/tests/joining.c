/* Two joined channels, and the proxy example. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

/* The reset may come before connect() has returned. */
static void expect_reset(uint16_t port) {
    char byte;
    int peer = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in to = loopback(port);
    CHECK(connect(peer, (struct sockaddr *)&to, sizeof to) == -1 || recv(peer, &byte, 1, 0) == -1);
    CHECK(errno == ECONNRESET);
    close(peer);
}

static void exchange_and_end(int first, int second) {
    PUT(first, "request");
    shutdown(first, SHUT_WR);
    GET(second, "request");
    char byte;
    CHECK(recv(second, &byte, 1, 0) == 0);
    PUT(second, "reply");
    close(second);
    GET(first, "reply");
    expect_end_and_close(first);
}

static void joins_two_accepted_channels(void) {
    start_engine(2);
    listen_with(add_one, &PUBLISH);
    int first = dial_server();
    ferrule_channel near = newest;
    int second = dial_server();
    ferrule_channel far = newest;

    FAILS(INVALID_ARGUMENT, ferrule_channel_join(near, near));
    FAILS(INVALID_HANDLE, ferrule_channel_join(near, (ferrule_channel){0}));
    OK(ferrule_channel_join(near, far));
    FAILS(INVALID_ARGUMENT, ferrule_channel_join(far, near));
    ERROR_SAYS("joined already");

    exchange_and_end(first, second);
    EVENTUALLY(engine_stats().open_channels == 0);
    FAILS(CLOSED, ferrule_channel_join(near, far));
    stop_server();
}

static void the_example_relays_and_resets_when_its_target_is_gone(void) {
    uint16_t port;
    char target[32], line[200];
    int output[2], status;
    CHECK(pipe(output) == 0);
    int origin = plain_listener(&port);
    snprintf(target, sizeof target, "127.0.0.1:%d", port);
    pid_t proxy = fork();
    if (proxy == 0) {
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the proxy if the test dies first */
        execl("build/examples/c/proxy", "proxy", "0", target, (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    CHECK(fgets(line, sizeof line, lines) && sscanf(line, "listening on 127.0.0.1:%hu", &port) == 1);

    int client = dial(port);
    exchange_and_end(client, accept(origin, NULL, NULL));

    shutdown(origin, SHUT_RDWR);
    expect_reset(port);
    CHECK(fgets(line, sizeof line, lines));
    CONTAINS(line, "refused");

    kill(proxy, SIGTERM);
    CHECK(waitpid(proxy, &status, 0) == proxy && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    fclose(lines);
    close(origin);
}

int main(void) {
    RUN(joins_two_accepted_channels);
    RUN(the_example_relays_and_resets_when_its_target_is_gone);
}
