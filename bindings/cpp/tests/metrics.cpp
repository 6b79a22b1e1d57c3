// Snapshots, the state of single channels, and the admin endpoint.
#include "support.hpp"

static void a_snapshot_counts_a_request_to_another_engines_endpoint() {
    Engine watched;
    Listener admin = watched.serve_admin(0);
    Engine engine;
    auto ignore = [](Pipeline pipeline) { pipeline.add([](Context, Message) {}); };
    Channel channel = engine.connect(admin.address().text, ignore).wait(PATIENCE);
    std::string request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    channel.write(request);
    EVENTUALLY(engine.snapshot().totals().received_bytes > 0);

    Snapshot snapshot = engine.snapshot();
    CHECK(snapshot.value("ferrule_channels_open", {{"origin", "connected"}}) == 1);
    CHECK(snapshot.totals().sent_bytes == request.size());
    CHECK(watched.snapshot().value("ferrule_channels_open") == 0);
    THROWS(NOT_FOUND, snapshot.value("nothing"));
    CONTAINS(snapshot.to_prometheus().c_str(), "ferrule_phase{phase=\"serving\"} 1\n");
    CONTAINS(snapshot.to_json().c_str(), "\"ferrule_phase\":{");
    auto all = engine.inspect_channels(FERRULE_BY_BACKLOG, 10);
    CHECK(all.size() == 1 && all[0].channel.id == channel.raw().id);
}

static void a_channel_can_be_inspected() {
    TestChannel test = open_with(echo);
    CHECK(test.channel().count_messages());
    test.receive("hello");
    test.advance(2s);
    CHECK(test.channel().inspect().age == 2000);
    CONTAINS(test.channel().inspect_json().c_str(), "\"messages\":1,");
}

int main() {
    RUN(a_snapshot_counts_a_request_to_another_engines_endpoint);
    RUN(a_channel_can_be_inspected);
}
