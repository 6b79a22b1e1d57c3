"""A client for coroutines."""

import asyncio
import os
from collections.abc import AsyncIterator, Coroutine, Generator
from typing import Any, final

from ferrule._client_base import NOTHING, BaseClient, Dial, Receiver, Stage
from ferrule._errors import ClosedError, InvalidArgumentError
from ferrule._native import Channel, ConnectionOptions, Engine
from ferrule.aio._shared_engine import SharedEngine


@final
class Client(BaseClient):
    """A connection for coroutines, from `connect`. Several tasks of its loop may use it at once.

    `async for` gives the messages until the peer closes. Leaving an `async with` block closes the client,
    and aborts it if an exception or a cancellation is the cause.
    """

    def __init__(self, channel: Channel, receiver: Receiver, shared: SharedEngine | None) -> None:
        super().__init__(channel, receiver)
        self._shared, self._wait, self._loop = shared, receiver.inbox.wait, asyncio.get_running_loop()

    async def send(self, message: object) -> None:
        """Waits for room, and then writes. If it is cancelled, nothing has been written."""
        try:
            while not self._channel.try_send(message):
                await self._channel.writable()
        except ClosedError:
            self._knows_of_failure = True
            raise

    def receive(self) -> Coroutine[Any, Any, Any]:
        """The next message. Cancelling loses none.

        After the last one it raises `ClosedError`, or whatever broke the connection.
        """
        return self._next(False)

    async def close(self) -> None:
        """Sends all that was written and waits for the close. Raises a failure that no other call has.

        Cancelling it aborts the connection.
        """
        try:
            self._channel.close()
            await self._channel.closed()
        except BaseException:
            self.abort()
            raise
        finally:
            shared, self._shared = self._shared, None
            if shared:
                await shared.release()
        self._raise_unknown_failure()

    async def _next(self, is_iterating: bool) -> Any:
        # A message never travels in a future, where a cancellation could strand it.
        while (message := self._pop(NOTHING)) is NOTHING:
            if self._receiver.has_input_ended:
                self._raise_failure()
                raise StopAsyncIteration if is_iterating else self._no_more_messages()
            await self._wait(self._loop)
        return message

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    def __anext__(self) -> Coroutine[Any, Any, Any]:
        return self._next(True)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.abort()
        await self.close()


class PendingClient:
    """What `connect` returns: use it once, with `async with` or `await`. Cancelling gives up the connect."""

    def __init__(self, dial: Dial, handlers: tuple[Stage, ...], engine: Engine | None) -> None:
        if engine and not engine.options.on_caller_thread:
            raise InvalidArgumentError("an asyncio client needs an engine from ferrule.aio.host, or none")
        self._dial, self._handlers, self._engine = dial, handlers, engine

    async def _open(self) -> Client:
        engine, shared, receiver = self._engine, None, Receiver()
        if engine is None:
            shared = await SharedEngine.acquire()
            engine = shared.engine
        try:
            return Client(await receiver.connect(self._dial, engine, self._handlers), receiver, shared)
        except BaseException:
            if shared:
                await shared.release()
            raise

    def __await__(self) -> Generator[Any, None, Client]:
        return self._open().__await__()

    async def __aenter__(self) -> Client:
        self._client = await self._open()
        return self._client

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._client.__aexit__(kind)


def connect(
    host: str,
    port: int,
    *handlers: Stage,
    options: ConnectionOptions | None = None,
    engine: Engine | None = None,
) -> PendingClient:
    """Connects over TCP, within the option `connect_timeout`. `handlers` make up the pipeline.

    The clients of one loop that are given no `engine` share one, which stops with the last of them.
    """
    return PendingClient(lambda it, setup: it.connect(host, port, setup, options=options), handlers, engine)


def connect_unix(
    path: str | os.PathLike[str],
    *handlers: Stage,
    options: ConnectionOptions | None = None,
    engine: Engine | None = None,
) -> PendingClient:
    """Like `connect`, to a Unix socket."""
    return PendingClient(lambda it, setup: it.connect_unix(path, setup, options=options), handlers, engine)
