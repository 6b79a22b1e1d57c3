"""Requests matched by a dict of futures, each with a deadline, on uvloop."""

import asyncio

import uvloop

from bench.peers.python.base import LENGTH, Frames
from bench.settings import HOST, PAYLOAD, UPSTREAM, batches, windows

loop = uvloop.new_event_loop()


class Client(Frames):
    def __init__(self) -> None:
        self.open: dict[bytes, tuple[asyncio.Future[bytes], asyncio.TimerHandle]] = {}

    def request(self, message: bytes) -> asyncio.Future[bytes]:
        reply: asyncio.Future[bytes] = loop.create_future()
        self.open[message[:8]] = reply, loop.call_later(30, reply.cancel)
        self.write_soon(LENGTH.pack(len(message)) + message)
        return reply

    def on_frame(self, frame: bytes) -> None:
        reply, deadline = self.open.pop(frame[:8])
        deadline.cancel()
        reply.set_result(frame)


async def main() -> None:
    _, client = await loop.create_connection(Client, HOST, UPSTREAM)
    rest = PAYLOAD[8:]
    for count in batches():
        for window in windows(count):
            for reply in [client.request(b"%8d%b" % (number, rest)) for number in window]:
                assert (await reply).endswith(rest)


loop.run_until_complete(main())
