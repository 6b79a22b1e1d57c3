"""What the asyncio tests share."""

import asyncio
import contextlib
import functools
import inspect

import pytest
import uvloop
from support import DEADLINE, HOST, serve

from ferrule import aio, codecs

RUNNERS = {"asyncio": asyncio.run, "uvloop": uvloop.run}


def on_both_loops(test):
    """Runs an `async def` test on each loop. Whatever reaches the loop's exception handler fails it."""

    @functools.wraps(test)
    def run(runner, **fixtures):
        reported = []

        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda _, context: reported.append(context))
            await asyncio.wait_for(test(**fixtures), DEADLINE)

        RUNNERS[runner](main())
        assert reported == []

    runner = inspect.Parameter("runner", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    run.__signature__ = inspect.Signature([runner, *inspect.signature(test).parameters.values()])
    return pytest.mark.parametrize("runner", RUNNERS)(run)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


async def let_loop_run():
    """Gives work that is ready, and whatever follows from it, the time to happen."""
    for _ in range(50):
        await asyncio.sleep(0)


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


@contextlib.asynccontextmanager
async def line_peer(*factories, **options):
    """Hosts a line server with a handler from each factory, and gives asyncio streams connected to it."""
    async with aio.host(**options) as engine:
        reader, writer = await asyncio.open_connection(HOST, serve(engine, codecs.Lines, *factories).port)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()
