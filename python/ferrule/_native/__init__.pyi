import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Coroutine, Generator, Iterable, MutableMapping, Sequence
from contextvars import Context as Variables
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from types import GenericAlias
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypedDict, TypeVar, final

from _typeshed import FileDescriptorLike, ReadableBuffer
from typing_extensions import Self, TypeVarTuple, Unpack, disjoint_base

from ferrule._handlers import Handler
from ferrule._native import clients as clients
from ferrule._native import diagnostics as diagnostics
from ferrule._native import files as files
from ferrule._native import groups as groups
from ferrule._native import http as http
from ferrule._native import idle as idle
from ferrule._native import metrics as metrics
from ferrule._native import mqtt as mqtt
from ferrule._native import offload as offload
from ferrule._native import outbox as outbox
from ferrule._native import quotas as quotas
from ferrule._native import redis as redis
from ferrule._native import tls as tls
from ferrule._native import udp as udp
from ferrule._native import websocket as websocket
from ferrule._native.groups import Group
from ferrule._native.quotas import Quota, _QuotaKeywords
from ferrule._native.udp import Datagram
from ferrule._values import CloseReason, DrainReport, LeakReport, PoolStats, Refusals, Stats
from ferrule.clients import LinkState
from ferrule.metrics import ChannelInfo, Snapshot

__all__ = [
    "DEFAULT_MAX_FRAME",
    "Buffer",
    "Callbacks",
    "Channel",
    "Codec",
    "Completer",
    "Connecting",
    "ConnectionOptions",
    "Context",
    "CoroutineQueue",
    "Delimiter",
    "Driver",
    "Engine",
    "EngineOptions",
    "EventLoop",
    "FixedLength",
    "Hold",
    "Inbox",
    "LengthField",
    "Lines",
    "Listener",
    "ListenerOptions",
    "PauseGuard",
    "Pipeline",
    "Postponed",
    "Promise",
    "TestChannel",
    "Text",
    "Timer",
    "Waiter",
    "WorkPermit",
    "__version__",
    "clients",
    "diagnostics",
    "files",
    "groups",
    "http",
    "idle",
    "is_loop_thread",
    "leak_report",
    "leak_tracking",
    "metrics",
    "mqtt",
    "offload",
    "outbox",
    "pool_stats",
    "quotas",
    "redis",
    "set_leak_tracking",
    "tls",
    "trim_pool",
    "udp",
    "websocket",
]

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")
_Address: TypeAlias = tuple[str, int] | str
_Path: TypeAlias = str | os.PathLike[str]
_Stage: TypeAlias = Handler | Codec | clients.Requests | offload.Offload
_Setup: TypeAlias = Callable[[Pipeline], object]
_OnState: TypeAlias = Callable[[clients.Link, LinkState], object]
_ByteOrder: TypeAlias = Literal["big", "little"]
_LeakTracking: TypeAlias = Literal["off", "sampled", "every"]

__version__: str
DEFAULT_MAX_FRAME: int

_Resolver: TypeAlias = Callable[[str, int], Iterable[tuple[str, int] | tuple[str, int, int, int]]]

# Engines and loops

