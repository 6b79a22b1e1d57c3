/* Groups across nodes. */
#include "loopback.h"
#include "redis_server.h"

static int gaps_told, destroyed;
static ferrule_redis_gap last_gap;

static void keep_gap(const ferrule_redis_gap *gap, const ferrule_error *error, void *user) {
    CHECK(user == &destroyed && ferrule_error_status(error) != FERRULE_OK);
    last_gap = *gap;
    count(&gaps_told);
}

static ferrule_status until_ready(ferrule_redis_bridge bridge) {
    ferrule_promise ready;
    OK(ferrule_redis_bridge_ready(bridge, &ready));
    return await(ready, NULL);
}

static void a_broadcast_crosses_with_tls_and_a_gap_is_told(void) {
    ferrule_redis_bridge_options options;
    ferrule_tls_client_options trusting;
    ferrule_tls_client tls;
    ferrule_redis_bridge bridge;
    ferrule_redis_bridge_stats stats;
    ferrule_engine other;
    ferrule_group here, there;
    ferrule_promise subscribed;
    ferrule_address address;
    OK(ferrule_redis_bridge_defaults(&options, sizeof options));
    CHECK(options.prefix == NULL && options.linger == 1000 && options.max_message == 16 << 20);
    options.prefix = "app:";
    options.max_delay = 100;
    options.timeout = PATIENCE_MS;
    OK(ferrule_tls_client_defaults(&trusting, sizeof trusting));
    trusting.ca = TLS_DATA "ca.pem";
    OK(ferrule_tls_client_new(&trusting, &tls));

    start_server(&ECHO);
    int peer = dial_server();
    OK(ferrule_engine_group(engine, "room", &here));
    OK(ferrule_group_add(here, newest, NULL));
    OK(ferrule_redis_bridge_new(engine, redis_url(true, "p%40ss"), &options, &tls, NULL, NULL, NULL, NULL));
    OK(ferrule_tls_client_release(tls));
    OK(ferrule_group_subscribed(here, &subscribed));
    OK(await(subscribed, NULL));

    OK(ferrule_engine_start(NULL, &other));
    OK(ferrule_redis_bridge_new(other, redis_url(false, "p%40ss"), &options, NULL, keep_gap, &destroyed, count,
                                &bridge));
    OK(until_ready(bridge));
    OK(ferrule_redis_bridge_address(bridge, &address));
    CHECK(address.port == redis_port);
    OK(ferrule_engine_group(other, "room", &there));
    OK(ferrule_group_broadcast_locally(there, PAYLOAD("stays")));
    OK(ferrule_group_broadcast(there, PAYLOAD("crosses")));
    GET(peer, "crosses");
    redis_cli("PUBLISH app:group:room foreign");
    GET(peer, "foreign");

    stop_redis();
    EVENTUALLY(counted(&gaps_told) == 1);
    CHECK(last_gap.ended == 0 && last_gap.began / 1000 <= (uint64_t)time(NULL) + 1);
    OK(ferrule_group_broadcast(there, PAYLOAD("lost")));
    start_redis();
    EVENTUALLY(counted(&gaps_told) == 2);
    CHECK(last_gap.ended > last_gap.began && last_gap.unsent == 1 && last_gap.unconfirmed == 0);
    OK(ferrule_redis_bridge_get_stats(bridge, &stats, sizeof stats));
    CHECK(stats.is_connected && stats.published == 1 && stats.unsent == 1 && stats.gaps == 1);

    OK(ferrule_engine_free(other));
    CHECK(counted(&destroyed) == 1);
    OK(ferrule_redis_bridge_release(bridge));
    FAILS(INVALID_HANDLE, ferrule_redis_bridge_get_stats(bridge, &stats, sizeof stats));
    OK(ferrule_group_release(here));
    OK(ferrule_group_release(there));
    close(peer);
    stop_server();
}

static void a_refusal_is_reported_and_a_failed_call_destroys_nothing(void) {
    ferrule_redis_bridge bridge;
    const char *url = redis_url(false, "wrong");
    destroyed = 0;
    start_engine(1);
    FAILS(INVALID_ARGUMENT, ferrule_redis_bridge_new(engine, NULL, NULL, NULL, NULL, &destroyed, count, NULL));
    OK(ferrule_redis_bridge_new(engine, url, NULL, NULL, NULL, NULL, NULL, &bridge));
    FAILS(INVALID_ARGUMENT,
          ferrule_redis_bridge_new(engine, url, NULL, NULL, keep_gap, &destroyed, count, NULL));
    FAILS(PROTOCOL, until_ready(bridge));
    OK(ferrule_redis_bridge_release(bridge));
    stop_engine();
    CHECK(counted(&destroyed) == 0);
}

int main(void) {
    need_redis();
    start_redis();
    RUN(a_broadcast_crosses_with_tls_and_a_gap_is_told);
    RUN(a_refusal_is_reported_and_a_failed_call_destroys_nothing);
    stop_redis();
}
