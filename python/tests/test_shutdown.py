"""Drains and stops, with work in flight."""

import asyncio
import signal

import pytest
from aio_support import line_peer, on_both_loops, until
from support import (
    DEADLINE,
    HOST,
    Calls,
    Echo,
    channel_with,
    dial,
    exchange,
    receive,
    script,
    serve,
    wait_until,
)

import ferrule
from ferrule import aio, codecs


class Polite(ferrule.Handler):
    def on_draining(self, ctx):
        ctx.write(b"bye")


class Slow(ferrule.Handler):
    """Answers only once its channel drains."""

    async def on_message(self, ctx, line):
        ctx.write(b"got")
        await until(lambda: ctx.channel.is_draining)
        await asyncio.sleep(0.02)
        ctx.write(line)


def test_a_channel_waits_for_holds_and_reports_those_it_cut():
    test = channel_with(Polite(), Echo())
    _stuck = test.channel.hold_for("query")
    with test.channel.hold_for_input("upload"):
        drained = test.channel.drain(1)
        test.receive(b" rest")
    test.receive(b" too late")
    assert test.take_sent() == b"bye rest" and test.channel.is_draining and not drained.is_done
    peer = test.channel.peer_address
    test.advance(1)
    assert drained.result().cuts == [ferrule.Cut("query", 1, test.channel.id, peer)]
    assert "query (1)" in str(drained.result()) and test.close_reason.name == "drained"
    with pytest.raises(ferrule.ClosedError):
        test.channel.drain()


def test_a_listener_drains_its_channels(engine):
    listener = serve(engine, Polite, Echo)
    with dial(listener.port) as peer:
        peer.sendall(b"x")
        assert peer.recv(1) == b"x"
        with pytest.raises(ferrule.InvalidArgumentError):
            listener.drain(-1)
        drained = listener.drain()
        assert receive(peer) == b"bye"
    assert not drained.wait(DEADLINE) and engine.phase == "serving"


def test_an_engine_goes_through_its_phases_and_reports():
    holds = []
    engine = ferrule.Engine(unready_period=3600)
    port = serve(engine, lambda: Calls(lambda ctx, _: holds.append(ctx.channel.hold_for("query")))).port
    echo = serve(engine, Echo).port
    engine.set_ready(False)
    assert (engine.is_ready, engine.phase) == (False, "unready")
    engine.set_ready(True)
    assert (engine.is_ready, engine.phase) == (True, "serving")
    with dial(port) as peer:
        peer.sendall(b"x")
        wait_until(lambda: holds)
        engine.request_stop(7200)
        assert (exchange(echo, b"x"), engine.is_ready, engine.phase) == (b"x", False, "unready")
        report = engine.close(0.2)
        assert [(cut.what, cut.peer_address) for cut in report.cuts] == [("query", peer.getsockname())]
    assert (engine.phase, engine.stop_report()) == ("stopped", report)


@on_both_loops
async def test_leaving_the_host_answers_what_was_received_and_then_says_goodbye():
    class Both(Slow):
        async def on_draining(self, ctx):
            await asyncio.sleep(0.01)
            ctx.write(b"bye")

    async with aio.host() as engine:
        reader, writer = await asyncio.open_connection(HOST, serve(engine, codecs.Lines, Both).port)
        writer.write(b"one\ntwo\n")
        assert await reader.readline() == b"got\n"
    assert await reader.read() == b"one\ngot\ntwo\nbye\n" and not engine.stop_report()
    writer.close()


@on_both_loops
async def test_a_stuck_async_handler_is_reported():
    class Stuck(ferrule.Handler):
        async def on_message(self, ctx, line):
            ctx.write(b"got")
            await asyncio.Future()

    async with aio.host(stop_timeout=0.1) as engine:
        client = await aio.connect(HOST, serve(engine, codecs.Lines, Stuck).port, codecs.Lines())
        await client.send(b"one")
        await client.receive()
    assert engine.stop_report().cuts[0].what == "async handler"
    await client.close()


@on_both_loops
async def test_unread_messages_of_a_client_do_not_delay_a_stop():
    async with aio.host(stop_timeout=3600) as engine:
        client = await aio.connect(HOST, serve(engine, Echo).port, codecs.Lines(), engine=engine)
        client.channel.write(b"one")
        client.channel.write(b"two")
        assert await client.receive() == b"one"
    assert await client.receive() == b"two"


