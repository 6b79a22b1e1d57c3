"""A client's CPU time per request and reply: `ferrule.aio.connect` against asyncio streams, on uvloop.

Usage: asyncio_client.py PATH_OF_FRAME_ACK
"""

import asyncio
import contextlib
import sys
import time
from collections.abc import Awaitable, Callable

import uvloop
from asyncio_common import ANSWER, HOST, PAYLOAD, report, running_server

from ferrule import aio, codecs

ROUNDS, REQUESTS = 25, 4000
LONGEST_ROUND_SECONDS = 30


async def with_ferrule(port: int) -> int:
    async with aio.connect(HOST, port, codecs.LengthField(width=4)) as client:
        before = time.process_time_ns()
        for _ in range(REQUESTS):
            await client.send(PAYLOAD)
            assert await client.receive() == ANSWER
        return time.process_time_ns() - before


async def with_streams(port: int, drains: bool = True) -> int:
    """Awaiting `drain` is what bounds the memory, as `send` does."""
    reader, writer = await asyncio.open_connection(HOST, port)
    with contextlib.closing(writer):
        before = time.process_time_ns()
        for _ in range(REQUESTS):
            writer.write(len(PAYLOAD).to_bytes(4, "big") + PAYLOAD)
            if drains:
                await writer.drain()
            size = int.from_bytes(await reader.readexactly(4), "big")
            assert await reader.readexactly(size) == ANSWER
        return time.process_time_ns() - before


async def main(port: int) -> None:
    clients: dict[str, Callable[[int], Awaitable[int]]] = {
        "ferrule": with_ferrule,
        "uvloop streams": with_streams,
        "uvloop streams, no drain": lambda port: with_streams(port, drains=False),
    }
    rounds: dict[str, list[float]] = {name: [] for name in clients}
    for _ in range(ROUNDS):
        for name, client in clients.items():
            rounds[name].append(await asyncio.wait_for(client(port), LONGEST_ROUND_SECONDS) / REQUESTS)
    report(f"Client CPU per request and reply, one of {len(PAYLOAD)} B in flight", rounds, "below 1.00")


if len(sys.argv) != 2:
    sys.exit(__doc__)
with running_server(sys.argv[1]) as (_, server_port):
    uvloop.run(main(server_port))
