"""Fails unless the ABI equals the baseline. With --record, writes compatible changes into the baseline."""

import argparse
import sys
from pathlib import Path

from abi import Facts
from abi.compare import breaks
from abi.describe import describe


def read(baseline: Path) -> Facts:
    return dict(line.split(": ", 1) for line in baseline.read_text().splitlines())


def write(baseline: Path, facts: Facts) -> None:
    baseline.write_text("".join(f"{name}: {facts[name]}\n" for name in sorted(facts)))


def report(problem: str, details: list[str]) -> str:
    return "\n  ".join([problem, *details])


def main() -> None:
    parser = argparse.ArgumentParser(prog="abi", description=__doc__)
    parser.add_argument("--record", action="store_true")
    for name in ("header", "library", "baseline"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()

    new = describe(arguments.header, arguments.library)
    old = read(arguments.baseline) if arguments.baseline.exists() else {}
    if old.get("soname") == new["soname"] and (broken := breaks(old, new)):
        sys.exit(report(f"This breaks {new['soname']}. Undo it, or raise the major version:", broken))
    if arguments.record:
        write(arguments.baseline, new)
    elif new != old:
        # An addition that went unrecorded could later be removed unseen.
        changed = sorted(name for name in new if new[name] != old.get(name))
        sys.exit(report("The baseline lacks these; run `make abi-baseline`:", changed))
    print(f"The ABI equals its baseline of {len(new)} facts.")


main()
