from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypedDict, final

from typing_extensions import Self, Unpack

from ferrule._native import Channel, Promise, Waiter
from ferrule.clients import LinkState

__all__ = ["Link", "Request", "Requests"]

_FindId: TypeAlias = Callable[[Any], bytes | str | int | None]

class _LinkKeywords(TypedDict, total=False):  # noqa: PYI049  # For `Engine.link`.
    min_delay: float
    max_delay: float
    jitter_percent: int
    stable_after: float
    login_timeout: float

class _RequestsKeywords(TypedDict, total=False):
    id_offset: int
    id_length: int
    reply_id_offset: int | None
    window: int
    max_waiting: int
    max_waiting_bytes: int
    read_ahead: int
    late_timeout: float
    max_late: int
    allow_retries: bool

@final
class Requests:
    """The handler that lets a channel make requests. It takes their replies, and passes all else on.

    It goes after the codecs. One object can serve any number of pipelines.
    """

    def __new__(
        cls,
        request_id: _FindId | None = None,
        *,
        reply_id: _FindId | None = None,
        on_late: Callable[[Channel, Any], object] | None = None,
        **options: Unpack[_RequestsKeywords],
    ) -> Self:
        """`request_id` gives a request's id; without it, that is `id_length` bytes at `id_offset`.

        `reply_id` does so for incoming messages, with None for one that is no reply; without it, they are
        treated like requests. `on_late` gets the replies to requests that have ended, or else they pass on.
        """

@final
class Request(Promise[Any]):
    """The promise of a reply. It fails only as `NotSentError` or as `OutcomeUnknownError`."""

    def cancel(self) -> bool:
        """Ends the request now, unless it has ended. Afterwards `error` and `result` say how."""
    def __await__(self) -> Generator[Any, None, Any]:
        """Waits in asyncio. Cancelling the task cancels the request, before the task hears of it."""
    def _waiter(self) -> Waiter | None: ...

@final
class Link:
    """One handle to a series of connections, from `Engine.link`. Any thread may use it.

    It runs until it is closed or its engine stops, whether or not this is kept. Leaving a `with` block
    closes it.
    """

    @property
    def state(self) -> LinkState:
        """The state at this moment."""
    @property
    def channel(self) -> Channel:
        """The current connection. Raises `NotSentError` unless the link is ready."""
    def ready(self) -> Promise[Channel]:
        """Kept as soon as the link is ready. It fails with `ClosedError` if the link closes first."""
    def write(self, message: object, /) -> None:
        """Writes to the current connection, or raises `NotSentError`. Nothing is kept for a later one."""
    def request(self, message: object, /, timeout: float = 30.0) -> Request:
        """`Channel.request` on the current connection. Unless the link is ready, it fails as not sent."""
    def close(self) -> None:
        """Stops connecting, and closes the connection. It does not wait."""
    def closed(self) -> Promise[None]:
        """Kept after the last state, when the callbacks have been let go."""
    def _end_login(self, channel: Channel, error: BaseException | None) -> bool: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
