"""A client for plain blocking code."""

import os
import threading
from collections.abc import Iterator
from typing import Any, final

from ferrule._client_base import NOTHING, BaseClient, Dial, Receiver, Stage
from ferrule._errors import ClosedError, InvalidArgumentError, TimedOutError, WouldDeadlockError
from ferrule._native import Channel, ConnectionOptions, Engine, is_loop_thread


class _Receiver(Receiver):
    def __init__(self) -> None:
        self.changed = changed = threading.Condition()

        # Not a method, since the collector cannot see a cycle through the inbox.
        def wake() -> None:
            with changed:
                changed.notify_all()

        super().__init__(wake)


@final
class Client(BaseClient):
    """A connection for blocking code, from `connect`. Any thread may use it, except a loop's.

    Iterating gives the messages until the peer closes. Leaving a `with` block closes the client, and
    aborts it if an exception is the cause.
    """

    _receiver: _Receiver

    def __init__(self, channel: Channel, receiver: _Receiver, own_engine: Engine | None) -> None:
        super().__init__(channel, receiver)
        self._own_engine = own_engine

    def send(self, message: object, timeout: float | None = None) -> None:
        """Waits for room, and then writes. After a `TimedOutError` nothing has been written."""
        try:
            self._channel.send(message, timeout)
        except ClosedError:
            self._knows_of_failure = True
            raise

    def receive(self, timeout: float | None = None) -> Any:
        """The next message. A `TimedOutError` loses none.

        After the last one it raises `ClosedError`, or whatever broke the connection.
        """
        if (message := self._next(timeout)) is NOTHING:
            raise self._no_more_messages()
        return message

    def close(self) -> None:
        """Sends all that was written and waits for the close. Raises a failure that no other call has."""
        try:
            self._channel.close()
            self._channel.closed().wait()
        finally:
            if self._own_engine:
                self._own_engine.close(0)
        self._raise_unknown_failure()

    def _next(self, timeout: float | None) -> Any:
        if is_loop_thread():
            raise WouldDeadlockError("receive would block a loop's own thread; use a handler")
        # Before the lock, which a forked child may have inherited while it was held.
        if (message := self._pop(NOTHING)) is not NOTHING:
            return message

        def is_ready() -> bool:
            nonlocal message
            # Read first: a message may come between the two, but none after the end.
            has_ended = self._receiver.has_input_ended
            message = self._pop(NOTHING)
            return message is not NOTHING or has_ended

        with self._receiver.changed:
            if not self._receiver.changed.wait_for(is_ready, timeout):
                raise TimedOutError(f"no message within {timeout} s from {self._channel!r}")
        if message is NOTHING:
            self._raise_failure()
        return message

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if (message := self._next(None)) is NOTHING:
            raise StopIteration
        return message

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.abort()
        self.close()


def connect(
    host: str,
    port: int,
    *handlers: Stage,
    options: ConnectionOptions | None = None,
    engine: Engine | None = None,
) -> Client:
    """Connects over TCP, within the option `connect_timeout`. `handlers` make up the pipeline.

    Without an `engine` the client has one of its own, with one thread.
    """
    return _open(lambda it, setup: it.connect(host, port, setup, options=options), handlers, engine)


def connect_unix(
    path: str | os.PathLike[str],
    *handlers: Stage,
    options: ConnectionOptions | None = None,
    engine: Engine | None = None,
) -> Client:
    """Like `connect`, to a Unix socket."""
    return _open(lambda it, setup: it.connect_unix(path, setup, options=options), handlers, engine)


def _open(dial: Dial, handlers: tuple[Stage, ...], given: Engine | None) -> Client:
    if given and given.options.on_caller_thread:
        raise InvalidArgumentError("a blocking client needs an engine that has threads of its own")
    engine, receiver, connecting = given or Engine(loops=1), _Receiver(), None
    try:
        connecting = receiver.connect(dial, engine, handlers)
        return Client(connecting.wait(), receiver, None if given else engine)
    except BaseException:
        if connecting:
            connecting.channel.abort()
        if not given:
            engine.close(0)
        raise
