/* MQTT: the client against a server on the codec. */
#include "loopback.h"

#define TEXT(literal) ((ferrule_bytes){(const uint8_t *)literal, sizeof literal - 1})

static char url[64];
static int heard, acknowledged, downs, destroyed, filters;

static bool is(ferrule_bytes got, const char *wanted) {
    return got.len == strlen(wanted) && memcmp(got.data, wanted, got.len) == 0;
}

static void see_filter(const ferrule_mqtt_subscription *subscription, void *code) {
    *(uint8_t *)code = is(subscription->filter, "secret") ? 0x87 : subscription->qos;
    if (subscription->no_local) count(&filters);
}

/* Sends each message back, and acknowledges all but those to "ignored". */
static void serve(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    ferrule_mqtt_packet in, out = {0};
    ferrule_object echo;
    uint8_t code = 0;
    OK(ferrule_mqtt_packet_of(message, &in));
    out.id = in.id;
    switch (in.kind) {
    case FERRULE_MQTT_CONNECT:
        FAILS(INVALID_ARGUMENT, ferrule_mqtt_packet_subscriptions(message, see_filter, &code));
        FAILS(INVALID_ARGUMENT, ferrule_mqtt_packet_new(&in, &echo));
        CHECK(in.mqtt5 && in.clean_start && in.keepalive == 60);
        if (in.username.data) CHECK(is(in.client_id, "meter") && is(in.message.payload, "gone"));
        out.kind = FERRULE_MQTT_CONNACK;
        out.code = is(in.password, "wrong") ? 0x86 : 0;
        break;
    case FERRULE_MQTT_SUBSCRIBE:
    case FERRULE_MQTT_UNSUBSCRIBE:
        OK(ferrule_mqtt_packet_subscriptions(message, see_filter, &code));
        out.kind = in.kind == FERRULE_MQTT_SUBSCRIBE ? FERRULE_MQTT_SUBACK : FERRULE_MQTT_UNSUBACK;
        out.codes = (ferrule_bytes){&code, 1};
        break;
    case FERRULE_MQTT_PUBLISH:
        if (is(in.message.topic, "ignored")) return;
        out.kind = FERRULE_MQTT_PUBACK;
        if (in.message.qos) OK(ferrule_mqtt_write(ferrule_ctx_channel(ctx), &out));
        OK(ferrule_mqtt_packet_new(&in, &echo));
        OK(ferrule_channel_write_payload(ferrule_ctx_channel(ctx), ferrule_payload_object(echo), NULL));
        OK(ferrule_object_release(echo));
        return;
    default:
        if (in.kind == FERRULE_MQTT_PUBACK) count(&acknowledged);
        return;
    }
    OK(ferrule_mqtt_write(ferrule_ctx_channel(ctx), &out));
}

static ferrule_status set_up(ferrule_pipeline pipeline, void *user) {
    static const ferrule_handler SERVE = {.size = sizeof SERVE, .on_message = serve};
    ferrule_mqtt_codec_options options;
    OK(ferrule_mqtt_codec_defaults(&options, sizeof options));
    CHECK(options.max_packet == 1 << 20);
    OK(ferrule_pipeline_add_mqtt(pipeline, NULL, &options));
    return ferrule_pipeline_add(pipeline, &SERVE, user);
}

static void start_broker(void) {
    heard = acknowledged = downs = destroyed = 0;
    start_engine(1);
    listen_with(set_up, NULL);
    snprintf(url, sizeof url, "mqtt://127.0.0.1:%d", bound.port);
}

static ferrule_status hear(ferrule_mqtt_client client, const ferrule_mqtt_message *message, void *user) {
    (void)user;
    ferrule_bytes rest = message->properties;
    ferrule_mqtt_property property;
    OK(ferrule_mqtt_property_next(&rest, &property));
    CHECK(property.id == 0x26 && is(property.name, "unit") && is(property.value, "kWh") && rest.len == 0);
    FAILS(INVALID_ARGUMENT, ferrule_mqtt_property_next(&rest, &property));
    CHECK(is(message->topic, "a/b") && is(message->payload, "7") && message->qos == 1);
    FAILS(WOULD_DEADLOCK, ferrule_mqtt_send(client, message, 1, NULL));
    count(&heard);
    return FERRULE_OK;
}

