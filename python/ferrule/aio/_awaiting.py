"""The coroutines behind `await promise`, `send_async` and `async with engine`."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

from ferrule._native import Channel, Connecting, Context, Engine, Promise, is_loop_thread
from ferrule._native.groups import Group
from ferrule._native.http import Request


async def send(writer: Channel | Context | Group | Request, message: object) -> None:
    while not writer.try_send(message):
        await (writer.channel if isinstance(writer, Context) else writer).writable()


async def enter(engine: Engine) -> Engine:
    return engine


async def stop(engine: Engine) -> None:
    engine.request_stop()
    try:
        # Otherwise the loop may have nobody to turn it but `close`, which knows when it must not block.
        if not engine.options.on_caller_thread:
            await engine.stopped()
    except BaseException:
        engine.close(0)
        raise
    engine.close()


async def outcome(promise: "Promise[Any]") -> Any:
    if isinstance(promise, Connecting):
        return await _connected(promise)
    await _until_done(promise)
    return promise.result()


async def _until_done(promise: "Promise[Any]") -> None:
    """Each awaiter has a future of its own, so that cancelling one leaves the others waiting."""
    if promise.is_done:
        return
    loop = asyncio.get_running_loop()
    # A callback that is already on its way must not keep a cancelled awaiter's future.
    waiting = [loop.create_future()]

    def wake() -> None:
        if waiting and not waiting[0].done():
            waiting[0].set_result(None)

    def on_done(_: object) -> None:
        if is_loop_thread() and asyncio._get_running_loop() is loop:
            wake()
        elif waiting:
            with contextlib.suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(wake)

    watch = promise._watch(on_done)
    try:
        await waiting[0]
    except BaseException:
        promise._unwatch(watch)
        raise
    finally:
        waiting.clear()


@dataclass
class _Awaiters:
    count: int = 0
    has_one_finished: bool = False


_connects: dict[Connecting, _Awaiters] = {}


async def _connected(connecting: Connecting) -> Channel:
    awaiters = _connects.setdefault(connecting, _Awaiters())
    awaiters.count += 1
    try:
        await _until_done(connecting)
        awaiters.has_one_finished = True
    finally:
        awaiters.count -= 1
        if awaiters.count == 0:
            _connects.pop(connecting, None)
            # A channel that opened just before the cancellation would be left with no owner.
            if not awaiters.has_one_finished and not connecting.cancel():
                connecting.channel.abort()
    return connecting.result()
