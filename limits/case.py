"""One row of the table."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from .rig import MIB, Rig

Scenario = Callable[[Rig], None]

BASE_MEMORY = 24 * MIB


@dataclass(frozen=True)
class Case:
    name: str
    scenario: Scenario
    limit: int
    """As the docs state it. For a case without a refusal it is only a usual size."""
    refusal: str | None = None
    """A regular expression for what the user is told past the limit."""
    _: KW_ONLY
    option: str | None = None
    """What raises the limit. It is left unset at the usual size, which checks the default too."""
    has_default: bool = True
    below: float = 1
    past: float = 1
    """Shares of the limit, for one that does not bind to the byte."""
    largest: int | None = None
    """The most that the protocol can express."""
    unit_memory: int = 4
    """What the memory cap allows for each byte or item of the limit."""
    needs: str | None = None
    """A program, named like its Debian package."""

    def can_grow(self) -> bool:
        return self.option is not None or self.refusal is None

    def size_below(self, scale: int = 1) -> int:
        return int(self.limit * scale * self.below)

    def sizes_past(self) -> tuple[int, int]:
        return int(self.limit * self.past) + 1, self.largest or self.limit * 100

    def options(self, scale: int) -> dict[str, int]:
        return (
            {self.option: self.limit * scale} if self.option and (scale > 1 or not self.has_default) else {}
        )

    def memory_cap(self, scale: int) -> int:
        return BASE_MEMORY + self.unit_memory * self.limit * scale


def option(name: str, scenario: Scenario, limit: int, option: str, refusal: str = "", **more: Any) -> Case:
    """A limit that an option sets. Its refusal has to name that, unless another is given."""
    return Case(name, scenario, limit, refusal or option, option=option, **more)


opt_in = partial(option, has_default=False)


def fixed(name: str, scenario: Scenario, limit: int, refusal: str, **more: Any) -> Case:
    return Case(name, scenario, limit, refusal, **more)


def unlimited(name: str, scenario: Scenario, usual_size: int, unit_memory: int) -> Case:
    return Case(name, scenario, usual_size, unit_memory=unit_memory)


def in_budget(name: str, scenario: Scenario, refusal: str = "", below: float = 0.6) -> Case:
    """The cap leaves no room for memory that the budget does not see."""
    shares = {"below": below, "past": 1.2, "unit_memory": 2}
    return opt_in(f"budget: {name}", scenario, 16 * MIB, "memory_budget", refusal, **shares)
