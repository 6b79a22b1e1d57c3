"""TLS 1.2 and 1.3. A `Server` or a `Client` goes first in a pipeline, and can serve any number of them."""

from ferrule._native.tls import Client, Info, Server, info

__all__ = ["Client", "Info", "Server", "info"]
