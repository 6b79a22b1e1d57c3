// Groups across nodes: options on their way to C, and gaps on their way back.
#include "../../c/tests/redis_server.h"
#include "support.hpp"

static void a_bridge_outlasts_a_gap_and_carries_messages() {
    auto began = make_promise<redis::Gap>(), ended = make_promise<redis::Gap>();
    auto heard = make_promise<std::string>();
    {
        Engine engine;
        TlsClientOptions trusting;
        trusting.ca = TLS_DATA "ca.pem";
        redis::BridgeOptions options;
        options.tls = TlsClient(trusting);
        options.max_delay = millis(100ms);
        options.timeout = millis(PATIENCE);
        options.on_gap = [&, tracked = Tracked()](const redis::Gap &gap) {
            (gap.ended ? ended : began).second.succeed(gap);
            throw std::runtime_error("only logged");
        };
        redis::Bridge bridge(engine, redis_url(true, "p%40ss"), options);
        THROWS(INVALID_ARGUMENT, redis::Bridge(engine, redis_url(true, "p%40ss"), options));
        CHECK(began.first.wait(PATIENCE).error.status() == FERRULE_ERROR_IO);
        Group room = engine.group("room");
        room.broadcast("lost");
        room.broadcast_locally("not counted");

        start_redis();
        bridge.ready().wait(PATIENCE);
        redis::Gap gap = ended.first.wait(PATIENCE);
        CHECK(gap.unsent == 1 && gap.began <= *gap.ended && *gap.ended > std::chrono::system_clock::now() - 1h);
        CHECK(bridge.address().port == redis_tls_port && bridge.stats().is_connected);

        auto listener = engine.listen("127.0.0.1:0", [&](Pipeline it) {
            it.add(codec::Lines(), [&](Context, Message line) { heard.second.succeed(std::string(line.bytes())); });
        });
        auto setup = [](Pipeline it) { it.add(codec::Lines()); };
        room.add(engine.connect(listener.address().text, setup).wait(PATIENCE));
        room.subscribed().wait(PATIENCE);
        redis_cli("PUBLISH ferrule:group:room foreign");
        IS(heard.first.wait(PATIENCE), "foreign");
    }
    stop_redis();
    CHECK(Tracked::alive == 0);
}

int main() {
    need_redis();
    RUN(a_bridge_outlasts_a_gap_and_carries_messages);
}
