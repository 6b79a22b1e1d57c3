"""Starts pinned processes, talks to them, and reads what they have used."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from bench.harness.programs import ROOT

PATIENCE_SECONDS = 15

# With more CPUs than a workload needs, the measured program and its load never share one.
CPUS = sorted(os.sched_getaffinity(0))
LOAD_CPUS = CPUS[-1:]


class RunError(Exception):
    """A program ended, hung or gave a wrong reply."""


def allow_many_sockets() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


class Process:
    def __init__(self, command: Sequence[str], cpus: Collection[int], settings: Mapping[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._popen = subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, cpus)), *command],
            cwd=ROOT,
            env={**os.environ, **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
        )

    def stop(self) -> None:
        with self._popen, self._errors:
            self._popen.kill()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._popen.send_signal(signal.SIGSTOP)
        yield
        self._popen.send_signal(signal.SIGCONT)

    def tell(self, count: int) -> None:
        assert self._popen.stdin
        try:
            self._popen.stdin.write(b"%d\n" % count)
        except BrokenPipeError:
            raise RunError("it has ended") from None

    def read_number(self) -> int:
        """The number at the end of its next line: a port, or a count."""
        assert self._popen.stdout
        if not select.select([self._popen.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise RunError(f"no answer within {PATIENCE_SECONDS} s")
        line = self._popen.stdout.readline()
        try:
            return int(line.rpartition(b":")[2])
        except ValueError:
            raise RunError(f"it printed {line!r}" if line else "it has ended") from None

    def last_errors(self) -> str:
        self._errors.seek(0)
        return self._errors.read()[-1000:].decode(errors="replace").strip()

    def cpu_ns(self) -> int:
        """Of all its threads, in the kernel too. The id is what `clock_getcpuclockid` computes."""
        try:
            return time.clock_gettime_ns(~self._popen.pid << 3 | 2)
        except OSError:
            raise RunError("it has ended") from None

    def compiling_ns(self) -> int:
        """The CPU time of a JVM's compilers; 0 for any other process."""
        threads = Path(f"/proc/{self._popen.pid}/task").iterdir()
        compilers = (it for it in threads if "Compiler" in read_if_alive(it / "comm"))
        return sum(int(read_if_alive(it / "schedstat").partition(" ")[0] or 0) for it in compilers)

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self._popen.pid}/statm").read_text().split()[1]) * resource.getpagesize()


def read_if_alive(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