@final
class Engine:
    """A group of event loops. It stops when it is closed or dropped, and at interpreter exit."""

    def __new__(cls, *, resolver: _Resolver | None = None, **options: Unpack[_EngineKeywords]) -> Self:
        """Starts the loops; `EngineOptions` describes the keywords.

        `resolver(host, port)` looks names up in place of the system, off the loops, and may block. It gives
        the hosts and ports to try. A host there that is a name goes to the system's resolver.
        """
    @property
    def options(self) -> EngineOptions:
        """The options in force, with the number of loops filled in."""
    @property
    def loops(self) -> list[EventLoop]:
        """The loops that serve channels."""
    @property
    def is_stopping(self) -> bool:
        """Whether the engine has been told to stop."""
    @property
    def is_ready(self) -> bool:
        """What a health check should answer: false once told to stop, and while marked so."""
    @property
    def phase(self) -> Literal["serving", "unready", "draining", "stopped"]:
        """How far the engine has come."""
    @property
    def quotas(self) -> list[Quota]:
        """The named quotas, in the order of their names."""
    def set_ready(self, is_ready: bool, /) -> None:
        """Marks the engine as ready or not. It serves either way."""
    def set_quota(self, name: str, **limits: Unpack[_QuotaKeywords]) -> Quota:
        """Defines the quota with this name, or replaces all its limits."""
    def quota(self, name: str) -> Quota:
        """The quota with this name, or `NotFoundError`."""
    def remove_quota(self, name: str) -> Quota | None:
        """Forgets a name. The quota goes on binding the channels that are in it."""
    def set_memory_budget(self, size: int) -> None:
        """Changes the memory budget, which is the engine's own quota of bytes."""
    def next_loop(self) -> EventLoop:
        """Each loop in turn."""
    def group(self, name: str) -> Group:
        """The group with this name. It exists for as long as it has a member or a reference."""
    def stats(self) -> Stats:
        """The engine's main figures. Unlike a snapshot, they cost the same however many channels it has."""
    def snapshot(self) -> Snapshot:
        """All of the engine's metrics. It looks at every channel, and waits for no loop."""
    def inspect_channels(
        self, limit: int = 20, *, sort: Literal["backlog", "age"] = "backlog"
    ) -> list[ChannelInfo]:
        """The channels with the most bytes to send, or the oldest."""
    def serve_admin(self, port: int = 0, *, host: str = "127.0.0.1") -> Listener:
        """Serves /metrics, /metrics.json, /healthz and /channels from a thread that never takes the GIL.

        It has no login. It ends when the engine has stopped, or when the listener is closed.
        """
    def listen(
        self,
        host: str,
        port: int,
        setup: _Setup,
        *,
        options: ListenerOptions | None = None,
        connection: ConnectionOptions | None = None,
    ) -> Listener:
        """Listens on TCP; port 0 picks a free one.

        `setup` runs once for each connection, on its loop. If it raises, only that connection closes.
        """
    def listen_unix(
        self,
        path: _Path,
        setup: _Setup,
        *,
        options: ListenerOptions | None = None,
        connection: ConnectionOptions | None = None,
    ) -> Listener:
        """Like `listen`, on a Unix socket. A path that starts with `@` is in the abstract namespace."""
    def adopt_listener(
        self,
        socket: FileDescriptorLike,
        setup: _Setup,
        *,
        options: ListenerOptions | None = None,
        connection: ConnectionOptions | None = None,
    ) -> Listener:
        """Like `listen`, on a socket that is listening already. Its own options and backlog stay as they are.

        The engine takes a copy of the descriptor, and makes the socket non-blocking for all who share it.
        Closing the listener closes only that copy, so others go on accepting.
        """
    def adopt(
        self,
        socket: FileDescriptorLike,
        setup: _Setup | None = None,
        *,
        options: ConnectionOptions | None = None,
    ) -> Connecting:
        """`EventLoop.adopt` on the next loop."""
    def connect(
        self, host: str, port: int, setup: _Setup | None = None, *, options: ConnectionOptions | None = None
    ) -> Connecting:
        """`EventLoop.connect` on the next loop."""
    def connect_unix(
        self, path: _Path, setup: _Setup | None = None, *, options: ConnectionOptions | None = None
    ) -> Connecting:
        """`EventLoop.connect_unix` on the next loop."""
    def bind_udp(
        self, host: str, port: int, setup: _Setup | None = None, **options: Unpack[_UdpKeywords]
    ) -> Connecting:
        """`EventLoop.bind_udp` on the next loop."""
    def connect_udp(
        self, host: str, port: int, setup: _Setup | None = None, **options: Unpack[_UdpKeywords]
    ) -> Connecting:
        """`EventLoop.connect_udp` on the next loop."""
    def link(
        self,
        host: str,
        port: int,
        setup: _Setup | None = None,
        *,
        login: Callable[[Channel], object] | None = None,
        on_state: _OnState | None = None,
        connection: ConnectionOptions | None = None,
        **options: Unpack[clients._LinkKeywords],
    ) -> clients.Link:
        """Starts a client that connects again whenever its connection ends. `setup` runs for each one.

        The link is ready once `login` has returned. A plain one runs on a thread of its own and may block;
        an `async def` runs in the asyncio loop that is running now. `on_state` runs on the link's loop.
        """
    def link_unix(
        self,
        path: _Path,
        setup: _Setup | None = None,
        *,
        login: Callable[[Channel], object] | None = None,
        on_state: _OnState | None = None,
        connection: ConnectionOptions | None = None,
        **options: Unpack[clients._LinkKeywords],
    ) -> clients.Link:
        """Like `link`, to a Unix socket."""
    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until the engine has stopped, or returns False after `timeout`.

        Ctrl-C closes the engine, and this returns. With `on_caller_thread`, the loop runs meanwhile if
        this is the thread that made the engine or last called `turn`.
        """
    def turn(self, timeout: float | None = None) -> bool:
        """With `on_caller_thread`: runs one turn, after waiting for work for `timeout` and at most 0.1 s.

        Returns False once the engine has stopped.
        """
    def fileno(self) -> int:
        """With `on_caller_thread`: a descriptor that becomes readable when `turn` has work."""
    def next_timeout(self) -> float | None:
        """With `on_caller_thread`: how long a host may sleep before the next `turn`."""
    def request_stop(self, timeout: float | None = None) -> None:
        """Starts to stop, and returns at once. Listeners close, and channels drain.

        What is left after `timeout`, by default the option `stop_timeout`, is logged, reported and cut.
        """
    def stopped(self) -> Promise[None]:
        """A promise that is kept when the engine has stopped: what a coroutine awaits in place of `wait`."""
    def close(self, timeout: float | None = None) -> DrainReport:
        """Like `request_stop`, and waits for the stop, unless the caller has to finish its work.

        That is so in a callback, on one of its workers, and in the asyncio loop that hosts it.
        """
    def stop_report(self) -> DrainReport:
        """What stopping has had to cut so far."""
    def __aenter__(self) -> Coroutine[Any, Any, Self]: ...
    def __aexit__(self, *_exception: object) -> Coroutine[Any, Any, None]:
        """Stops the engine while the asyncio loop runs on. A cancellation cuts the stop short."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class EventLoop:
    """One of an engine's loops. Any thread may use it. An exception in a task or timer is logged."""

    @property
    def index(self) -> int:
        """This loop's number within its engine, from 0."""
    def call_soon(self, callback: Callable[[Unpack[_Args]], object], /, *args: Unpack[_Args]) -> None:
        """Runs `callback` on this loop, after the tasks queued before it."""
    def call_later(
        self, delay: float, callback: Callable[[Unpack[_Args]], object], /, *args: Unpack[_Args]
    ) -> Timer:
        """Runs `callback` on this loop, once and never early."""
    def call_every(
        self,
        period: float,
        callback: Callable[[Unpack[_Args]], object],
        /,
        *args: Unpack[_Args],
        delay: float | None = None,
    ) -> Timer:
        """Runs `callback` after `delay`, by default one period, and then in each period."""
    def connect(
        self, host: str, port: int, setup: _Setup | None = None, *, options: ConnectionOptions | None = None
    ) -> Connecting:
        """Connects over TCP. A name is resolved on another thread, and each of its addresses is tried.

        `setup` runs on the calling thread before this returns. Its exception goes to the promise.
        """
    def connect_unix(
        self, path: _Path, setup: _Setup | None = None, *, options: ConnectionOptions | None = None
    ) -> Connecting:
        """Like `connect`, to a Unix socket."""
    def adopt(
        self,
        socket: FileDescriptorLike,
        setup: _Setup | None = None,
        *,
        options: ConnectionOptions | None = None,
    ) -> Connecting:
        """Like `connect`, with a socket that is connected already. The channel behaves as an accepted one.

        The engine takes a copy of the descriptor and makes the socket non-blocking. Close your own.
        """
    def bind_udp(
        self, host: str, port: int, setup: _Setup | None = None, **options: Unpack[_UdpKeywords]
    ) -> Connecting:
        """Like `connect`, for a UDP socket that is bound at once and talks to any peer.

        Its messages are `ferrule.udp.Datagram` objects. An exception that no handler takes closes nothing.
        """
    def connect_udp(
        self, host: str, port: int, setup: _Setup | None = None, **options: Unpack[_UdpKeywords]
    ) -> Connecting:
        """Like `connect`, for a UDP socket that talks to one peer. Each message is one datagram's bytes."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Timer:
    """Dropping a timer leaves it running."""

    def cancel(self) -> bool:
        """Prevents every run that has not begun, from any thread. Returns whether there was one."""

@final
class Listener:
    """A listening socket. It listens until it is closed or its engine stops."""

    @property
    def address(self) -> _Address:
        """The host and port that were bound, or a Unix socket's path."""
    @property
    def port(self) -> int:
        """The port that was bound; 0 for a Unix socket."""
    @property
    def options(self) -> ListenerOptions:
        """The listener's options as the kernel applied them."""
    @property
    def connection_options(self) -> ConnectionOptions:
        """The options that its connections start with, as the kernel applied them."""
    def refusals(self) -> Refusals:
        """How many connections its admission rules have turned away."""
    def close(self) -> Promise[None]:
        """Stops accepting and leaves open connections alone. The promise is kept when the address is free."""
    def drain(self, timeout: float = 10.0) -> Promise[DrainReport]:
        """Stops accepting, and drains its channels. The promise is kept once they have all closed."""

