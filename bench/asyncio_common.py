"""What the two asyncio benchmarks share: the frames, starting a server, and the report."""

import contextlib
import os
import statistics
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

HOST = "127.0.0.1"
PAYLOAD = bytes(range(64))
ANSWER = PAYLOAD[:8]

# Read before anything is pinned. With one CPU, both sides share it.
CPUS = sorted(os.sched_getaffinity(0))


def framed(payload: bytes) -> bytes:
    return len(payload).to_bytes(4, "big") + payload


@contextlib.contextmanager
def running_server(*command: str | Path) -> Iterator[tuple[int, int]]:
    """Starts a server on one CPU and moves this process to another. Gives its process id and port."""
    os.sched_setaffinity(0, CPUS[:1])
    with subprocess.Popen([*command, "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            os.sched_setaffinity(0, CPUS[-1:])
            assert server.stdout
            yield server.pid, int(server.stdout.readline().rpartition(":")[2])
        finally:
            server.kill()


def report(title: str, rounds: Mapping[str, Sequence[float]], target: str) -> None:
    """Prints each contestant's nanoseconds, and the ratio of Ferrule's best round to that one's best."""
    print(f"{title}; the target is a ratio {target}")
    for name, costs in rounds.items():
        ratio = "" if name == "ferrule" else f", ratio {min(rounds['ferrule']) / min(costs):.2f}"
        print(f"  {name:<26}{min(costs):>7,.0f} ns best, {statistics.median(costs):>7,.0f} ns median{ratio}")
