"""WebSocket. The handlers after a `Server` or a `Client` get whole messages: text as `str`, the rest as
`bytes`. Each of their writes is one message.
"""

from dataclasses import dataclass
from typing import Any

from ferrule import _client, aio
from ferrule._client_base import Stage
from ferrule._native import ConnectionOptions, Engine
from ferrule._native.websocket import Client, Handshake, Server, close, peer_close, subprotocol

__all__ = [
    "Client",
    "Close",
    "Handshake",
    "Server",
    "close",
    "connect",
    "connect_async",
    "peer_close",
    "subprotocol",
]


@dataclass(frozen=True, slots=True)
class Close:
    """What a Close frame says."""

    code: int
    """1005 if the frame had no code, and 1006 if there was no frame."""
    reason: str = ""


def connect(
    url: str,
    *handlers: Stage,
    connection: ConnectionOptions | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> _client.Client:
    """Like `ferrule.connect`, to a `ws://` or `wss://` URL. `options` are those of `Client`."""
    client = Client(url, **options)
    return _client.connect(client.host, client.port, client, *handlers, options=connection, engine=engine)


def connect_async(
    url: str,
    *handlers: Stage,
    connection: ConnectionOptions | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> aio.PendingClient:
    """Like `ferrule.aio.connect`, to a `ws://` or `wss://` URL. `options` are those of `Client`."""
    client = Client(url, **options)
    return aio.connect(client.host, client.port, client, *handlers, options=connection, engine=engine)
