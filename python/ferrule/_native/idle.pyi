from typing import Literal, TypedDict, final

from _typeshed import ReadableBuffer
from typing_extensions import Self, Unpack

from ferrule._native import Codec

__all__ = ["Heartbeat", "Idle", "IdleEvent", "IdleTimes"]

class _IdleKeywords(TypedDict, total=False):
    read: float | None
    write: float | None
    both: float | None
    close: bool

@final
class Idle(Codec):
    """Fires an `IdleEvent` whenever the channel has been quiet for another of the given times."""

    def __new__(cls, **options: Unpack[_IdleKeywords]) -> Self:
        """`read`, `write` and `both` are the seconds in which nothing may arrive, leave, or do either.

        At least one must be given. With `close`, the channel is closed as idle instead.
        """

@final
class IdleEvent:
    """The user event that `Idle` fires."""

    @property
    def kind(self) -> Literal["read", "write", "both"]:
        """The direction that has been quiet."""
    @property
    def count(self) -> int:
        """How many such events there have been in this silence, starting with 1."""
    def __eq__(self, other: object, /) -> bool: ...

@final
class IdleTimes:
    """How long a channel has been quiet. A peer that is slowly taking queued bytes counts as active."""

    @property
    def read(self) -> float:
        """The seconds since bytes last arrived. It stays zero while this side has paused reading."""
    @property
    def write(self) -> float:
        """The seconds since bytes last left."""

class _HeartbeatKeywords(TypedDict, total=False):
    interval: float
    timeout: float
    misses: int

@final
class Heartbeat(Codec):
    """Sends pings while the channel is quiet, and answers the peer's. Neither pings nor pongs are passed on.

    It belongs after the codec that finds the frames. Any input counts as an answer.
    """

    def __new__(
        cls, ping: str | ReadableBuffer, pong: str | ReadableBuffer, **options: Unpack[_HeartbeatKeywords]
    ) -> Self:
        """`ping` and `pong` are whole messages, and may be the same.

        A ping goes out when nothing has arrived, or nothing has left, for `interval` seconds (30). With no
        answer in `timeout` (10) it is a miss, and `misses` in a row (3) abort the channel as idle.
        """
