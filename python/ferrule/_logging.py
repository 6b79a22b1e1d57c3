"""Where the engine's log goes."""

import logging
import re
import traceback
from types import FrameType

# With no handler of its own, `logging` shows warnings and tracebacks on stderr until it is set up.
_logger = logging.getLogger("ferrule")

_SHOWN_FRAMES = 16
_MISLEADING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FRAME = re.compile(r'[ |]+File "')


def wants_debug() -> bool:
    return _logger.isEnabledFor(logging.DEBUG)


def emit(
    level: int, message: str, raised: BaseException | None, loop: int | None, channel: int | None
) -> None:
    fields = {"ferrule_loop": loop, "ferrule_channel": channel}
    _logger.log(level, "%s", message, exc_info=raised, extra=fields)


def describe_stack(innermost: FrameType) -> list[str]:
    frames = traceback.StackSummary.extract(traceback.walk_stack(innermost), limit=_SHOWN_FRAMES)
    return [f"{it.name} at {it.filename}:{it.lineno}" + (f" `{it.line}`" if it.line else "") for it in frames]


def _escape(text: str) -> str:
    return _MISLEADING.sub(lambda found: ascii(found[0])[1:-1], text)


def _format_traceback(record: logging.LogRecord) -> bool:
    """An exception may quote a peer. Its text is escaped, and no line can pass for a record."""
    if record.exc_info and not record.exc_text:
        lines = []
        for part in traceback.format_exception(*record.exc_info):
            text = part.strip("\n")
            lines += text.split("\n") if _FRAME.match(text) else [text]
        record.exc_text = "\n".join(f"  {_escape(line)}" for line in lines)
    return True


_logger.addFilter(_format_traceback)
