"""frame_ack.py over TLS. SIGHUP reloads the certificate. Usage: tls_frame_ack.py PORT CHAIN [KEY]"""

import signal
import sys

import ferrule
from ferrule import codecs, tls


class Ack(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        ctx.write(frame[:8])


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(server, codecs.LengthField(width=4), Ack())


def reload(*_: object) -> None:
    try:
        server.reload()
        print("reloaded", flush=True)
    except ferrule.Error as error:
        print(f"keeping the old certificate: {error}", file=sys.stderr)


if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
try:
    server = tls.Server(*sys.argv[2:])
except ferrule.Error as error:
    sys.exit(str(error))

with ferrule.Engine() as engine:
    signal.signal(signal.SIGHUP, reload)
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]), setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
