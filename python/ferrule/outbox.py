"""A bounded queue for a slow peer, the marks that say what it may drop, and timed batching."""

from ferrule._native.outbox import Batching, Marked, Outbox, OutboxStats, droppable, latest, urgent

__all__ = ["Batching", "Marked", "Outbox", "OutboxStats", "droppable", "latest", "urgent"]
