/* HTTP: each call, and who owns what. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"
#include "socketless.h"

#define READS(bytes, literal) CHECK(reads(bytes, literal))

static const char *const DATED[] = {"Date", "now", "Content-Type", "a/b", NULL};

static bool reads(ferrule_bytes bytes, const char *text) {
    return bytes.data && bytes.len == strlen(text) && memcmp(bytes.data, text, bytes.len) == 0;
}

static void note_pair(ferrule_bytes name, ferrule_bytes value, void *user) {
    (void)user;
    note("%.*s=%.*s", (int)name.len, name.data, (int)value.len, value.data);
}

static ferrule_object kept[2];
static int kept_count;

/* Keeps requests, and notes the pieces and the ends of bodies. */
static void keep_request(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    if (ferrule_message_http_request(message)) {
        OK(ferrule_message_retain_object(message, &kept[kept_count++]));
    } else if (ferrule_message_is_http_body_end(message)) {
        note("end");
    } else {
        note_message(ctx, message, state);
    }
}

static const ferrule_handler KEEP = {.size = sizeof KEEP, .name = "keep", .on_message = keep_request};

static const ferrule_http_request *request_at(int index) {
    const ferrule_http_request *request;
    OK(ferrule_object_http_request(kept[index], &request));
    return request;
}

static void open_server(const ferrule_http_server_options *options) {
    OPEN(&KEEP);
    kept_count = 0;
    OK(ferrule_pipeline_add_http_server(pipeline, &(ferrule_place){FERRULE_FIRST, NULL, NULL}, options));
}

static void a_request_can_be_read_after_its_channel_has_gone(void) {
    open_server(NULL);
    RECEIVE("PUT /a%20b?k=v+1&nul=%00 HTTP/1.1\r\nHost: h\r\nCookie: a=1; b=\r\nContent-Length: 2\r\n\r\nhi");
    const ferrule_http_request *request = request_at(0);
    CHECK(ferrule_http_request_channel(request).id == channel.id);
    CHECK(!ferrule_http_request_is_upgrade(request));
    finish();

    READS(ferrule_http_request_method(request), "PUT");
    READS(ferrule_http_request_path(request), "/a b");
    READS(ferrule_http_request_target(request), "/a%20b?k=v+1&nul=%00");
    READS(ferrule_http_request_host(request), "h");
    READS(ferrule_http_request_body(request), "hi");
    READS(ferrule_http_request_header(request, "content-LENGTH"), "2");
    READS(ferrule_http_request_cookie(request, "b"), "");
    CHECK(!ferrule_http_request_header(request, "absent").data);
    CHECK(!ferrule_http_request_cookie(request, "c").data);
    OK(ferrule_http_request_visit_headers(request, note_pair, NULL));
    OK(ferrule_http_request_visit_query(request, note_pair, NULL));
    NOTED("Host=h Cookie=a=1; b= Content-Length=2 k=v 1 nul=");

    char text[4];
    size_t needed;
    OK(ferrule_http_request_query(request, "k", text, sizeof text, NULL));
    SAME(text, "v 1");
    FAILS(CAPACITY, ferrule_http_request_query(request, "k", text, 2, &needed));
    CHECK(needed == 4);
    FAILS(NOT_FOUND, ferrule_http_request_query(request, "absent", text, sizeof text, NULL));
    FAILS(PROTOCOL, ferrule_http_request_query(request, "nul", text, sizeof text, NULL));
    FAILS(CLOSED, ferrule_http_respond(NULL, request, 200, NULL, NULL, PAYLOAD("")));
    OK(ferrule_object_release(kept[0]));
    FAILS(INVALID_HANDLE, ferrule_object_http_request(kept[0], &request));
}

static void null_gives_nothing_or_an_error(void) {
    CHECK(!ferrule_message_http_request(NULL) && !ferrule_message_is_http_body_end(NULL));
    CHECK(!ferrule_http_request_path(NULL).data && !ferrule_http_request_header(NULL, NULL).data);
    CHECK(!ferrule_http_is_writable(NULL) && ferrule_http_response_status(NULL) == 0);
    FAILS(INVALID_ARGUMENT, ferrule_http_respond(NULL, NULL, 200, NULL, NULL, PAYLOAD("")));
    FAILS(INVALID_ARGUMENT, ferrule_http_finish(NULL));
    FAILS(INVALID_ARGUMENT, ferrule_http_response_visit_headers(NULL, note_pair, NULL));
}

