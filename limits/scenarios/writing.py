"""Writes to peers that do not read."""

import socket
from collections.abc import Callable

import ferrule
from ferrule import codecs, outbox

from ..case import Scenario
from ..rig import HOST, KIB, Peer, Rig
from ..wire import portions, repeated

CALLS_PER_TURN = 256


def write_all(peer: Peer, count: int, write: Callable[[int], object]) -> None:
    try:
        for number in range(count):
            write(number)
            if number % CALLS_PER_TURN == 0:
                peer.rig.engine.turn(0)
        peer.rig.engine.turn(0)
    finally:
        peer.check()


def backlog(piece: int) -> Scenario:
    def scenario(rig: Rig) -> None:
        peer, message = rig.serve_deaf(**rig.options), bytes(piece)
        write_all(peer, rig.size // piece, lambda _: peer.channel.write(message))

    return scenario


def promised_bytes(rig: Rig) -> None:
    peer = rig.serve_deaf()
    write_all(peer, rig.size, lambda _: peer.channel.write_with_promise(b"x"))


class Echo(ferrule.Handler):
    echoed = 0

    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        self.echoed += len(frame)
        ctx.write(frame)


def pause_mark(rig: Rig) -> None:
    echo = Echo()
    peer = rig.serve_deaf(codecs.FixedLength(KIB), echo, **rig.options)
    peer.offer(repeated(bytes(KIB), -(-rig.size // KIB)), lambda: echo.echoed)


def behind_outbox(rig: Rig, **options: int) -> Peer:
    peer = rig.serve_deaf(outbox.Outbox(**rig.options, **options))
    peer.channel.write(bytes(128 * KIB))
    rig.engine.turn(0)
    return peer


def outbox_bytes(rig: Rig) -> None:
    peer = behind_outbox(rig)
    write_all(peer, -(-rig.size // (4 * KIB)), lambda _: peer.channel.write(bytes(4 * KIB)))


def outbox_messages(mark: Callable[[int], object]) -> Scenario:
    def scenario(rig: Rig) -> None:
        peer = behind_outbox(rig, max_bytes=1 << 30)
        write_all(peer, rig.size, lambda number: peer.channel.write(mark(number)))

    return scenario


outbox_keys = outbox_messages(lambda number: outbox.latest(number, b"x"))
outbox_drops = outbox_messages(lambda _: outbox.droppable(b"x"))


def to_datagram_peer(rig: Rig) -> ferrule.Channel:
    peer = rig.cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    peer.bind((HOST, 0))
    return rig.result(rig.engine.connect_udp(*peer.getsockname(), **rig.options))


def datagram_out(rig: Rig) -> None:
    rig.result(to_datagram_peer(rig).write_with_promise(bytes(rig.size)))


def datagram_backlog(rig: Rig) -> None:
    channel = to_datagram_peer(rig)
    for size in portions(rig.size, 8 * KIB):
        channel.write(bytes(size))


def buffer_capacity(rig: Rig) -> None:
    buffer = ferrule.Buffer(**rig.options)
    for size in portions(rig.size, 16):
        buffer.write(bytes(size))


def composite_parts(rig: Rig) -> None:
    whole, part = ferrule.Buffer(), ferrule.Buffer(b"xy")
    for _ in range(rig.size):
        whole.push(part)
    assert all(whole.read(2) == b"xy" for _ in range(rig.size))
