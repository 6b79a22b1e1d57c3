"""The engine of the clients that were given none: one for each asyncio loop, while any is open."""

import asyncio
from collections.abc import AsyncGenerator

from ferrule._native import Engine
from ferrule.aio._hosting import Hosting

_by_loop: "dict[asyncio.AbstractEventLoop, SharedEngine]" = {}


class SharedEngine:
    engine: Engine

    def __init__(self) -> None:
        self._users = 0
        self._life = self._run()

    @staticmethod
    async def acquire() -> "SharedEngine":
        loop = asyncio.get_running_loop()
        if (shared := _by_loop.get(loop)) is None:
            shared = SharedEngine()
            shared.engine = await anext(shared._life)
            _by_loop[loop] = shared
        shared._users += 1
        return shared

    async def release(self) -> None:
        self._users -= 1
        if self._users == 0 and not self.engine.is_stopping:
            await self._life.aclose()

    @staticmethod
    async def _run() -> AsyncGenerator[Engine, None]:
        """A generator, because `asyncio.run` closes those: a forgotten client still sends what it has."""
        hosting = Hosting({})
        try:
            yield hosting.driver.engine
        finally:
            _by_loop.pop(hosting.loop, None)
            await hosting.stop()
