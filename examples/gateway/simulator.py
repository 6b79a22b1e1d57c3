"""Simulated stations. Each keeps a record until it is acknowledged, and tries the next node after a close."""

import collections
import contextlib
import itertools
import random
import time

from frames import HEARTBEAT, READING, SPLITTER, Command, decode, encode, key_of

import ferrule

Address = tuple[str, int]
RESEND_AFTER = 3.0
WINDOW = 8
NOTES = ["charging", "charging", "nearly full", "<b>markup</b> stays text"]


class Station(ferrule.Handler):
    """All of it runs on one loop. A real station keeps its numbers and records in flash."""

    shareable = True  # It is the handler of one connection after another.

    def __init__(self, engine: ferrule.Engine, name: str, key: bytes, nodes: list[Address]) -> None:
        self.engine, self.loop = engine, engine.next_loop()
        self.name, self.key = name, key
        self.nodes = itertools.cycle(nodes)
        self.online: ferrule.Context | None = None
        self.failures = 0
        self.is_charging = True
        self.first_number = self.next_number = time.time_ns()
        self.watt_hours = 0
        self.unacknowledged: dict[bytes, float] = {}
        """Each reading, and when to send it next."""
        self.obeyed: collections.deque[bytes] = collections.deque(maxlen=100)

    def start(self, interval: float) -> None:
        self.loop.call_later(random.uniform(0, 2), self.connect)
        self.loop.call_later(random.uniform(0, interval), self.loop.call_every, interval, self.measure)

    def connect(self) -> None:
        if not self.engine.is_stopping:
            self.node = next(self.nodes)
            connecting = self.loop.connect(*self.node, lambda it: it.add(SPLITTER, HEARTBEAT, self))
            connecting.channel.closed().on_done(lambda _: self.reconnect())

    def reconnect(self) -> None:
        self.online = None
        self.failures += 1
        with contextlib.suppress(ferrule.ClosedError):
            # At random, so that a dead node's stations do not all come at once.
            self.loop.call_later(random.uniform(0, 2 ** min(self.failures, 5)), self.connect)

    def measure(self) -> None:
        if self.is_charging:
            watt_hours = random.randint(1, 50)
            self.unacknowledged[READING.pack(self.next_number, watt_hours)] = 0
            self.next_number += 1
            self.watt_hours += watt_hours
        self.send_due()

    def send_due(self) -> None:
        now = time.monotonic()
        for reading, due in list(itertools.islice(self.unacknowledged.items(), WINDOW)):
            if self.online and due <= now:
                self.unacknowledged[reading] = now + RESEND_AFTER
                with contextlib.suppress(ferrule.ClosedError):
                    self.online.write(encode(Command.RECORD, reading + random.choice(NOTES).encode()))

    def on_open(self, ctx: ferrule.Context) -> None:
        ctx.write(encode(Command.LOGIN, self.key + self.name.encode()))

    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        command, body = decode(frame)
        if command == Command.WELCOME:
            self.online, self.failures = ctx, 0
            self.unacknowledged = dict.fromkeys(self.unacknowledged, 0)
        elif command == Command.ACK:
            self.unacknowledged.pop(body, None)
        elif command == Command.ORDER:
            order_id, _, action = body.partition(b" ")
            if order_id not in self.obeyed:  # An order is repeated until its sender hears of it.
                self.obeyed.append(order_id)
                self.is_charging = {b"start": True, b"stop": False}.get(action, self.is_charging)
            ctx.write(encode(Command.DONE, order_id))
        self.send_due()


def simulate(
    engine: ferrule.Engine, count: int, secret: bytes, nodes: list[Address], interval: float
) -> list[Station]:
    """Spreads stations over the nodes. Each makes a record every `interval` seconds."""
    stations = []
    for index in range(count):
        name, first = f"station-{index}", index % len(nodes)
        stations.append(Station(engine, name, key_of(secret, name), nodes[first:] + nodes[:first]))
        stations[-1].start(interval)
    return stations
