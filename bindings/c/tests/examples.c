/* The example programs, run as a user runs them. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

#ifdef CPP_EXAMPLES
#define EXAMPLES "build/examples/cpp/"
#else
#define EXAMPLES "build/examples/c/"
#endif

static pid_t server;
static unsigned short port;
/* What the server prints after its first line. */
static FILE *lines;

static void launch(const char *name) {
    char path[64];
    int output[2];
    snprintf(path, sizeof path, EXAMPLES "%s", name);
    CHECK(pipe(output) == 0);
    server = fork();
    if (server == 0) {
        dup2(output[1], STDOUT_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the server if the test dies first */
        execl(path, path, "0", (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    lines = fdopen(output[0], "r");
    CHECK(fscanf(lines, "listening on 127.0.0.1:%hu", &port) == 1 && fgetc(lines) == '\n');
}

static void stop_with(int signal, int peer) {
    int status;
    kill(server, signal);
    expect_end_and_close(peer);
    CHECK(waitpid(server, &status, 0) == server && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    fclose(lines);
}

#ifndef CPP_EXAMPLES
static void echo_sends_everything_back(void) {
    launch("echo");
    int peer = dial(port);
    PUT(peer, "any\0bytes");
    GET(peer, "any\0bytes");
    stop_with(SIGTERM, peer);
}

static void prefork_select_serves_its_old_port_and_its_new_one(void) {
    unsigned short time_port;
    launch("prefork_select");
    CHECK(fscanf(lines, "telling the time on 127.0.0.1:%hu", &time_port) == 1);
    int peer = -1;
    for (int i = 0; i < 10; i++) {
        int asker = dial(time_port);
        GET(asker, "time ");
        close(asker);
        if (peer >= 0) close(peer);
        peer = dial(port);
        PUT(peer, "one\r\n");
        GET(peer, "one\n");
    }
    stop_with(SIGTERM, peer);
}
#endif

static void frame_ack_answers_with_the_first_eight_bytes(void) {
    launch("frame_ack");
    int peer = dial(port);
    PUT(peer, "\0\0\0\12abcdefghij\0\0\0\0\0\0\0\2hi");
    GET(peer, "\0\0\0\10abcdefgh\0\0\0\0\0\0\0\2hi");
    stop_with(SIGINT, peer);
}

static void line_echo_answers_a_socket_and_the_client(void) {
    char command[100], replies[100] = "";
    launch("line_echo");
    int peer = dial(port);
    PUT(peer, "one\r\n\ntwo\n");
    GET(peer, "one\n\ntwo\n");
    snprintf(command, sizeof command, EXAMPLES "client 127.0.0.1:%d hello world", port);
    FILE *client = popen(command, "r");
    CHECK(fread(replies, 1, sizeof replies - 1, client) > 0 && pclose(client) == 0);
    SAME(replies, "hello\nworld\n");
    stop_with(SIGTERM, peer);
}

int main(void) {
#ifndef CPP_EXAMPLES
    RUN(echo_sends_everything_back);
    RUN(prefork_select_serves_its_old_port_and_its_new_one);
#endif
    RUN(frame_ack_answers_with_the_first_eight_bytes);
    RUN(line_echo_answers_a_socket_and_the_client);
}
