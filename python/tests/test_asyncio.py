"""An engine hosted in asyncio, and awaiting promises."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import weakref

import pytest
from aio_support import RUNNERS, cancel, let_loop_run, line_peer, on_both_loops, until
from support import HOST, Calls, Echo, Recorder, receive, run_python, script, serve

import ferrule
from ferrule import aio

LARGE = bytes(range(256)) * (32 << 10)


@on_both_loops
async def test_plain_callbacks_run_on_the_asyncio_loop():
    seen = []

    def note(ctx, line):
        seen.append((asyncio.get_running_loop(), threading.current_thread()))
        ctx.write(line)

    async with line_peer(lambda: Calls(note)) as (reader, writer):
        writer.write(b"hi\n")
        assert await reader.readline() == b"hi\n"
    assert seen == [(asyncio.get_running_loop(), threading.current_thread())]


@on_both_loops
async def test_an_earlier_timer_overtakes_a_later_one():
    async with aio.host() as engine:
        fired = asyncio.Queue()
        engine.next_loop().call_later(3600, fired.put_nowait, "late")
        await let_loop_run()
        engine.next_loop().call_every(0.002, fired.put_nowait, "early")
        assert [await fired.get() for _ in range(3)] == ["early"] * 3


@on_both_loops
async def test_writes_leave_from_a_task_a_callback_and_a_thread(raw_listener):
    loop = asyncio.get_running_loop()
    async with aio.host() as engine:
        channel = await engine.connect(*raw_listener.getsockname())
        with raw_listener.accept()[0] as peer:
            peer.setblocking(False)
            for write in (
                channel.write,
                lambda it: loop.call_soon(channel.write, it),
                lambda it: threading.Thread(target=channel.write, args=[it]).start(),
            ):
                await let_loop_run()
                write(b"x")
                assert await loop.sock_recv(peer, 9) == b"x"


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_write_from_a_signal_handler_wakes_the_loop(runner, engine):
    async def main(port):
        async with aio.connect(HOST, port) as client:
            signal.signal(signal.SIGUSR1, lambda *_: client.channel.write(b"x"))
            target = (threading.get_ident(), signal.SIGUSR1)
            threading.Timer(0.02, signal.pthread_kill, target).start()
            return await client.receive()

    try:
        assert RUNNERS[runner](main(serve(engine, Echo).port)) == b"x"
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)


def write_calls():
    """How often this thread has called `write`, which wakes a loop; sockets use `send`."""
    with open("/proc/thread-self/io") as figures:
        return int(next(line for line in figures if line.startswith("syscw")).split()[1])


@pytest.mark.skipif(not os.path.exists("/proc/thread-self/io"), reason="the kernel keeps no I/O figures")
@on_both_loops
async def test_a_tasks_writes_need_no_wake_up(engine):
    async with aio.connect(HOST, serve(engine, Echo).port) as client:
        await let_loop_run()
        before = write_calls()
        for _ in range(100):
            await client.send(b"x")
            assert await client.receive() == b"x"
            await let_loop_run()
        assert write_calls() == before


@on_both_loops
async def test_leaving_the_block_drains_while_the_loop_runs_on(raw_listener):
    async def read_all(peer):
        reader, writer = await asyncio.open_connection(sock=peer)
        with contextlib.closing(writer):
            return await reader.read()

    async with aio.host() as engine:
        channel = await engine.connect(*raw_listener.getsockname())
        channel.write(LARGE)
        reading = asyncio.create_task(read_all(raw_listener.accept()[0]))
    assert channel.close_reason.name == "engine_stopped" and engine.stopped().is_done
    assert await reading == LARGE


@on_both_loops
async def test_a_cancelled_drain_ends_at_once(raw_listener):
    engines = []

    async def write_to_a_deaf_peer():
        async with aio.host(stop_timeout=3600) as engine:
            (await engine.connect(*raw_listener.getsockname())).write(LARGE)
            engines.append(engine)

    task = asyncio.create_task(write_to_a_deaf_peer())
    await until(lambda: engines)
    await cancel(task)
    assert engines[0].stopped().is_done


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_stopped_host_leaves_nothing_behind(runner):
    async def main():
        async with aio.host() as engine, aio.connect(HOST, serve(engine, Echo).port):
            return weakref.ref(engine), weakref.ref(asyncio.get_running_loop())

    RUNNERS[runner](main())
    before = len(os.listdir("/proc/self/fd"))
    references = RUNNERS[runner](main())
    gc.collect()
    assert [it() for it in references] == [None, None]
    assert len(os.listdir("/proc/self/fd")) <= before


@on_both_loops
async def test_promises_of_a_threaded_engine_are_awaitable(engine):
    recorder = Recorder()
    channel = await engine.connect(HOST, serve(engine, Echo).port, lambda it: it.add(recorder))
    assert await channel.write_with_promise(b"hi") is None
    channel.half_close()
    assert (await channel.closed()).name == "peer_closed" and recorder.messages == [b"hi"]


@on_both_loops
async def test_a_failed_promise_raises(engine):
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        with pytest.raises(ConnectionRefusedError):
            await engine.connect(*unused.getsockname())


@on_both_loops
async def test_cancelling_one_awaiter_harms_no_other():
    promise, completer = ferrule.Promise.pair()
    first, second = asyncio.ensure_future(promise), asyncio.ensure_future(promise)
    await let_loop_run()
    await cancel(first)
    await asyncio.to_thread(completer.complete, 7)
    assert (await second, await promise) == (7, 7)


@on_both_loops
async def test_a_connect_is_given_up_with_its_last_awaiter(raw_listener):
    with ferrule.Engine(on_caller_thread=True) as never_turned:
        connecting = never_turned.connect(*raw_listener.getsockname())
        first, second = asyncio.ensure_future(connecting), asyncio.ensure_future(connecting)
        await let_loop_run()
        await cancel(first)
        assert not connecting.is_done
        await cancel(second)
        assert isinstance(connecting.error, ferrule.CancelledError)


@on_both_loops
async def test_a_connect_that_wins_the_race_with_its_cancellation_is_closed(raw_listener):
    with ferrule.Engine(on_caller_thread=True) as engine:
        connecting = engine.connect(*raw_listener.getsockname())
        task = asyncio.ensure_future(connecting)
        await let_loop_run()
        while not connecting.is_done:
            engine.turn()
        await cancel(task)
        assert connecting.error is None and not connecting.channel.is_open


@on_both_loops
async def test_send_async_waits_for_room_and_a_cancelled_one_writes_nothing(engine, raw_listener):
    channel = await engine.connect(*raw_listener.getsockname())
    with raw_listener.accept()[0] as peer:
        await channel.send_async(LARGE)
        assert not channel.try_send(b"refused")
        waiting = asyncio.create_task(channel.send_async(b"cancelled"))
        await let_loop_run()
        await cancel(waiting)
        reading = asyncio.create_task(asyncio.to_thread(receive, peer))
        await channel.send_async(b"end")
        channel.close()
        assert await reading == LARGE + b"end"
    with pytest.raises(ferrule.ClosedError):
        await channel.send_async(b"late")


def test_asyncio_is_imported_only_when_it_is_used():
    assert run_python("-c", "import ferrule, sys; print('asyncio' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_script_may_close_its_loop_under_a_client(runner, engine):
    body = f"""
        import asyncio, uvloop
        from ferrule import aio
        async def main():
            client = await aio.connect(HOST, {serve(engine, Echo).port})
            await client.send(b"x")
        loop = {runner}.new_event_loop()
        loop.run_until_complete(main())
        loop.close()
        sys.exit(3)
    """
    result = run_python(*script(body))
    assert (result.returncode, result.stderr) == (3, "")


def test_waits_that_time_out_leave_nothing_on_the_promise():
    async def main():
        promise, completer = ferrule.Promise.pair()
        references = sys.getrefcount(promise)
        for _ in range(50):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(promise, 0.0001)
        gc.collect()
        assert sys.getrefcount(promise) < references + 5
        completer.complete(7)
        assert await promise == 7

    asyncio.run(main())
