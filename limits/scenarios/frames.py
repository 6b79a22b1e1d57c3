"""Frames on their way in."""

import socket
from collections.abc import Callable, Iterator
from typing import Any

import ferrule
from ferrule import codecs

from ..case import Scenario
from ..rig import HOST, Peer, RefusedError, Rig
from ..wire import Wire, between, filler, in_pieces, repeated


class Sink(ferrule.Handler):
    """Adds up a measure of the messages that it gets."""

    shareable = True

    def __init__(self, measure: Callable[[Any], int] = len) -> None:
        self.measure, self.total = measure, 0

    def on_message(self, ctx: ferrule.Context, message: Any) -> None:
        self.total += self.measure(message)

    def expect(self, peer: Peer, wire: Wire) -> None:
        peer.send(wire(peer.rig.size))
        peer.until(lambda: self.total >= peer.rig.size)
        assert self.total == peer.rig.size, self.total


def decoding(codec: Callable[..., Any], wire: Wire, measure: Callable[[Any], int] = len) -> Scenario:
    """A server with `codec` gets `wire`, and what comes out must `measure` up to the size."""

    def scenario(rig: Rig) -> None:
        sink = Sink(measure)
        sink.expect(rig.serve(codec(**rig.options), sink), wire)

    return scenario


def length_prefixed(size: int) -> Iterator[bytes]:
    yield (size - 4).to_bytes(4, "big")
    yield from filler(size - 4)


def with_prefix(frame: bytes) -> int:
    return 4 + len(frame)


def sixteen_delimiters(**options: Any) -> codecs.Delimiter:
    return codecs.Delimiter(*(b"aaaaaaa%c" % last for last in b"bcdefghijklmnopq"), **options)


def one(_: object) -> int:
    return 1


class PythonDecoder(ferrule.Decoder):
    def decode(self, ctx: ferrule.Context, data: bytes) -> int:
        size = 4 + int.from_bytes(data[:4], "big") if len(data) >= 4 else 4
        if len(data) < size:
            ctx.need(size)
            return 0
        ctx.pass_on(data[:size])
        return size


def python_decoder(**options: int) -> Any:
    return type("Decoder", (PythonDecoder,), options)()


line = between(b"", b"\r\n")
length_field = decoding(codecs.LengthField, length_prefixed, with_prefix)
length_field_in_pieces = decoding(codecs.LengthField, in_pieces(128, length_prefixed), with_prefix)
lines = decoding(codecs.Lines, line)
lines_in_pieces = decoding(codecs.Lines, in_pieces(128, line))
line_of_returns = decoding(codecs.Lines, between(b"", b"\r\n", b"\r"))
many_lines = decoding(codecs.Lines, lambda count: repeated(b"\n", count), one)
near_delimiters = decoding(sixteen_delimiters, in_pieces(1024, between(b"", b"aaaaaaaq", b"a")))
in_python = decoding(python_decoder, in_pieces(128, length_prefixed))


def delimiter_count(rig: Rig) -> None:
    codecs.Delimiter(*(b"<%d>" % number for number in range(rig.size)))


def skipped_line(rig: Rig) -> None:
    sink = Sink()
    peer = rig.serve(codecs.Lines(skip_too_long=True), sink)
    peer.send(between(b"", b"\nok\n")(rig.size))
    peer.until(lambda: sink.total == len("ok"))


def frame_before_login(rig: Rig) -> None:
    sink = Sink(with_prefix)
    peer = rig.serve(codecs.LengthField(), sink, options=ferrule.ListenerOptions(**rig.options))
    sink.expect(peer, length_prefixed)


def datagram_in(rig: Rig) -> None:
    sink = Sink(lambda datagram: len(datagram.data))
    channel = rig.result(rig.engine.bind_udp(HOST, 0, lambda it: it.add(sink), **rig.options))
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.sendto(bytes(rig.size), channel.local_address or "")
    rig.until(lambda: sink.total == rig.size or rig.log)
    if rig.log:
        raise RefusedError(rig.log[0])
