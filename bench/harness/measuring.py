"""Takes one workload's figures."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from bench.harness.processes import CPUS, LOAD_CPUS, Process, RunError
from bench.harness.programs import C_JOBS, LOAD, Program
from bench.harness.stage import Stage, staged
from bench.harness.workloads import SCENARIOS, Workload

# A JVM is warm once its compilers take less than this share of a window.
SETTLED_SHARE, WINDOW_SECONDS = 0.05, 0.25
MIN_WINDOWS, MAX_WINDOWS = 6, 24
MAX_BATCH_GROWTH = 30

# A peer without a pool would otherwise get fresh pages from the kernel for each large message.
KEEP_FREED_MEMORY = (
    f"GLIBC_TUNABLES=glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={1 << 30}"
)


class Contestant:
    """A running program, and the jobs that make it work: itself, a feeder, or the load generator."""

    def __init__(self, program: Program, stage: Stage) -> None:
        self.name, self._stage, self._workload = program.name, stage, stage.workload
        self._topic = f"bench-{program.name.replace('+', 'p')}"
        command = [*program.command, self._workload.scenario]
        if program.side != "ferrule" and self._workload.figure != "memory":
            command = ["env", KEEP_FREED_MEMORY, *command]
        self._subject = stage.start(command, CPUS[: self._workload.loops], TOPIC=self._topic)
        self._jobs: list[Process] = []
        self._done, self._pace = 0, 0.0  # operations in the last batch, and in a second
        with self._explaining():
            self._port = self._subject.read_number()

    def take_time(self, seconds: float) -> float:
        """Runs one batch of about this length, and returns the nanoseconds for each operation."""
        batch = max(self._workload.depth, int(min(self._pace * seconds, self._done * MAX_BATCH_GROWTH)))
        with self._explaining():
            cpu_before, before = self._subject.cpu_ns(), time.perf_counter_ns()
            done = self._run(batch)
            wall, cpu = time.perf_counter_ns() - before, self._subject.cpu_ns() - cpu_before
        self._done, self._pace = done, done * 1e9 / wall
        return (wall if self._workload.figure == "wall" else cpu) / done

    def warm_up(self, seconds: float) -> None:
        scenario = SCENARIOS[self._workload.scenario]
        if not scenario.is_job:
            self._start_load()
        else:
            self._jobs.append(self._subject)
        if scenario.fed_by:
            self._start_job([*C_JOBS.command, scenario.fed_by])
        self._work_for(seconds / 2, seconds / 4)
        for window in range(1, MAX_WINDOWS + 1):
            if not (before := self._subject.compiling_ns()):
                break
            self._work_for(WINDOW_SECONDS, seconds / 4)
            share = (self._subject.compiling_ns() - before) / 1e9 / WINDOW_SECONDS
            if window >= MIN_WINDOWS and share < SETTLED_SHARE:
                break

    def take_memory(self) -> float:
        """Bytes for each connection that has had one message. The first, which loads code, is not counted."""
        self._start_load(CONNECTIONS=1)
        self.take_time(0)
        before = self._subject.resident_bytes()
        self._start_load()
        self.take_time(0)
        return (self._subject.resident_bytes() - before) / self._workload.connections

    def _start_load(self, **changes: object) -> None:
        self._start_job([LOAD, self._workload.scenario, str(self._port)], **changes)

    def _start_job(self, command: Sequence[str], **changes: object) -> None:
        self._jobs.append(self._stage.start(command, LOAD_CPUS, TOPIC=self._topic, **changes))
        with self._explaining():
            self._jobs[-1].read_number()

    def _run(self, batch: int) -> int:
        with self._subject.paused() if self._workload.has_backlog else contextlib.nullcontext():
            for job in self._jobs:
                job.tell(batch)
            done = self._jobs[-1].read_number()
        return min([done, *(job.read_number() for job in self._jobs[:-1])])

    def _work_for(self, seconds: float, batch_seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.take_time(batch_seconds)
        while time.monotonic() < deadline:
            self.take_time(batch_seconds)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            said = filter(None, (it.last_errors() for it in dict.fromkeys([*self._jobs, self._subject])))
            raise RunError(f"{self.name}: " + ("\n".join(said) or str(error))) from None


def measure(
    workload: Workload, programs: Sequence[Program], seconds: float, rounds: int
) -> dict[str, list[float]]:
    """Each program's figure in each round. They take turns, so that a drift of the machine hits all alike."""
    figures: dict[str, list[float]] = {it.name: [] for it in programs}
    if workload.figure == "memory":
        for program in programs:
            with staged(workload) as stage:
                figures[program.name].append(Contestant(program, stage).take_memory())
        return figures
    with staged(workload) as stage:
        contestants = [Contestant(it, stage) for it in programs]
        for contestant in contestants:
            contestant.warm_up(seconds)
        for _ in range(rounds):
            for contestant in contestants:
                figures[contestant.name].append(contestant.take_time(seconds))
    return figures
