"""examples/python/frame_ack.py with its handler on a worker pool. Usage: frame_ack.py PORT WORKERS"""

import sys

import ferrule
from ferrule import codecs
from ferrule.offload import Offload, WorkerPool


class Ack(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        ctx.write(frame[:8])


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.LengthField(width=4), Offload(pool, Ack()))


with ferrule.Engine() as engine:
    pool = WorkerPool(engine, workers=int(sys.argv[2]))
    listener = engine.listen("127.0.0.1", int(sys.argv[1]), setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
