/* Requests, and links. */
#include "loopback.h"
#include "socketless.h"

static int destroyed;

static bool is_reply(const ferrule_outcome *outcome, const char *wanted) {
    ferrule_bytes bytes = ferrule_message_bytes(outcome->value);
    return bytes.len == strlen(wanted) && memcmp(bytes.data, wanted, bytes.len) == 0;
}

static ferrule_promise ask(const char *line) {
    ferrule_promise promise;
    OK(ferrule_channel_request(channel, ferrule_payload_bytes(line, strlen(line)), 1000, &promise));
    return promise;
}

static void note_reply(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    (void)user;
    if (outcome) note_message(NULL, outcome->value, NULL);
    if (error) note_error(NULL, error, NULL);
}

static void a_request_ends_in_one_of_three_ways(void) {
    ferrule_requests_options options;
    OK(ferrule_requests_defaults(&options, sizeof options));
    CHECK(options.window == 1024 && options.late_timeout == 60000 && options.reply_id_offset == FERRULE_AUTO);
    options.id_length = options.window = 1;
    OPEN(NULL);
    ferrule_promise refused;
    FAILS(NOT_FOUND, ferrule_channel_request(channel, PAYLOAD("a"), 1000, &refused));
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    OK(ferrule_pipeline_add_requests(pipeline, NULL, &options, NULL, NULL));
    OK(ferrule_pipeline_add(pipeline, &SINK, NULL));

    ferrule_promise answered = ask("a?"), lost = ask("b?"), cancelled = ask("c?");
    FAILS(INVALID_ARGUMENT, ferrule_channel_request(channel, PAYLOAD("a"), 1000, &refused));
    FAILS(INVALID_ARGUMENT, ferrule_channel_request(channel, PAYLOAD("z"), 1000, NULL));
    OK(ferrule_promise_on_done(answered, note_reply, NULL, NULL));
    OK(ferrule_promise_on_done(lost, note_reply, NULL, NULL));
    RECEIVE("news\na!\n");
    bool in_time = false;
    OK(ferrule_promise_cancel(cancelled, &in_time));
    CHECK(in_time);
    OK(ferrule_test_advance(test, 1000));
    SENT("a?\nb?\n");
    NOTED("[news] [a!] error:outcome_unknown");

    ferrule_outcome first, second;
    OK(ferrule_promise_result(answered, &first));
    OK(ferrule_promise_wait(answered, 0, &second));
    FAILS(OUTCOME_UNKNOWN, await(lost, NULL));
    FAILS(NOT_SENT, await(cancelled, NULL));
    finish();
    CHECK(is_reply(&first, "a!") && is_reply(&second, "a!"));
    OK(ferrule_promise_release(answered));
    FAILS(NOT_SENT, await(ask("d?"), NULL));
}

/* The id is whatever follows the first byte; "!" fails, and "+" gives one that is too long. */
static ferrule_status all_but_first(const ferrule_message *message, ferrule_request_id *id, void *user) {
    ferrule_bytes bytes = ferrule_message_bytes(message);
    CHECK(user == &destroyed && id->len == 0);
    if (bytes.data[0] == '!') return ferrule_set_last_error(FERRULE_ERROR_PROTOCOL, "no id here");
    memcpy(id->data, bytes.data + 1, bytes.len - 1);
    id->len = bytes.data[0] == '+' ? FERRULE_MAX_REQUEST_ID + 1 : bytes.len - 1;
    return FERRULE_OK;
}

static ferrule_status note_late(ferrule_channel from, const ferrule_message *reply, void *user) {
    CHECK(from.id == channel.id);
    note("late");
    note_message(NULL, reply, user);
    return FERRULE_OK;
}

static void callbacks_find_ids_and_take_late_replies(void) {
    ferrule_requests_callbacks callbacks = {
        .size = sizeof callbacks, .request_id = all_but_first, .on_late = note_late, .destroy = count};
    destroyed = 0;
    OPEN(NULL);
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    OK(ferrule_pipeline_add_requests(pipeline, NULL, NULL, &callbacks, &destroyed));
    OK(ferrule_pipeline_add(pipeline, &SINK, NULL));
    /* A call that fails leaves the user's data alone, and the first handler in charge. */
    ferrule_place nowhere = {.position = FERRULE_AFTER, .anchor = "nothing"};
    FAILS(NOT_FOUND, ferrule_pipeline_add_requests(pipeline, &nowhere, NULL, &callbacks, &destroyed));

    ferrule_promise request = ask("?one"), refused;
    FAILS(PROTOCOL, ferrule_channel_request(channel, PAYLOAD("!"), 1000, &refused));
    ERROR_SAYS("no id here");
    FAILS(INVALID_ARGUMENT, ferrule_channel_request(channel, PAYLOAD("+"), 1000, &refused));
    ERROR_SAYS("128 bytes at most");
    SENT("?one\n");
    OK(ferrule_promise_cancel(request, NULL));
    FAILS(OUTCOME_UNKNOWN, await(request, NULL));
    RECEIVE("x\n=one\n");
    NOTED("[x] late [=one]");
    CHECK(destroyed == 0);
    finish();
    CHECK(destroyed == 1);
}

