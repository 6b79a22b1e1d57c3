"""Handlers with `async def` callbacks."""

import asyncio
import contextvars
import logging
import socket
import struct
import weakref

import pytest
from aio_support import let_loop_run, line_peer, on_both_loops, until
from support import HOST, Calls, Recorder, channel_with, serve

import ferrule
from ferrule import aio, codecs


class Awaits(ferrule.Handler):
    """A handler whose `on_message` is a coroutine function."""

    def __init__(self, function):
        self.function = function

    async def on_message(self, ctx, message):
        await self.function(ctx, message)


class Gated(ferrule.Handler):
    """Echoes, once its gate is open."""

    def __init__(self):
        self.gate, self.handled, self.channel = asyncio.Event(), [], None

    async def on_message(self, ctx, message):
        self.channel = ctx.channel
        await self.gate.wait()
        self.handled.append(message)
        ctx.write(message)


def numbered(count):
    return b"".join(b"%d\n" % number for number in range(count))


def counter(passed):
    return Calls(lambda ctx, line: (passed.append(line), ctx.pass_on(line)))


async def exchange(request, *factories):
    async with line_peer(*factories) as (reader, writer):
        writer.write(request)
        writer.write_eof()
        return await reader.read()


@on_both_loops
async def test_messages_are_handled_in_order_and_a_half_close_cancels_no_reply():
    running = []

    async def echo(ctx, line):
        running.append(line)
        for _ in range(int(line) % 3):
            await asyncio.sleep(0)
        assert running.pop() == line and not running
        await ctx.send_async(line)

    assert await exchange(numbered(5000), lambda: Awaits(echo)) == numbered(5000)


@on_both_loops
async def test_a_waiting_handler_delays_no_other_channel():
    handlers = [Gated(), Gated()]
    handlers[1].gate.set()
    async with aio.host() as engine:
        port = serve(engine, iter(handlers).__next__).port
        async with aio.connect(HOST, port) as slow, aio.connect(HOST, port) as fast:
            await slow.send(b"slow")
            await fast.send(b"fast")
            assert await fast.receive() == b"fast" and not handlers[0].handled
            handlers[0].gate.set()
            assert await slow.receive() == b"slow"


@on_both_loops
async def test_a_batch_shares_a_task_and_an_idle_channel_has_none():
    tasks = set()

    async def note(ctx, line):
        tasks.add(asyncio.current_task())
        ctx.write(line)

    async with line_peer(lambda: Awaits(note)) as (reader, writer):
        before = asyncio.all_tasks()
        writer.write(b"x\n" * 100)
        await reader.readexactly(200)
        assert len(tasks) == 1 and tasks.pop().done() and asyncio.all_tasks() == before


@on_both_loops
async def test_the_queues_pause_and_the_users_do_not_undo_each_other():
    passed, handler = [], Gated()
    async with line_peer(lambda: counter(passed), lambda: handler) as (reader, writer):
        writer.write(numbered(5000))
        await until(lambda: len(passed) >= 1024 and handler.channel)
        await let_loop_run()
        queued = len(passed)
        handler.channel.resume()
        await let_loop_run()
        assert len(passed) == queued <= 1025

        handler.channel.pause()
        handler.gate.set()
        assert await reader.readexactly(len(numbered(queued))) == numbered(queued)
        await let_loop_run()
        assert len(passed) == queued

        handler.channel.resume()
        await until(lambda: len(handler.handled) == 5000)


@on_both_loops
async def test_large_messages_pause_reading_by_their_size():
    passed, handler = [], Gated()
    async with line_peer(lambda: counter(passed), lambda: handler) as (reader, writer):
        lines = (b"x" * 100_000 + b"\n") * 20
        writer.write(lines)
        await until(lambda: len(passed) >= 3)
        await let_loop_run()
        assert len(passed) <= 4
        handler.gate.set()
        assert await reader.readexactly(len(lines)) == lines


async def echo_or_fail(ctx, line):
    if line == b"bad":
        raise KeyError(line)
    ctx.write(line)


@on_both_loops
async def test_an_exception_that_nobody_takes_closes_before_the_next_message(caplog):
    assert await exchange(b"a\nbad\nb\n", lambda: Awaits(echo_or_fail)) == b"a\n"
    assert [type(record.exc_info[1]) for record in caplog.records] == [KeyError]


