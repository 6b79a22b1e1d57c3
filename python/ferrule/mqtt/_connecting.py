"""Clients that need no engine of the user's, and are connected when their block begins."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING

from ferrule._errors import TimedOutError
from ferrule._native import Engine
from ferrule.mqtt._client import Client

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ferrule._native.mqtt import _ClientKeywords


@contextlib.contextmanager
def connect(url: str, timeout: float | None = 30.0, **options: Unpack[_ClientKeywords]) -> Iterator[Client]:
    """For `with`: a `Client` on an engine of its own, with one thread.

    It tries to connect for `timeout` seconds, and raises at once if the broker or TLS refuses.
    """
    with Engine(loops=1) as engine, Client(engine, url, **options) as client:
        try:
            client.ready().wait(timeout)
        except TimedOutError:
            raise _timed_out(client, timeout) from None
        yield client


@contextlib.asynccontextmanager
async def connect_async(
    url: str, timeout: float | None = 30.0, **options: Unpack[_ClientKeywords]
) -> AsyncIterator[Client]:
    """Like `connect`, for `async with`. It shares the engine of `ferrule.aio.connect` on the running loop."""
    import asyncio

    from ferrule.aio._shared_engine import SharedEngine

    shared = await SharedEngine.acquire()
    try:
        async with Client(shared.engine, url, **options) as client:
            try:
                await asyncio.wait_for(client.ready(), timeout)
            except asyncio.TimeoutError:
                raise _timed_out(client, timeout) from None
            yield client
    finally:
        await shared.release()


def _timed_out(client: Client, timeout: float | None) -> TimedOutError:
    return TimedOutError(f"{repr(client)[1:-1]} did not connect within {timeout} s, and is {client.state}")