def is_loop_thread() -> bool:
    """Whether this thread is inside a loop's turn, and so must not block."""

# Channels and pipelines

@final
class Channel:
    """One connection. Any thread may use it, and calls take effect in the order in which they were made.

    A message is anything bytes-like, a `str` (sent as UTF-8), a `Buffer`, or an object for an encoder.
    Once the channel has closed, calls raise `ClosedError`. Leaving a `with` block closes it.
    """

    @staticmethod
    def from_id(id: int) -> Channel:
        """The channel with this id, until it has closed."""
    @property
    def id(self) -> int:
        """A number that no other channel of this process has or gets."""
    @property
    def peer_address(self) -> _Address:
        """The peer's host and port, or path. Until a connect has succeeded, what was asked for."""
    @property
    def local_address(self) -> _Address | None:
        """This side's address, once the channel is connected."""
    @property
    def proxy_address(self) -> _Address | None:
        """The address of the proxy whose PROXY header has given `peer_address`."""
    def authenticate(self, identity: object, /) -> None:
        """Stores the identity, and lifts the listener's login limits from the very next frame on.

        It raises `ClosedError` once the channel is closing, as it is when the login has come too late.
        """
    @property
    def identity(self) -> Any:
        """What `authenticate` was given, and until then None. It is dropped after `on_closed`."""
    @property
    def is_authenticated(self) -> bool:
        """Whether the channel has an identity."""
    @property
    def pipeline(self) -> Pipeline:
        """The channel's handlers."""
    @property
    def loop(self) -> EventLoop | None:
        """The loop that the channel lives on; a test channel has none."""
    @property
    def options(self) -> ConnectionOptions:
        """The channel's options, with what the kernel applied to its socket."""
    @property
    def data(self) -> MutableMapping[str, Any]:
        """Your own values, by key. They are dropped after `on_closed`."""
    @property
    def is_open(self) -> bool:
        """Whether the channel is neither closing nor closed."""
    @property
    def is_writable(self) -> bool:
        """False from when the backlog passes the high water mark until it falls to the low one."""
    @property
    def backlog(self) -> int:
        """How many bytes wait for the kernel."""
    def inspect(self) -> ChannelInfo:
        """The channel's state, without waiting for its loop. Raises `ClosedError` once it has closed."""
    def count_messages(self) -> None:
        """From now on, counts the inbound messages that each handler gets, for `inspect`."""
    @property
    def close_reason(self) -> CloseReason | None:
        """Why the channel closed, once it has.

        After `on_closed`, a handler's exception is only described here, so that it can be freed.
        """
    def write(self, message: object, /) -> None:
        """Writes a message, starting at the tail. It never waits, and nobody needs to flush."""
    def write_with_promise(self, message: object) -> Promise[None]:
        """Like `write`. The promise is kept when the kernel has the bytes; its error has `partly_sent`."""
    def send(self, message: object, timeout: float | None = None) -> None:
        """Waits until the channel is writable, and then writes. After a timeout nothing has been written."""
    def try_send(self, message: object, /) -> bool:
        """Writes if the channel is writable. Otherwise returns False, and nothing has been written."""
    def send_async(self, message: object, /) -> Coroutine[Any, Any, None]:
        """`send` for coroutines, on any engine. If it is cancelled, nothing has been written."""
    def request(self, message: object, /, timeout: float = 30.0) -> clients.Request:
        """Writes a request from the place of the channel's `Requests` handler, or lets it wait for room.

        It raises only if there is no such handler, or if the id is missing or in use.
        """
    def writable(self) -> Promise[None]:
        """A promise that is kept when the channel is writable, and fails if it never will be."""
    def flush(self) -> None:
        """Lets handlers write what they hold back, and sends without waiting for the end of the turn."""
    def pause(self) -> None:
        """Stops delivering messages, starting with the very next one."""
    def resume(self) -> None:
        """Undoes `pause`."""
    def pause_guard(self) -> PauseGuard:
        """A pause that adds up: reading goes on once every guard has ended and any `pause` is resumed."""
    def hold(self) -> Hold:
        """Keeps the channel open after the peer's half-close, for a reply that is still to come."""
    def hold_for(self, label: str) -> Hold:
        """A hold that a drain or a stop waits for too. If it has to be cut, the report calls it `label`."""
    def hold_for_input(self, label: str) -> Hold:
        """Like `hold_for`, and a draining channel goes on delivering messages."""
    def drain(self, timeout: float = 10.0) -> Promise[DrainReport]:
        """Takes no new messages, calls `on_draining`, waits for labelled holds, and closes in time."""
    @property
    def is_draining(self) -> bool:
        """Whether the channel, its listener or its engine has begun to drain it."""
    def join_quota(self, name: str) -> Quota:
        """`Quota.add` on the quota with this name in the channel's engine, or `NotFoundError`."""
    def set_limits(self, **limits: Unpack[_QuotaKeywords]) -> None:
        """Sets or replaces the limits of this channel alone, which apply beside those of its quotas."""
    def start_work(self) -> Promise[WorkPermit]:
        """For an executor of your own: kept when the channel's quotas have room for more `work`."""
    @property
    def quotas(self) -> list[Quota]:
        """The quotas that the channel is in. That of its own limits has an empty name."""
    def fire(self, event: object) -> None:
        """Sends a user event through the pipeline, from the head."""
    def raise_error(self, error: BaseException) -> None:
        """Sends an error through the pipeline, from the head. If no handler takes it, the channel closes."""
    def call_later(
        self, delay: float, callback: Callable[[Unpack[_Args]], object], /, *args: Unpack[_Args]
    ) -> Timer:
        """Like `EventLoop.call_later`. The timer ends with the channel, and exceptions go to `on_error`."""
    def call_every(
        self,
        period: float,
        callback: Callable[[Unpack[_Args]], object],
        /,
        *args: Unpack[_Args],
        delay: float | None = None,
    ) -> Timer:
        """Like `EventLoop.call_every`. The timer ends with the channel, and exceptions go to `on_error`."""
    def group(self, name: str) -> Group:
        """Like `Engine.group`, in the channel's engine. The channel does not join it."""
    @property
    def groups(self) -> list[Group]:
        """The groups that the channel is in."""
    def join(self, other: Channel) -> None:
        """Writes every message that reaches one channel's tail to the other, as a proxy does.

        Backpressure, half-close and the way of closing carry over. Join a connect's channel in its set-up.
        """
    def half_close(self) -> None:
        """Sends all that was written and then FIN, and goes on reading."""
    def close(self, code: int | None = None) -> None:
        """Sends all that was written and then FIN, without waiting. A `code` becomes the close reason."""
    def abort(self, code: int | None = None) -> None:
        """Resets the connection without waiting for what is unsent."""
    def closed(self) -> Promise[CloseReason]:
        """A promise of the close reason, kept after the last callback."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def _get_data(self, key: str) -> Any: ...
    def _set_data(self, key: str, value: object) -> None: ...
    def _remove_data(self, key: str) -> Any: ...
    def _data_keys(self) -> list[str]: ...

@final
class Hold:
    """Ends when it is released or dropped, or its `with` block is left. Write the reply before that."""

    def release(self) -> None:
        """Ends the hold, unless it has ended."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class PauseGuard:
    """Ends when it is released or dropped, or its `with` block is left."""

    def release(self) -> None:
        """Ends the pause, unless it has ended."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class WorkPermit:
    """Ends when it is released, when its `with` block is left, or when it and its promise are dropped."""

    def release(self) -> None:
        """Ends the work, unless it has ended."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Postponed:
    """A write held back. Its promise fails with `NotSentError` if this is dropped or its handler leaves."""

    def fail(self, error: BaseException, /) -> bool:
        """Gives the write up, and fails its promise. Returns False if it had ended already."""

