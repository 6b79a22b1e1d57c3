"""What the two asyncio benchmarks share: the frames, starting a server, and the report."""

import contextlib
import os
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
    """Prints nanoseconds for each contestant, and the ratio of the first to the second."""
    print(title)
    for name, costs in rounds.items():
        print(f"  {name:<16}{min(costs):>8,.0f} ns best, {sorted(costs)[len(costs) // 2]:>8,.0f} ns median")
    ours, theirs = map(min, rounds.values())
    print(f"  ratio of the best {ours / theirs:.2f}; the target is {target}")
