"""Relays each connection to another address. Usage: proxy.py PORT TARGET_HOST:PORT"""

import signal
import sys

import ferrule

if len(sys.argv) != 3:
    sys.exit(__doc__)
target_host, _, target_port = sys.argv[2].rpartition(":")


def report_failure(connect: ferrule.Promise[ferrule.Channel]) -> None:
    if connect.error:
        print(f"proxy: {connect.error}", file=sys.stderr)


def setup(pipeline: ferrule.Pipeline) -> None:
    """Connects from the client's own loop, so that no byte has to cross threads."""
    client = pipeline.channel
    assert client.loop
    connect = client.loop.connect(target_host, int(target_port), lambda it: client.join(it.channel))
    connect.on_done(report_failure)


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]), setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
