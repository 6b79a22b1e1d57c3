"""redis-py with hiredis: publishing in pipelines, and a node on uvloop that writes to its members."""

import asyncio

import redis.asyncio
import uvloop

from bench.peers.python.base import LENGTH, Stream, serve
from bench.settings import HOST, PAYLOAD, SCENARIO, TOPIC, UPSTREAM, batches, windows

members: list[Stream] = []


def publish() -> None:
    pipeline = redis.Redis(HOST, UPSTREAM).pipeline(transaction=False)
    for count in batches():
        for window in windows(count):
            for _ in window:
                pipeline.publish(TOPIC, PAYLOAD)
            pipeline.execute()


class Member(Stream):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        members.append(self)
        self.transport.write(LENGTH.pack(0))


async def relay() -> None:
    subscriber = redis.asyncio.Redis(host=HOST, port=UPSTREAM).pubsub(ignore_subscribe_messages=True)
    await subscriber.subscribe(f"ferrule:group:{TOPIC}")
    async for message in subscriber.listen():
        frame = LENGTH.pack(len(message["data"])) + message["data"]
        for member in members:
            member.write_soon(frame)


async def run_node() -> None:
    await asyncio.gather(relay(), serve(Member))


if SCENARIO == "redis-publish":
    publish()
else:
    uvloop.run(run_node())
