"""Times Ferrule beside its peers. `make bench` builds the programs and runs this."""

import argparse
import fnmatch
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.harness import chart, machine, tables
from bench.harness.measuring import measure
from bench.harness.processes import RunError, allow_many_sockets
from bench.harness.programs import BUILD, PROGRAMS, ROOT, Program
from bench.harness.results import Figure, Results
from bench.harness.stage import lacking
from bench.harness.workloads import SCENARIOS, WORKLOADS, Workload

PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/performance.svg"
BEGIN, END = "<!-- From here on written by `make bench-docs`. -->", "<!-- Up to here. -->"


def workloads_named(pattern: str) -> list[Workload]:
    name, *shape = pattern.split(":")
    found = [WORKLOADS[it] for it in fnmatch.filter(WORKLOADS, name)]
    if not found:
        raise argparse.ArgumentTypeError(f"{name} matches none of {', '.join(WORKLOADS)}")
    if not shape:
        return found
    if len(shape) != 3 or not all(it.isdecimal() and int(it) > 0 for it in shape) or int(shape[2]) < 8:
        raise argparse.ArgumentTypeError("a shape is :CONNECTIONS:DEPTH:SIZE, with a size of at least 8")
    connections, depth, size = map(int, shape)
    changed = (replace(it, connections=connections, depth=depth, size=size) for it in found)
    return [replace(it, name=":".join([it.name, *shape])) for it in changed]


def programs_named(names: str) -> set[str]:
    known = {it.name.lower(): it.name for it in PROGRAMS}
    if unknown := set(names.lower().split(",")) - known.keys():
        raise argparse.ArgumentTypeError(f"{unknown.pop()} is none of {', '.join(known.values())}")
    return {known[it] for it in names.lower().split(",")}


def other_peer(description: str) -> Program:
    label, _, command = description.partition("=")
    name, _, listed = label.partition(":")
    scenarios = listed.split(",") if listed else list(SCENARIOS)
    if not command or any(it.name == name for it in PROGRAMS) or not set(scenarios) <= SCENARIOS.keys():
        raise argparse.ArgumentTypeError(f"give a new name, a command, and any of {', '.join(SCENARIOS)}")
    return Program(name, "native", tuple(shlex.split(command)), scenarios)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.harness", description=__doc__)
    parser.add_argument("--results", type=Path, default=BUILD / "results.json", help="default: %(default)s")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("publish", help="write the results into docs/performance.md and its chart")
    add = commands.add_parser("run", help="measure, and store the results").add_argument
    add("rows", nargs="*", type=workloads_named, help="such as ws, 'mqtt*' or lines:CONNECTIONS:DEPTH:SIZE")
    add("--only", type=programs_named, metavar="NAME,...", help="only these programs; nothing is stored")
    add("--also", type=other_peer, action="append", default=[], metavar="NAME[:SCENARIO,...]=COMMAND")
    add("--seconds", type=float, default=0.08, help="of a round; default: %(default)s")
    add("--rounds", type=int, default=7, help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.command == "run" and (arguments.seconds <= 0 or arguments.rounds <= 0):
        parser.error("--seconds and --rounds must be more than 0")
    return arguments


def plan(arguments: argparse.Namespace, skipped: dict[str, str]) -> Iterator[tuple[Workload, list[Program]]]:
    chosen = [it for it in PROGRAMS if not arguments.only or it.name in arguments.only] + arguments.also
    for workload in [it for found in arguments.rows for it in found] or WORKLOADS.values():
        programs = [it for it in chosen if it.runs(workload)]
        skipped |= {it.name: it.lacks for it in programs if it.lacks}
        if lacks := lacking(workload):
            skipped[workload.name] = lacks
        elif present := [it for it in programs if not it.lacks]:
            yield workload, present


def run(arguments: argparse.Namespace) -> None:
    allow_many_sockets()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that the programs end too
    results, started = Results.load(arguments.results), time.monotonic()
    results.setting = machine.describe(
        arguments.seconds, arguments.rounds, [it.name for it in arguments.also]
    )
    skipped: dict[str, str] = {}
    failed = []
    for workload, programs in plan(arguments, skipped):
        try:
            rounds = measure(workload, programs, arguments.seconds, arguments.rounds)
        except RunError as error:
            print(f"{workload.name} FAILED with {error}", flush=True)
            failed.append(workload.name)
            results.rows.pop(workload.name, None)
        else:
            results.rows[workload.name] = {it.name: Figure(it.side, rounds[it.name]) for it in programs}
            print(tables.as_text(workload, results.rows[workload.name]), flush=True)
        if not arguments.only:
            results.save(arguments.results)
    for name, lacks in skipped.items():
        print(f"Skipped {name}, which needs {lacks}.")
    print(f"The run took {time.monotonic() - started:.0f} s.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def publish(results: Results) -> None:
    if missing := [it for it in WORKLOADS if it not in results.rows]:
        sys.exit(f"There are no results yet for: {' '.join(missing)}")
    before, _, rest = PAGE.read_text().partition(BEGIN)
    _, _, after = rest.partition(END)
    PAGE.write_text("\n\n".join([before + BEGIN, *tables.markdown_blocks(results), END + after]))
    CHART.write_text(chart.draw(results))


arguments = parse_arguments()
if arguments.command == "run":
    run(arguments)
else:
    publish(Results.load(arguments.results))
