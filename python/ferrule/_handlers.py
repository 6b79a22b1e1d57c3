"""The base classes of handlers written in Python."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Any, ClassVar

from ferrule import _mistakes
from ferrule._native import DEFAULT_MAX_FRAME, Context, Pipeline
from ferrule._values import CloseReason


class Handler:
    """One stage of a pipeline. Override the callbacks that you need; the others cost nothing.

    Callbacks run on the channel's loop, one at a time. Messages, user events, errors and writes go on
    only if the handler passes them on; every other event reaches each handler in turn. An exception
    goes to `on_error`, starting with this handler's own.

    On an engine from `ferrule.aio.host`, `on_message` and the others that may return an awaitable can be
    `async def`. Those run in a task, in order and one at a time.

    Callbacks and the settings below are read from the class, when its first object is added.
    """

    __slots__ = ()

    shareable: ClassVar[bool] = False
    """Whether one object may be in several pipelines. It must then keep no state for a connection."""

    wants_buffer: ClassVar[bool] = False
    """Whether binary messages come as a `Buffer`, lent until the callback returns, and not as `bytes`."""

    wants_files: ClassVar[bool] = False
    """Whether `on_write` gets a `FileRegion` as it is, and not its bytes in pieces."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        _mistakes.warn_of_unused_callbacks(cls, Handler)

    def on_added(self, ctx: Context, /) -> Awaitable[None] | None:
        """The handler has joined the pipeline."""

    def on_open(self, ctx: Context, /) -> Awaitable[None] | None:
        """The channel is connected. A handler added later does not hear this."""

    def on_message(self, ctx: Context, message: Any, /) -> Awaitable[None] | None:
        """A message has arrived: `bytes`, `str` after a text codec, or an object from another handler."""
        ctx.pass_on(message)
        return None

    def on_read_complete(self, ctx: Context, /) -> None:
        """No more messages come for now."""

    def on_writability(self, ctx: Context, writable: bool, /) -> None:
        """The backlog has passed the high water mark, or fallen back to the low one."""

    def on_event(self, ctx: Context, event: Any, /) -> Awaitable[None] | None:
        """A user event has arrived."""
        ctx.fire(event)
        return None

    def on_error(self, ctx: Context, error: BaseException, /) -> None:
        """This handler or one before it has failed. Returning takes the error; raising hands one on.

        An error that nobody takes is logged and closes the channel.
        """
        raise error

    def on_input_closed(self, ctx: Context, /) -> Awaitable[None] | None:
        """The peer has ended its side, and every message before that has been delivered."""

    def on_write(self, ctx: Context, message: Any, /) -> None:
        """A message is on its way out."""
        ctx.write(message)

    def on_flush(self, ctx: Context, /) -> None:
        """`flush` was called: write whatever this handler holds back. Runs from tail to head."""

    def on_draining(self, ctx: Context, /) -> Awaitable[None] | None:
        """The channel takes no new messages, and closes once its work is done: the time to say goodbye."""

    def on_closing(self, ctx: Context, /) -> None:
        """The output is about to end: the last chance to write. Runs from tail to head."""

    def on_closed(self, ctx: Context, reason: CloseReason, /) -> Awaitable[None] | None:
        """The channel has closed. Its user data can still be read."""

    def on_removed(self, ctx: Context, /) -> Awaitable[None] | None:
        """The handler has left the pipeline, by an edit or because the channel closed."""


class Decoder(Handler, ABC):
    """Cuts a stream into messages. The pipeline keeps the bytes that are not decoded yet."""

    __slots__ = ()

    max_frame: int = DEFAULT_MAX_FRAME
    """The most bytes that `decode` may wait for. A longer frame is a `FrameTooLongError`."""

    @abstractmethod
    def decode(self, ctx: Context, data: bytes, /) -> int:
        """If `data` starts with a whole message, pass it on and return how many bytes it took.

        Otherwise return 0, and be called again with more. `data` is never empty, and may end anywhere,
        even if more has arrived. An exception closes the channel, since the stream's position is lost;
        to skip bad bytes instead, `ctx.report` the error and take them.
        """


class Encoder(Handler, ABC):
    """Turns outbound messages into others, in the end into bytes."""

    __slots__ = ()

    @abstractmethod
    def encode(self, ctx: Context, message: Any, /) -> None:
        """Write what `message` becomes, or the message itself if it is not for this encoder."""

    def on_write(self, ctx: Context, message: Any, /) -> None:
        if self.encode(ctx, message) is not None:
            raise TypeError(f"{type(self).__name__}.encode must give its result to ctx.write, not return it")


# Nothing waits for the result of these, so they can take their turn behind the messages.
MAY_AWAIT = (
    "on_added",
    "on_open",
    "on_message",
    "on_event",
    "on_input_closed",
    "on_draining",
    "on_closed",
    "on_removed",
)


def is_coroutine(callback: object) -> bool:
    """Whether it is an `async def`: as it is, as a method of any kind, or as an object's `__call__`."""
    function = getattr(callback, "__func__", callback)
    if inspect.iscoroutinefunction(function):
        return True
    return not inspect.isfunction(function) and inspect.iscoroutinefunction(type(function).__call__)


def check_may_await(handler_class: type, name: str) -> None:
    callback = f"{handler_class.__name__}.{name}"
    if name not in MAY_AWAIT:
        raise TypeError(f"{callback} must be a plain function; async def is for {', '.join(MAY_AWAIT)}")
    on_message = inspect.getattr_static(handler_class, "on_message")
    if on_message is not Handler.on_message and not is_coroutine(on_message):
        raise TypeError(f"{callback} is async, so on_message must be too, or messages would overtake it")


def find_override(handler: object, name: str) -> object:
    """What the handler's class has in place of the default callback, or None."""
    if not isinstance(handler, Handler):
        raise _mistakes.not_a_handler(handler, Handler)
    if name == "decode" and not isinstance(handler, Decoder):
        return None
    callback = inspect.getattr_static(type(handler), name)
    if inspect.isgeneratorfunction(callback) or inspect.isasyncgenfunction(callback):
        raise TypeError(f"{type(handler).__name__}.{name} must not be a generator, or it would never run")
    if is_coroutine(callback):
        check_may_await(type(handler), name)
    if name == "on_write" and isinstance(handler, Encoder):
        find_override(handler, "encode")
    return None if callback is vars(Handler).get(name) else callback


def check_setup(setup: object) -> None:
    _mistakes.check_setup(setup, Handler)


def check_setup_result(result: object, pipeline: Pipeline) -> None:
    _mistakes.check_setup_result(result, pipeline, Handler)
