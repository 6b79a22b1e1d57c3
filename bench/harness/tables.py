"""Writes results as text and as Markdown."""

import textwrap
from collections.abc import Iterator, Sequence

from bench.harness.programs import Side
from bench.harness.results import RIVALS, Results, Row, lead, ranked
from bench.harness.workloads import SCENARIOS, SECTIONS, Workload

TIMES = "\N{MULTIPLICATION SIGN}"
MICROSECONDS_FROM = 10_000


def rounded(value: float) -> str:
    """To three digits, of which the last is noise."""
    return f"{value:.1f}" if value < 100 else f"{float(f'{value:.3g}'):,.0f}"


def ratio(value: float) -> str:
    return f"{value:.{2 if value < 1 else 1 if value < 10 else 0}f}{TIMES}"


def unit_of(workload: Workload, row: Row) -> tuple[str, int]:
    """Its name, and what to divide the row's figures by."""
    if workload.figure == "memory":
        return "bytes", 1
    is_slow = min(it.median for it in row.values()) >= MICROSECONDS_FROM
    name = "\N{MICRO SIGN}s" if is_slow else "ns"
    return f"{name} elapsed" if workload.figure == "wall" else name, 1000 if is_slow else 1


def as_text(workload: Workload, row: Row) -> str:
    unit, scale = unit_of(workload, row)
    lines = [f"{workload.name}: {workload.shape}, in {unit}"]
    for name, figure in sorted(row.items(), key=lambda it: it[1].median):
        spread = f"{rounded(min(figure.rounds) / scale)} to {rounded(max(figure.rounds) / scale)}"
        ahead = lead(row, name) if name in RIVALS else None
        verdict = f"{ratio(ahead)} {ranked(row, RIVALS[name])[0][0]}" if ahead else ""
        lines.append(f"  {name:<14}{rounded(figure.median / scale):>10}   {spread:<22}{verdict}".rstrip())
    return "\n".join(lines)


def cells(workload: Workload, row: Row) -> list[str]:
    unit, scale = unit_of(workload, row)

    def ours(interface: str) -> str:
        if interface not in row:
            return ""
        ahead = lead(row, interface)
        return f"**{rounded(row[interface].median / scale)}**" + (f" ({ratio(ahead)})" if ahead else "")

    def peers(side: Side) -> str:
        return "; ".join(f"{name} {rounded(median / scale)}" for name, median in ranked(row, side))

    floor = "".join(rounded(median / scale) for _, median in ranked(row, "floor"))
    native = [ours("C"), ours("C++"), peers("native"), floor]
    return [
        f"`{workload.name}`, {unit}",
        workload.shape,
        *native,
        *map(ours, ("Python", "asyncio")),
        peers("python"),
    ]


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(it)} |" for it in [heading, ["---"] * len(heading), *rows])


def markdown_blocks(results: Results) -> Iterator[str]:
    heading = [
        "Workload",
        "Shape",
        "C",
        "C++",
        "Native peers",
        "Bare epoll",
        "Python",
        "asyncio",
        "Python peers",
    ]
    yield textwrap.fill(results.setting, 118, break_on_hyphens=False)
    for title, workloads in SECTIONS.items():
        measured = [it for it in workloads if it.name in results.rows]
        if measured:
            yield f"### {title}"
            yield table(heading, [cells(it, results.rows[it.name]) for it in measured])
    yield "### What the programs do"
    descriptions = []
    for name, scenario in SCENARIOS.items():
        users = [f"`{it.name}`" for section in SECTIONS.values() for it in section if it.scenario == name]
        descriptions.append([f"`{name}`", scenario.behaviour, ", ".join(users)])
    yield table(["Scenario", "Behaviour", "Workloads"], descriptions)