@final
class Context:
    """A handler's place in its pipeline. It is safe to keep, and to use from any thread."""

    @property
    def channel(self) -> Channel:
        """The channel that the handler belongs to."""
    @property
    def pipeline(self) -> Pipeline:
        """The channel's handlers."""
    @property
    def name(self) -> str | None:
        """The handler's name, unless it has been removed."""
    def write(self, message: object, /) -> None:
        """Like `Channel.write`, starting with the handler before this one."""
    def reply(self, datagram: Datagram, data: ReadableBuffer | Buffer | str, /) -> None:
        """Writes `datagram.make_reply(data)`."""
    def write_with_promise(self, message: object) -> Promise[None]:
        """Like `Channel.write_with_promise`, starting with the handler before this one."""
    def send(self, message: object, timeout: float | None = None) -> None:
        """Like `Channel.send`, starting with the handler before this one."""
    def try_send(self, message: object, /) -> bool:
        """Like `Channel.try_send`, starting with the handler before this one."""
    def send_async(self, message: object, /) -> Coroutine[Any, Any, None]:
        """Like `Channel.send_async`, starting with the handler before this one."""
    def emit(self, message: object) -> None:
        """Inside a callback: writes ahead of what other threads have queued, as numbered records need."""
    def emit_framed(
        self,
        header: ReadableBuffer,
        body: ReadableBuffer | files.FileRegion,
        trailer: ReadableBuffer | None = None,
    ) -> None:
        """Emits the parts as one message, without joining them first. With a file they are three."""
    def postpone(self, message: object, /) -> Postponed:
        """Inside `on_write`: keeps `message` for later, and takes over the promise of the write.

        It counts against the memory budget, but is no part of the backlog, so bound what you keep.
        """
    def resume_write(self, write: Postponed, /) -> None:
        """Inside a callback: emits a write that this handler has postponed."""
    def pass_on(self, message: object) -> None:
        """Hands a message to the next handler, once this callback has returned without an exception.

        A `bytearray`, `memoryview` or `Buffer` goes on as its bytes, and any other object as itself.
        """
    def fire(self, event: object) -> None:
        """Hands a user event to the next handler, in order with the messages."""
    def report(self, error: BaseException) -> None:
        """Tells later handlers of an error that the channel survives. If none takes it, it is logged."""
    def raise_error(self, error: BaseException) -> Promise[bool]:
        """As if one of this handler's callbacks had raised it. The promise says whether a handler took it."""
    def end_input(self) -> None:
        """Inside a callback: the peer has said that it has finished, so all goes on as after its FIN."""
    @property
    def closing_reason(self) -> CloseReason | None:
        """Inside `on_closing`: why the channel is closing. None for a half-close."""
    def close(self, code: int | None = None) -> None:
        """`Channel.close`."""
    def call_later(
        self, delay: float, callback: Callable[[Unpack[_Args]], object], /, *args: Unpack[_Args]
    ) -> Timer:
        """Runs `callback` as one of this handler's own. The timer ends when the handler is removed."""
    def call_every(
        self,
        period: float,
        callback: Callable[[Unpack[_Args]], object],
        /,
        *args: Unpack[_Args],
        delay: float | None = None,
    ) -> Timer:
        """Like `call_later`, in each period."""
    def begin_handshake(self, what: str, timeout: float) -> None:
        """Inside a callback: starts an exchange with the peer, such as a login, that later handlers wait for.

        Until it ends they hear no `on_open`, a connect's promise is not kept, and their writes wait; this
        handler uses `emit`. After `timeout` the channel closes with an error that names `what`.
        """
    def end_handshake(self) -> None:
        """Lets the later handlers open, and their writes go out."""
    def idle_times(self) -> idle.IdleTimes:
        """Inside a callback: how long the channel has been quiet. It asks the kernel, so use a timer."""
    @property
    def seen(self) -> int:
        """Inside `decode`: how many bytes of `data` it has seen before. A search can go on from there."""
    @property
    def is_last_input(self) -> bool:
        """Inside `decode`: whether no more bytes follow. Those left now are a `TruncatedFrameError`."""
    def need(self, total: int) -> None:
        """Inside a `decode` that returns 0: says that the frame has at least `total` bytes."""

