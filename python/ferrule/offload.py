"""Blocking work, on threads beside the loops.

A `WorkerPool` has the threads. `Offload` runs an ordinary handler on them, and `submit` a single call.
"""

from dataclasses import dataclass

from ferrule._native.offload import Offload, WorkerPool, worker_state

__all__ = ["Offload", "WorkerPool", "WorkerPoolStats", "worker_state"]


@dataclass(frozen=True, slots=True)
class WorkerPoolStats:
    """A worker pool's figures at one moment."""

    queued: int
    """Messages and tasks that wait for a worker."""
    running: int
    """Workers that are busy."""
    rejected: int
    """Messages and tasks that were refused because the pool was full."""
    timed_out: int
    """Messages that ran out of time."""
