"""An engine and plain sockets that talk to it over loopback.

They take turns on one thread, so the engine sees each piece as it was sent, however busy the machine is.
"""

import contextlib
import logging
import socket
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import ferrule

KIB, MIB = 1 << 10, 1 << 20
HOST = "127.0.0.1"
MOST_TURNS = 10_000
"""For one wait. Unlike a time, it holds on a busy machine."""
SMALL_BUFFER = 4 * KIB
"""For sockets whose share of a backlog should not count."""

T = TypeVar("T")
Setup = Callable[[ferrule.Pipeline], object]


class RefusedError(Exception):
    """Ferrule has closed a channel, turned a peer away or stopped reading."""


class Rig(logging.Handler):
    def __init__(self, size: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.size = size
        self.options = options
        self.engine_options: dict[str, Any] = {}
        self.cleanup = contextlib.ExitStack()
        self.peers: list[Peer] = []
        self.channels: list[ferrule.Channel] = []
        self.log: list[str] = []
        logging.getLogger("ferrule").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.log.append(record.getMessage())

    @cached_property
    def engine(self) -> ferrule.Engine:
        return ferrule.Engine(on_caller_thread=True, **self.engine_options)

    def until(self, condition: Callable[[], object]) -> None:
        for _ in range(MOST_TURNS):
            if condition():
                return
            self.engine.turn(0.002)
        raise TimeoutError(f"nothing came of it; the log has {self.log[:3]}")

    def result(self, promise: ferrule.Promise[T]) -> T:
        self.until(lambda: promise.is_done)
        return promise.result()

    def listen(self, setup: Setup, **keywords: Any) -> ferrule.Listener:
        def note_and_set_up(pipeline: ferrule.Pipeline) -> None:
            self.channels.append(pipeline.channel)
            setup(pipeline)

        return self.engine.listen(HOST, 0, note_and_set_up, **keywords)

    def dial(self, port: int, *, is_deaf: bool = False) -> "Peer":
        connection = socket.socket()
        if is_deaf:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL_BUFFER)
        connection.connect((HOST, port))
        return Peer(self, connection, is_deaf=is_deaf)

    def open(self, listener: ferrule.Listener, *, is_deaf: bool = False) -> "Peer":
        """A peer of `listener`, once that has made its channel."""
        count, peer = len(self.channels), self.dial(listener.port, is_deaf=is_deaf)
        self.until(lambda: len(self.channels) > count)
        peer.channel = self.channels[-1]
        return peer

    def serve(self, *handlers: Any, **keywords: Any) -> "Peer":
        return self.open(self.listen(lambda pipeline: pipeline.add(*handlers), **keywords))

    def serve_deaf(self, *handlers: Any, **options: Any) -> "Peer":
        """Like `serve`, with a peer that never reads."""
        connection = ferrule.ConnectionOptions(send_buffer_size=SMALL_BUFFER, **options)
        listener = self.listen(lambda pipeline: pipeline.add(*handlers), connection=connection)
        return self.open(listener, is_deaf=True)

    def answer(self, connect: Callable[[int], T]) -> tuple[T, "Peer"]:
        """Has a client of Ferrule's connect to a port, and plays its server."""
        with socket.create_server((HOST, 0)) as listening:
            listening.setblocking(False)
            client, count = connect(listening.getsockname()[1]), len(self.peers)

            def accept() -> bool:
                with contextlib.suppress(BlockingIOError):
                    Peer(self, listening.accept()[0])
                return len(self.peers) > count

            self.until(accept)
        return client, self.peers[-1]

    def connect(self, *handlers: Any) -> "Peer":
        connecting, peer = self.answer(
            lambda port: self.engine.connect(HOST, port, lambda it: it.add(*handlers))
        )
        peer.channel = self.result(connecting)
        return peer


class Peer:
    """The other end of a channel. Its calls raise once Ferrule has begun to close that."""

    channel: ferrule.Channel

    def __init__(self, rig: Rig, connection: socket.socket, *, is_deaf: bool = False) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.rig, self.socket, self.is_deaf = rig, connection, is_deaf
        self.received = bytearray()
        self.has_ended = False
        rig.peers.append(self)

    def send(self, wire: Iterable[bytes], *, unless: Callable[[], object] = bool) -> None:
        for piece in wire:
            rest = memoryview(piece)
            while rest:
                if unless() or self.has_ended:
                    return
                try:
                    rest = rest[self.socket.send(rest) :]
                    self.rig.engine.turn(0)
                except BlockingIOError:
                    self.read()
                    self.rig.engine.turn(0.002)
                except ConnectionError:
                    self.has_ended = True
                self.check()

    def read(self) -> bytearray:
        try:
            while not (self.is_deaf or self.has_ended):
                piece = self.socket.recv(64 * KIB)
                self.received += piece
                self.has_ended = not piece
        except BlockingIOError:
            pass
        except ConnectionError:
            self.has_ended = True
        return self.received

    def until(self, condition: Callable[[], object]) -> None:
        def is_met() -> object:
            self.check()
            self.read()
            return condition()

        self.rig.until(is_met)

    def check(self) -> None:
        if hasattr(self, "channel") and not self.channel.is_open:
            self.socket.close()
            raise RefusedError(f"closed as {self.rig.result(self.channel.closed())}")

    def offer(self, wire: Iterable[bytes], taken: Callable[[], int]) -> None:
        """Sends `rig.size` of something, and raises if reading pauses before all of it is `taken`."""

        def pauses() -> tuple[str, ...]:
            return self.channel.inspect().paused_by

        self.send(wire, unless=pauses)
        self.until(lambda: taken() >= self.rig.size or pauses())
        if taken() < self.rig.size:
            raise RefusedError(f"paused by {', '.join(pauses())} after {taken():,}")
