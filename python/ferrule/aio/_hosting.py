"""Runs an engine's loop inside an asyncio loop."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import math
import os
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from ferrule._native import CoroutineQueue, Driver, Engine
from ferrule.aio._worker import Worker, give_up

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ferrule._native import _EngineKeywords, _Resolver


@contextlib.asynccontextmanager
async def host(
    *, resolver: _Resolver | None = None, **options: Unpack[_EngineKeywords]
) -> AsyncIterator[Engine]:
    """Starts an engine whose one loop runs inside the running asyncio loop. The keywords are `Engine`'s.

    Leaving the block stops it: async callbacks finish and channels send what they have, within the
    option `stop_timeout`. A cancellation during that wait cuts both short.
    """
    hosting = Hosting(options, resolver)
    try:
        yield hosting.driver.engine
    finally:
        await hosting.stop()


class Hosting:
    """The asyncio side of a hosted engine. The native driver calls the methods before `stop`."""

    def __init__(self, options: _EngineKeywords, resolver: _Resolver | None = None) -> None:
        self.loop = asyncio.get_running_loop()
        self.tasks: dict[asyncio.Task[None], CoroutineQueue] = {}
        # Whichever task's write starts a turn, its variables must not reach other channels' callbacks.
        self._variables = contextvars.copy_context()
        self.driver = Driver(self, resolver=resolver, **options)
        self._alarm: asyncio.TimerHandle | None = None
        # The engine closes its own descriptor as it stops, which asyncio must not see while it watches.
        self._descriptor = os.dup(self.driver.engine.fileno())
        self.loop.add_reader(self._descriptor, self.driver.turn)

    def set_alarm(self, delay: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        # uvloop rounds to the nearest millisecond, and would spin through the last half of one.
        self._alarm = self.loop.call_later(
            math.ceil(delay * 1000) / 1000, self.driver.on_alarm, context=self._variables.copy()
        )

    def settle_after_task(self) -> bool:
        # Outside a task this may be a signal handler, and `call_soon` does not end the loop's sleep.
        if asyncio.current_task(self.loop) is None:
            return False
        self.loop.call_soon(self.driver.settle, context=self._variables.copy())
        return True

    def new_worker(self, queue: CoroutineQueue) -> Callable[[], None]:
        return Worker(queue, self.loop, self.tasks, self._variables.copy()).start

    def is_running_here(self) -> bool:
        return asyncio._get_running_loop() is self.loop

    def give_up_stranded_tasks(self) -> None:
        if not self.loop.is_running():
            for queue in list(self.tasks.values()):
                give_up(queue)

    async def stop(self) -> None:
        engine = self.driver.engine
        deadline = self.loop.time() + engine.options.stop_timeout
        # A client's own async handler may be what closes it.
        if own := asyncio.current_task():
            self.tasks.pop(own, None)
        try:
            engine.request_stop()
            await engine.stopped()
            while self.tasks and (left := deadline - self.loop.time()) > 0:
                await asyncio.wait(self.tasks, timeout=left)
        finally:
            self._detach(engine)
            await self._cancel_tasks()

    def _detach(self, engine: Engine) -> None:
        self.loop.remove_reader(self._descriptor)
        os.close(self._descriptor)
        if self._alarm:
            self._alarm.cancel()
        # The engine refers to this object, and the collector cannot see that cycle.
        del self.driver, self._alarm
        engine.close(0)

    async def _cancel_tasks(self) -> None:
        # A cancelled task hands the events that are left, such as `on_closed`, to a new one.
        while self.tasks:
            for task in self.tasks:
                task.cancel()
            await asyncio.wait(self.tasks, timeout=_TIME_TO_CLEAN_UP)


# How long a task may take over a cancellation before it gets another.
_TIME_TO_CLEAN_UP = 1.0
