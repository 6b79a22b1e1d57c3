"""Runs a link's login outside the engine's loop, where it is free to wait."""

from __future__ import annotations

import contextlib
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ferrule._errors import CancelledError
from ferrule._handlers import is_coroutine
from ferrule._native import Channel, Promise
from ferrule._native.clients import Link

if TYPE_CHECKING:
    import asyncio


class Login:
    """Called on the link's loop for each channel that opens."""

    def __init__(self, login: Callable[[Channel], object]) -> None:
        self._login, self._is_async = login, is_coroutine(login)
        # A blocking program is spared the import.
        self._loop = sys.modules["asyncio"]._get_running_loop() if "asyncio" in sys.modules else None
        self._tasks: set[asyncio.Task[None]] = set()
        if self._is_async and not self._loop:
            raise TypeError(_NEEDS_LOOP)

    def __call__(self, link: Link, channel: Channel) -> None:
        if self._is_async:
            self._in_task(link, channel, lambda: self._login(channel))
        else:
            threading.Thread(
                target=self._block, args=(link, channel), name="ferrule-login", daemon=True
            ).start()

    def _block(self, link: Link, channel: Channel) -> None:
        try:
            result = self._login(channel)
            # What a lambda returns may be the login itself, which has not happened yet.
            if isinstance(result, Promise):
                result.wait()
            elif inspect.isawaitable(result):
                return self._in_task(link, channel, lambda: result)
        except BaseException as error:
            link._end_login(channel, error)
        else:
            link._end_login(channel, _refusal_in(result))

    def _in_task(self, link: Link, channel: Channel, begin: Callable[[], object]) -> None:
        if not (loop := self._loop):
            raise TypeError(_NEEDS_LOOP)

        async def run() -> None:
            try:
                awaitable = begin()
                assert isinstance(awaitable, Awaitable)
                result = await awaitable
            except Exception as error:
                link._end_login(channel, error)
            else:
                link._end_login(channel, _refusal_in(result))

        def on_task_done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if task.cancelled():
                link._end_login(channel, CancelledError("the login's task was cancelled"))

        def start() -> None:
            task = loop.create_task(run())
            self._tasks.add(task)
            task.add_done_callback(on_task_done)

            def cancel(_: object) -> None:
                with contextlib.suppress(RuntimeError):  # The loop has been closed.
                    loop.call_soon_threadsafe(task.cancel)

            channel.closed().on_done(cancel)

        loop.call_soon_threadsafe(start)


def _refusal_in(result: object) -> PermissionError | None:
    """A login that ends with `return reply == b"OK"` must not pass whatever the reply was."""
    return PermissionError("the login returned False") if result is False else None


_NEEDS_LOOP = "a login that is a coroutine needs a link that was made inside a running asyncio loop"
