"""An echo server for the soak test. It takes the same arguments as server.c, and behaves in the same way."""

import ctypes
import gc
import json
import sys
import time
from collections.abc import Callable
from functools import partial

import ferrule
from ferrule import codecs
from ferrule.offload import Offload, WorkerPool

Service = Callable[[], ferrule.Handler | Offload]


class Session(ferrule.Handler):
    received = 0
    is_draining = False

    def on_open(self, ctx: ferrule.Context) -> None:
        ctx.call_later(24 * 3600, ctx.close)

    def on_message(self, ctx: ferrule.Context, request: bytes) -> None:
        self.received += 1
        ctx.pass_on(request)

    def on_draining(self, ctx: ferrule.Context) -> None:
        self.is_draining = True

    def on_closing(self, ctx: ferrule.Context) -> None:
        if self.is_draining:
            ctx.write(b"DONE" + self.received.to_bytes(4, "big"))


class Echoer(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, request: bytes) -> None:
        ctx.write(request)


class Worker(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, request: bytes) -> None:
        time.sleep((2 + len(request) % 7) / 1000)
        ctx.write(request)


class Mallinfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


mallinfo = ctypes.CFUNCTYPE(Mallinfo)(("mallinfo2", ctypes.CDLL(None)))


def print_figures(engine: ferrule.Engine) -> None:
    if not engine.stats().open_channels:
        gc.collect()  # It empties the interpreter's free lists too.
    heap, objects = mallinfo(), sys.getallocatedblocks()
    peers = [(cut.peer_address, cut.what) for cut in engine.stop_report().cuts]
    figures = {
        "heap": heap.uordblks + heap.hblkhd,
        "objects": objects,
        "metrics": json.loads(engine.snapshot().to_json()),
        "cut": [peer[0] if peer else what for peer, what in peers],
    }
    print(json.dumps(figures), flush=True)


def main(host: str, heartbeat_millis: str, stop_millis: str, *ports: str) -> None:
    interval = int(heartbeat_millis) / 1000
    framing = codecs.LengthField()
    heartbeat = ferrule.Heartbeat(b"PING", b"PONG", interval=interval, timeout=interval / 2)

    def setup(service: Service, pipeline: ferrule.Pipeline) -> None:
        pipeline.add(framing, heartbeat, Session(), service())

    with ferrule.Engine(stop_timeout=int(stop_millis) / 1000) as engine:
        pool = WorkerPool(engine, workers=2, queue_limit=64)
        services: tuple[Service, ...] = (
            Echoer,
            lambda: Offload(pool, Worker()),
            lambda: Offload(pool, Worker(), parallel=True),
        )
        for port, service in zip(ports, services, strict=True):
            engine.listen(
                host,
                int(port),
                partial(setup, service),
                options=ferrule.ListenerOptions(reuse_port=True),
                connection=ferrule.ConnectionOptions(send_buffer_size=32 << 10),
            )
        print_figures(engine)
        for _ in sys.stdin:
            print_figures(engine)
    print_figures(engine)


if __name__ == "__main__":
    main(*sys.argv[1:])
