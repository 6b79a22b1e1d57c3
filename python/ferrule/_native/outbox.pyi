from typing import TypedDict, final

from typing_extensions import Self, Unpack

from ferrule._native import Channel, Codec

__all__ = ["Batching", "Marked", "Outbox", "OutboxStats", "droppable", "latest", "urgent"]

class _OutboxKeywords(TypedDict, total=False):
    max_bytes: int
    max_messages: int
    batch: int
    report_interval: float

@final
class Outbox(Codec):
    """Queues writes while the peer is behind. It belongs after the encoders, and one serves many pipelines.

    Up to `max_bytes` (4 MiB) and `max_messages` (16,384) wait, and go on `batch` (256) in a turn. A message
    without a mark is never dropped: if such messages overflow the outbox, the channel closes as
    slow_consumer. Drops are reported as an `OutboxStats` event, at most once in `report_interval` (1 s).
    """

    def __new__(cls, **options: Unpack[_OutboxKeywords]) -> Self: ...

class _BatchingKeywords(TypedDict, total=False):
    delay: float
    max_bytes: int

@final
class Batching(Codec):
    """Holds small writes back for up to `delay` (5 ms) or `max_bytes` (16 KiB), to leave in one send.

    A flush, a close, an edit of the pipeline and a write with a promise send the batch at once.
    """

    def __new__(cls, **options: Unpack[_BatchingKeywords]) -> Self: ...

@final
class Marked:
    """A message with a mark, for any write or broadcast. Without an outbox the mark changes nothing."""

def droppable(message: object, /) -> Marked:
    """Marks a message that a full outbox may drop, the oldest first."""

def latest(key: str | bytes | int, message: object, /) -> Marked:
    """Marks a message that replaces the one with the same key, if that still waits in the outbox."""

def urgent(message: object, /) -> Marked:
    """Marks a message that goes ahead of all that wait in the outbox and are not urgent."""

@final
class OutboxStats:
    """The figures of a channel's outbox, and the user event with which it reports drops."""

    @staticmethod
    def of(channel: Channel) -> OutboxStats:
        """The figures now, after the close too. All are zero until a message has had to wait."""
    @property
    def queued_messages(self) -> int:
        """The messages that wait."""
    @property
    def queued_bytes(self) -> int:
        """Their size, as `max_bytes` counts it."""
    @property
    def dropped(self) -> int:
        """Droppable messages that have found no room, in all."""
    @property
    def replaced(self) -> int:
        """Messages that a later one with their key has replaced, in all."""
    @property
    def abandoned(self) -> int:
        """Messages that were given up because the channel ended."""
