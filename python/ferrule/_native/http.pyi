from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar, final, overload

from typing_extensions import Self

from ferrule._native import Channel, Codec, Pipeline, Promise

__all__ = ["BodyEnd", "Client", "Headers", "Request", "Response", "Server", "call", "start_call"]

_T = TypeVar("_T")
_Value: TypeAlias = str | bytes | int
_Headers: TypeAlias = Headers | Mapping[str, _Value] | Iterable[tuple[str, _Value]]

@final
class Server(Codec):
    """Passes on each `Request`, and itself answers those that are malformed or past a limit.

    With `stream_bodies`, each request is followed by its body's pieces as `bytes`, and a `BodyEnd`.
    """

    def __new__(
        cls,
        *,
        max_head: int = ...,
        max_body: int = ...,
        max_outstanding: int = ...,
        stream_bodies: bool = ...,
        head_timeout: float = ...,
        body_timeout: float = ...,
        idle_timeout: float = ...,
    ) -> Self: ...

@final
class Client(Codec):
    """Sends what `call` is given over its connection. `host` is for the Host header.

    With `stream_bodies`, a promise is kept when the head has come; the body's pieces then go on as `bytes`,
    followed by a `BodyEnd`.
    """

    def __new__(
        cls,
        host: str,
        *,
        max_head: int = ...,
        max_body: int = ...,
        max_outstanding: int = ...,
        stream_bodies: bool = ...,
        response_timeout: float | None = ...,
    ) -> Self: ...

@final
class BodyEnd:
    """The message that follows the last piece of a streamed body."""

    def __new__(cls) -> Self: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Headers:
    """A mapping whose names match in any case. A name gives its first value; iterating shows repeats too.

    Bytes that are not UTF-8 become surrogates, and go out again as they came.
    """

    def __getitem__(self, name: str, /) -> str: ...
    @overload
    def get(self, name: str, /) -> str | None: ...
    @overload
    def get(self, name: str, default: _T, /) -> str | _T: ...
    def get_all(self, name: str, /) -> list[str]: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def keys(self) -> list[str]: ...
    def values(self) -> list[str]: ...
    def items(self) -> list[tuple[str, str]]: ...

@final
class Request:
    """A request. Any thread or coroutine may answer it, once, at any time; responses leave in order.

    If the last reference to it, or to its `headers`, goes before then, the peer gets a 500.
    """

    @property
    def method(self) -> str: ...
    @property
    def path(self) -> str:
        """Percent-decoded. It has no NUL and no `..` segment."""
    @property
    def target(self) -> str:
        """The path and the query as they were sent."""
    @property
    def host(self) -> str | None:
        """The host and port of a target that is a URL, or else the Host header."""
    @property
    def query(self) -> dict[str, str]:
        """The first decoded value of each name."""
    def query_all(self, name: str, /) -> list[str]: ...
    @property
    def headers(self) -> Headers: ...
    @property
    def cookies(self) -> dict[str, str]: ...
    @property
    def body(self) -> bytes:
        """A copy of the gathered body. It is empty if bodies are streamed."""
    @property
    def channel(self) -> Channel: ...
    @property
    def is_upgrade(self) -> bool:
        """Whether it asks to switch protocols, and has no body."""
    @property
    def is_answered(self) -> bool: ...
    def respond(
        self,
        status: int,
        body: object = None,
        headers: _Headers | None = None,
        *,
        reason: str | None = None,
    ) -> None:
        """Answers with a whole body: `str`, anything bytes-like, or a `FileRegion`.

        After an `InvalidArgumentError`, as for CR or LF in a header, nothing has been sent.
        """
    def start(self, status: int, headers: _Headers | None = None, *, reason: str | None = None) -> None:
        """Answers with a body that follows in pieces. It is chunked unless it has a Content-Length."""
    def write(self, piece: object, /) -> None:
        """Adds to a started response, and never waits."""
    def send(self, piece: object, timeout: float | None = None) -> None:
        """Waits until the request is writable, and then writes. Not on a loop's thread."""
    def try_send(self, piece: object, /) -> bool:
        """Writes if the request is writable, and returns whether it did."""
    def send_async(self, piece: object, /) -> Coroutine[Any, Any, None]:
        """Like `send`, for coroutines."""
    @property
    def is_writable(self) -> bool:
        """Whether all earlier responses have been written, and the channel is writable."""
    def writable(self) -> Promise[None]: ...
    def finish(self) -> None:
        """Ends a started response. One that is short of its Content-Length closes the channel, and raises."""
    def switch_protocols(self, headers: _Headers, setup: Callable[[Pipeline], object]) -> None:
        """Answers an upgrade with a 101, calls `setup` to add the new handlers, and removes the server."""

@final
class Response:
    """What a `call` is answered with."""

    @property
    def status(self) -> int: ...
    @property
    def reason(self) -> str: ...
    @property
    def headers(self) -> Headers: ...
    @property
    def body(self) -> bytes:
        """A copy of the gathered body. It is empty if bodies are streamed."""

def call(
    channel: Channel, method: str, target: str, body: object = None, headers: _Headers | None = None
) -> Promise[Response]:
    """Sends a request through the channel's `Client`. `await` the promise, or `wait` for it.

    `target` is the percent-encoded path with any query. The server cannot have seen a request that fails with
    `NotSentError` or `OverloadedError`.
    """

def start_call(
    channel: Channel, method: str, target: str, headers: _Headers | None = None
) -> Promise[Response]:
    """Like `call`, for a body that is then written to the channel in pieces, and ended with a `BodyEnd`."""
