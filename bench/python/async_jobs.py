"""Ferrule's asyncio clients, on uvloop."""

import asyncio

import uvloop

from bench.settings import HOST, PAYLOAD, QOS, SCENARIO, TOPIC, UPSTREAM, batches, windows
from ferrule import aio, codecs, http, mqtt, redis
from ferrule.clients import Requests


async def make_requests() -> None:
    rest = PAYLOAD[8:]
    async with aio.connect(HOST, UPSTREAM, codecs.LengthField(), Requests(id_length=8)) as client:
        for count in batches():
            for window in windows(count):
                for reply in [client.request(b"%8d%b" % (number, rest)) for number in window]:
                    assert (await reply).endswith(rest)


async def call_over_http() -> None:
    async with aio.connect(HOST, UPSTREAM, http.Client("localhost")) as client:
        channel = client.channel
        for count in batches():
            for window in windows(count):
                for response in [http.call(channel, "POST", "/echo", PAYLOAD) for _ in window]:
                    assert (await response).body == PAYLOAD


async def publish_to_broker() -> None:
    async with mqtt.connect_async(f"mqtt://{HOST}:{UPSTREAM}") as client:
        for count in batches():
            for _ in range(count):
                await client.send_async(TOPIC, PAYLOAD, QOS)
            await (await client.send_async(TOPIC, b"", 1))


async def receive_from_broker() -> None:
    async with mqtt.connect_async(f"mqtt://{HOST}:{UPSTREAM}") as client:
        await client.subscribe(TOPIC, QOS)
        for count in batches():
            for _ in range(count):
                assert (await client.receive_async()).payload == PAYLOAD
            assert (await client.receive_async()).payload == b""


async def publish_to_redis() -> None:
    async with aio.host() as engine:
        bridge, group, total = redis.Bridge(engine, f"redis://{HOST}:{UPSTREAM}"), engine.group(TOPIC), 0
        await bridge.ready()
        for count in batches():
            for _ in range(count):
                await group.send_async(PAYLOAD)
            total += count
            while bridge.stats().published < total:
                await asyncio.sleep(0.002)


JOBS = {
    "requests": make_requests,
    "http-client": call_over_http,
    "mqtt-publish": publish_to_broker,
    "mqtt-receive": receive_from_broker,
    "redis-publish": publish_to_redis,
}
uvloop.run(JOBS[SCENARIO]())