@on_both_loops
async def test_a_blocking_stop_in_the_hosting_loop_leaves_the_work_running():
    async with aio.host(stop_timeout=3600) as engine:
        reader, writer = await asyncio.open_connection(HOST, serve(engine, codecs.Lines, Slow).port)
        writer.write(b"one\n")
        await reader.readline()
        assert not engine.close() and engine.phase == "draining"
        with pytest.raises(ferrule.WouldDeadlockError, match="stopped"):
            engine.wait()
        assert await reader.read() == b"one\n"
        writer.close()


@on_both_loops
async def test_async_with_lets_tasks_finish_the_work_of_an_engine_with_threads():
    loop, answers = asyncio.get_running_loop(), []

    async def answer(ctx, line, hold):
        with hold:
            await Slow().on_message(ctx, line)

    def hand_over(ctx, line):
        answers.append(
            asyncio.run_coroutine_threadsafe(answer(ctx, line, ctx.channel.hold_for("task")), loop)
        )

    async with ferrule.Engine(stop_timeout=3600) as engine:
        port = serve(engine, codecs.Lines, lambda: Calls(hand_over)).port
        reader, writer = await asyncio.open_connection(HOST, port)
        writer.write(b"one\n")
        await reader.readline()
    assert (engine.phase, await reader.read()) == ("stopped", b"one\n")
    writer.close()


@on_both_loops
async def test_a_handler_may_connect_while_its_engine_stops():
    class Asks(ferrule.Handler):
        async def on_message(self, ctx, line):
            engine.request_stop()
            await until(lambda: ctx.channel.is_draining)
            async with aio.connect(HOST, port, codecs.Lines(), engine=engine) as client:
                await client.send(line)
                ctx.write(await client.receive())

    with ferrule.Engine() as backend:
        port = serve(backend, Echo).port
        async with aio.host() as engine:
            reader, writer = await asyncio.open_connection(HOST, serve(engine, codecs.Lines, Asks).port)
            writer.write(b"one\n")
            assert await reader.read() == b"one\n"
            writer.close()


@on_both_loops
async def test_a_drain_can_be_awaited():
    channels = []
    async with line_peer(
        lambda: Calls(lambda ctx, it: (channels.append(ctx.channel), ctx.pass_on(it))), Slow
    ) as peer:
        peer[1].write(b"one\n")
        await peer[0].readline()
        assert not await channels[0].drain()
        assert await peer[0].read() == b"one\n"


SERVERS = {
    "asyncio": """
        import asyncio
        from test_shutdown import Slow, aio, codecs
        async def main():
            async with aio.host() as engine:
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, engine.request_stop)
                print(serve(engine, codecs.Lines, Slow).port, flush=True)
                await engine.stopped()
        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            pass
    """,
    "thread": """
        def answer(ctx, line, hold):
            with hold:
                ctx.write(b"got")
                wait_until(lambda: ctx.channel.is_draining)
                ctx.write(line)
        def begin(ctx, line):
            hold = ctx.channel.hold_for("work")
            threading.Thread(target=answer, args=(ctx, line, hold), daemon=True).start()
        engine = ferrule.Engine()
        # This leaves the stop to the interpreter's exit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            print(serve(engine, ferrule.codecs.Lines, lambda: Calls(begin)).port, flush=True)
            engine.wait()
        except KeyboardInterrupt:
            pass
    """,
}


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("kind", SERVERS)
def test_a_signal_loses_no_reply(spawn, kind, signum):
    if (kind, signum) == ("asyncio", signal.SIGINT) and not hasattr(asyncio, "Runner"):
        pytest.skip("before Python 3.11, Ctrl-C cancels every task")
    server = spawn(*script(SERVERS[kind]))
    with dial(int(server.stdout.readline())) as peer:
        peer.sendall(b"one\n")
        assert peer.recv(4) == b"got\n"
        server.send_signal(signum)
        assert receive(peer) == b"one\n"
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_a_blocking_stop_does_not_wait_for_tasks_whose_loop_has_ended(caplog):
    async def begin():
        engine = await hosting.__aenter__()
        peer = dial(serve(engine, codecs.Lines, Slow).port)
        peer.sendall(b"one\n")
        await until(lambda: len(asyncio.all_tasks()) > 1)
        return engine, peer

    loop, hosting = asyncio.new_event_loop(), aio.host(stop_timeout=3600)
    engine, peer = loop.run_until_complete(begin())
    with peer:
        engine.close()
    assert engine.phase == "stopped" and "asyncio loop ended" in caplog.text
    loop.run_until_complete(hosting.__aexit__(None, None, None))
    loop.close()