@final
class Pipeline:
    """A channel's handlers, by name; `str` shows their order. The head is next to the socket.

    An edit, from any thread, takes effect before the next message. A decoder put in another's place, or
    ahead of it, takes over the bytes that it had not decoded. A handler's default name is its class's;
    the native codecs are length_field, lines, delimiter, fixed_length and text.
    """

    @property
    def channel(self) -> Channel:
        """The channel that this pipeline belongs to."""
    @property
    def names(self) -> list[str]:
        """The handlers' names from head to tail."""
    def add(self, *handlers: _Stage, name: str | None = None) -> None:
        """Adds handlers at the tail. A `name` is for a single one."""
    def add_first(self, handler: _Stage, *, name: str | None = None) -> None:
        """Adds a handler at the head."""
    def add_before(self, other: str, handler: _Stage, *, name: str | None = None) -> None:
        """Adds a handler on the head's side of the one named `other`."""
    def add_after(self, other: str, handler: _Stage, *, name: str | None = None) -> None:
        """Adds a handler on the tail's side of the one named `other`."""
    def replace(self, other: str, handler: _Stage, *, name: str | None = None) -> None:
        """Puts a handler in the place of the one named `other`, by default under that name."""
    def remove(self, name: str) -> None:
        """Removes a handler. A decoder's undecoded bytes go on to the next one."""

@final
class Callbacks:
    """What a handler's class overrides. Only the module itself uses it."""

@final
class TestChannel:
    """A real channel and pipeline on the calling thread, with a manual clock and the test as the peer.

    Every method first runs whatever is due. Leaving a `with` block aborts the channel and frees its handlers.
    """

    __test__: ClassVar[bool]
    def __new__(cls, setup: _Setup | None = None, *, options: ConnectionOptions | None = None) -> Self: ...
    @property
    def channel(self) -> Channel:
        """The channel under test."""
    @property
    def has_ended_output(self) -> bool:
        """Whether the peer has seen FIN."""
    @property
    def close_reason(self) -> CloseReason | None:
        """Why the channel closed, once it has."""
    def receive(self, data: ReadableBuffer) -> None:
        """The peer sends `data`, in one piece."""
    def end_input(self) -> None:
        """The peer ends its side."""
    def reset(self) -> None:
        """The peer resets the connection."""
    def set_send_window(self, size: int | None) -> None:
        """Lets the peer take only this many more bytes; None lifts the limit."""
    def advance(self, seconds: float) -> None:
        """Moves the clock, and runs each timer at its own time."""
    def run(self) -> None:
        """Runs whatever is due."""
    def take_sent(self) -> bytes:
        """The bytes that the peer has taken since the last call."""
    def take_messages(self) -> list[Any]:
        """The messages that have passed the last handler since the last call."""
    def take_errors(self) -> list[BaseException]:
        """The errors that no handler has taken since the last call."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

# Promises

@disjoint_base
class Promise(Generic[_T]):
    """A result that comes later, exactly once. Any thread may use it."""

    @staticmethod
    def pair() -> tuple[Promise[Any], Completer[Any]]:
        """A promise for you to complete."""
    @property
    def is_done(self) -> bool:
        """Whether the promise has been kept or has failed."""
    @property
    def error(self) -> BaseException | None:
        """Why it failed, if it has."""
    def result(self) -> _T:
        """Returns the value or raises the error, without waiting: `TimedOutError` if there is neither."""
    def wait(self, timeout: float | None = None) -> _T:
        """Blocks until the promise ends. A timeout raises `TimedOutError` and leaves it as it is."""
    def on_done(self, callback: Callable[[Self], object]) -> None:
        """Calls `callback` once with this promise: on its channel's loop, or where you complete your own."""
    def _watch(self, callback: Callable[[Self], object]) -> int: ...
    def _unwatch(self, number: int) -> None: ...
    def cancel(self) -> bool:
        """Gives up a connect, or a promise of your own. Returns False for others, or if it is too late."""
    def __await__(self) -> Generator[Any, None, _T]:
        """Waits in asyncio. Cancelling leaves the promise as it is, except that a connect is given up
        when its last awaiter is cancelled.
        """
    @classmethod
    def __class_getitem__(cls, key: Any) -> GenericAlias: ...

