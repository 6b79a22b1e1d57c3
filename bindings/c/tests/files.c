/* Files as payloads. SIGPIPE keeps its default, so raising it would end the test. */
#include <errno.h>
#include <signal.h>

#include "hosted.h"

enum { LARGE = 32 << 20 };

static char path[] = "/tmp/ferrule-\xe9-XXXXXX";
static int descriptor;

static void sends_ranges_in_order_after_their_handles_have_gone(void) {
    ferrule_file whole, part, rest;
    ferrule_promise sent;
    uint64_t len;
    start_server(&ECHO);
    int peer = dial_server();
    OK(ferrule_file_open(path, &whole));
    OK(ferrule_file_part(whole, 2, 3, &part));
    OK(ferrule_file_from_descriptor(descriptor, LARGE - 2, FERRULE_TO_END, &rest));
    OK(ferrule_file_length(whole, &len));
    CHECK(len == LARGE);
    OK(ferrule_channel_write_payload(newest, ferrule_payload_file(part), NULL));
    OK(ferrule_channel_write(newest, BYTES("|")));
    OK(ferrule_channel_write_payload(newest, ferrule_payload_file(rest), &sent));

    FAILS(OUT_OF_BOUNDS, ferrule_file_part(part, 1, 3, &rest));
    FAILS(INVALID_ARGUMENT, ferrule_file_open(NULL, &rest));
    FAILS(INVALID_ARGUMENT, ferrule_file_open("/", &rest));
    FAILS(IO, ferrule_file_from_descriptor(-1, 0, 0, &rest));
    FAILS(IO, ferrule_file_open("/no/such/file", &rest));
    CHECK(ferrule_error_errno(ferrule_last_error()) == ENOENT);
    OK(ferrule_file_release(whole));
    OK(ferrule_file_release(part));
    OK(ferrule_file_release(rest));
    FAILS(INVALID_HANDLE, ferrule_channel_write_payload(newest, ferrule_payload_file(part), NULL));
    GET(peer, "234|\0\0");
    OK(await(sent, NULL));
    close(peer);
    stop_server();
}

/* Like await(), for a loop on this thread too. */
static ferrule_status settle(ferrule_promise promise, ferrule_outcome *outcome) {
    ferrule_engine_options options;
    OK(ferrule_engine_get_options(engine, &options, sizeof options));
    while (options.on_caller_thread && ferrule_promise_result(promise, NULL) == FERRULE_PENDING)
        OK(ferrule_engine_turn(engine, 1, &(bool){0}));
    ferrule_status status =
        options.on_caller_thread ? ferrule_promise_result(promise, outcome)
                                 : ferrule_promise_wait(promise, PATIENCE_MS, outcome);
    OK(ferrule_promise_release(promise));
    return status;
}

/* The peer only stops reading, which raises no event, so sendfile itself meets EPIPE. */
static void send_to_a_closed_peer(void) {
    int pair[2];
    ferrule_file file;
    ferrule_promise opening, sent;
    ferrule_outcome outcome;
    OK(ferrule_file_open(path, &file));
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(shutdown(pair[1], SHUT_RD) == 0);
    OK(ferrule_engine_adopt(engine, pair[0], NULL, add_one, (void *)&ECHO, NULL, &opening));
    OK(settle(opening, &outcome));
    OK(ferrule_channel_write_payload(outcome.channel, ferrule_payload_file(file), &sent));
    FAILS(CLOSED, settle(sent, NULL));
    ERROR_SAYS(strerror(EPIPE));
    OK(ferrule_file_release(file));
    close(pair[0]), close(pair[1]);
}

static bool has_sigpipe(int (*get)(sigset_t *)) {
    sigset_t signals;
    CHECK(get(&signals) == 0);
    return sigismember(&signals, SIGPIPE);
}

static int blocked(sigset_t *signals) {
    return pthread_sigmask(SIG_BLOCK, NULL, signals);
}

static void a_closed_peer_raises_no_signal_on_any_kind_of_loop(void) {
    start_engine(1);
    send_to_a_closed_peer();
    stop_engine();
    start_hosted(0);
    send_to_a_closed_peer();
    CHECK(!has_sigpipe(sigpending) && !has_sigpipe(blocked));
    stop_engine();
}

static void a_signal_that_the_host_has_pending_stays_so(void) {
    sigset_t only_pipe;
    int taken;
    sigemptyset(&only_pipe);
    sigaddset(&only_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only_pipe, NULL);
    raise(SIGPIPE);
    start_hosted(0);
    send_to_a_closed_peer();
    CHECK(has_sigpipe(blocked) && has_sigpipe(sigpending) && sigwait(&only_pipe, &taken) == 0);
    stop_engine();
}

int main(void) {
    signal(SIGPIPE, SIG_DFL);
    descriptor = mkstemp(path);
    CHECK(write(descriptor, BYTES("0123456789")) == 10 && ftruncate(descriptor, LARGE) == 0);
    RUN(sends_ranges_in_order_after_their_handles_have_gone);
    RUN(a_closed_peer_raises_no_signal_on_any_kind_of_loop);
    RUN(a_signal_that_the_host_has_pending_stays_so);
    unlink(path);
}
