"""A WebSocket at /ws that sends each message back, text as text. Usage: ws_echo.py [PORT]"""

import signal
import sys

import ferrule
from ferrule import websocket

server = websocket.Server("/ws")


class Echo(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, message: str | bytes) -> None:
        ctx.write(message)


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(server, Echo())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
