"""Protocols on uvloop that frame by hand."""

import asyncio
import collections
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import uvloop

from bench import settings
from bench.peers.python.base import LENGTH, Frames, Stream, serve

TICK = LENGTH.pack(4) + b"tick"
FILE = LENGTH.pack(settings.SIZE) + Path(settings.FILE).read_bytes() if settings.SCENARIO == "file" else b""
pool = ThreadPoolExecutor(settings.WORKERS)
loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()


class Echo(Stream):
    def data_received(self, data: bytes) -> None:
        self.transport.write(data)


class Ack(Frames):
    def on_frame(self, frame: bytes) -> bytes:
        return frame[:8]


class Delimited(Stream):
    rest = b""

    def on_message(self, message: Any) -> Any:
        return message

    def data_received(self, data: bytes) -> None:
        *messages, self.rest = (self.rest + data).split(b"\0")
        self.transport.write(b"".join([self.on_message(it) + b"\0" for it in messages]))


class Lines(Delimited):
    def data_received(self, data: bytes) -> None:
        *lines, self.rest = (self.rest + data).split(b"\n")
        self.transport.write(b"".join([self.on_message(it.removesuffix(b"\r")) + b"\n" for it in lines]))


class Text(Delimited):
    def data_received(self, data: bytes) -> None:
        *lines, self.rest = (self.rest + data).split(b"\n")
        replies = [self.on_message(it.removesuffix(b"\r").decode()).encode() + b"\n" for it in lines]
        self.transport.write(b"".join(replies))


class Fixed(Delimited):
    def data_received(self, data: bytes) -> None:
        data, size = self.rest + data, settings.SIZE
        end = len(data) - len(data) % size
        self.rest = data[end:]
        self.transport.write(b"".join([self.on_message(data[at : at + size]) for at in range(0, end, size)]))


class PlaceOrder(Frames):
    """The producer hands over each message by itself, and wakes the loop only if none was waiting."""

    orders: "queue.SimpleQueue[tuple[PlaceOrder, bytes]]" = queue.SimpleQueue()

    def __init__(self) -> None:
        self.handed_over: collections.deque[bytes] = collections.deque()
        self.is_due = False

    def on_frame(self, frame: bytes) -> None:
        self.orders.put((self, frame))

    def write_from_thread(self, payload: bytes) -> None:
        self.handed_over.append(LENGTH.pack(len(payload)) + payload)
        if not self.is_due:
            self.is_due = True
            loop.call_soon_threadsafe(self.flush)

    def flush(self) -> None:
        self.is_due = False
        self.transport.write(b"".join([self.handed_over.popleft() for _ in range(len(self.handed_over))]))

    @classmethod
    def produce(cls) -> None:
        while True:
            connection, payload = cls.orders.get()
            for _ in range(settings.DEPTH):
                connection.write_from_thread(payload)


class Offloaded(Frames):
    """One task for all the frames of a read. A connection has one at a time, which keeps their order."""

    is_running = False

    def __init__(self) -> None:
        self.waiting: list[bytes] = []

    def on_frame(self, frame: bytes) -> None:
        self.waiting.append(frame)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.submit()

    def submit(self) -> None:
        if self.waiting and not self.is_running:
            pool.submit(self.work, self.waiting)
            self.waiting, self.is_running = [], True

    def on_worker(self, frame: bytes) -> bytes:
        return frame[:8]

    def work(self, frames: list[bytes]) -> None:
        replies = b"".join([LENGTH.pack(len(it)) + it for it in map(self.on_worker, frames)])
        loop.call_soon_threadsafe(self.finish, replies)

    def finish(self, replies: bytes) -> None:
        self.transport.write(replies)
        self.is_running = False
        self.submit()


class SubmitTask(Frames):
    def on_frame(self, frame: bytes) -> None:
        loop.run_in_executor(pool, lambda: None).add_done_callback(lambda _: self.write_soon(TICK))


class TickLater(Frames):
    def on_frame(self, frame: bytes) -> None:
        loop.call_later(0.001, self.write_soon, TICK)


class Deadline(Frames):
    timer: asyncio.TimerHandle | None = None

    def on_frame(self, frame: bytes) -> bytes:
        if self.timer:
            self.timer.cancel()
        self.timer = loop.call_later(60, self.transport.close)
        return frame[:8]


class SendFile(Frames):
    """uvloop has no `sendfile`, so the file is held in memory."""

    def on_frame(self, frame: bytes) -> None:
        self.transport.write(FILE)


class Relay(Stream):
    other: "Relay"

    def data_received(self, data: bytes) -> None:
        self.other.transport.write(data)


class Proxy(Relay):
    early: bytes | None = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.connecting = loop.create_task(self.connect())

    async def connect(self) -> None:
        _, self.other = await loop.create_connection(Relay, settings.HOST, settings.UPSTREAM)
        self.other.other = self
        self.other.transport.write(self.early or b"")
        self.early = None

    def data_received(self, data: bytes) -> None:
        if self.early is None:
            self.other.transport.write(data)
        else:
            self.early += data


class EchoDatagram(asyncio.DatagramProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.DatagramTransport, transport)
        settings.announce(transport.get_extra_info("sockname")[1])

    def datagram_received(self, data: bytes, address: tuple[str, int]) -> None:
        self.transport.sendto(data, address)


PROTOCOLS: dict[str, type[Stream]] = {
    "echo": Echo,
    "frames": Ack,
    "lines": Lines,
    "delimiter": Delimited,
    "fixed": Fixed,
    "text": Text,
    "tls": Frames,
    "threads": PlaceOrder,
    "offload": Offloaded,
    "tasks": SubmitTask,
    "timers": TickLater,
    "deadlines": Deadline,
    "file": SendFile,
    "proxy": Proxy,
}

if settings.SCENARIO == "threads":
    threading.Thread(target=PlaceOrder.produce, daemon=True).start()
if settings.SCENARIO == "udp":
    loop.run_until_complete(loop.create_datagram_endpoint(EchoDatagram, (settings.HOST, 0)))
    loop.run_forever()
else:
    loop.run_until_complete(serve(PROTOCOLS[settings.SCENARIO]))
