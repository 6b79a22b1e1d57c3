"""Groups across nodes. Once an engine has a `Bridge`, a broadcast to a named group reaches every node."""

from dataclasses import dataclass

from ferrule._errors import Error
from ferrule._native.redis import Bridge

__all__ = ["Bridge", "BridgeStats", "Gap"]


@dataclass(frozen=True, slots=True)
class Gap:
    """A time in which broadcasts may not have crossed, in either direction. Nothing of it is replayed."""

    began: float
    """Whatever was published before this `time.time()` has arrived."""
    ended: float | None
    """When every subscription was in force again, or the engine stopped. None while the gap lasts."""
    unsent: int
    """How many of this node's broadcasts reached its own members only."""
    unconfirmed: int
    """How many had been written and not answered when the connection ended. They may have crossed."""
    error: Error
    """What began it."""


@dataclass(frozen=True, slots=True)
class BridgeStats:
    """A bridge's figures at one moment."""

    is_connected: bool
    """Whether the bridge has logged in, and has subscribed to the groups that it had then."""
    subscriptions: int
    """Groups that have members here, or had until just now."""
    pending_bytes: int
    """The bytes of the broadcasts that Redis has not answered yet."""
    published: int
    """Broadcasts that Redis has taken."""
    received: int
    """Messages from other nodes and clients that went to a group here."""
    unsent: int
    """Broadcasts that reached this node's members only."""
    unconfirmed: int
    """Broadcasts that had no answer when their connection ended."""
    ignored: int
    """Messages from Redis that were too large, or had no valid header."""
    gaps: int
    """Gaps that have begun."""
