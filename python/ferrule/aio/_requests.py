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
    return request.result()
