"""Serves the files below a directory. Usage: file_server.py PORT DIRECTORY

Each line is a path. The reply is `OK SIZE`, a line break and that many bytes, or a line with `ERROR`.
"""

import contextlib
import os
import signal
import sys

import ferrule
from ferrule import codecs

if len(sys.argv) != 3:
    sys.exit(__doc__)
ROOT = os.open(sys.argv[2], os.O_RDONLY | os.O_DIRECTORY)


def open_below_root(path: bytes) -> ferrule.FileRegion:
    """Takes one step at a time and follows no link, so not even a race with a rename leads outside."""
    with contextlib.ExitStack() as opened:
        place = ROOT
        for step in path.split(b"/"):
            if step == b"..":
                raise ValueError("the path leaves the directory")
            place = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=place)
            opened.callback(os.close, place)
        return ferrule.FileRegion(place)


class Files(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, path: bytes) -> None:
        try:
            file = open_below_root(path)
        except (OSError, ValueError, ferrule.InvalidArgumentError):
            ctx.write("ERROR no such file")
            return
        # The lines codec lets a file by as it is. While files wait, the channel reads no more requests.
        ctx.write(f"OK {len(file)}")
        ctx.write(file)


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.Lines(max_frame=1000), ferrule.Idle(both=60, close=True), Files())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]), setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
