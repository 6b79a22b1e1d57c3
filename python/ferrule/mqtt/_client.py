"""The client, for callbacks, blocking code and coroutines alike."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ferrule._errors import ClosedError, Error, ForkedError, OverloadedError
from ferrule._handlers import is_coroutine
from ferrule._native import Engine, Promise
from ferrule._native.mqtt import BaseClient, Message
from ferrule.mqtt._packets import Properties

if TYPE_CHECKING:
    import asyncio

    from typing_extensions import Buffer, Self, Unpack

    from ferrule._native.mqtt import _ClientKeywords

_HANDLER_PATIENCE = 10.0
"""How long the end of an `async with` block waits for a running `on_message`."""

_MOST_IN_A_ROW = 256
"""After so many messages the other tasks get a turn, since an engine's thread can keep the inbox full."""


@dataclass(frozen=True, slots=True)
class Stats:
    """What a client holds now, and how its publishes have ended so far."""

    queued: int
    in_flight: int
    unacknowledged: int
    """Received messages whose acknowledgement has not gone out."""
    published: int
    refused: int
    not_sent: int
    outcome_unknown: int
    dropped: int
    """Received QoS 0 messages that a full inbox has dropped, to reach an answer behind them."""


class Client(BaseClient):
    """A session with the broker at `mqtt://user:password@host:1883`, or `mqtts://`. Any thread may use it.

    It does not wait for a connection, and connects again whenever that ends. Messages go to
    `on_message(client, message)`, which may be `async def`; without one they wait for `receive`, `for` or
    `async for`. The end of a `with` or `async with` block closes the client and raises if publishes were
    left, or aborts it if an exception is the cause.
    """

    def __init__(self, engine: Engine, url: str, /, **options: Unpack[_ClientKeywords]) -> None:
        # An engine that nothing refers to stops.
        self._engine = engine
        self._acks_itself = not options.get("manual_ack")
        self._worker: asyncio.Task[None] | None = None
        self._is_handling = self._is_leaving = False
        self._in_a_row = 0
        self._taken: tuple[Message, object] | None = None
        handler: Any = options.get("on_message")
        if not is_coroutine(handler):
            self._start(engine, url, dict(options))
            return
        import asyncio  # A blocking program is spared the import.

        if not (loop := asyncio._get_running_loop()):
            raise TypeError("a client with an `async def` on_message has to be made inside an asyncio loop")
        self._start(engine, url, {**options, "on_message": None, "manual_ack": True})
        self._worker = loop.create_task(self._work(handler))

    async def send_async(
        self,
        topic: str,
        payload: Buffer | str,
        qos: int = 0,
        retain: bool = False,
        properties: Properties | None = None,
    ) -> Promise[None]:
        """Awaits room in the queue, and then publishes. If it is cancelled, nothing has been queued."""
        while True:
            try:
                return self.publish(topic, payload, qos, retain, properties)
            except OverloadedError:
                pass
            with contextlib.suppress(ClosedError):  # The next attempt says that nothing was sent.
                await self.writable()

    async def receive_async(self) -> Message:
        """Like `receive`, for a coroutine. Cancelling loses no message."""
        self._in_a_row += 1
        if self._in_a_row > _MOST_IN_A_ROW:
            await self._give_way()
        while (message := self.try_receive()) is None:
            await self.readable()
        if message.qos and self._acks_itself:
            self._taken = (message, _current_task())
        return message

    async def _give_way(self) -> None:
        import asyncio

        self._in_a_row = 0
        await asyncio.sleep(0)

    async def _work(self, handler: Callable[[Client, Message], Awaitable[object]]) -> None:
        with contextlib.suppress(ClosedError):
            while not self._is_leaving:
                self._in_a_row += 1
                if self._in_a_row > _MOST_IN_A_ROW:
                    await self._give_way()
                    continue
                if (message := self.try_receive()) is None:
                    await self.readable()
                    continue
                self._is_handling = True
                try:
                    await handler(self, message)
                except Exception as error:
                    message.fail(error)
                else:
                    if self._acks_itself:
                        message.ack()
                finally:
                    self._is_handling = False

    def __iter__(self) -> Iterator[Message]:
        with contextlib.suppress(ClosedError):
            while True:
                yield self.receive()

    def __aiter__(self) -> AsyncIterator[Message]:
        return self

    async def __anext__(self) -> Message:
        try:
            return await self.receive_async()
        except ClosedError:
            raise StopAsyncIteration from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A child that leaves its parent's `with` block has nothing to close.
        with contextlib.suppress(ForkedError):
            if kind:
                self.abort()
                return
            try:
                self.close().wait()
            finally:
                self.abort()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        import asyncio

        self._is_leaving = True
        try:
            if not kind:
                if self._worker and self._is_handling:
                    await asyncio.wait([self._worker], timeout=_HANDLER_PATIENCE)
                if self._taken and self._taken[1] is _current_task():
                    self._taken[0].ack()
                await self.close()
        finally:
            self.abort()
            if self._worker:
                self._worker.cancel()
            with contextlib.suppress(Error):
                await self.closed()


def _current_task() -> object:
    import asyncio

    return asyncio.current_task()
