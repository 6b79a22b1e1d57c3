from typing import ClassVar, TypedDict, final

from typing_extensions import Self, Unpack

from ferrule._native import Channel
from ferrule._values import QuotaUsage

__all__ = ["Quota", "QuotaOptions"]

class _QuotaKeywords(TypedDict, total=False):
    connections: int | None
    buffered_bytes: int | None
    work: int | None
    messages_per_second: int | None
    read_bytes_per_second: int | None
    write_bytes_per_second: int | None
    burst: float

@final
class Quota:
    """Limits for the channels of one tenant. Any thread may use it.

    Channels that want more than a rate allows get equal parts of it. A channel may be in several quotas,
    keeps to all of them, and leaves them when it closes.
    """

    def __new__(cls, **limits: Unpack[_QuotaKeywords]) -> Self:
        """A quota that no name leads to; `QuotaOptions` describes the keywords."""
    @property
    def name(self) -> str:
        """The name that leads to the quota, or an empty one."""
    @property
    def options(self) -> QuotaOptions:
        """The limits in force."""
    @property
    def channels(self) -> list[Channel]:
        """The members, in no particular order."""
    def set_options(self, **limits: Unpack[_QuotaKeywords]) -> None:
        """Replaces all the limits, at once and for every channel. One that is not named is lifted."""
    def add(self, channel: Channel, /) -> None:
        """Holds the channel to these limits. Raises `OverloadedError` if the quota is full."""
    def remove(self, channel: Channel, /) -> bool:
        """Frees the channel from these limits. Returns whether it was a member."""
    def usage(self) -> QuotaUsage:
        """What is in use."""
    def __eq__(self, other: object, /) -> bool: ...
    __hash__: ClassVar[None]  # type: ignore[assignment]

@final
class QuotaOptions:
    """The limits of a quota, for all its channels together. None is set by default."""

    def __new__(cls, **options: Unpack[_QuotaKeywords]) -> Self: ...
    @property
    def connections(self) -> int | None:
        """How many channels may be in it. Lowering it closes none."""
    @property
    def buffered_bytes(self) -> int | None:
        """The memory that they may hold, in and out. Past it the largest holders are closed."""
    @property
    def work(self) -> int | None:
        """How many pieces of offloaded work may be in flight. The rest waits its turn."""
    @property
    def messages_per_second(self) -> int | None:
        """The messages that leave the last decoder of each pipeline. Past it reading pauses."""
    @property
    def read_bytes_per_second(self) -> int | None:
        """The bytes that are read from the sockets."""
    @property
    def write_bytes_per_second(self) -> int | None:
        """The bytes that are sent. The rest waits as backlog."""
    @property
    def burst(self) -> float:
        """For how long an unused rate is saved up. Default 0.1 s."""
