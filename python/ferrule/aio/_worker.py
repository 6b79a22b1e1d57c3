"""Awaits one handler's `async def` callbacks, in order."""

import asyncio
import contextvars
import logging

from ferrule._errors import ClosedError, Error
from ferrule._native import CoroutineQueue
from ferrule._native.diagnostics import log


def give_up(queue: CoroutineQueue) -> None:
    """Closes the channel, since a drain would wait for its callbacks in vain."""
    channel = queue.context.channel
    if channel.is_open:
        log(channel, logging.WARNING, "its asyncio loop ended before its callbacks")
        channel.close()


class Worker:
    """Has a task only while its queue has work, so an idle channel costs none."""

    __slots__ = ("_loop", "_queue", "_task", "_tasks", "_variables")

    def __init__(
        self,
        queue: CoroutineQueue,
        loop: asyncio.AbstractEventLoop,
        tasks: "dict[asyncio.Task[None], CoroutineQueue]",
        variables: contextvars.Context,
    ) -> None:
        self._queue, self._loop, self._tasks = queue, loop, tasks
        # Handed from each task to the next, so that to the handler they look like one.
        self._variables = variables

    def start(self) -> None:
        if self._loop.is_closed():
            give_up(self._queue)
            return
        # Not `create_task`: an eager task factory would run the handler inside the engine's turn.
        self._task = self._variables.run(asyncio.Task, self._work(), loop=self._loop)
        self._task.add_done_callback(self._on_cut_short)
        self._tasks[self._task] = self._queue

    async def _work(self) -> None:
        while True:
            try:
                for callback in self._queue:
                    await callback
                break
            except Exception as error:
                await self._raise_in_pipeline(error)
        self._variables = contextvars.copy_context()
        self._task.remove_done_callback(self._on_cut_short)
        self._tasks.pop(self._task, None)
        del self._task

    async def _raise_in_pipeline(self, error: Exception) -> None:
        """Waits for the verdict, since no message may follow an error that closes the channel."""
        ctx = self._queue.context
        try:
            is_taken = await ctx.raise_error(error)
        except Error:
            # The handler has left the pipeline, most often because the channel has closed.
            is_taken = False
            is_late_write = isinstance(error, ClosedError) and not ctx.channel.is_open
            level = logging.DEBUG if is_late_write else logging.ERROR
            log(ctx.channel, level, repr(error), error)
        # A reply that came too late is no reason to drop the messages that the peer had sent.
        if not is_taken and (ctx.channel.is_open or not isinstance(error, ClosedError)):
            ctx.close()

    def _on_cut_short(self, task: "asyncio.Task[None]") -> None:
        """The task was cancelled, perhaps before it began. To go on would skip a message."""
        self._tasks.pop(task, None)
        self._queue.context.close()
        if not task.cancelled():
            task.exception()  # `KeyboardInterrupt` and the like have gone to whoever runs the loop.
        self.start()
