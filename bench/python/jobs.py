"""Ferrule's blocking clients, and its buffers."""

import queue
import time

import ferrule
from bench.settings import HOST, PAYLOAD, QOS, SCENARIO, SIZE, TOPIC, UPSTREAM, batches, windows
from ferrule import codecs, http, mqtt, redis
from ferrule.clients import Requests


def use_buffers() -> None:
    for count in batches():
        for _ in range(count):
            buffer = ferrule.Buffer(capacity=4 + SIZE)
            buffer.write_int(SIZE, 4)
            buffer.write(PAYLOAD)
            assert len(buffer.read_slice(buffer.read_int(4))) == SIZE


def make_requests() -> None:
    rest = PAYLOAD[8:]
    with ferrule.connect(HOST, UPSTREAM, codecs.LengthField(), Requests(id_length=8)) as client:
        for count in batches():
            for window in windows(count):
                for reply in [client.request(b"%8d%b" % (number, rest)) for number in window]:
                    assert reply.wait().endswith(rest)


def call_over_http() -> None:
    with ferrule.connect(HOST, UPSTREAM, http.Client("localhost")) as client:
        channel = client.channel
        for count in batches():
            for window in windows(count):
                for response in [http.call(channel, "POST", "/echo", PAYLOAD) for _ in window]:
                    assert response.wait().body == PAYLOAD


def publish_to_broker() -> None:
    with mqtt.connect(f"mqtt://{HOST}:{UPSTREAM}") as client:
        for count in batches():
            for _ in range(count):
                client.send(TOPIC, PAYLOAD, QOS)
            client.send(TOPIC, b"", 1).wait()


def receive_from_broker() -> None:
    totals: queue.SimpleQueue[int] = queue.SimpleQueue()
    received = 0

    def on_message(client: mqtt.Client, message: mqtt.Message) -> None:
        nonlocal received
        if message.payload == PAYLOAD:
            received += 1
        else:
            totals.put(received)
            received = 0

    with mqtt.connect(f"mqtt://{HOST}:{UPSTREAM}", on_message=on_message) as client:
        client.subscribe(TOPIC, QOS).wait()
        for count in batches():
            assert totals.get() == count


def publish_to_redis() -> None:
    with ferrule.Engine() as engine:
        bridge, group, total = redis.Bridge(engine, f"redis://{HOST}:{UPSTREAM}"), engine.group(TOPIC), 0
        bridge.ready().wait()
        for count in batches():
            for _ in range(count):
                group.send(PAYLOAD)
            total += count
            while bridge.stats().published < total:
                time.sleep(0.002)


JOBS = {
    "buffers": use_buffers,
    "requests": make_requests,
    "http-client": call_over_http,
    "mqtt-publish": publish_to_broker,
    "mqtt-receive": receive_from_broker,
    "redis-publish": publish_to_redis,
}
JOBS[SCENARIO]()
