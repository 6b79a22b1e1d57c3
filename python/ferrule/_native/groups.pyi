from collections.abc import Coroutine, Iterator
from typing import Any, TypeAlias, final

from _typeshed import ReadableBuffer
from typing_extensions import Self

from ferrule._native import Channel, Context, Promise

__all__ = ["Group", "Registry"]

_Key: TypeAlias = str | ReadableBuffer

@final
class Group:
    """A set of channels to broadcast to, from any thread. A channel leaves before its closed event.

    Calls on a group keep their order with each other, and with those on its members.
    """

    def __new__(cls) -> Self:
        """An empty group that no name leads to; `Engine.group` gives one by name."""
    @property
    def name(self) -> str:
        """The name that leads to the group, or an empty one."""
    def add(self, channel: Channel, /) -> bool:
        """The channel gets what is broadcast from now on. Returns False if it was a member already."""
    def remove(self, channel: Channel, /) -> bool:
        """The channel still gets what was broadcast before. Returns whether it was a member."""
    def broadcast(self, message: object, /, exclude: Channel | Context | None = None) -> None:
        """Writes to every member but `exclude`, from the tail of each pipeline. It never waits.

        While 1 MiB waits for the loops, a channel whose callback broadcasts stops reading. At 64 MiB the
        call raises `OverloadedError`, and nobody gets the message. A producer should `send`.
        """
    def broadcast_locally(self, message: object, /) -> None:
        """`broadcast` to this node's members only, even if the group spans nodes."""
    def send(self, message: object, timeout: float | None = None) -> None:
        """Broadcasts once the loops have caught up and some member is writable, or not at all."""
    def try_send(self, message: object, /) -> bool:
        """Broadcasts if there is room. Otherwise returns False, and nothing has been written."""
    def send_async(self, message: object, /) -> Coroutine[Any, Any, None]:
        """`send` for coroutines, on any engine. If it is cancelled, nothing has been written."""
    def writable(self) -> Promise[None]:
        """A promise that is kept when `try_send` is worth another try."""
    def subscribed(self) -> Promise[None]:
        """Kept as soon as what other nodes broadcast reaches the members here; at once without a bridge.

        Add a member first: it fails with `NotFoundError` if the group has none, or loses its last.
        """
    def close_members(self) -> None:
        """Closes every member, after what has been broadcast."""
    def __len__(self) -> int: ...
    def __contains__(self, channel: object, /) -> bool: ...
    def __iter__(self) -> Iterator[Channel]:
        """The members at this moment, in no particular order."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Registry:
    """At most one channel for each key, such as a device's id. A `str` key stands for its UTF-8.

    A channel gives up its keys before its closed event, but never one that a newer channel has taken.
    """

    def __new__(cls) -> Self: ...
    def register(self, key: _Key, channel: Channel) -> Channel | None:
        """Gives `key` to `channel`. Another that had it is closed as replaced, and returned."""
    def swap(self, key: _Key, channel: Channel) -> Channel | None:
        """Like `register`, but leaves the old channel open, to be told why it has to go."""
    def get(self, key: _Key) -> Channel | None:
        """The channel that has `key`."""
    def remove(self, key: _Key) -> Channel | None:
        """Frees `key`, and returns the channel that had it, which stays open."""
    def items(self) -> list[tuple[bytes, Channel]]:
        """Every key with its channel, in no particular order."""
    def __len__(self) -> int: ...
    def __contains__(self, key: _Key, /) -> bool: ...
