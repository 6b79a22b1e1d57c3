"""What the threaded and the asyncio servers share: all but their handlers."""

import functools
import queue
import threading
from collections.abc import Callable

import ferrule
from bench import settings
from bench.settings import SCENARIO
from ferrule import codecs, http, redis, tls, websocket
from ferrule.offload import Offload, WorkerPool

orders: queue.SimpleQueue[tuple[ferrule.Channel, bytes]] = queue.SimpleQueue()
"""Asks the producer's thread to write a payload to a channel."""


class Shared:
    """What handlers use, made when one first does."""

    engine: ferrule.Engine

    @functools.cached_property
    def room(self) -> ferrule.Group:
        return self.engine.group(settings.TOPIC)

    @functools.cached_property
    def pool(self) -> WorkerPool:
        return WorkerPool(self.engine, workers=settings.WORKERS)

    @functools.cached_property
    def file(self) -> ferrule.FileRegion:
        return ferrule.FileRegion(settings.FILE)


shared = Shared()


def do_nothing() -> None:
    pass


def produce() -> None:
    while True:
        channel, payload = orders.get()
        for _ in range(settings.DEPTH):
            channel.write(payload)


def layers() -> list[ferrule.codecs.Codec]:
    """What stands in front of the scenario's handler."""
    match SCENARIO:
        case "echo" | "udp":
            return []
        case "lines":
            return [codecs.Lines()]
        case "delimiter":
            return [codecs.Delimiter(b"\0")]
        case "fixed":
            return [codecs.FixedLength(settings.SIZE)]
        case "text":
            return [codecs.Lines(), codecs.Text()]
        case "tls":
            return [tls.Server(settings.CERTIFICATE, settings.KEY), codecs.LengthField()]
        case "http" | "post":
            return [http.Server()]
        case "ws" | "deflate" | "fanout":
            return [websocket.Server("/ws")]
        case "wss":
            return [tls.Server(settings.CERTIFICATE, settings.KEY), websocket.Server("/ws")]
        case _:
            return [codecs.LengthField()]


def setup_proxy(pipeline: ferrule.Pipeline) -> None:
    client = pipeline.channel
    assert client.loop
    client.loop.connect(settings.HOST, settings.UPSTREAM, lambda other: client.join(other.channel))


def serve(engine: ferrule.Engine, handler: Callable[[], ferrule.Handler]) -> None:
    """Opens the port, and announces it."""
    shared.engine = engine
    front = layers()
    pool = shared.pool if SCENARIO in ("offload", "tasks") else None

    def setup(pipeline: ferrule.Pipeline) -> None:
        pipeline.add(*front, Offload(pool, handler()) if pool and SCENARIO == "offload" else handler())

    if SCENARIO == "threads":
        threading.Thread(target=produce, daemon=True).start()
    if SCENARIO == "redis-receive":
        redis.Bridge(engine, f"redis://{settings.HOST}:{settings.UPSTREAM}")
    if SCENARIO == "udp":
        address = engine.bind_udp(settings.HOST, 0, setup).channel.local_address
        assert isinstance(address, tuple)
        settings.announce(address[1])
    else:
        settings.announce(engine.listen(settings.HOST, 0, setup_proxy if SCENARIO == "proxy" else setup).port)
