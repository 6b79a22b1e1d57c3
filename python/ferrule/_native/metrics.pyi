from typing import final

from ferrule.metrics import Histogram, Metric

__all__ = ["Snapshot"]

@final
class Snapshot:
    """All of an engine's metrics, read one after the other while it runs."""

    def value(self, name: str, /, **labels: str | int) -> float:
        """The sum of the metric's series that have all these labels. A histogram gives its count.

        Raises `NotFoundError` for an unknown metric, and `InvalidArgumentError` for an unknown label.
        """
    def histogram(self, name: str, /, **labels: str | int) -> Histogram:
        """Like `value`, for all of a histogram."""
    def metrics(self) -> dict[str, Metric]:
        """Every metric, by name."""
    def to_prometheus(self) -> str:
        """The text that Prometheus scrapes."""
    def to_json(self) -> str:
        """An object with a member for each metric, which has its `kind`, its `help` and its `series`."""
