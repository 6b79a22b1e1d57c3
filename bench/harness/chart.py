"""Draws each workload's lead over the best peer, as dots on a logarithmic axis."""

import math
from collections.abc import Iterator
from html import escape

from bench.harness.results import Results, Row, lead
from bench.harness.tables import TIMES
from bench.harness.workloads import SECTIONS

WIDTH, LEFT, RIGHT, TOP, LINE = 860, 170, 830, 96, 16
LOWEST, HIGHEST = -3, 5  # as powers of two
INK, FAINT, BEHIND = "#24292f", "#d8dee4", "#fdf1ec"

# Shapes differ too, for readers who cannot tell the colours apart.
MARKS = {
    "asyncio": '<path d="M0 -5.5 5.5 4H-5.5z" fill="#009e73"/>',
    "Python": '<rect x="-4" y="-4" width="8" height="8" fill="#e69f00"/>',
    "C++": '<circle r="5.5" fill="none" stroke="#56b4e9" stroke-width="1.5"/>',
    "C": '<circle r="3.8" fill="#0060a8"/>',
}


def position(power: float) -> float:
    return LEFT + (RIGHT - LEFT) * (min(max(power, LOWEST), HIGHEST) - LOWEST) / (HIGHEST - LOWEST)


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" {attributes}>{escape(content)}</text>'


def mark(interface: str, x: float, y: float) -> str:
    return f'<g transform="translate({x:.1f} {y:.0f})">{MARKS[interface]}</g>'


def heading() -> Iterator[str]:
    title = "The best peer's cost divided by Ferrule's: further right is better"
    yield text(16, 22, title, 'font-size="15" font-weight="bold"')
    for index, interface in enumerate(reversed(MARKS)):
        yield mark(interface, 22 + 80 * index, 48) + text(33 + 80 * index, 48, interface)
    yield text(RIGHT, 48, "C and C++ against native peers, the others against Python's", 'text-anchor="end"')


def axis(bottom: int) -> Iterator[str]:
    top = TOP - LINE // 2
    yield f'<path d="M{LEFT} {top}H{position(0)}V{bottom}H{LEFT}z" fill="{BEHIND}"/>'
    for power in range(LOWEST, HIGHEST + 1):
        x, label = position(power), f"{2**power}{TIMES}" if power >= 0 else f"1/{2**-power}"
        label = {LOWEST: f"\N{LESS-THAN OR EQUAL TO} {label}", 0: "tie", HIGHEST: f"{label}+"}.get(
            power, label
        )
        yield f'<path d="M{x} {top}V{bottom}" stroke="{FAINT if power else INK}"/>'
        yield from (text(x, y, label, 'text-anchor="middle"') for y in (top - 10, bottom + 12))


def dots(name: str, row: Row, y: int) -> Iterator[str]:
    yield text(LEFT - 12, y, name, 'text-anchor="end"')
    yield f'<path d="M{LEFT} {y}H{RIGHT}" stroke="{FAINT}" stroke-dasharray="1 3"/>'
    for interface in MARKS:
        if ahead := lead(row, interface):
            yield mark(interface, position(math.log2(ahead)), y)


def draw(results: Results) -> str:
    body: list[str] = []
    y = TOP
    for workloads in SECTIONS.values():
        for workload in workloads:
            if row := results.rows.get(workload.name):
                body += dots(workload.name, row, y)
                y += LINE
        y += LINE // 2
    height = y + 20
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
            f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
            *heading(),
            *axis(y - LINE),
            *body,
            "</svg>\n",
        ]
    )
