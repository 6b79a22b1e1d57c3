"""paho-mqtt in its own loop, on one thread."""

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from bench.settings import HOST, PAYLOAD, QOS, SCENARIO, TOPIC, UPSTREAM, batches

WINDOW = 100
answers = received = 0


def on_answer(*_: object) -> None:
    global answers
    answers += 1


def on_message(client: Client, user: object, message: MQTTMessage) -> None:
    global received
    if message.payload == PAYLOAD:
        received += 1
    else:
        on_answer()


def wait_for_answers(count: int) -> None:
    while answers < count:
        client.loop()


client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
client.on_connect = client.on_subscribe = client.on_publish = on_answer
client.on_message = on_message
client.max_inflight_messages = WINDOW + 1
client.connect(HOST, UPSTREAM)
wait_for_answers(1)

if SCENARIO == "mqtt-publish":
    for count in batches():
        answers = 0
        for sent in range(count):
            wait_for_answers(sent - WINDOW)
            client.publish(TOPIC, PAYLOAD, QOS)
        client.publish(TOPIC, b"", 1)
        wait_for_answers(count + 1)
else:
    client.subscribe(TOPIC, QOS)
    wait_for_answers(2)
    for count in batches():
        answers = received = 0
        wait_for_answers(1)
        assert received == count
