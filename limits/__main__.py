"""Runs the cases whose names match the argument, and prints a line for each."""

import logging
import re
import resource
import shutil
import sys
import time
from collections.abc import Iterable

from .case import Case
from .rig import MIB
from .table import CASES
from .trial import Trial, attempt

CPU_GROWTH = 25
"""How much more ten times the size may cost. Work that grows with the square costs 100 times as much."""
MEMORY_GROWTH = 15
REFUSAL_COST = 3
"""How much more than input at the limit a refusal may cost."""
LEAST_CPU, LEAST_MEMORY = 0.003, 2 * MIB
"""Smaller figures are mostly the start of the process, and count as these."""
ATTEMPTS = 3
"""Other programs can only add to a CPU time, so a trial that was slow is repeated."""


def measure(case: Case, size: int, scale: int = 1, allowed_cpu: float = float("inf")) -> Trial:
    trials = [attempt(case, size, scale)]
    while trials[-1].cpu > allowed_cpu and not trials[-1].failure and len(trials) < ATTEMPTS:
        trials.append(attempt(case, size, scale))
    return min(trials, key=lambda it: it.cpu)


def fault_of(trial: Trial, refusal: str | None, allowed_cpu: float, allowed_memory: float) -> str | None:
    if trial.failure:
        return trial.failure
    if refusal is None and trial.refusal:
        return f"it was refused: {trial.refusal}"
    if refusal is not None and not re.search(refusal, trial.refusal or ""):
        return f"expected a refusal with {refusal!r}, but got {trial.refusal!r}"
    if trial.cpu > allowed_cpu:
        return f"it took {trial.cpu * 1000:.0f} ms of CPU, and {allowed_cpu * 1000:.0f} are allowed"
    if trial.memory > allowed_memory:
        return f"it took {trial.memory / MIB:.0f} MiB, and {allowed_memory / MIB:.0f} are allowed"
    return None


def check(case: Case) -> bool:
    unbounded = float("inf")
    usual = measure(case, case.size_below())
    cpu, memory = max(usual.cpu, LEAST_CPU), max(usual.memory, LEAST_MEMORY)
    faults = {"at the limit": fault_of(usual, None, unbounded, unbounded)}
    past = far = tenfold = None
    if case.refusal:
        allowed = REFUSAL_COST * cpu / case.below
        past, far = (measure(case, size, 1, allowed) for size in case.sizes_past())
        faults["just past it"] = fault_of(past, case.refusal, allowed, unbounded)
        faults["far past it"] = fault_of(far, case.refusal, allowed, unbounded)
    if case.can_grow():
        tenfold = measure(case, case.size_below(10), 10, CPU_GROWTH * cpu)
        faults["tenfold"] = fault_of(tenfold, None, CPU_GROWTH * cpu, MEMORY_GROWTH * memory)

    cells = (f"{it.cpu * 1000:7.1f} {it.memory / MIB:5.0f}" if it else "" for it in (usual, far, tenfold))
    print_row(case.name, f"{case.limit:,}", cells, past.refusal or "" if past else "")
    for trial, fault in faults.items():
        if fault:
            print(f"    FAILED {trial}: {fault}")
    return not any(faults.values())


def print_row(name: str, limit: str, figures: Iterable[str], refusal: str = "") -> None:
    print(f"{name:42} {limit:>10} {''.join(f'{it:>15}' for it in figures)}  {refusal[:130]}".rstrip())


def main(pattern: str = "") -> int:
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    logging.getLogger("ferrule").propagate = False
    cases = [case for case in CASES if re.search(pattern, case.name)]
    skipped = [case for case in cases if case.needs and not shutil.which(case.needs)]
    started = time.monotonic()
    print_row("", "", ["At the limit", "Far past it", "Tenfold"])
    print_row("Case", "Limit", ["CPU ms   MiB"] * 3, "The refusal just past it")
    results = [check(case) for case in cases if case not in skipped]
    for case in skipped:
        print(f"skipped {case.name}: install Debian's {case.needs}")
    print(f"{sum(results)} of {len(results)} cases passed in {time.monotonic() - started:.0f} s")
    return 0 if results and all(results) else 1


sys.exit(main(*sys.argv[1:]))
