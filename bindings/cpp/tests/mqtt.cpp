// MQTT: the client against a server on the codec.
#include "support.hpp"

/// Sends each message back.
struct Mirror {
    void on_message(Context context, Message message) {
        auto packet = mqtt::Packet::of(message);
        auto reply = [&](const mqtt::Packet &it) { static_cast<void>(context.write(it.to_message())); };
        if (packet.kind == FERRULE_MQTT_CONNECT) {
            if (packet.username) CHECK(packet.username == "u" && packet.message.topic == "will");
            reply({FERRULE_MQTT_CONNACK, 0, uint8_t(packet.password == "wrong" ? 0x86 : 0)});
        } else if (packet.kind == FERRULE_MQTT_SUBSCRIBE) {
            CHECK(packet.subscriptions.at(0).filter == "a/#" && packet.subscriptions.at(0).no_local);
            reply({FERRULE_MQTT_SUBACK, packet.id, 0, "\1"});
        } else if (packet.kind == FERRULE_MQTT_UNSUBSCRIBE) {
            reply({FERRULE_MQTT_UNSUBACK, packet.id, 0, "\x87"});
        } else if (packet.kind == FERRULE_MQTT_PUBLISH) {
            if (packet.message.qos) reply({FERRULE_MQTT_PUBACK, packet.id});
            reply(packet);
        }
    }
};

struct Broker {
    Engine engine;
    Listener listener = engine.listen("127.0.0.1:0", [](Pipeline it) { it.add(mqtt::Codec(), Mirror()); });
    std::string url = "mqtt://127.0.0.1:" + std::to_string(listener.address().port);
};

static void callbacks_get_messages_and_end_with_the_client() {
    Broker broker;
    std::atomic<int> heard{0}, failures{0};
    mqtt::Settings settings;
    settings.username = "u", settings.password = "right", settings.will = mqtt::Publish{"will"};
    settings.on_message = [&, tracked = Tracked()](const mqtt::Client &, const mqtt::Publish &message) {
        if (message.topic == "bad") throw std::runtime_error("on purpose");
        auto properties = mqtt::read_properties(message.properties);
        CHECK(message.payload == "7" && properties.at(0).number == 9 && properties.at(1).value == "kWh");
        heard++;
    };
    settings.on_state = [&](const mqtt::Client &, const LinkState &state) { failures += bool(state.error); };
    mqtt::Client client(broker.engine, broker.url, std::move(settings));
    client.subscribe({"a/#", 1, true}).wait(PATIENCE);
    THROWS(PROTOCOL, client.unsubscribe("a/#").wait(PATIENCE));
    std::string properties = mqtt::write_properties({{0x02, 9}, {0x26, 0, "kWh", "unit"}});
    client.publish({"a/b", "7", 1, false, properties}).wait(PATIENCE);
    client.publish_untracked({"bad", "", 1});
    EVENTUALLY(heard == 1 && failures == 1);
    THROWS(INVALID_ARGUMENT, client.publish({"a/+"}));
    client.close().wait(PATIENCE);
    CHECK(Tracked::alive == 0 && client.stats().published == 2);
    CHECK(client.state().phase == FERRULE_LINK_CLOSED);
}

static void a_blocking_client_receives_on_its_own_thread() {
    Broker broker;
    mqtt::Options options;
    options.manual_ack = true;
    mqtt::Client client(broker.engine, broker.url, {}, options);
    client.writable().wait(PATIENCE);
    client.send_untracked({mqtt::escape_level("a/#"), "", 1});
    uint64_t receipt = 0;
    auto keep = [&](const mqtt::Client &, const mqtt::Publish &message) {
        CHECK(mqtt::matches("+", message.topic) && mqtt::unescape_level(message.topic) == "a/#");
        receipt = message.receipt;
    };
    CHECK(client.receive(keep, PATIENCE) && client.ack(receipt));
    client.send({mqtt::escape_level("a/#"), "", 1});
    CHECK(client.receive(keep, PATIENCE) && client.ack(receipt) && !client.ack(receipt));
    client.fail(receipt, Error(FERRULE_ERROR_HANDLER, "too late to matter"));
    THROWS(TIMED_OUT, client.receive(keep, 1ms));
    client.abort();
    CHECK(!client.receive(keep));
    client.closed().wait(PATIENCE);

    mqtt::Settings wrong;
    wrong.password = "wrong";
    THROWS(PROTOCOL, mqtt::Client(broker.engine, broker.url, wrong).ready().wait(PATIENCE));
}

int main() {
    RUN(callbacks_get_messages_and_end_with_the_client);
    RUN(a_blocking_client_receives_on_its_own_thread);
}
