"""Overloads one loop in several ways, and fails if it misses a target. Usage: check.py SERVER LOAD [PART...]

The server has one core and the clients another. Run it on a quiet machine.
"""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

MESSAGE_RATE, BYTE_RATE, HARD_LIMIT = 20_000, 10_000_000, 128 << 10
SUBSCRIBERS, SLOW = 5000, 50
NO_WINDOW = 1 << 30
PATIENCE = 20

CORES = sorted(os.sched_getaffinity(0))
missed: list[str] = []


def check(is_met: bool, text: str) -> None:
    print(f"  {'ok    ' if is_met else 'MISSED'} {text}", flush=True)
    if not is_met:
        missed.append(text)


def parse(line: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", line)}


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline()

    def figures(self) -> dict[str, float]:
        if self.process.wait(PATIENCE) != 0:
            sys.exit(f"{self.process.args!r} failed")
        return parse(self.line())


@contextmanager
def running(core: int, *command: object, yields: bool = False) -> Iterator[Program]:
    def place() -> None:
        os.sched_setaffinity(0, {core})
        if yields:
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, preexec_fn=place) as it:
        try:
            yield Program(it)
        finally:
            it.kill()


class Trial(ExitStack):
    """A fresh server, and its clients."""

    def __init__(self) -> None:
        super().__init__()
        self.server = self.enter_context(running(CORES[0], sys.argv[1], MESSAGE_RATE, BYTE_RATE, HARD_LIMIT))
        self.ports = parse(self.server.line())

    def load(self, mode: str, service: str, *arguments: float, yields: bool = False) -> Program:
        command = (sys.argv[2], mode, int(self.ports[service]), *arguments)
        return self.enter_context(running(CORES[-1], *command, yields=yields))

    def flood(
        self, service: str, seconds: float, connections: int, size: int, window: int = NO_WINDOW
    ) -> Program:
        # It shares a core with the client that measures, whose waits for that core are not the server's.
        flood = self.load("flood", service, seconds, connections, size, window, yields=True)
        flood.line()
        return flood

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    def stop(self) -> dict[str, float]:
        self.server.process.terminate()
        return self.server.figures()


def subscribers() -> None:
    runs = []
    for slow in (0, SLOW):
        with Trial() as trial:
            seen = trial.load("subscribe", "room", 6, SUBSCRIBERS, slow).figures()
            runs.append({**seen, "memory": trial.peak_memory(), **trial.stop()})
    calm, mixed = runs
    check(calm["missed"] == mixed["missed"] == 0, f"the readers missed {mixed['missed']:.0f} messages")
    check(mixed["slow_consumers"] == SLOW, f"{mixed['slow_consumers']:.0f} of {SLOW} slow ones were closed")
    # A quarter is for overhead. Keeping all that they were sent would take twice the limit.
    check(
        mixed["memory"] - calm["memory"] <= 1.25 * SLOW * HARD_LIMIT,
        f"peak memory {mixed['memory'] / 2**20:.1f} MiB, and {calm['memory'] / 2**20:.1f} without them",
    )
    check(
        mixed["p99_ms"] <= 1.5 * calm["p99_ms"],
        f"p99 {mixed['p99_ms']:.1f} ms, and {calm['p99_ms']:.1f} without them (at most 1.5 times)",
    )


def bystanders(service: str, connections: int, size: int) -> None:
    with Trial() as trial:
        flood = trial.flood(service, 3.2, connections, size)
        p99 = trial.load("ping", "echo", 3, 100).figures()["p99_ms"]
        load = flood.figures()
    check(
        p99 < 5 and load["replies"] > 0 and load["open"] == connections,
        f"others' p99 {p99:.2f} ms (under 5), while {connections} got "
        f"{load['bytes_per_second'] / size:,.0f} replies of {size} bytes a second",
    )


def flood() -> None:
    bystanders("echo", 1, 16)
    bystanders("echo", 1, 32 << 10)


def rates() -> None:
    size = 100
    for service, setting, unit in (
        ("messages", MESSAGE_RATE, size),
        ("read", BYTE_RATE, 1),
        ("write", BYTE_RATE, 1),
    ):
        with Trial() as trial:
            load = trial.flood(service, 3, 10, size).figures()
        rate = load["bytes_per_second"] / unit
        check(
            abs(rate / setting - 1) <= 0.05,
            f"{service}: {rate:,.0f} a second for a setting of {setting:,} (within 5%); "
            f"the least of 10 connections got {load['least'] / load['most']:.0%} of the most",
        )


def shutdown() -> None:
    with Trial() as trial:
        floods = [trial.flood(service, PATIENCE, 100, 16, 32) for service in ("echo", "sleep_1", "later")]
        time.sleep(1.5)
        started = time.monotonic()
        server = trial.stop()
        took = time.monotonic() - started
        loads = [flood.figures() for flood in floods]
    replies, resets = (sum(load[name] for load in loads) for name in ("replies", "resets"))
    check(
        replies == server["received"] and server["cut"] == 0 and all(load["replies"] for load in loads),
        f"{server['received']:,.0f} requests received and {replies:,.0f} replies read; the stop took "
        f"{took:.2f} s and cut {server['cut']:.0f}; {resets:.0f} resets",
    )


PARTS: dict[str, Callable[[], None]] = {
    "subscribers": subscribers,
    "flood": flood,
    "tenant": lambda: bystanders("messages", 100, 16),
    "workers": lambda: bystanders("sleep_200", 100, 16),
    "rates": rates,
    "shutdown": shutdown,
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(PARTS):
        sys.exit(f"usage: check.py SERVER LOAD [{' | '.join(PARTS)}]...")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * SUBSCRIBERS), most))
    for name in sys.argv[3:] or PARTS:
        print(name, flush=True)
        PARTS[name]()
    sys.exit(f"{len(missed)} missed" if missed else 0)
