"""Where the engine's log goes."""

import logging

# With no handler of its own, `logging` shows warnings and tracebacks on stderr until it is set up.
_logger = logging.getLogger("ferrule")


def wants_debug() -> bool:
    return _logger.isEnabledFor(logging.DEBUG)


def emit(level: int, message: str, raised: BaseException | None) -> None:
    _logger.log(level, "%s", message, exc_info=raised)
