from collections.abc import Callable, Mapping
from typing import Any, TypedDict, final, type_check_only

from typing_extensions import Buffer, Self, disjoint_base

from ferrule import _native
from ferrule._native import ConnectionOptions, Engine, Promise
from ferrule._native.tls import Client as TlsClient
from ferrule.clients import LinkState
from ferrule.mqtt import Client, Publish, Stats

__all__ = ["BaseClient", "Codec", "Message", "Packet", "escape_level", "matches", "unescape_level"]

@type_check_only
class _ClientKeywords(TypedDict, total=False):  # noqa: PYI049  The package uses it.
    on_message: Callable[[Client, Message], object] | None
    on_state: Callable[[Client, LinkState], object] | None
    username: str | None
    password: str | bytes | None
    will: Publish | None
    tls: TlsClient | None
    connection: ConnectionOptions | None
    mqtt5: bool
    client_id: str | None
    session_expiry: float | None
    keepalive: float | None
    manual_ack: bool
    max_in_flight: int | None
    max_queued: int
    max_queued_bytes: int
    max_unacknowledged: int
    max_inbox_bytes: int
    max_packet: int
    min_delay: float
    max_delay: float
    jitter_percent: int
    stable_after: float
    login_timeout: float

@disjoint_base
class BaseClient:
    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Self: ...
    def _start(self, engine: Engine, url: str, keywords: dict[str, Any]) -> None: ...
    def publish(
        self,
        topic: str,
        payload: Buffer | str,
        qos: int = 0,
        retain: bool = False,
        properties: Mapping[str, Any] | None = None,
    ) -> Promise[None]:
        """Queues a message, and never waits: it raises `OverloadedError` if the queue is full.

        The promise is kept when the broker has acknowledged it or, at QoS 0, when the kernel has it. It fails
        with `ProtocolError` if the broker refuses it, and with `NotSentError` or `OutcomeUnknownError` if it
        has to be given up.
        """
    def send(
        self,
        topic: str,
        payload: Buffer | str,
        qos: int = 0,
        retain: bool = False,
        properties: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
    ) -> Promise[None]:
        """Waits for room in the queue, and then publishes. After a `TimedOutError` nothing is queued."""
    def writable(self) -> Promise[None]:
        """Kept when the queue has room."""
    def subscribe(
        self,
        filter: str,
        qos: int = 0,
        *,
        no_local: bool = False,
        retain_as_published: bool = False,
        retain_handling: int = 0,
    ) -> Promise[None]:
        """Subscribes, now and whenever the broker has lost the session. Fails if the broker refuses."""
    def unsubscribe(self, filter: str) -> Promise[None]: ...
    def receive(self, timeout: float | None = None) -> Message:
        """The next message, or `ClosedError` once the client is closing.

        Unless `manual_ack` is set it first acknowledges the one before, as does a `close` on the same thread.
        """
    def try_receive(self) -> Message | None:
        """Like `receive`, without the wait."""
    def readable(self) -> Promise[None]:
        """Kept when there is a message to receive."""
    def ready(self) -> Promise[None]:
        """Kept once a connection is accepted. Fails if the broker or TLS refuses; the client tries on."""
    @property
    def state(self) -> LinkState: ...
    @property
    def stats(self) -> Stats: ...
    @property
    def client_id(self) -> str: ...
    def close(self, timeout: float = 10.0) -> Promise[None]:
        """Disconnects once every publish has ended, or after `timeout`. Returns `closed()` at once."""
    def abort(self) -> None:
        """Ends the client at once, with no DISCONNECT, so the broker publishes the will."""
    def closed(self) -> Promise[None]:
        """Ends after the last callback. It fails, with the counts, if publishes were left."""

@final
class Message:
    """What a client has received. It may be kept, and used on any thread."""

    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> bytes: ...
    @property
    def qos(self) -> int: ...
    @property
    def retain(self) -> bool: ...
    @property
    def duplicate(self) -> bool: ...
    @property
    def properties(self) -> dict[str, Any]: ...
    def ack(self) -> bool:
        """Acknowledges it. The broker hears of that once all that came before it are acknowledged too.

        False at QoS 0, for a second call, and at QoS 1 if the connection that brought it has ended.
        """
    def fail(self, error: BaseException, /) -> None:
        """Logs the error, and ends the connection so that a persistent session brings the message again."""

class Packet:
    """The base of `Connect`, `Publish` and the rest."""

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Self: ...

@final
class Codec(_native.Codec):
    """The server's side of MQTT: passes each `Packet` on, and encodes those that are written.

    Nothing follows the `Connect` until a `ConnAck` has accepted it. The codec answers pings, enforces the
    keepalive, and closes after a `Disconnect`.
    """

    def __new__(cls, *, max_packet: int = ..., connect_timeout: float = ...) -> Self: ...

def escape_level(text: str, /) -> str:
    """Makes any text safe as exactly one level of a topic or a filter. Different texts stay different."""

def unescape_level(level: str, /) -> str:
    """Undoes `escape_level`."""

def matches(filter: str, topic: str, /) -> bool:
    """Whether a subscription to `filter` gets what is published to `topic`."""
