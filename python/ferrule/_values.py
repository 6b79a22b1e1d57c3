"""Plain values that the engine hands out."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class CloseReason:
    """The first cause of a channel's end."""

    name: str
    """One of local, peer_closed, io, error, slow_consumer, memory_budget, close_timeout, aborted,
    engine_stopped, connect_failed, user, idle, replaced, refused, login_timeout, over_quota and drained."""
    code: int | None = None
    """For user: the code that was given to `close` or `abort`."""
    error: BaseException | None = None
    """For io, error and connect_failed: what went wrong."""

    def __str__(self) -> str:
        detail = self.error if self.code is None else self.code
        return self.name if detail is None else f"{self.name}: {detail}"


@dataclass(frozen=True, slots=True)
class Stats:
    """An engine's figures at one moment."""

    open_channels: int
    closed_channels: int
    timers: int
    buffered_bytes: int
    """The memory that channels hold, in and out, as the memory budget counts it."""


@dataclass(frozen=True, slots=True)
class Refusals:
    """How many connections a listener has turned away, by the option that was the first cause."""

    denied: int = 0
    """The address was in `deny`, or not in `allow`."""
    max_connections: int = 0
    max_unauthenticated: int = 0
    max_per_address: int = 0
    accept_rate: int = 0
    proxy_header: int = 0
    """A trusted proxy's header was missing, malformed, too long or late."""
    login_timeout: int = 0
    """The channel was let in, and not authenticated in time."""


@dataclass(frozen=True, slots=True)
class QuotaUsage:
    """A quota's figures at one moment. From `refused` on they are totals since its making."""

    connections: int
    buffered_bytes: int
    work: int
    refused: int
    messages: int
    read_bytes: int
    written_bytes: int


@dataclass(frozen=True, slots=True)
class Cut:
    """Something that a drain or a stop did not wait for any longer."""

    what: str
    """The label of a hold or of other work, or "unsent bytes"."""
    count: int
    channel_id: int | None
    """None for work that belonged to no channel."""
    peer_address: tuple[str, int] | str | None


@dataclass(frozen=True, slots=True)
class DrainReport:
    """What a drain or a stop had to cut. It is false if that is nothing, and prints as a readable list."""

    cuts: list[Cut]
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.cuts)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True, slots=True)
class PoolStats:
    """The buffer pool's figures for the whole process."""

    live_buffers: int
    """Allocations in use. Slices and duplicates that share one count once."""
    live_bytes: int
    cached_bytes: int
    """Memory that is kept for reuse."""
    system_allocations: int
    """How often nothing cached fitted, and memory came from the system."""


@dataclass(frozen=True, slots=True)
class LeakSite:
    """The live buffers that were made or retained at one place."""

    frames: list[str]
    """Each as `function at file:line`, innermost first."""
    count: int
    bytes: int


@dataclass(frozen=True, slots=True)
class LeakReport:
    """The tracked buffers that are alive. It is false if there are none, and prints as a readable list."""

    sites: list[LeakSite]
    """The most bytes first."""
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.sites)

    def __str__(self) -> str:
        return self._text
