"""A client's CPU time per request: Ferrule beside a dict of futures, on uvloop.

Usage: request_costs.py PATH_OF_FRAME_ACK PATH_OF_REQUESTS
"""

import asyncio
import collections
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable

import uvloop
from asyncio_common import HOST, framed, report, running_server

import ferrule
from ferrule import aio, codecs
from ferrule.clients import Requests

ROUNDS, TIMEOUT = 7, 30
# Requests in flight, their size, and how many make a round.
CASES = [(1, 64, 3072), (256, 64, 25_600), (16, 65_536, 1024)]


class Futures(asyncio.Protocol):
    """By hand. With many in flight it gathers its writes, which spares a system call for each."""

    def __init__(self, gathers: bool, has_deadlines: bool) -> None:
        self.gathers, self.has_deadlines, self.loop = gathers, has_deadlines, asyncio.get_running_loop()
        self.pending, self.unsent, self.rest = {}, [], b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def request(self, message: bytes) -> Awaitable[bytes]:
        future = self.loop.create_future()
        timer = self.has_deadlines and self.loop.call_later(TIMEOUT, future.set_exception, TimeoutError)
        self.pending[message[:8]] = future, timer
        if not self.gathers:
            self.transport.write(framed(message))
            return future
        if not self.unsent:
            self.loop.call_soon(self.flush)
        self.unsent.append(framed(message))
        return future

    def flush(self) -> None:
        unsent, self.unsent = self.unsent, []
        self.transport.write(b"".join(unsent))

    def data_received(self, data: bytes) -> None:
        data, at = self.rest + data, 0
        while (end := at + 4 + int.from_bytes(data[at : at + 4], "big")) <= len(data):
            reply, at = data[at + 4 : end], end
            future, timer = self.pending.pop(reply[:8])
            if timer:
                timer.cancel()
            future.set_result(reply)
        self.rest = data[at:]


async def in_tasks(
    request: Callable[[bytes], Awaitable[bytes]], messages: list[bytes], in_flight: int
) -> float:
    async def ask(share: list[bytes]) -> None:
        for message in share:
            await request(message)

    before = time.process_time_ns()
    await asyncio.gather(*(ask(messages[first::in_flight]) for first in range(in_flight)))
    return (time.process_time_ns() - before) / len(messages)


async def with_ferrule(port: int, messages: list[bytes], in_flight: int) -> float:
    async with aio.connect(HOST, port, codecs.LengthField(), Requests(id_length=8)) as client:
        return await in_tasks(client.channel.request, messages, in_flight)


async def by_hand(port: int, messages: list[bytes], in_flight: int, has_deadlines: bool) -> float:
    futures = Futures(in_flight > 1 and len(messages[0]) < 4096, has_deadlines)
    transport, _ = await asyncio.get_running_loop().create_connection(lambda: futures, HOST, port)
    try:
        return await in_tasks(futures.request, messages, in_flight)
    finally:
        transport.close()


def blocking(port: int, messages: list[bytes], in_flight: int) -> float:
    with ferrule.connect(HOST, port, codecs.LengthField(), Requests(id_length=8)) as client:
        request, window, before = client.channel.request, collections.deque(), time.process_time_ns()
        for message in messages:
            window.append(request(message))
            if len(window) == in_flight:
                window.popleft().wait()
        for last in window:
            last.wait()
        return (time.process_time_ns() - before) / len(messages)


def measure(port: int, in_flight: int, size: int, count: int) -> None:
    messages = [number.to_bytes(8, "big").ljust(size) for number in range(count)]
    case, through_c = (port, messages, in_flight), [sys.argv[2], *map(str, (port, in_flight, size, count))]
    rounds = collections.defaultdict(list)
    for _ in range(ROUNDS):
        rounds["ferrule"].append(uvloop.run(with_ferrule(*case)))
        rounds["futures"].append(uvloop.run(by_hand(*case, has_deadlines=True)))
        rounds["futures, no deadlines"].append(uvloop.run(by_hand(*case, has_deadlines=False)))
        rounds["ferrule, blocking"].append(blocking(*case))
        rounds["ferrule, C"].append(float(subprocess.check_output(through_c)))
    report(f"Client CPU per request, {in_flight} of {size:,} B in flight", rounds, "below 1.00 to futures")


if len(sys.argv) != 3:
    sys.exit(__doc__)
with running_server(sys.argv[1]) as (_, server_port):
    for arguments in CASES:
        measure(server_port, *arguments)
