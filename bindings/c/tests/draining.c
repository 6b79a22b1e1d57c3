/* Labelled holds, drains, readiness and the report of a stop. */
#include "loopback.h"
#include "socketless.h"

static void say_goodbye(ferrule_ctx *ctx, void *state) {
    (void)state;
    CHECK(ferrule_channel_is_draining(ferrule_ctx_channel(ctx)));
    ferrule_ctx_write(ctx, BYTES("bye "));
}

static const ferrule_handler POLITE = {.size = sizeof POLITE, .name = "polite", .on_draining = say_goodbye};

static void note_cut(const ferrule_cut *cut, void *owner) {
    CHECK(cut->channel.id == ((ferrule_channel *)owner)->id && cut->peer);
    note("%s:%d", cut->what, (int)cut->count);
}

static void note_report(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    CHECK(!error);
    OK(ferrule_drain_report_cuts(outcome->value, note_cut, user));
}

static ferrule_phase phase(void) {
    ferrule_phase now;
    OK(ferrule_engine_phase(engine, &now));
    return now;
}

static void a_channel_waits_for_work_and_its_input(void) {
    ferrule_hold upload;
    OPEN(&POLITE, &ECHO);
    FAILS(INVALID_ARGUMENT, ferrule_channel_hold_for_input(channel, NULL, &upload));
    OK(ferrule_channel_hold_for_input(channel, "upload", &upload));
    CHECK(!ferrule_channel_is_draining(channel));
    OK(ferrule_channel_drain(channel, 1000, NULL));
    RECEIVE("rest");
    SENT("bye rest");
    OK(ferrule_hold_release(upload));
    CHECK(close_reason().kind == FERRULE_CLOSE_DRAINED);
    FAILS(CLOSED, ferrule_channel_drain(channel, 1000, NULL));
    finish();
}

static void a_report_names_what_was_cut_and_lasts_as_long_as_its_promise(void) {
    ferrule_hold stuck;
    ferrule_promise drained;
    ferrule_outcome outcome;
    char label[] = "query";
    OPEN(&ECHO);
    OK(ferrule_channel_hold_for(channel, label, &stuck));
    label[0] = 'x';
    OK(ferrule_channel_drain(channel, 1000, &drained));
    OK(ferrule_promise_on_done(drained, note_report, &channel, NULL));
    RECEIVE("too late");
    CHECK(ferrule_promise_result(drained, NULL) == FERRULE_PENDING);
    OK(ferrule_test_advance(test, 1000));
    SENT("");
    NOTED("query:1");
    OK(ferrule_promise_result(drained, &outcome));
    finish();
    OK(ferrule_drain_report_cuts(outcome.value, note_cut, &channel));
    NOTED("query:1");
    FAILS(INVALID_ARGUMENT, ferrule_drain_report_cuts(outcome.value, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_drain_report_cuts(NULL, note_cut, NULL));
    OK(ferrule_promise_release(drained));
    OK(ferrule_hold_release(stuck));
}

static void a_listener_drains_its_channels(void) {
    ferrule_hold work;
    ferrule_promise drained;
    ferrule_outcome outcome;
    start_server(&POLITE);
    int peer = dial_server();
    OK(ferrule_channel_hold_for(newest, "work", &work));
    OK(ferrule_listener_drain(listener, PATIENCE_MS, &drained));
    GET(peer, "bye ");
    OK(ferrule_channel_write_payload(newest, PAYLOAD("reply"), NULL));
    OK(ferrule_hold_release(work));
    GET(peer, "reply");
    expect_end_and_close(peer);
    OK(ferrule_promise_wait(drained, PATIENCE_MS, &outcome));
    note_report(&outcome, NULL, &newest);
    NOTED("");
    OK(ferrule_promise_release(drained));
    CHECK(phase() == FERRULE_PHASE_SERVING);
    stop_server();
}

static void an_engine_goes_through_its_phases_and_reports(void) {
    ferrule_hold stuck;
    ferrule_engine_options options;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.unready_period = 10 * PATIENCE_MS;
    OK(ferrule_engine_start(&options, &engine));
    listen_with(add_and_publish, &POLITE);
    OK(ferrule_engine_set_ready(engine, false));
    CHECK(!ferrule_engine_is_ready(engine) && phase() == FERRULE_PHASE_UNREADY);
    OK(ferrule_engine_set_ready(engine, true));
    CHECK(ferrule_engine_is_ready(engine));

    OK(ferrule_engine_request_stop(engine, 20 * PATIENCE_MS));
    int peer = dial_server();
    CHECK(!ferrule_engine_is_ready(engine) && phase() == FERRULE_PHASE_UNREADY);
    OK(ferrule_channel_hold_for(newest, "query", &stuck));
    OK(ferrule_engine_request_stop(engine, 500));
    GET(peer, "bye ");
    CHECK(phase() >= FERRULE_PHASE_DRAINING);
    expect_end_and_close(peer);
    OK(ferrule_engine_wait(engine, PATIENCE_MS));
    OK(ferrule_engine_stop_report(engine, note_cut, &newest));
    CONTAINS(notes, "query:1");
    CHECK(phase() == FERRULE_PHASE_STOPPED);
    OK(ferrule_hold_release(stuck));
    stop_server();
    CHECK(!ferrule_engine_is_ready(engine));
}

int main(void) {
    RUN(a_channel_waits_for_work_and_its_input);
    RUN(a_report_names_what_was_cut_and_lasts_as_long_as_its_promise);
    RUN(a_listener_drains_its_channels);
    RUN(an_engine_goes_through_its_phases_and_reports);
}
