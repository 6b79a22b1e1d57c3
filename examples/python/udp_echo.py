"""Sends each datagram's bytes back. Usage: udp_echo.py [PORT]"""

import signal
import sys

import ferrule
from ferrule.udp import Datagram


class Echo(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, datagram: Datagram) -> None:
        ctx.reply(datagram, datagram.data)


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    port = int(sys.argv[1]) if sys.argv[1:] else 9000
    channel = engine.bind_udp("127.0.0.1", port, lambda pipeline: pipeline.add(Echo())).wait()
    print("listening on {}:{}".format(*channel.local_address or ()), flush=True)
    engine.wait()
