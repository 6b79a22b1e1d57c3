import os
from collections.abc import Sequence
from typing import Literal, TypeAlias, final

from typing_extensions import Self

from ferrule._native import Channel, Codec

__all__ = ["Client", "Info", "Server", "info"]

_Pem: TypeAlias = str | bytes | os.PathLike[str]
_Version: TypeAlias = Literal["1.2", "1.3"]

@final
class Server(Codec):
    """The server's side of TLS. The handlers after it hear `on_open` once the handshake is done.

    Certificates and keys are paths, or contents: `bytes`, or a `str` with `-----BEGIN` in it. Without a
    `key`, `certificate` holds that too. For several names give a list, of such files or of
    `(chain, key)` pairs; a client gets the first that has the name it asks for, or else the first of all.

    With `client_ca`, each client must show a certificate that it has signed, or none if `allow_anonymous`.
    """

    def __new__(
        cls,
        certificate: _Pem | Sequence[_Pem | tuple[_Pem, _Pem]],
        key: _Pem | None = None,
        *,
        alpn: Sequence[str] = ...,
        client_ca: _Pem | None = ...,
        allow_anonymous: bool = ...,
        min_version: _Version = ...,
        max_version: _Version = ...,
        resumption: bool = ...,
        handshake_timeout: float = ...,
    ) -> Self: ...
    def reload(
        self,
        certificate: _Pem | Sequence[_Pem | tuple[_Pem, _Pem]] | None = None,
        key: _Pem | None = None,
        *,
        alpn: Sequence[str] = ...,
        client_ca: _Pem | None = ...,
        allow_anonymous: bool = ...,
        min_version: _Version = ...,
        max_version: _Version = ...,
        resumption: bool = ...,
        handshake_timeout: float = ...,
    ) -> None:
        """Reads the files again, for new connections. What is not given stays; if it fails, all does."""

@final
class Client(Codec):
    """The client's side of TLS. A connect succeeds once the handshake is done, or fails with a `TlsError`.

    It trusts `ca`, or else the system's roots, and expects `server_name`, or else the connect's host. With
    `verify=False` anyone on the way can pose as the server. Making one takes milliseconds, so keep it.
    """

    def __new__(
        cls,
        *,
        certificate: _Pem | None = None,
        key: _Pem | None = None,
        ca: _Pem | None = ...,
        verify: bool = ...,
        server_name: str | None = ...,
        alpn: Sequence[str] = ...,
        min_version: _Version = ...,
        max_version: _Version = ...,
        resumption: bool = ...,
        handshake_timeout: float = ...,
    ) -> Self: ...
    def with_server_name(self, name: str) -> Client:
        """The same client and its sessions, for a server that must have this DNS name or IP address."""

@final
class Info:
    """The outcome of a handshake. If TLS was added to an open channel, it also comes as a user event."""

    @property
    def version(self) -> _Version: ...
    @property
    def cipher(self) -> str: ...
    @property
    def is_resumed(self) -> bool: ...
    @property
    def alpn(self) -> str | None:
        """The application protocol, if both sides named one."""

    @property
    def server_name(self) -> str | None:
        """On a server, what the client asked for. On a client, what the server had to have."""

    @property
    def peer_chain(self) -> list[bytes]:
        """The peer's certificates in DER, its own first. Empty for an anonymous client."""

    @property
    def peer_subject(self) -> str | None:
        """In the form of RFC 4514, as in `CN=alice,O=Example`."""

    @property
    def peer_common_name(self) -> str | None: ...
    @property
    def peer_names(self) -> list[str]:
        """The alternative names. Each starts with `DNS:`, `IP:`, `URI:` or `email:`."""

    @property
    def peer_closed_cleanly(self) -> bool:
        """Whether close_notify has come. If the input has ended without, it may have been cut short."""

def info(channel: Channel) -> Info | None:
    """`None` until the channel has finished a TLS handshake. It works after the close too."""
