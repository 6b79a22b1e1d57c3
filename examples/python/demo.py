"""Starts the C frame_ack server and drives it from Python. Usage: demo.py PATH_TO_FRAME_ACK"""

import queue
import subprocess
import sys

import ferrule
from ferrule import codecs

TIMEOUT = 10
BURST = 100_000


class Collector(ferrule.Handler):
    """Hands the server's answers from the loop's thread to the main one."""

    def __init__(self) -> None:
        self.answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        self.answers.put(frame)


def drive(engine: ferrule.Engine, port: int) -> None:
    collector = Collector()
    channel = engine.connect("127.0.0.1", port, lambda it: it.add(codecs.LengthField(), collector)).wait()
    print(f"Python client connected, with the pipeline {channel.pipeline}")

    def ask(frame: bytes) -> None:
        channel.write(frame)
        print(f"  sent {frame!r}, got {collector.answers.get(timeout=TIMEOUT)!r}")

    print("The server answers each frame with its first 8 bytes:")
    ask(b"hello")
    ask(b"a frame of some length")

    frames = [b"%08d" % number for number in range(BURST)]
    for frame in frames:
        channel.send(frame, TIMEOUT)
    if [collector.answers.get(timeout=TIMEOUT) for _ in frames] != frames:
        sys.exit("the answers to a burst were wrong")
    print(f"  sent {BURST:,} frames without waiting, got every answer in order")

    print("A second client declares a frame of 64 MiB, past the server's limit of 1 MiB:", flush=True)
    greedy = engine.connect("127.0.0.1", port).wait()
    greedy.write((64 << 20).to_bytes(4, "big"))
    print(f"  refused: the server closed that connection ({greedy.closed().wait(TIMEOUT)})")

    print("The first client is unharmed:")
    ask(b"still here")


def main(program: str) -> None:
    with subprocess.Popen([program, "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            greeting = server.stdout.readline().strip() if server.stdout else ""
            if not greeting.startswith("listening on "):
                sys.exit(f"{program} did not say where it listens")
            print(f"C server {greeting}")
            with ferrule.Engine() as engine:
                drive(engine, int(greeting.rpartition(":")[2]))
        finally:
            server.terminate()
    if server.returncode != 0:
        sys.exit(f"the server ended with status {server.returncode}")
    print("Server stopped cleanly.")


if len(sys.argv) != 2:
    sys.exit(__doc__)
try:
    main(sys.argv[1])
except FileNotFoundError:
    sys.exit(f"{sys.argv[1]} does not exist; build it with make")
except queue.Empty:
    sys.exit(f"the server did not answer within {TIMEOUT} s")
except OSError as error:
    sys.exit(f"the demo failed: {error}")
