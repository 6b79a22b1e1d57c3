"""Ferrule inside asyncio or uvloop.

`host` runs an engine on the running loop, where handlers may be `async def`. `connect` gives a client
that needs no engine of yours. Promises are awaitable with or without this module.
"""

from ferrule.aio._client import Client, PendingClient, connect, connect_unix
from ferrule.aio._hosting import host

__all__ = ["Client", "PendingClient", "connect", "connect_unix", "host"]
