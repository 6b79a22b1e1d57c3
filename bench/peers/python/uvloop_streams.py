"""asyncio's streams on uvloop, which is how coroutines serve without Ferrule. They never await `drain`."""

import asyncio
import contextlib
import socket

import uvloop

from bench import settings
from bench.peers.python.base import LENGTH, Stream, listening_socket


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    gathering = Stream()
    gathering.connection_made(writer.transport)
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while settings.SCENARIO == "frames":
            reply = (await reader.readexactly(LENGTH.unpack(await reader.readexactly(4))[0]))[:8]
            gathering.write_soon(LENGTH.pack(len(reply)) + reply)
        while settings.SCENARIO == "lines":
            gathering.write_soon((await reader.readuntil())[:-1].removesuffix(b"\r") + b"\n")
        while data := await reader.read(1 << 20):
            writer.write(data)


async def main() -> None:
    server = await asyncio.start_server(
        serve, sock=listening_socket(), backlog=socket.SOMAXCONN, limit=1 << 20
    )
    await server.serve_forever()


uvloop.run(main())
