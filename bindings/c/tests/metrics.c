/* Snapshots, the state of single channels, and the admin endpoint. */
#include "loopback.h"

static void a_snapshot_outlives_its_engine(void) {
    start_server(&ECHO);
    int peer = dial_server();
    PUT(peer, "hello");
    GET(peer, "hello");
    close(peer);
    EVENTUALLY(engine_stats().closed_channels == 1);
    ferrule_snapshot snapshot;
    FAILS(INVALID_ARGUMENT, ferrule_engine_snapshot(engine, NULL));
    OK(ferrule_engine_snapshot(engine, &snapshot));
    stop_server();

    double value;
    ferrule_label labels[] = {{"origin", "accepted"}, {"reason", "peer_closed"}, {"reason", NULL}};
    OK(ferrule_snapshot_value(snapshot, "ferrule_channels_closed_total", labels, 2, &value));
    CHECK(value == 1);
    OK(ferrule_snapshot_value(snapshot, "ferrule_sent_bytes_total", NULL, 0, &value));
    CHECK(value == 5);
    FAILS(NOT_FOUND, ferrule_snapshot_value(snapshot, "nothing", NULL, 0, &value));
    FAILS(INVALID_ARGUMENT, ferrule_snapshot_value(snapshot, "ferrule_phase", labels, 1, &value));
    FAILS(INVALID_ARGUMENT, ferrule_snapshot_value(snapshot, "ferrule_phase", labels + 2, 1, &value));
    FAILS(INVALID_ARGUMENT, ferrule_snapshot_value(snapshot, "ferrule_phase", NULL, 1, &value));

    ferrule_totals totals;
    OK(ferrule_snapshot_totals(snapshot, &totals, sizeof totals));
    CHECK(totals.channels_opened == 1 && totals.channels_closed == 1 && totals.received_bytes == 5);
    CHECK(totals.received_messages == 1 && totals.written_messages == 1 && totals.decode_errors == 0);

    static char text[1 << 16];
    size_t needed;
    FAILS(CAPACITY, ferrule_snapshot_to_prometheus(snapshot, text, 10, &needed));
    OK(ferrule_snapshot_to_prometheus(snapshot, text, needed, NULL));
    CONTAINS(text, "\nferrule_sent_bytes_total 5\n");
    OK(ferrule_snapshot_to_json(snapshot, text, sizeof text, NULL));
    CONTAINS(text, "\"ferrule_phase\":{");
    OK(ferrule_snapshot_release(snapshot));
    FAILS(INVALID_HANDLE, ferrule_snapshot_totals(snapshot, &totals, sizeof totals));
}

static void note_channel(const ferrule_channel_info *info, void *user) {
    note(info->channel.id == ((ferrule_channel *)user)->id ? "ours" : "other");
}

static void a_channel_can_be_inspected(void) {
    start_server(&ECHO);
    int peer = dial_server();
    ferrule_channel channel = newest;
    OK(ferrule_channel_count_messages(channel));
    PUT(peer, "hello");
    GET(peer, "hello");

    ferrule_channel_info info;
    OK(ferrule_channel_inspect(channel, &info, sizeof info));
    CHECK(info.channel.id == channel.id && info.backlog == 0 && info.round_trip_micros > 0);
    char text[1024];
    OK(ferrule_channel_inspect_json(channel, text, sizeof text, NULL));
    CONTAINS(text, "{\"messages\":1,\"name\":\"echo\"}");
    OK(ferrule_engine_inspect_channels(engine, FERRULE_BY_AGE, 5, note_channel, &channel));
    NOTED("ours");
    FAILS(INVALID_ARGUMENT, ferrule_engine_inspect_channels(engine, 9999, 5, note_channel, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_engine_inspect_channels(engine, FERRULE_BY_BACKLOG, 5, NULL, NULL));
    close(peer);
    stop_server();
    FAILS(CLOSED, ferrule_channel_inspect(channel, &info, sizeof info));
}

static void the_admin_endpoint_ends_with_its_engine(void) {
    int threads = thread_count();
    start_engine(1);
    ferrule_listener admin;
    ferrule_address address;
    OK(ferrule_engine_serve_admin(engine, NULL, 0, &admin));
    OK(ferrule_listener_address(admin, &address));
    SAME(address.host, "127.0.0.1");
    FAILS(IO, ferrule_engine_serve_admin(engine, "127.0.0.1", address.port, NULL));
    int peer = dial(address.port);
    PUT(peer, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    GET(peer, "HTTP/1.1 200");
    stop_engine();
    EVENTUALLY(thread_count() == threads);
    close(peer);
    OK(ferrule_listener_release(admin));
}

int main(void) {
    RUN(a_snapshot_outlives_its_engine);
    RUN(a_channel_can_be_inspected);
    RUN(the_admin_endpoint_ends_with_its_engine);
    return 0;
}