@final
class Completer(Generic[_T]):
    """The end of a promise that completes it. Dropping it unused fails the promise as cancelled."""

    def complete(self, value: _T) -> bool:
        """Keeps the promise. Returns False if it had ended already."""
    def fail(self, error: BaseException) -> bool:
        """Fails the promise. Returns False if it had ended already."""
    @classmethod
    def __class_getitem__(cls, key: Any) -> GenericAlias: ...

@final
class Connecting(Promise[Channel]):
    """A connect in progress, kept after `on_open`. If it fails, no handler has heard of the channel."""

    @property
    def channel(self) -> Channel:
        """The channel. It takes writes already, and sends them once it is connected."""

# What `ferrule.aio` and the clients are built on. Only the package itself uses these.

@final
class Driver:
    """Turns an engine from an asyncio loop. `settle` runs what is pending, without a poll."""

    def __new__(
        cls, hosting: object, *, resolver: _Resolver | None = None, **options: Unpack[_EngineKeywords]
    ) -> Self: ...
    @property
    def engine(self) -> Engine: ...
    def turn(self) -> None: ...
    def on_alarm(self) -> None: ...
    def settle(self) -> None: ...

@final
class CoroutineQueue:
    """A handler's queued callbacks. Each step of the iteration makes the coroutine of the next."""

    @property
    def context(self) -> Context: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Coroutine[Any, Any, object]: ...

@final
class Inbox:
    """The stage that keeps a client's received messages, and wakes those who wait for them."""

    def __new__(cls, context: Context, wake_threads: Callable[[], None] | None = None) -> Self: ...
    def pop(self, default: object, /) -> Any: ...
    def wait(self, event_loop: AbstractEventLoop) -> Waiter: ...
    def wake(self) -> None: ...

@final
class Waiter:
    """As much of a future as one task needs to wait on it."""

    _asyncio_future_blocking: bool
    @property
    def _loop(self) -> AbstractEventLoop: ...
    def add_done_callback(self, callback: Callable[[Self], object], /, *, context: Variables) -> None: ...
    def done(self) -> bool: ...
    def cancelled(self) -> bool: ...
    def cancel(self, msg: object = None) -> bool: ...
    def result(self) -> None: ...
    def __await__(self) -> Generator[Self]: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Self: ...

# Buffers

@final
class Buffer:
    """Pooled bytes with a read and a write index. `len` and `bytes` cover what lies between the two.

    An index counts from the buffer's start, and an offset from the read index. Slices and duplicates
    share bytes, and a write into shared bytes copies them first. A `memoryview` is read-only and stays
    valid on its own. A buffer ends at `release`, at the end of its `with` block, or when it is dropped;
    any use after that raises `InvalidHandleError`.
    """

    def __new__(
        cls, data: ReadableBuffer | None = None, *, capacity: int = 0, max_capacity: int | None = None
    ) -> Self: ...
    read_index: int
    write_index: int
    max_capacity: int | None
    @property
    def capacity(self) -> int:
        """How far the write index can go before the buffer grows."""
    @property
    def spare_capacity(self) -> int:
        """How many bytes can be written without growing or copying."""
    @property
    def is_composite(self) -> bool:
        """Whether the bytes are in several pieces. A write or a view joins them."""
    @property
    def is_released(self) -> bool:
        """Whether the buffer has ended."""
    def write(self, data: ReadableBuffer) -> None:
        """Appends a copy of `data`."""
    def write_int(
        self, value: int, width: int, byteorder: _ByteOrder = "big", *, signed: bool = False
    ) -> None:
        """Appends an integer of 1 to 8 bytes."""
    def set(self, index: int, data: ReadableBuffer) -> None:
        """Overwrites bytes below the write index."""
    def set_int(
        self, index: int, value: int, width: int, byteorder: _ByteOrder = "big", *, signed: bool = False
    ) -> None:
        """Overwrites an integer, such as a length that was not known when it was written."""
    def read(self, count: int | None = None) -> bytes:
        """Reads exactly `count` bytes, or all."""
    def read_int(self, width: int, byteorder: _ByteOrder = "big", *, signed: bool = False) -> int:
        """Reads an integer of 1 to 8 bytes."""
    def peek(self, count: int | None = None, *, offset: int = 0) -> bytes:
        """Like `read`, and the read index stays where it is."""
    def peek_int(
        self, width: int, byteorder: _ByteOrder = "big", *, signed: bool = False, offset: int = 0
    ) -> int:
        """Like `read_int`, and the read index stays where it is."""
    def skip(self, count: int) -> None:
        """Passes over `count` bytes."""
    def reserve(self, additional: int) -> None:
        """Makes the spare capacity at least `additional`."""
    def compact(self) -> None:
        """Drops the bytes already read, so that the read index is 0."""
    def clear(self) -> None:
        """Sets both indexes to 0."""
    def slice(self, start: int = 0, stop: int | None = None) -> Buffer:
        """A buffer that shares the bytes between two offsets."""
    def read_slice(self, count: int) -> Buffer:
        """Reads `count` bytes as a buffer that shares them."""
    def copy(self) -> Buffer:
        """The readable bytes in memory of their own."""
    def push(self, other: Buffer) -> None:
        """Appends the readable bytes of `other` by sharing them, which makes this a composite."""
    def retain(self) -> Buffer:
        """A duplicate: the same bytes, with indexes and a life of its own."""
    def release(self) -> None:
        """Ends this buffer. Its slices, duplicates and views live on."""
    def __len__(self) -> int: ...
    def __bytes__(self) -> bytes: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __release_buffer__(self, buffer: memoryview, /) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

def pool_stats() -> PoolStats:
    """The pool's figures now."""

def trim_pool() -> None:
    """Gives the shared cache and this thread's back to the system now."""

def leak_tracking() -> _LeakTracking:
    """Which buffers record where they were made. `FERRULE_LEAK_TRACKING` gives the initial mode."""

def set_leak_tracking(mode: _LeakTracking) -> None:
    """Sets the mode for buffers made from now on."""

