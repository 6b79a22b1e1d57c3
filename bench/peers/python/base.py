"""What the peers on uvloop share."""

import asyncio
import socket
import ssl
import struct
from collections.abc import Callable
from typing import cast

from bench import settings

LENGTH = struct.Struct(">I")


def listening_socket() -> socket.socket:
    listener = socket.create_server((settings.HOST, 0), backlog=socket.SOMAXCONN)
    settings.announce(listener.getsockname()[1])
    return listener


def tls_if_wanted() -> ssl.SSLContext | None:
    if settings.SCENARIO not in ("tls", "wss"):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings.CERTIFICATE, settings.KEY)
    return context


async def serve(protocol: Callable[[], asyncio.Protocol]) -> None:
    server = await asyncio.get_running_loop().create_server(
        protocol, sock=listening_socket(), ssl=tls_if_wanted(), backlog=socket.SOMAXCONN
    )
    await server.serve_forever()


class Stream(asyncio.Protocol):
    """uvloop makes a system call for each write, so `write_soon` gathers those of one turn."""

    unsent: list[bytes] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.loop = asyncio.get_running_loop()

    def write_soon(self, data: bytes) -> None:
        if self.unsent is None:
            self.unsent = []
            self.loop.call_soon(self.flush)
        self.unsent.append(data)

    def flush(self) -> None:
        self.transport.write(b"".join(self.unsent or ()))
        self.unsent = None


class Frames(Stream):
    """Cuts length-prefixed frames, and writes the replies to one read together."""

    pieces: list[bytes] | None = None
    missing = 0

    def on_frame(self, frame: bytes) -> bytes | None:
        return frame

    def data_received(self, data: bytes) -> None:
        if self.pieces:
            self.pieces.append(data)
            self.missing -= len(data)
            if self.missing > 0:
                return
            data, self.pieces = b"".join(self.pieces), None
        start, end, size, replies = 0, 0, len(data), []
        while start + 4 <= size and (end := start + 4 + LENGTH.unpack_from(data, start)[0]) <= size:
            if (reply := self.on_frame(data[start + 4 : end])) is not None:
                replies.append(LENGTH.pack(len(reply)) + reply)
            start = end
        if start < size:
            self.pieces, self.missing = [data[start:]], end - size
        if replies:
            self.transport.write(b"".join(replies))
