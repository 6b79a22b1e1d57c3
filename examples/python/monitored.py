"""Answers each line with the same line, and can be watched. Usage: monitored.py [PORT [ADMIN_PORT]]

The admin endpoint serves /metrics, /healthz and /channels. The line `block` holds the loop up for 3 s, which
the watchdog reports on stderr.
"""

import signal
import sys
import time

import ferrule
from ferrule import codecs


class Echo(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, line: bytes) -> None:
        if line == b"block":
            time.sleep(3)
        ctx.write(line)


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.Lines(), Echo())


with ferrule.Engine(watchdog_threshold=1) as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000, setup)
    admin = engine.serve_admin(int(sys.argv[2]) if sys.argv[2:] else 0)
    print(f"listening on 127.0.0.1:{listener.port}")
    print(f"admin on 127.0.0.1:{admin.port}", flush=True)
    engine.wait()
