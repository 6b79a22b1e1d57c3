"""The server and load processes. Each obeys lines on its stdin, and ends when that does."""

import json
import os
import select
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .verdict import PATIENCE, wait_for

FAULTS = ("lost", "doubled", "reordered", "corrupt", "broken")


class Program:
    def __init__(self, command: Sequence[object], log: Path) -> None:
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )
        assert self.process.stdin and self.process.stdout
        self.input, self.output, self.log = self.process.stdin, self.process.stdout, log

    def tell(self, line: str) -> None:
        with suppress(BrokenPipeError):  # `answer` will say so.
            os.write(self.input.fileno(), f"{line}\n".encode())

    def answer(self) -> Any:
        if not select.select([self.output], [], [], PATIENCE)[0]:
            raise SystemExit(f"{self.process.args!r} has not answered in {PATIENCE} s; see {self.log}")
        if not (line := self.output.readline()):
            raise SystemExit(f"{self.process.args!r} has ended with {self.process.wait()}; see {self.log}")
        return json.loads(line)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.input.close()
        self.output.close()


@dataclass
class Figures:
    """What a server says of itself."""

    heap: int
    """Bytes from malloc that have not been freed."""
    objects: int
    """Blocks from Python's own allocator."""
    metrics: dict[str, Any]
    cut: list[str]
    """The peers, or else the work, that a stop has cut."""

    def value(self, name: str, **labels: str) -> int:
        series = self.metrics[f"ferrule_{name}"]["series"]
        return int(sum(it["value"] for it in series if labels.items() <= it["labels"].items()))


class Server(Program):
    def __init__(self, command: Sequence[object], log: Path) -> None:
        super().__init__(command, log)
        self.proc = Path(f"/proc/{self.process.pid}")
        self.answer()

    def figures(self) -> Figures:
        self.tell("")
        return Figures(**self.answer())

    def stop(self) -> Figures:
        self.input.close()
        last = Figures(**self.answer())
        if status := self.process.wait(PATIENCE):
            raise SystemExit(f"a server has ended with the status {status}; see {self.log}")
        return last

    def descriptors(self) -> int:
        return len(os.listdir(self.proc / "fd"))

    def resident(self) -> int:
        """Without the pages of files, such as code."""
        return int((self.proc / "status").read_text().partition("RssAnon:")[2].split()[0]) << 10

    def cpu_seconds(self) -> float:
        user, system = (self.proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Crowd(NamedTuple):
    """How many clients have each role, in the order of load/client.h."""

    ordinary: int
    slow: int = 0
    large: int = 0
    breaker: int = 0
    work: int = 0
    mute: int = 0

    def share(self, index: int, shares: int) -> "Crowd":
        return Crowd(*(len(range(index, size, shares)) for size in self))


class Loads:
    """Load processes that act as one."""

    def __init__(self, programs: list[Program]) -> None:
        self.programs = programs
        self.counts: Counter[str] = Counter()
        self.latencies: Counter[int] = Counter()

    def tell(self, command: str = "report") -> Counter[str]:
        """Returns the sum of their counts."""
        for it in self.programs:
            it.tell(command)
        self.counts = Counter()
        for it in self.programs:
            answer = it.answer()
            self.latencies.update(dict(answer.pop("latencies")))
            self.counts.update(answer)
        return self.counts

    def set_traffic(self, rate: float, is_mixed: bool) -> None:
        self.tell(f"rate {round(rate / len(self.programs))}")
        self.tell(f"mix {is_mixed:d}")

    def wait_for_none(self, count: str) -> bool:
        return wait_for(lambda: self.tell()[count] == 0)

    def settle(self) -> bool:
        """Sends no more, and returns whether every request is then answered."""
        self.set_traffic(0, is_mixed=False)
        return self.wait_for_none("unanswered")

    def take_latencies(self) -> str:
        """Those of the ordinary clients since the last call."""
        self.tell()
        latencies, self.latencies = self.latencies, Counter()

        def percentile(share: float) -> str:
            left = latencies.total() * share
            for micros in sorted(latencies):
                if (left := left - latencies[micros]) <= 0:
                    return f"{micros / 1000:,.1f} ms"
            return "none"

        return f"p50 {percentile(0.5)}, p99 {percentile(0.99)}"

    def close(self) -> None:
        for it in self.programs:
            it.close()
