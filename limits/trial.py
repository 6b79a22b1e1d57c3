"""Runs a scenario in a process of its own, with caps on its memory and its CPU time."""

import ctypes
import json
import os
import resource
import select
import signal
import sys
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path

import ferrule

from .case import Case
from .rig import MIB, RefusedError, Rig

MOST_CPU_SECONDS = 10
MOST_SECONDS = 150
"""Only for a process that hangs."""


@dataclass
class Trial:
    cpu: float = 0
    memory: int = 0
    """How far the resident memory rose."""
    refusal: str | None = None
    failure: str | None = None


def attempt(case: Case, size: int, scale: int) -> Trial:
    reading, writing = os.pipe()
    sys.stdout.flush()
    if not (child := os.fork()):
        try:
            os.write(writing, json.dumps(asdict(run_capped(case, size, scale))).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        if not select.select([pipe], [], [], MOST_SECONDS)[0]:
            os.kill(child, signal.SIGKILL)
        report = pipe.read()
    _, status = os.waitpid(child, 0)
    if report:
        return Trial(**json.loads(report))
    end = signal.strsignal(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else "no report"
    return Trial(failure=f"the process died under a cap of {case.memory_cap(scale) // MIB} MiB: {end}")


def run_capped(case: Case, size: int, scale: int) -> Trial:
    trial, rig = Trial(), Rig(size, case.options(scale))
    # Rust's report of a backtrace hangs if it runs out of memory itself.
    os.environ["RUST_BACKTRACE"] = "0"
    # Huge pages would round every figure up to megabytes.
    set_thp_disable = 41
    ctypes.CDLL(None).prctl(set_thp_disable, 1, 0, 0, 0)
    cap = memory_figure("VmData") + case.memory_cap(scale)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resident, started = memory_figure("VmRSS"), cpu_time()
    try:
        case.scenario(rig)
    except (RefusedError, ferrule.Error) as error:
        trial.refusal = str(error)
    except BaseException:
        trial.failure = traceback.format_exc(limit=-2).strip()
    trial.cpu, trial.memory = cpu_time() - started, memory_figure("VmHWM") - resident
    rig.cleanup.close()
    return trial


def cpu_time() -> float:
    """Under a cap on CPU time, `time.process_time` moves only in whole ticks."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def memory_figure(name: str) -> int:
    figures = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(figures[name].split()[0]) * 1024
