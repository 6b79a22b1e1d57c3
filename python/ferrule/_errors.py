"""Ferrule's exceptions. A failed system call raises the matching built-in `OSError` instead."""


class Error(Exception):
    """The base of every exception that Ferrule defines."""

    partly_sent: bool = False
    """For a failed write's promise: whether the kernel had taken some of its bytes."""


class InvalidArgumentError(Error, ValueError):
    """An argument or option is out of range; the message names it and its range."""


class InvalidHandleError(Error, ValueError):
    """The buffer was released, or was only lent to a callback that has returned."""


class ClosedError(Error, ConnectionError):
    """The channel, listener or engine is closing or closed."""


class SlowConsumerError(ClosedError):
    """The peer takes bytes too slowly, so the channel was closed."""


class ResolveError(Error, OSError):
    """A host name has no address."""


class TimedOutError(Error, TimeoutError):
    """The time allowed ran out."""


class CancelledError(Error, RuntimeError):
    """The promise was cancelled, or its completer was dropped."""


class WouldDeadlockError(Error, RuntimeError):
    """A blocking wait was called on a loop's thread."""


class FrameError(Error, ValueError):
    """The base of the errors that a peer's bad input causes."""


class FrameTooLongError(FrameError):
    """A frame is longer than its limit."""


class CorruptFrameError(FrameError):
    """A frame cannot be decoded."""


class TruncatedFrameError(FrameError):
    """The input ended inside a frame."""


class UnencodableError(Error, ValueError):
    """A message cannot be encoded, or reached the socket as an object."""


class NotFoundError(Error, LookupError):
    """No handler has that name, or a context's handler was removed."""


class OutOfBoundsError(Error, IndexError):
    """An index or length lies outside a buffer."""


class CapacityError(Error, BufferError):
    """A buffer's maximum capacity, or another limit on memory, would be passed."""


class HandlerError(Error, RuntimeError):
    """A handler failed, and there is no exception of its own to show."""


class ForkedError(Error, RuntimeError):
    """The object was inherited through `fork`; make a new engine in the child."""


class NotSentError(Error, ConnectionError):
    """Nothing of the message or request was sent, and it never will be."""


class OutcomeUnknownError(Error, RuntimeError):
    """The request may have reached the peer, and no reply came."""


class OverloadedError(Error, RuntimeError):
    """A queue or a quota is full, so the work was refused. It may succeed later."""


class ProtocolError(FrameError):
    """The peer broke its protocol's rules, or refused a handshake."""


class TlsError(Error, OSError):
    """A certificate or key was refused, or TLS failed; the message names the cause."""
