"""The figures of a run, as they are stored and compared."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.harness.programs import Side

# The peers that each of Ferrule's interfaces is compared with.
RIVALS: dict[str, Side] = {"C": "native", "C++": "native", "Python": "python", "asyncio": "python"}


@dataclass(frozen=True)
class Figure:
    side: Side
    rounds: list[float]
    """Nanoseconds for each operation, or bytes for each connection."""

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)


Row = dict[str, Figure]


def ranked(row: Row, side: Side) -> list[tuple[str, float]]:
    """That side's programs with their medians, the best first."""
    return sorted(((name, it.median) for name, it in row.items() if it.side == side), key=lambda it: it[1])


def lead(row: Row, interface: str) -> float | None:
    """How many times as much the interface's best peer takes."""
    peers = ranked(row, RIVALS[interface])
    return peers[0][1] / max(row[interface].median, 1) if peers and interface in row else None


@dataclass
class Results:
    setting: str = ""
    """The machine, the versions and the length of the rounds."""
    rows: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Results":
        if not path.exists():
            return cls()
        stored = json.loads(path.read_text())
        rows = {key: {name: Figure(**it) for name, it in row.items()} for key, row in stored["rows"].items()}
        return cls(stored["setting"], rows)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")