static void responses_are_checked_streamed_and_ordered(void) {
    ferrule_http_server_options options;
    OK(ferrule_http_server_defaults(&options, sizeof options));
    CHECK(options.head_timeout == 10000 && options.max_body == 16 << 20);
    options.stream_bodies = true;
    open_server(&options);
    RECEIVE("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nhiGET / HTTP/1.1\r\nHost: h\r\n\r\n");
    NOTED("[hi] end end");
    const ferrule_http_request *first = request_at(0), *second = request_at(1);
    FAILS(INVALID_ARGUMENT, ferrule_http_start(first, 200, NULL, (const char *[]){"A", "b\r\nC: d", NULL}));
    FAILS(INVALID_ARGUMENT, ferrule_http_start(first, 200, NULL, (const char *[]){"A", NULL}));
    FAILS(INVALID_ARGUMENT, ferrule_http_start(first, 65736, NULL, NULL));

    ferrule_promise room;
    OK(ferrule_http_start(second, 200, NULL, DATED));
    CHECK(ferrule_http_is_answered(second) && !ferrule_http_is_answered(first));
    OK(ferrule_http_write(second, PAYLOAD("a")));
    OK(ferrule_http_writable(second, &room));
    CHECK(!ferrule_http_is_writable(second) && ferrule_promise_result(room, NULL) == FERRULE_PENDING);
    OK(ferrule_http_respond(NULL, first, 201, "Made", DATED, PAYLOAD("x")));
    OK(ferrule_http_send(second, PAYLOAD("b"), FERRULE_FOREVER));
    OK(ferrule_http_finish(second));
    SENT("HTTP/1.1 201 Made\r\nDate: now\r\nContent-Type: a/b\r\nContent-Length: 1\r\n\r\nx"
         "HTTP/1.1 200 OK\r\nDate: now\r\nContent-Type: a/b\r\nTransfer-Encoding: chunked\r\n\r\n"
         "1\r\na\r\n1\r\nb\r\n0\r\n\r\n");
    OK(await(room, NULL));
    while (kept_count) OK(ferrule_object_release(kept[--kept_count]));
    finish();
}

static ferrule_status speak_lines(ferrule_pipeline to, void *user) {
    (void)user;
    return ferrule_pipeline_add_lines(to, &(ferrule_place){FERRULE_BEFORE, "keep", NULL}, NULL);
}

static void an_upgrade_hands_its_bytes_over(void) {
    open_server(NULL);
    RECEIVE("GET / HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: lines\r\n\r\nhi\n");
    const char *const headers[] = {"Upgrade", "lines", NULL};
    OK(ferrule_http_switch_protocols(request_at(0), headers, speak_lines, NULL));
    OK(ferrule_object_release(kept[0]));
    SENT("HTTP/1.1 101 Switching Protocols\r\nUpgrade: lines\r\nConnection: Upgrade\r\n\r\n");
    NOTED("[hi]");
    finish();
}

static ferrule_status add_client(ferrule_pipeline to, void *options) {
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_http_client(to, NULL, NULL, options));
    return ferrule_pipeline_add_http_client(to, NULL, "localhost", options);
}

static const ferrule_http_response *response_of(ferrule_promise promise) {
    ferrule_outcome outcome;
    OK(ferrule_promise_wait(promise, PATIENCE_MS, &outcome));
    return outcome.value;
}

static pid_t launch_example(char *address) {
    int output[2];
    CHECK(pipe(output) == 0);
    pid_t server = fork();
    if (server == 0) {
        dup2(output[1], STDOUT_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the server if the test dies first */
        execl("build/examples/c/http_hello", "http_hello", "0", (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    CHECK(fscanf(lines, "listening on %31s", address) == 1);
    fclose(lines);
    return server;
}

static void the_client_calls_the_example(void) {
    char address[32];
    pid_t server = launch_example(address);
    ferrule_http_client_options options;
    OK(ferrule_http_client_defaults(&options, sizeof options));
    options.response_timeout = FERRULE_AUTO;
    start_engine(1);
    OK(ferrule_engine_connect(engine, address, NULL, add_client, &options, &channel, NULL));

    ferrule_promise hello, absent, echo;
    FAILS(INVALID_ARGUMENT, ferrule_http_call(channel, "GET", "/a b", NULL, PAYLOAD(""), &hello));
    OK(ferrule_http_call(channel, "GET", "/hello", NULL, PAYLOAD(""), &hello));
    OK(ferrule_http_call(channel, "GET", "/echo", DATED, PAYLOAD(""), &absent));
    OK(ferrule_http_start_call(channel, "POST", "/echo", NULL, &echo));
    OK(ferrule_channel_write(channel, BYTES("ping")));
    OK(ferrule_channel_write_payload(channel, ferrule_payload_http_body_end(), NULL));

    const ferrule_http_response *response = response_of(hello);
    READS(ferrule_http_response_body(response_of(echo)), "ping");
    CHECK(ferrule_http_response_status(response_of(absent)) == 404);
    stop_engine();
    READS(ferrule_http_response_reason(response), "OK");
    READS(ferrule_http_response_header(response, "content-type"), "text/plain; charset=utf-8");
    READS(ferrule_http_response_body(response), "Hello, World!");
    OK(ferrule_http_response_visit_headers(response, note_pair, NULL));
    CONTAINS(notes, "Content-Type=text/plain; charset=utf-8 Content-Length=13 Date=");
    OK(ferrule_promise_release(hello) || ferrule_promise_release(absent) || ferrule_promise_release(echo));

    int status;
    kill(server, SIGTERM);
    CHECK(waitpid(server, &status, 0) == server && WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

int main(void) {
    RUN(a_request_can_be_read_after_its_channel_has_gone);
    RUN(null_gives_nothing_or_an_error);
    RUN(responses_are_checked_streamed_and_ordered);
    RUN(an_upgrade_hands_its_bytes_over);
    RUN(the_client_calls_the_example);
}
