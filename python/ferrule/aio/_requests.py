"""The generator behind `await request`."""

from collections.abc import Generator
from typing import Any

from ferrule._native.clients import Request


def reply(request: Request) -> Generator[Any, None, Any]:
    if waiter := request._waiter():
        try:
            yield waiter
        except BaseException:
            # Before the cancellation travels on, so that whoever catches it finds the outcome.
            request.cancel()
            raise
    elif request.error:
        yield None  # Or a task that repeats a refused request would keep the loop from ever making room.
    return request.result()
