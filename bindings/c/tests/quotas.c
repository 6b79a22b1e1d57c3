/* Quotas, a channel's own limits, and the limits on how long a state may last. */
#include "loopback.h"
#include "socketless.h"

static ferrule_quota_options no_limits(void) {
    ferrule_quota_options limits;
    OK(ferrule_quota_defaults(&limits, sizeof limits));
    return limits;
}

static ferrule_quota_usage usage_of(ferrule_quota quota) {
    ferrule_quota_usage usage;
    OK(ferrule_quota_get_usage(quota, &usage, sizeof usage));
    return usage;
}

static void note_member(ferrule_channel member, void *user) {
    (void)user;
    note(member.id == channel.id ? "ours" : "other");
}

static void a_quota_shapes_its_members_and_can_be_changed(void) {
    ferrule_quota quota;
    ferrule_quota_options limits = no_limits();
    CHECK(limits.work == FERRULE_AUTO && limits.burst == 100);
    limits.write_bytes_per_second = 0;
    FAILS(INVALID_ARGUMENT, ferrule_quota_new(&limits, &quota));
    limits.write_bytes_per_second = 20;
    OK(ferrule_quota_new(&limits, &quota));
    OPEN(&ECHO);
    OK(ferrule_quota_add(quota, channel));
    RECEIVE("abcdef");
    SENT("ab");
    OK(ferrule_quota_channels(quota, note_member, NULL));
    NOTED("ours");

    OK(ferrule_quota_get_options(quota, &limits, sizeof limits));
    CHECK(limits.write_bytes_per_second == 20 && limits.connections == FERRULE_AUTO);
    OK(ferrule_quota_set_options(quota, NULL));
    SENT("cdef");
    ferrule_quota_usage usage = usage_of(quota);
    CHECK(usage.connections == 1 && usage.read_bytes == 6 && usage.written_bytes == 6);

    bool removed;
    OK(ferrule_quota_remove(quota, channel, &removed));
    CHECK(removed && usage_of(quota).connections == 0);
    finish();
    OK(ferrule_quota_remove(quota, channel, &removed));
    CHECK(!removed);
    FAILS(INVALID_HANDLE, ferrule_quota_remove(quota, (ferrule_channel){0}, &removed));
    OK(ferrule_quota_release(quota));
    FAILS(INVALID_HANDLE, ferrule_quota_set_options(quota, NULL));
}

static void a_channel_has_limits_of_its_own(void) {
    ferrule_quota_options limits = no_limits();
    limits.messages_per_second = 10;
    open_with(NULL, (const ferrule_handler *[]){NULL});
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    OK(ferrule_pipeline_add(pipeline, &SINK, NULL));
    OK(ferrule_channel_set_limits(channel, &limits));
    RECEIVE("a\nb\nc\n");
    NOTED("[a]");
    OK(ferrule_test_advance(test, 101));
    NOTED("[b]");
    FAILS(NOT_FOUND, ferrule_channel_join_quota(channel, "nobody"));
    FAILS(INVALID_ARGUMENT, ferrule_channel_join_quota(channel, NULL));
    finish();
}

static void named_quotas_limit_connections(void) {
    ferrule_quota defined, found;
    ferrule_quota_options limits = no_limits();
    limits.connections = 1;
    start_server(&ECHO);
    FAILS(NOT_FOUND, ferrule_engine_quota(engine, "acme", &found));
    OK(ferrule_engine_set_quota(engine, "zeta", NULL, NULL));
    OK(ferrule_engine_set_quota(engine, "acme", &limits, &defined));
    OK(ferrule_engine_quota(engine, "acme", &found));
    char name[8];
    OK(ferrule_quota_name(found, name, sizeof name, NULL));
    SAME(name, "acme");
    OK(ferrule_engine_quota_names(engine, note_name, NULL));
    NOTED("acme zeta");

    int first = dial_server();
    OK(ferrule_channel_join_quota(newest, "acme"));
    OK(ferrule_channel_quota_names(newest, note_name, NULL));
    NOTED("acme");
    int second = dial_server();
    FAILS(OVERLOADED, ferrule_channel_join_quota(newest, "acme"));
    close(first);
    EVENTUALLY(usage_of(defined).connections == 0);
    OK(ferrule_channel_join_quota(newest, "acme"));
    CHECK(usage_of(found).refused == 1);

    bool removed;
    OK(ferrule_engine_remove_quota(engine, "acme", &removed));
    CHECK(removed);
    FAILS(NOT_FOUND, ferrule_channel_join_quota(newest, "acme"));
    close(second);
    OK(ferrule_quota_release(defined));
    OK(ferrule_quota_release(found));
    stop_server();
}

static void a_lowered_memory_budget_closes_the_largest_holder(void) {
    static char large[12 << 20];
    ferrule_promise closed;
    ferrule_outcome outcome;
    start_server(&ECHO);
    int peer = dial_server();
    OK(ferrule_channel_closed(newest, &closed));
    OK(ferrule_channel_write_payload(newest, ferrule_payload_bytes(large, sizeof large), NULL));
    FAILS(INVALID_ARGUMENT, ferrule_engine_set_memory_budget(engine, 0));
    OK(ferrule_engine_set_memory_budget(engine, 1 << 20));
    OK(await(closed, &outcome));
    CHECK(outcome.close_reason.kind == FERRULE_CLOSE_MEMORY_BUDGET);
    close(peer);
    stop_server();
}

static void frames_and_backlogs_have_deadlines(void) {
    ferrule_connection_options options;
    OK(ferrule_connection_defaults(&options, sizeof options));
    CHECK(options.frame_timeout == FERRULE_AUTO && options.pause_warning == 60000);
    options.low_water_mark = options.high_water_mark = 1;
    options.frame_timeout = options.unwritable_timeout = 100;

    open_with(&options, (const ferrule_handler *[]){NULL});
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    RECEIVE("no end");
    OK(ferrule_test_advance(test, 101));
    CHECK(close_reason().status == FERRULE_ERROR_TIMED_OUT);
    finish();

    open_with(&options, (const ferrule_handler *[]){&ECHO, NULL});
    OK(ferrule_test_set_send_window(test, 0));
    RECEIVE("unread");
    OK(ferrule_test_advance(test, 101));
    CHECK(close_reason().kind == FERRULE_CLOSE_SLOW_CONSUMER);
    finish();
}

int main(void) {
    RUN(a_quota_shapes_its_members_and_can_be_changed);
    RUN(a_channel_has_limits_of_its_own);
    RUN(named_quotas_limit_connections);
    RUN(a_lowered_memory_budget_closes_the_largest_holder);
    RUN(frames_and_backlogs_have_deadlines);
}
