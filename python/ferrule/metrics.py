"""What `Engine.snapshot` and `Channel.inspect` give. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ferrule._native.metrics import Snapshot

__all__ = ["ChannelInfo", "Histogram", "KernelInfo", "Metric", "Series", "Snapshot"]


@dataclass(frozen=True, slots=True)
class Histogram:
    """How often each range of values has occurred."""

    count: int
    sum: float
    buckets: tuple[tuple[float, int], ...]
    """Rising bounds, each with the number of values that did not pass it."""


@dataclass(frozen=True, slots=True)
class Series:
    """A metric's value for one set of labels."""

    labels: Mapping[str, str]
    value: float
    """For a histogram, its count."""
    histogram: Histogram | None


@dataclass(frozen=True, slots=True)
class Metric:
    """One quantity, with a series for each set of labels."""

    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    series: tuple[Series, ...]


@dataclass(frozen=True, slots=True)
class KernelInfo:
    """What the kernel knows of a TCP connection."""

    send_queue: int
    """The bytes that it has taken, and that the peer has not acknowledged."""
    round_trip: float
    retransmissions: int


@dataclass(frozen=True, slots=True)
class ChannelInfo:
    """One channel's state at one moment."""

    id: int
    event_loop: int | None
    """The index of its loop. A test channel has none."""
    peer: tuple[str, int] | str
    local: tuple[str, int] | str | None
    state: Literal["connecting", "open", "half_closed", "closing"]
    age: float
    pipeline: Mapping[str, int | None]
    """Its handlers from head to tail, each with the messages that it has got since `count_messages`."""
    backlog: int
    """The bytes that wait for the kernel."""
    outbox_bytes: int
    input_bytes: int
    """The memory held by input that no handler has taken yet, in the pipeline and in queues."""
    paused_by: tuple[Literal["user", "handler", "backlog", "drain", "quota"], ...]
    unwritable_for: float | None
    unfinished_frame_for: float | None
    holds: Mapping[str, int]
    """Its holds by label. The label of plain holds is empty."""
    kernel: KernelInfo | None
    """Only for a TCP connection."""
