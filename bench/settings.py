"""What the benchmark's Python programs share. harness/programs.py describes how they are run."""

import os
import sys
from collections.abc import Iterator

HOST = "127.0.0.1"
SCENARIO = sys.argv[-1]

SIZE = int(os.environ["BENCH_SIZE"])
DEPTH = int(os.environ["BENCH_DEPTH"])
LOOPS = int(os.environ["BENCH_LOOPS"])
WORKERS = int(os.environ["BENCH_WORKERS"])
QOS = int(os.environ["BENCH_QOS"])
UPSTREAM = int(os.environ["BENCH_UPSTREAM"])
TOPIC = os.environ["BENCH_TOPIC"]
FILE = os.environ["BENCH_FILE"]
CERTIFICATE = os.environ["BENCH_CERTIFICATE"]
KEY = os.environ["BENCH_KEY"]

PAYLOAD = b"x" * SIZE
"""What jobs send, and expect to get."""


def announce(port: int) -> None:
    print(f"listening on {HOST}:{port}", flush=True)


def batches() -> Iterator[int]:
    """How many operations to do next. Asking again reports that they were done."""
    print(0, flush=True)
    for line in sys.stdin:
        yield int(line)
        print(int(line), flush=True)


def windows(count: int) -> Iterator[range]:
    """The numbers below `count`, as many at a time as may be in flight."""
    return (range(start, min(start + DEPTH, count)) for start in range(0, count, DEPTH))