static void watch(ferrule_mqtt_client client, const ferrule_link_state *state, const ferrule_error *error,
                  void *user) {
    (void)client, (void)user;
    if (state->phase == FERRULE_LINK_DOWN && error) count(&downs);
}

static void a_client_with_callbacks_publishes_and_hears(void) {
    start_broker();
    ferrule_mqtt_options options;
    OK(ferrule_mqtt_defaults(&options, sizeof options));
    options.client_id = "meter";
    ferrule_mqtt_message will = ferrule_mqtt_message_of("wills", BYTES("gone"), 1);
    ferrule_mqtt_settings settings = {.size = sizeof settings, .on_message = hear, .destroy = count};
    settings.username = "u", settings.password = TEXT("right"), settings.will = &will;
    ferrule_mqtt_client first, client;
    FAILS(INVALID_ARGUMENT, ferrule_mqtt_client_new(engine, "http://a", NULL, &settings, &destroyed, &first));
    OK(ferrule_mqtt_client_new(engine, url, &options, &settings, &destroyed, &first));
    OK(ferrule_mqtt_client_retain(first, &client));
    OK(ferrule_mqtt_client_release(first));
    FAILS(INVALID_HANDLE, ferrule_mqtt_abort(first));
    char id[16];
    OK(ferrule_mqtt_client_id(client, id, sizeof id, NULL));
    SAME(id, "meter");

    ferrule_promise promise;
    ferrule_mqtt_subscription subscription = {.filter = TEXT("a/#"), .qos = 1, .no_local = true};
    OK(ferrule_mqtt_subscribe_with(client, &subscription, NULL));
    OK(ferrule_mqtt_subscribe(client, "secret", 0, &promise));
    FAILS(PROTOCOL, await(promise, NULL));
    OK(ferrule_mqtt_unsubscribe(client, "a/#", &promise));
    OK(await(promise, NULL));
    ferrule_link_state state;
    OK(ferrule_mqtt_get_state(client, &state));
    CHECK(state.phase == FERRULE_LINK_READY && counted(&filters) == 1);

    ferrule_buffer list;
    ferrule_mqtt_property unit = {.id = 0x26, .name = TEXT("unit"), .value = TEXT("kWh")};
    ferrule_mqtt_property unknown = {.id = 0};
    OK(ferrule_buffer_new(0, FERRULE_UNLIMITED, &list));
    OK(ferrule_mqtt_property_append(list, &unit));
    FAILS(INVALID_ARGUMENT, ferrule_mqtt_property_append(list, &unknown));
    ferrule_mqtt_message message = ferrule_mqtt_message_of("a/b", BYTES("7"), 1);
    OK(ferrule_buffer_bytes(list, &message.properties));
    OK(ferrule_mqtt_publish(client, &message, NULL));
    OK(ferrule_mqtt_send(client, &message, PATIENCE_MS, &promise));
    OK(ferrule_buffer_release(list));
    OK(await(promise, NULL));
    EVENTUALLY(counted(&heard) == 2 && counted(&acknowledged) == 2);

    CHECK(counted(&destroyed) == 0);
    OK(ferrule_mqtt_close(client, PATIENCE_MS, &promise));
    OK(await(promise, NULL));
    CHECK(counted(&destroyed) == 1);
    OK(ferrule_mqtt_client_release(client));
    stop_server();
}

static ferrule_status note_receipt(ferrule_mqtt_client client, const ferrule_mqtt_message *it, void *to) {
    (void)client;
    *(uint64_t *)to = it->receipt;
    return FERRULE_OK;
}

