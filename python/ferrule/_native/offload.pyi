from collections.abc import Callable, Hashable
from typing import Any, TypedDict, TypeVar, final

from typing_extensions import Self, TypeVarTuple, Unpack

from ferrule._handlers import Handler
from ferrule._native import Channel, Context, Engine, Promise
from ferrule.offload import WorkerPoolStats

__all__ = ["Offload", "WorkerPool", "worker_state"]

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

class _PoolKeywords(TypedDict, total=False):
    workers: int
    queue_limit: int

@final
class WorkerPool:
    """Threads for blocking work, with a bounded queue. They run until their engine stops."""

    def __new__(
        cls,
        engine: Engine,
        *,
        on_start: Callable[[], Any] | None = None,
        on_stop: Callable[[Any], object] | None = None,
        **options: Unpack[_PoolKeywords],
    ) -> Self:
        """Starts `workers` threads (8). The pool is full when `queue_limit` messages and tasks wait (16,384).

        Each worker first calls `on_start`, whose result is its `worker_state()`, and last gives that to
        `on_stop`. This waits for every `on_start`, and raises what one of them does.
        """
    def submit(self, work: Callable[[Unpack[_Arguments]], _T], /, *args: Unpack[_Arguments]) -> Promise[_T]:
        """Calls `work` on a worker. Wait for the promise or await it; cancel it to take back a call that has
        not begun. Raises `OverloadedError` if the pool is full.
        """
    def submit_for(
        self, channel: Channel, work: Callable[[], _T], done: Callable[[Promise[_T]], object], /
    ) -> None:
        """Calls `work` on a worker, then `done` once on the channel's loop, with a promise that has ended.

        The channel has a hold until then. If the pool is full, a call from a loop pauses the channel until
        `work` starts, and any other raises `OverloadedError`.
        """
    def stats(self) -> WorkerPoolStats:
        """The pool's figures now."""

class _OffloadKeywords(TypedDict, total=False):
    queue_ahead: int
    queue_limit: int
    queue_bytes: int
    window: int
    timeout: float | None

@final
class Offload:
    """For a pipeline: a handler whose callbacks and timers run on a pool, where they may block."""

    def __new__(
        cls,
        pool: WorkerPool,
        handler: Handler,
        *,
        parallel: bool = False,
        key: Callable[[Any], Hashable] | None = None,
        on_reject: Callable[[Context, Any], object] | None = None,
        **options: Unpack[_OffloadKeywords],
    ) -> Self:
        """By default the callbacks run in order, one at a time.

        With `parallel`, `on_message` runs for up to `window` messages at once (16), each within `timeout`
        (30 s), and the replies are put back in order. `key` implies that, but messages with equal keys run
        one at a time, whichever of the pool's channels they come from.

        Reading pauses when the channel has queued `queue_limit` messages (1,024) or `queue_bytes` (1 MiB),
        or `queue_ahead` messages (8) while the pool is full. In that last case `on_reject` can get the
        messages instead. It and `key` run on the loop.
        """

def worker_state() -> Any:
    """What `on_start` returned on this worker. Raises `NotFoundError` on any other thread."""
