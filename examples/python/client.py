"""Sends each argument to a frame_ack server, and prints the answers. Usage: client.py PORT [TEXT...]"""

import os
import sys

import ferrule
from ferrule import codecs


class Printer(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        print(frame)


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.LengthField(width=4), Printer())


if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
    sys.exit(__doc__)

with ferrule.Engine() as engine:
    try:
        channel = engine.connect("127.0.0.1", int(sys.argv[1]), setup).wait()
        for text in sys.argv[2:]:
            channel.send(os.fsencode(text))
        channel.half_close()  # The server answers what it has, and then closes.
        reason = channel.closed().wait(timeout=10)
    except (OSError, ferrule.Error) as error:
        sys.exit(str(error))
    if reason.error:
        sys.exit(str(reason))
