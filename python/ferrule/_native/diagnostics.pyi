from typing import TypedDict, final

from typing_extensions import Self, Unpack

from ferrule._native import Channel, Codec

__all__ = ["Trace", "log"]

class _TraceKeywords(TypedDict, total=False):
    payloads: bool
    max_payload: int

@final
class Trace(Codec):
    """Logs each event that passes its place, as a warning and without a rate limit.

    It shows sizes and types. With `payloads` it also shows the first `max_payload` (256) bytes of each
    message and the text of errors, which may hold secrets. One serves many pipelines.
    """

    def __new__(cls, **options: Unpack[_TraceKeywords]) -> Self: ...

def log(channel: Channel, level: int, text: str, raised: BaseException | None = None, /) -> None:
    """Logs a line about a channel as the engine does: escaped, and held to a rate limit."""
