"""Answers each length-prefixed frame with its first 8 bytes. Usage: frame_ack.py [PORT]"""

import signal
import sys

import ferrule
from ferrule import codecs


class Ack(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        ctx.write(frame[:8])


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.LengthField(width=4), Ack())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
