"""WebSocket servers."""

import itertools
import zlib
from collections.abc import Iterator

from ferrule import websocket

from ..case import Scenario
from ..rig import MIB, Peer, Rig
from ..wire import Wire, between, filler, repeated
from .frames import Sink

FIN, COMPRESSED, TEXT, BINARY, PING = 0x80, 0x40, 1, 2, 9
KEY = b"\1\1\1\1"
"""Masked with it, x is y."""
UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Extensions: "
)


def header(first: int, size: int, key: bytes = KEY) -> bytes:
    if size < 126:
        return bytes([first, 0x80 | size]) + key
    width, mark = (2, 0xFE) if size < 1 << 16 else (8, 0xFF)
    return bytes([first, mark]) + size.to_bytes(width, "big") + key


def clear_frame(first: int, payload: bytes) -> bytes:
    return header(first, len(payload), bytes(4)) + payload


def one_frame(size: int) -> Iterator[bytes]:
    yield header(FIN | BINARY, size)
    yield from filler(size)


def fragments(fragment: int) -> Wire:
    def wire(size: int) -> Iterator[bytes]:
        yield header(TEXT, 0)
        yield from repeated(header(0, fragment) + b"x" * fragment, size // fragment)
        yield header(FIN, size % fragment) + b"x" * (size % fragment)

    return wire


def deflated(data: bytes) -> bytes:
    """Blocks that refer to no earlier ones, and so can be repeated."""
    stream = zlib.compressobj(wbits=-15)
    return stream.compress(data) + stream.flush(zlib.Z_FULL_FLUSH)


def zeros(size: int) -> Iterator[bytes]:
    """A thousand bytes for each one on the wire."""
    block, last = deflated(bytes(MIB // 4)), deflated(bytes(size % (MIB // 4)))[:-4]
    count = size // (MIB // 4)
    yield header(FIN | COMPRESSED | BINARY, count * len(block) + len(last), bytes(4))
    yield from repeated(block, count)
    yield last


def after_many(frame: bytes, first: int = BINARY) -> Wire:
    """One byte of a message for each `frame` in the midst of it, which adds none."""

    def wire(count: int) -> Iterator[bytes]:
        payload = deflated(bytes(count))[:-4] if first & COMPRESSED else bytes(count)
        return itertools.chain([header(first, 0)], repeated(frame, count), [clear_frame(FIN, payload)])

    return wire


empty_fragments = after_many(header(0, 0))
pings = after_many(header(FIN | PING, 0))
ended_streams = after_many(clear_frame(0, b"\3\0"), COMPRESSED | BINARY)


def upgrade(peer: Peer) -> Peer:
    peer.send([UPGRADE + b"permessage-deflate\r\n\r\n"])
    peer.until(lambda: b" 101 " in peer.received)
    return peer


def receiving(wire: Wire) -> Scenario:
    def scenario(rig: Rig) -> None:
        sink = Sink()
        sink.expect(upgrade(rig.serve(websocket.Server(**rig.options), sink)), wire)

    return scenario


def ping_size(rig: Rig) -> None:
    peer = upgrade(rig.serve(websocket.Server()))
    peer.send([header(FIN | PING, rig.size), *filler(rig.size)])
    peer.until(lambda: peer.received.endswith(b"y" * rig.size))


def close_reason(rig: Rig) -> None:
    websocket.close(upgrade(rig.serve(websocket.Server())).channel, 1000, "x" * rig.size)


def offers(rig: Rig) -> None:
    peer = rig.serve(websocket.Server())
    peer.send(between(UPGRADE, b"\r\n\r\n", b"permessage-deflate;x,", counted=True)(rig.size))
    peer.until(lambda: b" 101 " in peer.received)