def leak_report() -> LeakReport:
    """Lists the tracked buffers that are alive, by the line that made or retained them."""

# Codecs

@disjoint_base
class Codec:
    """A native handler. It runs without the GIL, and `decode=False` or `encode=False` turns one way off.

    A frame longer than `max_frame` (1 MiB) is a `FrameTooLongError` and closes the channel; with
    `skip_too_long` it is only reported.
    """

@final
class LengthField(Codec):
    """Frames that declare their length; by default in 4 big-endian bytes, which are stripped.

    The field has `width` bytes and starts at `offset`. Its value plus `adjustment` is the number of bytes
    after it. `strip` bytes are taken off the front, by default all up to the field's end. Writing puts
    them back, and takes those apart from the field from `prefix`.
    """

    def __new__(
        cls,
        *,
        width: int = ...,
        offset: int = ...,
        adjustment: int = ...,
        strip: int | None = ...,
        little_endian: bool = ...,
        prefix: bytes = ...,
        max_frame: int = ...,
        skip_too_long: bool = ...,
        decode: bool = ...,
        encode: bool = ...,
    ) -> Self: ...

@final
class Lines(Codec):
    """Lines that end in LF or CRLF. Writing adds LF, or CRLF with `crlf`, and refuses LF in a message."""

    def __new__(
        cls,
        *,
        crlf: bool = ...,
        strip_delimiter: bool = ...,
        max_frame: int = ...,
        skip_too_long: bool = ...,
        decode: bool = ...,
        encode: bool = ...,
    ) -> Self: ...

@final
class Delimiter(Codec):
    """Frames that end in one of the delimiters; the shortest frame wins. Writing adds the first."""

    def __new__(
        cls,
        *delimiters: bytes,
        strip_delimiter: bool = ...,
        max_frame: int = ...,
        skip_too_long: bool = ...,
        decode: bool = ...,
        encode: bool = ...,
    ) -> Self: ...

@final
class FixedLength(Codec):
    """Frames of one size. Writing refuses any other."""

    def __new__(cls, length: int, *, decode: bool = ..., encode: bool = ...) -> Self: ...

@final
class Text(Codec):
    """Checks that frames are UTF-8, and hands them on as `str`. It belongs after a codec that finds them."""

    def __new__(cls, *, decode: bool = ..., encode: bool = ...) -> Self: ...

# Options. Times are seconds, and sizes are bytes.

class _EngineKeywords(TypedDict, total=False):
    loops: int | None
    on_caller_thread: bool
    memory_budget: int
    stop_timeout: float
    unready_period: float
    watchdog_threshold: float | None
    messages_per_turn: int
    read_bytes_per_turn: int
    accepts_per_turn: int
    tasks_per_turn: int
    descriptor_floor: int

@final
class EngineOptions:
    """The options of an engine."""

    def __new__(cls, **options: Unpack[_EngineKeywords]) -> Self: ...
    @property
    def loops(self) -> int | None:
        """How many loops to run, each on a thread. By default 1 under a GIL, else one for each CPU."""
    @property
    def on_caller_thread(self) -> bool:
        """Run one loop on the thread that makes the engine, inside `wait` or `turn`, and start no thread."""
    @property
    def memory_budget(self) -> int:
        """The memory that all channels together may hold, in and out. Past it the largest holders are
        closed. Default 1 GiB.
        """
    @property
    def stop_timeout(self) -> float:
        """How long stopping waits for work in flight and for unsent bytes. Default 10 s."""
    @property
    def unready_period(self) -> float:
        """How long a stopping engine serves on while it is not ready; half of the stop's time at most."""
    @property
    def watchdog_threshold(self) -> float | None:
        """How long a loop may stay in one turn before the watchdog reports it. 0 turns the watchdog off.
        By default 1 s, but 0 with `on_caller_thread`, since the watchdog is a thread.
        """
    @property
    def messages_per_turn(self) -> int:
        """How many messages one channel gets in a turn, and how many queued calls. Default 4096."""
    @property
    def read_bytes_per_turn(self) -> int:
        """How many bytes one channel reads in a turn. Default 1 MiB."""
    @property
    def accepts_per_turn(self) -> int:
        """How many connections one listener accepts in a turn. Default 64."""
    @property
    def descriptor_floor(self) -> int:
        """The lowest number for the engine's sockets, for a host that uses `select`. Default 0."""
    @property
    def tasks_per_turn(self) -> int:
        """How many tasks a loop runs in a turn, and how many timers. Default 1024."""

_Network: TypeAlias = str | IPv4Address | IPv6Address | IPv4Network | IPv6Network
_Networks: TypeAlias = str | Sequence[_Network]

class _ListenerKeywords(TypedDict, total=False):
    backlog: int | None
    reuse_address: bool
    reuse_port: bool
    ipv6_only: bool
    own_loop: bool
    max_connections: int | None
    max_per_address: int | None
    ipv6_prefix: int
    accept_rate: int | None
    accept_burst: int | None
    refuse_over_rate: bool
    allow: _Networks | None
    deny: _Networks | None
    goodbye: bytes
    goodbye_timeout: float
    max_goodbyes: int
    trusted_proxies: _Networks | None
    proxy_timeout: float
    max_proxy_header: int
    login_timeout: float | None
    login_max_frame: int | None
    max_unauthenticated: int | None