@on_both_loops
async def test_an_exception_goes_to_the_handlers_own_on_error_first():
    class Forgiving(Awaits):
        def on_error(self, ctx, error):
            ctx.write(type(error).__name__)

    class Before(ferrule.Handler):
        def on_error(self, ctx, error):
            ctx.write("too early")

    assert await exchange(b"a\nbad\nb\n", Before, lambda: Forgiving(echo_or_fail)) == b"a\nKeyError\nb\n"


@on_both_loops
async def test_nothing_is_handled_after_the_handlers_own_close():
    handled = []

    async def quit_at_once(ctx, line):
        handled.append(line)
        ctx.close()

    assert await exchange(b"quit\nnext\n", lambda: Awaits(quit_at_once)) == b""
    assert handled == [b"quit"]


@on_both_loops
async def test_messages_from_before_a_reset_are_still_handled(caplog):
    handler = Gated()
    async with line_peer(lambda: handler) as (_, writer):
        writer.write(b"a\nb\nc\n")
        await until(lambda: handler.channel)
        no_linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        writer.transport.abort()
        assert (await handler.channel.closed()).name == "io"
        handler.gate.set()
    assert handler.handled == [b"a", b"b", b"c"]
    assert [record for record in caplog.records if record.levelno > logging.DEBUG] == []


@on_both_loops
async def test_async_events_take_their_turn_among_the_messages():
    events = []

    def traced(name):
        async def callback(self, ctx, *arguments):
            await asyncio.sleep(0)
            events.append(name)
            if name == "on_input_closed":
                ctx.write("bye")

        return callback

    names = ["on_added", "on_open", "on_message", "on_event", "on_input_closed", "on_closed", "on_removed"]
    tracer = type("Tracer", (ferrule.Handler,), {name: traced(name) for name in names})
    fires = Calls(lambda ctx, line: (ctx.pass_on(line), ctx.fire("event")))
    assert await exchange(b"x\n", lambda: fires, tracer) == b"bye\n"
    assert events == names


@on_both_loops
async def test_a_replaced_handlers_queue_goes_to_its_successor():
    async def log_in(ctx, line):
        await asyncio.sleep(0)
        ctx.write(b"hello " + line)
        ctx.pipeline.replace(ctx.name, Awaits(echo_or_fail))

    assert await exchange(b"me\n" + numbered(3000), lambda: Awaits(log_in)) == b"hello me\n" + numbered(3000)


@on_both_loops
async def test_long_messages_keep_their_order_and_their_type_through_a_replacement():
    lines = [f"{number}é" * (2000 if number % 3 else 1) for number in range(60)]
    seen = []

    async def note(ctx, line):
        await asyncio.sleep(0)
        seen.append(line)
        if len(seen) == 5:
            ctx.pipeline.replace(ctx.name, Awaits(note))

    request = "".join(f"{line}\n" for line in lines).encode()
    await exchange(request, codecs.Text, lambda: Awaits(note))
    assert seen == lines
    seen.clear()
    await exchange(request, lambda: Awaits(note))
    assert seen == request.splitlines()


@on_both_loops
async def test_an_async_handler_passes_messages_on_and_can_have_buffers():
    class Upper(ferrule.Handler):
        wants_buffer = True

        async def on_message(self, ctx, buffer):
            await asyncio.sleep(0)
            ctx.pass_on(buffer.read().upper())

    assert await exchange(b"a\nb\n", Upper, codecs.Text, lambda: Awaits(echo_or_fail)) == b"A\nB\n"


@on_both_loops
async def test_timeouts_work_inside_a_handler():
    async def give_up(ctx, line):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 0.001)
        if hasattr(asyncio, "timeout"):
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.001):
                    await asyncio.Event().wait()
        ctx.write(line)

    assert await exchange(b"a\nb\n", lambda: Awaits(give_up)) == b"a\nb\n"


@on_both_loops
async def test_context_variables_belong_to_the_channel():
    count = contextvars.ContextVar("count")
    count.set(10)

    async def count_up(ctx, _):
        count.set(count.get() + 1)
        ctx.write(str(count.get()))

    async with aio.host() as engine:
        port = serve(engine, lambda: Awaits(count_up)).port
        async with aio.connect(HOST, port) as first, aio.connect(HOST, port) as second:
            for client, expected in [(first, b"11"), (first, b"12"), (second, b"11"), (first, b"13")]:
                await client.send(b"x")
                assert await client.receive() == expected
    assert count.get() == 10