static ferrule_status lines_and_requests(ferrule_pipeline to, void *user) {
    (void)user;
    OK(ferrule_pipeline_add_lines(to, NULL, NULL));
    return ferrule_pipeline_add_requests(to, NULL, NULL, NULL, NULL);
}

static int logins;
static ferrule_channel logging_in;

static ferrule_status refuse_once(ferrule_link link, ferrule_channel on, void *user) {
    ferrule_link retained;
    OK(ferrule_link_retain(link, &retained));
    if (counted(&logins) == 0)
        OK(ferrule_link_end_login(retained, on, FERRULE_ERROR_PROTOCOL, "denied", NULL));
    OK(ferrule_link_release(retained));
    CHECK(user == &destroyed);
    logging_in = on;
    count(&logins);
    return FERRULE_OK;
}

static void note_state(ferrule_link link, const ferrule_link_state *state, const ferrule_error *error,
                       void *user) {
    static const char *const NAMES[] = {"", "connecting", "logging_in", "ready", "down", "closed"};
    (void)link, (void)user;
    note("%s", NAMES[state->phase]);
    if (state->phase == FERRULE_LINK_DOWN)
        note("%s:%s:%d", ferrule_close_kind_name(state->reason.kind), ferrule_error_message(error),
             (int)state->delay);
}

static void a_link_logs_in_again_and_ends(void) {
    ferrule_link_callbacks callbacks = {.size = sizeof callbacks, .destroy = count};
    ferrule_link_options options;
    ferrule_link link;
    destroyed = 0;
    start_server(&ECHO);
    OK(ferrule_link_defaults(&options, sizeof options));
    CHECK(options.min_delay == 100 && options.jitter_percent == 50);
    FAILS(INVALID_ARGUMENT, ferrule_engine_link(engine, bound.text, NULL, NULL, NULL, NULL, &link));
    FAILS(INVALID_ARGUMENT,
          ferrule_engine_link(engine, bound.text, NULL, NULL, &callbacks, &destroyed, &link));
    callbacks.setup = lines_and_requests, callbacks.login = refuse_once, callbacks.on_state = note_state;
    FAILS(INVALID_ARGUMENT,
          ferrule_engine_link(engine, "no port", NULL, NULL, &callbacks, &destroyed, &link));
    options.min_delay = 3, options.jitter_percent = 0, options.login_timeout = PATIENCE_MS;
    OK(ferrule_engine_link(engine, bound.text, &options, NULL, &callbacks, &destroyed, &link));

    ferrule_promise promise, ready;
    ferrule_link_state state;
    ferrule_channel current;
    EVENTUALLY(counted(&logins) == 2);
    OK(ferrule_link_get_state(link, &state));
    CHECK(state.phase == FERRULE_LINK_LOGGING_IN);
    FAILS(NOT_SENT, ferrule_link_write(link, PAYLOAD("early")));
    FAILS(NOT_SENT, ferrule_link_channel(link, &current));
    OK(ferrule_link_request(link, PAYLOAD("early"), PATIENCE_MS, &promise));
    FAILS(NOT_SENT, await(promise, NULL));

    bool in_time = false;
    ferrule_outcome outcome;
    OK(ferrule_link_ready(link, &ready));
    OK(ferrule_link_end_login(link, logging_in, FERRULE_OK, NULL, &in_time));
    OK(await(ready, &outcome));
    OK(ferrule_link_channel(link, &current));
    CHECK(in_time && outcome.channel.id == logging_in.id && current.id == logging_in.id);
    OK(ferrule_link_request(link, PAYLOAD("0001 hi"), FERRULE_FOREVER, &promise));
    OK(ferrule_promise_wait(promise, PATIENCE_MS, &outcome));
    CHECK(is_reply(&outcome, "0001 hi"));
    OK(ferrule_promise_release(promise));
    OK(ferrule_link_write(link, PAYLOAD("bye")));

    CHECK(counted(&destroyed) == 0);
    OK(ferrule_link_close(link));
    OK(ferrule_link_closed(link, &promise));
    OK(await(promise, NULL));
    NOTED("connecting logging_in down error:denied:3 connecting logging_in ready closed");
    OK(ferrule_link_end_login(link, logging_in, FERRULE_OK, NULL, &in_time));
    CHECK(!in_time && counted(&destroyed) == 1);
    OK(ferrule_link_release(link));
    FAILS(INVALID_HANDLE, ferrule_link_close(link));
    stop_server();
}

static void the_payment_example_pays_each_order_once(void) {
    char output[512] = "";
    FILE *example = popen("build/examples/c/payment_link 2> /dev/null", "r");
    CHECK(fread(output, 1, sizeof output - 1, example) > 0 && pclose(example) == 0);
    SAME(output,
         "bank: charged 1200 for 0001\n0001 paid\n"
         "bank: charged 450 for 0002\n0002 outcome unknown, asking again\n0002 paid\n"
         "bank: charged 99 for 0003\n0003 paid\n");
}

int main(void) {
    RUN(a_request_ends_in_one_of_three_ways);
    RUN(callbacks_find_ids_and_take_late_replies);
    RUN(a_link_logs_in_again_and_ends);
    RUN(the_payment_example_pays_each_order_once);
    return 0;
}