@final
class ListenerOptions:
    """The options of a listening socket."""

    def __new__(cls, **options: Unpack[_ListenerKeywords]) -> Self: ...
    @property
    def backlog(self) -> int | None:
        """How many connections may wait to be accepted. By default as many as `somaxconn` allows."""
    @property
    def reuse_address(self) -> bool:
        """SO_REUSEADDR, so that a restart can bind at once. Default on."""
    @property
    def reuse_port(self) -> bool:
        """SO_REUSEPORT, so that several processes can share the port. Default off."""
    @property
    def ipv6_only(self) -> bool:
        """Whether an IPv6 listener refuses IPv4 peers. Default off."""
    @property
    def own_loop(self) -> bool:
        """Whether accepting gets a loop and a thread of its own, which busy channels cannot delay. Default
        off.
        """
    @property
    def max_connections(self) -> int | None:
        """How many connections may exist at once. By default any number."""
    @property
    def max_per_address(self) -> int | None:
        """How many may exist from one IP address. By default any number."""
    @property
    def ipv6_prefix(self) -> int:
        """IPv6 addresses that share this many leading bits count as one address. Default 64."""
    @property
    def accept_rate(self) -> int | None:
        """How many connections are let in each second. The others wait in the kernel's queue."""
    @property
    def accept_burst(self) -> int | None:
        """How many may come at once after a quiet time. By default as many as in a second."""
    @property
    def refuse_over_rate(self) -> bool:
        """Whether connections past `accept_rate` are refused, and do not wait. Default off."""
    @property
    def allow(self) -> list[str] | None:
        """Networks such as `10.0.0.0/8`. If set, clients from anywhere else are refused."""
    @property
    def deny(self) -> list[str] | None:
        """Networks whose clients are refused, even if `allow` has them."""
    @property
    def goodbye(self) -> bytes:
        """What a refused client is sent, up to 2 KiB. By default it gets a reset."""
    @property
    def goodbye_timeout(self) -> float:
        """How long a refused client has to read the goodbye and leave. Default 2 s."""
    @property
    def max_goodbyes(self) -> int:
        """How many refused clients may be doing that. One more closes the oldest. Default 256."""
    @property
    def trusted_proxies(self) -> list[str] | None:
        """Networks whose peers must start with a PROXY header. No other peer's is believed."""
    @property
    def proxy_timeout(self) -> float:
        """How long that header may take. Default 5 s."""
    @property
    def max_proxy_header(self) -> int:
        """The longest header to accept. Default 4 KiB."""
    @property
    def login_timeout(self) -> float | None:
        """How long a channel has until `Channel.authenticate`. By default for ever."""
    @property
    def login_max_frame(self) -> int | None:
        """The longest frame until then, with its header or delimiter. By default the decoder's limit."""
    @property
    def max_unauthenticated(self) -> int | None:
        """How many connections may exist that are not authenticated. By default any number."""

class _UdpKeywords(TypedDict, total=False):
    max_datagram_size: int
    low_water_mark: int
    high_water_mark: int
    hard_limit: int
    connect_timeout: float
    send_buffer_size: int | None
    receive_buffer_size: int | None
    reuse_port: bool
    broadcast: bool
    ipv6_only: bool
    segmentation_offload: bool

class _ConnectionKeywords(TypedDict, total=False):
    low_water_mark: int
    high_water_mark: int
    pause_mark: int
    hard_limit: int
    stall_timeout: float
    unwritable_timeout: float | None
    frame_timeout: float | None
    pause_warning: float | None
    close_timeout: float
    connect_timeout: float
    allow_half_open: bool
    no_delay: bool
    keepalive: bool
    keepalive_idle: float
    keepalive_interval: float
    keepalive_probes: int
    send_buffer_size: int | None
    receive_buffer_size: int | None
    notsent_lowat: int | None
    user_timeout: float | None

@final
class ConnectionOptions:
    """The options of a connection. Its backlog is what has been written and the kernel has not taken."""

    def __new__(cls, **options: Unpack[_ConnectionKeywords]) -> Self: ...
    @property
    def low_water_mark(self) -> int:
        """An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB."""
    @property
    def high_water_mark(self) -> int:
        """A channel becomes unwritable when its backlog passes this. Default 64 KiB."""
    @property
    def pause_mark(self) -> int:
        """An accepted channel stops reading while its backlog is past this. Default 1 MiB."""
    @property
    def hard_limit(self) -> int:
        """A write that finds the backlog past this closes the channel as a slow consumer. Default 16 MiB."""
    @property
    def stall_timeout(self) -> float:
        """How long a backlog may stay past the pause mark with no byte leaving. Default 60 s."""
    @property
    def unwritable_timeout(self) -> float | None:
        """How long the channel may stay unwritable before it is closed. Default: no limit."""
    @property
    def frame_timeout(self) -> float | None:
        """How long a frame may take to arrive, while reading is not paused. Default: no limit."""
    @property
    def pause_warning(self) -> float | None:
        """How long a `pause` may last before a warning is logged. Default 60 s."""
    @property
    def close_timeout(self) -> float:
        """How long a closing channel waits with no byte leaving before it aborts. Default 30 s."""
    @property
    def connect_timeout(self) -> float:
        """How long a connect may take, with its name lookup. Default 30 s."""
    @property
    def allow_half_open(self) -> bool:
        """Whether the channel stays open for writing after the peer has ended its side. By default it
        closes, once every hold has ended.
        """
    @property
    def no_delay(self) -> bool:
        """TCP_NODELAY. Default on: the engine gathers writes itself."""
    @property
    def keepalive(self) -> bool:
        """SO_KEEPALIVE. Default on."""
    @property
    def keepalive_idle(self) -> float:
        """Silence before the first keepalive probe, in whole seconds. Default 60 s."""
    @property
    def keepalive_interval(self) -> float:
        """Time between keepalive probes, in whole seconds. Default 10 s."""
    @property
    def keepalive_probes(self) -> int:
        """Unanswered probes before the connection fails. Default 6."""
    @property
    def send_buffer_size(self) -> int | None:
        """SO_SNDBUF, which Linux doubles and caps. By default the kernel tunes it."""
    @property
    def receive_buffer_size(self) -> int | None:
        """SO_RCVBUF, which Linux doubles and caps. By default the kernel tunes it."""
    @property
    def notsent_lowat(self) -> int | None:
        """TCP_NOTSENT_LOWAT: the kernel takes no more once this many bytes are unsent."""
    @property
    def user_timeout(self) -> float | None:
        """TCP_USER_TIMEOUT: how long bytes may stay unacknowledged or unsent before the connection fails."""