@on_both_loops
async def test_cancelling_the_task_closes_the_channel_and_on_closed_still_runs():
    events = []

    class Cancelled(ferrule.Handler):
        async def on_message(self, ctx, line):
            events.append(line)
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        async def on_closed(self, ctx, reason):
            events.append(reason.name)

    assert await exchange(b"a\nb\n", Cancelled) == b""
    assert events == [b"a", "local"]


@on_both_loops
async def test_a_stuck_handler_is_cancelled_at_the_stop_timeout():
    handler, before = Gated(), asyncio.all_tasks()
    async with line_peer(lambda: handler, stop_timeout=0.01) as (_, writer):
        writer.write(b"a\nb\n")
        await until(lambda: handler.channel)
    assert asyncio.all_tasks() == before and not handler.handled


@on_both_loops
async def test_a_handler_is_freed_without_the_collector(no_collector):
    references = []

    def make():
        references.append(weakref.ref(handler := Awaits(echo_or_fail)))
        return handler

    assert await exchange(b"a\n", make) == b"a\n"
    assert references[0]() is None


def test_an_engine_without_asyncio_refuses_the_handler_at_add(engine):
    threaded = engine.connect(HOST, serve(engine, Recorder).port).wait()
    for channel in (threaded, channel_with().channel):
        with pytest.raises(TypeError, match=r"Awaits has async def callbacks.*ferrule\.aio\.host"):
            channel.pipeline.add(Awaits(echo_or_fail))


@pytest.mark.parametrize(
    ("base", "name"),
    [(ferrule.Decoder, "decode"), (ferrule.Encoder, "encode")]
    + [(ferrule.Handler, f"on_{it}") for it in ("write", "error", "flush", "closing", "writability")],
)
def test_callbacks_whose_result_is_needed_at_once_cannot_be_async(base, name):
    async def callback(*_):
        pass

    with pytest.raises(TypeError, match=f"Wrong.{name} must be a plain function"):
        channel_with(type("Wrong", (base,), {name: callback})())


def test_an_async_event_beside_a_plain_on_message_is_refused():
    class Mixed(Calls):
        async def on_open(self, ctx):
            pass

    with pytest.raises(TypeError, match="on_message must be too"):
        channel_with(Mixed(print))


@on_both_loops
async def test_the_end_of_input_reaches_later_handlers_behind_the_queued_messages():
    async def pass_on_later(ctx, line):
        await asyncio.sleep(0.005)
        ctx.pass_on(line)

    def answer_and_close(ctx, _):
        ctx.write(b"a\nb\nc\n")
        ctx.close()

    async with aio.host() as engine:
        port = serve(engine, lambda: Calls(answer_and_close)).port
        async with aio.connect(HOST, port, codecs.Lines(), Awaits(pass_on_later)) as client:
            await client.send(b"go")
            assert [line async for line in client] == [b"a", b"b", b"c"]


@on_both_loops
async def test_one_connections_variables_never_reach_another():
    user = contextvars.ContextVar("user", default=None)
    logins, seen, gate = [], [], asyncio.Event()

    class Session(ferrule.Handler):
        async def on_added(self, ctx):
            seen.append(user.get())

    async def log_in(ctx, name):
        user.set(name)
        logins.append(name)
        await gate.wait()
        ctx.pipeline.add(Session())

    async with aio.host() as engine:
        port = serve(engine, lambda: Awaits(log_in)).port
        async with aio.connect(HOST, port) as alice, aio.connect(HOST, port) as bob:
            await alice.send(b"alice")
            await bob.send(b"bob")
            await until(lambda: len(logins) == 2)
            gate.set()
            await until(lambda: len(seen) == 2)
    assert seen == [None, None]


@on_both_loops
async def test_the_queues_of_closed_channels_stay_within_the_memory_budget():
    budget, size, gate, started, handled = 1 << 20, 100_000, asyncio.Event(), set(), []

    async def stall(ctx, line):
        started.add(ctx.channel.id)
        await gate.wait()
        handled.append(len(line))

    async with aio.host(memory_budget=budget) as engine:
        port = serve(engine, codecs.Lines, lambda: Awaits(stall)).port
        for count in range(1, 31):
            async with aio.connect(HOST, port) as client:
                await client.send(b"\n" + b"x" * size + b"\n")
                await until(lambda count=count: len(started) == count)
                await let_loop_run()
                client.abort()
            await until(lambda: engine.stats().open_channels == 0)
        assert size <= engine.stats().buffered_bytes <= budget
        gate.set()
    assert size <= sum(handled) <= budget
