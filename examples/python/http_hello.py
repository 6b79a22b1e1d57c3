"""Serves /hello, and sends back what is posted to /echo. Usage: http_hello.py [PORT]"""

import signal
import sys

import ferrule
from ferrule import http


class Pages(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, request: http.Request) -> None:
        if request.path == "/hello":
            request.respond(200, "Hello, World!")  # A str goes out as text/plain.
        elif request.path == "/echo" and request.method == "POST":
            request.respond(200, request.body)
        else:
            request.respond(404, "Not found")


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(http.Server(), Pages())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
