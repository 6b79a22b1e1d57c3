/* Ferrule as a guest in a process: threads, signals, output and fork. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

static void only_an_engine_has_threads_and_none_has_signal_handlers(void) {
    ferrule_buffer buffer;
    OK(ferrule_buffer_from_bytes(BYTES("x"), &buffer));
    OK(ferrule_buffer_release(buffer));
    CHECK(thread_count() == 1);
    start_server(&ECHO);
    CHECK(thread_count() == 4); /* This one, two loops and the watchdog. */
    int signals[] = {SIGPIPE, SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGCHLD};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action;
        CHECK(sigaction(signals[i], NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    stop_server();
    EVENTUALLY(thread_count() == 1);
}

/* The loop runs on this thread, where no mask hides the signal. */
static void writing_to_a_closed_peer_raises_no_sigpipe(void) {
    static const char block[20000];
    ferrule_engine_options options;
    ferrule_connection_options half_open;
    ferrule_promise closed;
    ferrule_outcome outcome;
    signal(SIGPIPE, SIG_DFL);
    OK(ferrule_engine_defaults(&options, sizeof options));
    OK(ferrule_connection_defaults(&half_open, sizeof half_open));
    options.on_caller_thread = half_open.allow_half_open = true;
    OK(ferrule_engine_start(&options, &engine));
    OK(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, &half_open, add_one, (void *)&PUBLISH, NULL,
                             &listener));
    OK(ferrule_listener_address(listener, &bound));
    int before = opened;
    close(dial(bound.port));
    while (opened == before) OK(ferrule_engine_turn(engine, PATIENCE_MS, NULL));
    OK(ferrule_channel_closed(newest, &closed));
    while (ferrule_promise_result(closed, &outcome) == FERRULE_PENDING) {
        /* The first send draws a reset, and the next finds it before the loop has polled. */
        for (int i = 0; i < 4; i++) {
            ferrule_channel_write(newest, block, sizeof block);
            ferrule_channel_flush(newest);
        }
        OK(ferrule_engine_turn(engine, 10, NULL));
    }
    CHECK(outcome.close_reason.kind == FERRULE_CLOSE_IO);
    OK(ferrule_promise_release(closed));
    stop_server();
}

static void a_signal_blocked_after_the_start_reaches_sigwait(void) {
    sigset_t wanted;
    int got;
    start_server(&ECHO);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGTERM);
    close(dial_server());
    CHECK(sigwait(&wanted, &got) == 0 && got == SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    stop_server();
}

static void refuse(ferrule_ctx *ctx, void *state) {
    (void)state;
    ferrule_ctx_fail(ctx, FERRULE_ERROR_HANDLER, "not\ntoday");
}

static void count_refusal(ferrule_log_level level, const char *line, void *lines) {
    CHECK(level == FERRULE_LOG_ERROR);
    CONTAINS(line, "not\\ntoday");
    count(lines);
}

/* Makes a channel fail, and returns how many bytes reached `descriptor` meanwhile. */
static long output_of_a_failure(int descriptor) {
    const ferrule_handler refuser = {.size = sizeof refuser, .on_open = refuse};
    FILE *capture = tmpfile();
    int original = dup(descriptor);
    dup2(fileno(capture), descriptor);
    start_server(&refuser);
    expect_end_and_close(dial(bound.port));
    stop_server();
    long written = lseek(descriptor, 0, SEEK_CUR);
    dup2(original, descriptor);
    close(original), fclose(capture);
    return written;
}

static void the_log_goes_to_the_callback_or_else_to_stderr(void) {
    int calls = 0;
    OK(ferrule_log_set_callback(FERRULE_LOG_WARNING, count_refusal, &calls, count));
    CHECK(output_of_a_failure(STDERR_FILENO) == 0 && calls == 1);
    OK(ferrule_log_reset());
    CHECK(calls == 2);
    CHECK(output_of_a_failure(STDERR_FILENO) > 0 && output_of_a_failure(STDOUT_FILENO) == 0);
}

/* The child answers through a pipe, since valgrind replaces the exit status of one that "leaks". */
static void in_a_child(void (*body)(void)) {
    int verdict[2], status;
    char byte;
    CHECK(pipe(verdict) == 0);
    pid_t child = fork();
    if (child == 0) {
        body();
        CHECK(write(verdict[1], "y", 1) == 1);
        exit(0);
    }
    close(verdict[1]);
    CHECK(read(verdict[0], &byte, 1) == 1);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    close(verdict[0]);
}

static ferrule_buffer inherited;

static void use_what_was_inherited(void) {
    FAILS(FORKED, ferrule_channel_write(newest, BYTES("child")));
    FAILS(FORKED, ferrule_channel_close(newest));
    FAILS(FORKED, ferrule_buffer_release(inherited));
    FAILS(FORKED, ferrule_listener_close(listener, NULL));
    FAILS(FORKED, ferrule_engine_stop(engine));
    FAILS(FORKED, ferrule_engine_free(engine));
    ERROR_SAYS("fork");
}

static void run_a_new_engine(void) {
    ferrule_channel parents = newest;
    start_server(&ECHO);
    int peer = dial_server();
    FAILS(FORKED, ferrule_channel_write(parents, BYTES("wrong")));
    PUT(peer, "child");
    GET(peer, "child");
    close(peer);
    stop_server();
}

static void just_exit(void) {}

static void a_child_leaves_the_parents_connections_alone(void) {
    void (*children[])(void) = {use_what_was_inherited, run_a_new_engine, just_exit};
    start_server(&ECHO);
    OK(ferrule_buffer_from_bytes(BYTES("parent"), &inherited));
    int peer = dial_server();
    for (int i = 0; i < 3; i++) {
        in_a_child(children[i]);
        PUT(peer, "parent");
        GET(peer, "parent");
    }
    close(peer), close(dial_server());
    OK(ferrule_buffer_release(inherited));
    stop_server();
}

static void a_childs_copy_of_a_socket_does_not_keep_it_open(void) {
    int lifeline[2];
    char byte;
    start_server(&ECHO);
    int peer = dial_server();
    CHECK(pipe(lifeline) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(lifeline[1]), close(peer);
        _exit(read(lifeline[0], &byte, 1));
    }
    OK(ferrule_channel_close(newest));
    expect_end_and_close(peer);
    EVENTUALLY(engine_stats().open_channels == 0);
    stop_server();
    close(lifeline[0]), close(lifeline[1]);
    CHECK(waitpid(child, NULL, 0) == child);
}

int main(void) {
    RUN(only_an_engine_has_threads_and_none_has_signal_handlers);
    RUN(writing_to_a_closed_peer_raises_no_sigpipe);
    RUN(a_signal_blocked_after_the_start_reaches_sigwait);
    RUN(the_log_goes_to_the_callback_or_else_to_stderr);
    RUN(a_child_leaves_the_parents_connections_alone);
    RUN(a_childs_copy_of_a_socket_does_not_keep_it_open);
}
