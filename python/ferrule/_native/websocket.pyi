from collections.abc import Callable, Iterable, Mapping
from typing import TypedDict, final, type_check_only

from typing_extensions import Self, Unpack

from ferrule._native import Channel, Codec, Pipeline
from ferrule._native.http import Request
from ferrule._native.tls import Client as TlsClient
from ferrule.websocket import Close

__all__ = ["Client", "Handshake", "Server", "close", "peer_close", "subprotocol"]

@type_check_only
class _Options(TypedDict, total=False):
    max_message: int
    handshake_timeout: float
    close_timeout: float
    ping_interval: float | None
    ping_timeout: float | None
    compression: bool
    compression_level: int
    compress_from: int
    context_takeover: bool

@final
class Server(Codec):
    """Accepts WebSockets on a port of its own. One object can serve any number of pipelines."""

    def __new__(
        cls,
        path: str | None = None,
        *,
        origins: Iterable[str] | None = None,
        subprotocols: Iterable[str] | None = None,
        authenticate: Callable[[Handshake], object] | None = None,
        **options: Unpack[_Options],
    ) -> Self:
        """Without a `path` it serves all. Without `origins`, a web page must come from the same host.

        `authenticate` answers each handshake, at once or later. It may be an `async def` on an engine
        from `ferrule.aio.host`.
        """
    def upgrade(self, setup: Callable[[Pipeline], object]) -> Codec:
        """A handler to put after an `http.Server`, which passes on all requests but this server's.

        At an upgrade, the HTTP server and all handlers after it are removed, and `setup` adds the new ones.
        """

@final
class Handshake:
    """A valid request for a WebSocket. Any thread may answer, once; dropping it unanswered gives a 500."""

    @property
    def request(self) -> Request:
        """The headers, cookies and query."""
    @property
    def channel(self) -> Channel: ...
    def accept(self, identity: object = None) -> None:
        """Lets the client in, and with an `identity` authenticates its channel.

        Raises `ClosedError` if the client has gone, or the handshake has timed out.
        """
    def refuse(self, status: int) -> None:
        """Answers with a status from 400 to 599, and closes."""

@final
class Client(Codec):
    """Opens a WebSocket, with TLS for `wss://`, on a channel that connects to its `host` and `port`."""

    def __new__(
        cls,
        url: str,
        *,
        headers: Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes]] | None = None,
        subprotocols: Iterable[str] | None = None,
        tls: TlsClient | None = None,
        **options: Unpack[_Options],
    ) -> Self: ...
    @property
    def host(self) -> str: ...
    @property
    def port(self) -> int: ...

def close(channel: Channel, code: int = 1000, reason: str = "") -> None:
    """Like `Channel.close`, with a code and a reason of at most 123 bytes for the peer."""

def peer_close(channel: Channel) -> Close | None:
    """What the peer said as it closed. `None` while the channel is open and the peer has said nothing."""

def subprotocol(channel: Channel) -> str | None:
    """The subprotocol that the two sides have agreed, if any."""
