"""What the blocking client and the asyncio client share: all but how they wait."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ferrule._errors import ClosedError, TruncatedFrameError
from ferrule._handlers import Handler
from ferrule._native import Channel, Codec, Connecting, Context, Engine, Inbox, Pipeline
from ferrule._native.clients import Request, Requests
from ferrule._values import CloseReason

Stage: TypeAlias = Handler | Codec | Requests
Dial: TypeAlias = Callable[[Engine, Callable[[Pipeline], None]], Connecting]

NOTHING: Any = object()
"""What an empty inbox gives; `None` can be a message."""

_CLEAN_ENDS = ("local", "peer_closed", "user")


class Receiver(Handler):
    """The last handler of a client's pipeline. It learns how the input ends; its inbox gets the messages."""

    inbox: Inbox

    def __init__(self, wake_threads: Callable[[], None] | None = None) -> None:
        self.has_input_ended = False
        self.failure: BaseException | None = None
        self._wake_threads = wake_threads

    def connect(self, dial: Dial, engine: Engine, stages: Sequence[Stage]) -> Connecting:
        def setup(pipeline: Pipeline) -> None:
            pipeline.add(*stages)
            pipeline.add(self, name="client")

        return dial(engine, setup)

    def on_added(self, ctx: Context, /) -> None:
        self.inbox = Inbox(ctx, self._wake_threads)
        ctx.pipeline.add_before("client", self.inbox)  # type: ignore[arg-type]  # Not a public kind of stage.

    def on_error(self, ctx: Context, error: BaseException, /) -> None:
        if not isinstance(error, TruncatedFrameError):
            raise error
        # It closes nothing, so the close reason would pass for a clean one.
        self.failure = error

    def on_input_closed(self, ctx: Context, /) -> None:
        self.has_input_ended = True
        self.inbox.wake()

    def on_closed(self, ctx: Context, reason: CloseReason, /) -> None:
        if self.failure is None and reason.name not in _CLEAN_ENDS:
            self.failure = reason.error or ClosedError(f"the connection ended as {reason}")
        self.has_input_ended = True
        self.inbox.wake()


class BaseClient:
    """A connection whose messages are asked for."""

    def __init__(self, channel: Channel, receiver: Receiver) -> None:
        self._channel, self._receiver, self._pop = channel, receiver, receiver.inbox.pop
        self._knows_of_failure = False

    @property
    def channel(self) -> Channel:
        """The connection, for its addresses, pipeline and the rest."""
        return self._channel

    def request(self, message: object, /, timeout: float = 30.0) -> Request:
        """`Channel.request`, for a client with a `Requests` handler. `receive` gets what is no reply."""
        return self._channel.request(message, timeout)

    def half_close(self) -> None:
        """Sends all that was written and then FIN. Receiving goes on."""
        self._channel.half_close()

    def abort(self) -> None:
        """Resets the connection. `close` is still needed, and raises nothing after this."""
        self._knows_of_failure = True
        self._channel.abort()

    def _raise_failure(self) -> None:
        if self._receiver.failure is not None:
            self._knows_of_failure = True
            raise self._receiver.failure

    def _raise_unknown_failure(self) -> None:
        """For `close`: a client that only sends has no other way to learn that bytes were lost."""
        if not self._knows_of_failure:
            self._raise_failure()

    def _no_more_messages(self) -> ClosedError:
        return ClosedError(f"no more messages come from {self._channel!r}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {repr(self._channel)[1:-1]}>"
