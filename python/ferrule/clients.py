"""Requests over a channel, and links: clients that connect again. See `Channel.request` and `Engine.link`."""

from dataclasses import dataclass
from typing import Literal

from ferrule._native.clients import Link, Request, Requests
from ferrule._values import CloseReason

__all__ = ["Link", "LinkState", "Request", "Requests"]


@dataclass(frozen=True, slots=True)
class LinkState:
    """Where a link stands."""

    name: Literal["connecting", "logging_in", "ready", "down", "closed"]
    reason: CloseReason | None = None
    """For down: why the channel closed."""
    delay: float | None = None
    """For down: the seconds from then until the next attempt."""

    def __str__(self) -> str:
        return self.name if self.delay is None else f"down for {self.delay:.2f} s ({self.reason})"
