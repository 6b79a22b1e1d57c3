"""Prints results, and remembers the checks that have failed."""

import time
from collections.abc import Callable

PATIENCE = 60

failures: list[str] = []
skipped: list[str] = []


def check(is_met: bool, phase: str, text: str) -> None:
    print(f"  {'ok    ' if is_met else 'FAILED'} {phase:<9} {text}", flush=True)
    if not is_met:
        failures.append(f"{phase}: {text}")


def skip(text: str) -> None:
    print(f"SKIPPED {text}", flush=True)
    skipped.append(text)


def wait_for(condition: Callable[[], object], patience: float = PATIENCE, step: float = 0.1) -> bool:
    """Returns whether the condition came true in time."""
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(step)
    return True


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.1f} MiB"
