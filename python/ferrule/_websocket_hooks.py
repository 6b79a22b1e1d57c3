"""Runs an `async def` authentication hook."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Coroutine

from ferrule._errors import ClosedError, Error
from ferrule._native.diagnostics import log
from ferrule._native.websocket import Handshake

# A loop holds its tasks only weakly.
_tasks: "set[asyncio.Task[None]]" = set()


def follow(returned: object, handshake: Handshake, timeout: float) -> None:
    """Awaits what a hook has returned, if that can be awaited."""
    if not isinstance(returned, Awaitable):
        return
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        if not isinstance(returned, Coroutine):
            return
        returned.close()
        raise TypeError(
            "authenticate is an async def, but no asyncio loop runs this channel; "
            "make the engine with `async with ferrule.aio.host()`"
        ) from None
    # Not `create_task`: an eager task factory would run the hook inside the engine's turn.
    task = asyncio.Task(_decide(returned, handshake, timeout), loop=loop)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


async def _decide(verdict: Awaitable[object], handshake: Handshake, timeout: float) -> None:
    try:
        await asyncio.wait_for(verdict, timeout)
    except Exception as error:
        channel = handshake.channel
        is_late = isinstance(error, ClosedError) and not channel.is_open
        level = logging.DEBUG if is_late else logging.ERROR
        log(channel, level, f"authentication failed: {error!r}", error)
        with contextlib.suppress(Error):
            handshake.refuse(500)