static void a_blocking_client_acknowledges_by_hand_and_reports_what_is_left(void) {
    start_broker();
    ferrule_mqtt_options options;
    OK(ferrule_mqtt_defaults(&options, sizeof options));
    options.manual_ack = true, options.max_queued = 1;
    ferrule_mqtt_settings settings = {.size = sizeof settings, .on_state = watch};
    ferrule_mqtt_client client;
    OK(ferrule_mqtt_client_new(engine, url, &options, &settings, NULL, &client));
    ferrule_mqtt_message message = ferrule_mqtt_message_of("t", NULL, 0, 1);
    uint64_t receipts[2];
    for (int index = 0; index < 2; index++) {
        OK(ferrule_mqtt_send(client, &message, PATIENCE_MS, NULL));
        OK(ferrule_mqtt_receive(client, PATIENCE_MS, note_receipt, &receipts[index]));
    }
    FAILS(TIMED_OUT, ferrule_mqtt_receive(client, 1, note_receipt, receipts));
    bool in_time;
    OK(ferrule_mqtt_ack(client, receipts[0], &in_time));
    EVENTUALLY(in_time && counted(&acknowledged) == 1);
    OK(ferrule_mqtt_fail(client, receipts[1], FERRULE_ERROR_HANDLER, "on purpose"));
    EVENTUALLY(counted(&downs) == 1);

    ferrule_promise promise, room;
    message = ferrule_mqtt_message_of("ignored", NULL, 0, 1);
    OK(ferrule_mqtt_publish(client, &message, &promise));
    FAILS(OVERLOADED, ferrule_mqtt_publish(client, &message, NULL));
    OK(ferrule_mqtt_writable(client, &room));
    ferrule_mqtt_stats stats;
    EVENTUALLY(ferrule_mqtt_get_stats(client, &stats, sizeof stats) == FERRULE_OK && stats.in_flight == 1);
    CHECK(stats.published == 2);
    OK(ferrule_mqtt_abort(client));
    FAILS(OUTCOME_UNKNOWN, await(promise, NULL));
    FAILS(CLOSED, await(room, NULL));
    OK(ferrule_mqtt_closed(client, &promise));
    FAILS(OUTCOME_UNKNOWN, await(promise, NULL));
    OK(ferrule_mqtt_client_release(client));
    stop_server();
}

static void without_callbacks_destroy_still_comes_last(void) {
    start_broker();
    ferrule_mqtt_settings settings = {.size = sizeof settings, .destroy = count};
    ferrule_mqtt_client client;
    ferrule_promise promise;
    OK(ferrule_mqtt_client_new(engine, url, NULL, &settings, &destroyed, &client));
    CHECK(counted(&destroyed) == 0);
    OK(ferrule_mqtt_close(client, PATIENCE_MS, &promise));
    OK(await(promise, NULL));
    CHECK(counted(&destroyed) == 1);
    OK(ferrule_mqtt_client_release(client));
    stop_server();
}

static void a_refusal_and_bad_messages_give_errors(void) {
    start_broker();
    ferrule_mqtt_settings settings = {.size = sizeof settings, .on_state = watch, .password = TEXT("wrong")};
    ferrule_mqtt_client client;
    ferrule_promise ready;
    OK(ferrule_mqtt_client_new(engine, url, NULL, &settings, NULL, &client));
    OK(ferrule_mqtt_ready(client, &ready));
    FAILS(PROTOCOL, await(ready, NULL));
    ferrule_mqtt_message bad[] = {
        ferrule_mqtt_message_of(NULL, "", 0, 0), ferrule_mqtt_message_of("#", "", 0, 0),
        ferrule_mqtt_message_of("t", NULL, 1, 0), ferrule_mqtt_message_of("t", "", 0, 3)};
    for (int at = 0; at < 4; at++) FAILS(INVALID_ARGUMENT, ferrule_mqtt_publish(client, &bad[at], NULL));
    FAILS(INVALID_ARGUMENT, ferrule_mqtt_publish(client, NULL, NULL));
    OK(ferrule_mqtt_client_release(client));
    stop_server();
}

static void text_becomes_one_level(void) {
    char text[16];
    size_t needed;
    bool matches;
    OK(ferrule_mqtt_escape_level(TEXT("a/#\0"), text, sizeof text, NULL));
    SAME(text, "a%2F%23%00");
    FAILS(CAPACITY, ferrule_mqtt_escape_level(TEXT("a/#"), text, 4, &needed));
    OK(ferrule_mqtt_unescape_level(TEXT("a%2F%23"), text, sizeof text, NULL));
    SAME(text, "a/#");
    OK(ferrule_mqtt_matches(TEXT("a/+"), TEXT("a/b"), &matches));
    CHECK(matches && needed == 8);
}

int main(void) {
    RUN(a_client_with_callbacks_publishes_and_hears);
    RUN(a_blocking_client_acknowledges_by_hand_and_reports_what_is_left);
    RUN(without_callbacks_destroy_still_comes_last);
    RUN(a_refusal_and_bad_messages_give_errors);
    RUN(text_becomes_one_level);
}
