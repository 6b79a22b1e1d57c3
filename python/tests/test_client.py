"""The blocking client, and the asyncio client on each loop."""

import asyncio
import contextvars
import socket
import struct
import threading

import pytest
from aio_support import RUNNERS, cancel, let_loop_run, on_both_loops, until
from support import DEADLINE, HOST, Calls, Echo, receive, serve, tracer

import ferrule
from ferrule import aio, codecs

LARGE = bytes(8 << 20)


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


# What the peer sends after one good line, how it ends, and what the client must raise for that.
ENDINGS = pytest.mark.parametrize(
    ("rest", "end", "error"),
    [
        (b"", reset, ConnectionResetError),
        (b"cut", socket.socket.close, ferrule.TruncatedFrameError),
        (b"far too long\n", socket.socket.close, ferrule.FrameTooLongError),
    ],
)


@pytest.fixture
def refusing_address():
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        yield unused.getsockname()


def test_request_and_reply_until_a_clean_close(engine):
    with ferrule.connect(HOST, serve(engine, Echo).port, codecs.Lines(), codecs.Text()) as client:
        assert repr(client).startswith("<Client on channel") and repr(client).endswith("open>")
        client.send("one")
        assert client.receive() == "one"
        for number in range(5000):
            client.send(str(number))
        client.half_close()
        assert list(client) == [str(number) for number in range(5000)]
        with pytest.raises(ferrule.ClosedError, match="no more messages"):
            client.receive()


def test_a_unix_socket_and_an_engine_of_the_users(engine, tmp_path):
    engine.listen_unix(tmp_path / "s", lambda it: it.add(Echo()))
    with ferrule.connect_unix(tmp_path / "s", codecs.Lines(), codecs.Json(), engine=engine) as client:
        client.send(None)
        assert client.receive() is None
    assert client.channel.close_reason.name == "local" and not engine.is_stopping


def test_timeouts_lose_nothing_and_write_nothing(raw_listener):
    with ferrule.connect(*raw_listener.getsockname()) as client, raw_listener.accept()[0] as peer:
        with pytest.raises(TimeoutError):
            client.receive(timeout=0.01)
        peer.sendall(b"x")
        assert client.receive() == b"x"
        client.send(LARGE)
        with pytest.raises(TimeoutError):
            client.send(b"late", timeout=0.01)
        client.half_close()
        assert receive(peer) == LARGE


@ENDINGS
def test_an_unclean_end_raises_after_the_messages(raw_listener, rest, end, error):
    with ferrule.connect(*raw_listener.getsockname(), codecs.Lines(max_frame=8)) as client:
        peer = raw_listener.accept()[0]
        peer.sendall(b"good\n" + rest)
        end(peer)
        assert next(client) == b"good"
        with pytest.raises(error):
            next(client)


def test_close_tells_a_sender_that_bytes_were_lost(raw_listener):
    client = ferrule.connect(*raw_listener.getsockname())
    client.send(LARGE)
    reset(raw_listener.accept()[0])
    with pytest.raises(ConnectionError):
        client.close()
    client.close()


def test_an_exception_leaves_the_block_without_waiting_for_the_peer(raw_listener):
    with pytest.raises(KeyError), ferrule.connect(*raw_listener.getsockname()) as client:
        client.send(LARGE)
        raise KeyError
    assert client.channel.close_reason.name == "aborted"


def test_a_close_from_another_thread_ends_the_iteration(engine):
    client = ferrule.connect(HOST, serve(engine, Echo).port)
    closer = threading.Timer(0.01, client.close)
    closer.start()
    assert list(client) == []
    closer.join()


def test_a_failed_connect_raises(refusing_address):
    with pytest.raises(ConnectionRefusedError):
        ferrule.connect(*refusing_address)
    with pytest.raises(TypeError, match="a pipeline takes"):
        ferrule.connect(*refusing_address, "no handler")


def test_receiving_on_a_loops_thread_fails_at_once(engine):
    with ferrule.connect(HOST, serve(engine, Echo).port) as client:
        promise, completer = ferrule.Promise.pair()

        def attempt():
            with pytest.raises(ferrule.WouldDeadlockError) as raised:
                client.receive()
            completer.complete(str(raised.value))

        engine.next_loop().call_soon(attempt)
        assert "would block" in promise.wait(DEADLINE)


def test_each_client_refuses_the_others_engine(engine):
    with pytest.raises(ValueError, match=r"aio\.host"):
        aio.connect(HOST, 1, engine=engine)
    with ferrule.Engine(on_caller_thread=True) as hosted, pytest.raises(ValueError, match="threads"):
        ferrule.connect(HOST, 1, engine=hosted)


@on_both_loops
async def test_async_request_and_reply_until_a_clean_close(engine):
    async with aio.connect(HOST, serve(engine, Echo).port, codecs.Lines(), codecs.Text()) as client:
        await client.send("one")
        assert await client.receive() == "one"
        for number in range(5000):
            await client.send(str(number))
        client.half_close()
        assert [line async for line in client] == [str(number) for number in range(5000)]
        with pytest.raises(ferrule.ClosedError, match="no more messages"):
            await client.receive()


@on_both_loops
async def test_async_unix_socket_on_a_hosted_engine(tmp_path):
    async with aio.host() as engine:
        engine.listen_unix(tmp_path / "s", lambda it: it.add(Echo()))
        client = await aio.connect_unix(tmp_path / "s", engine=engine)
        await client.send(b"x")
        assert await client.receive() == b"x"
        await client.close()
        assert not client.channel.is_open and not engine.is_stopping


@ENDINGS
@on_both_loops
async def test_async_unclean_end_raises_after_the_messages(raw_listener, rest, end, error):
    async with aio.connect(*raw_listener.getsockname(), codecs.Lines(max_frame=8)) as client:
        peer = raw_listener.accept()[0]
        peer.sendall(b"good\n" + rest)
        end(peer)
        assert await anext(client) == b"good"
        with pytest.raises(error):
            await anext(client)


@pytest.mark.parametrize("moment", ["on_message", "on_read_complete"])
@on_both_loops
async def test_a_receive_that_is_cancelled_as_its_message_comes_loses_nothing(engine, moment):
    cancels = tracer(lambda name, _: name == moment and task.cancel())
    async with aio.connect(HOST, serve(engine, Echo).port, cancels) as client:
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(client.receive(), 0.001)
        task = asyncio.create_task(client.receive())
        await let_loop_run()
        await client.send(b"x")
        await asyncio.wait([task])
        assert task.cancelled() and await client.receive() == b"x"


@on_both_loops
async def test_several_tasks_may_receive_at_once(engine):
    async with aio.connect(HOST, serve(engine, Echo).port, codecs.Lines()) as client:
        tasks = [asyncio.create_task(client.receive()) for _ in range(3)]
        await let_loop_run()
        await cancel(tasks.pop(0))
        await client.send(b"a")
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await client.send(b"b")
        assert await asyncio.gather(*tasks) == [b"a", b"b"]


@on_both_loops
async def test_a_client_that_does_not_receive_stops_reading_and_may_still_answer(raw_listener):
    passed = []
    counts = Calls(lambda ctx, line: (passed.append(line), ctx.pass_on(line)))
    async with aio.connect(*raw_listener.getsockname(), codecs.Lines(), counts) as client:
        with raw_listener.accept()[0] as peer:
            peer.sendall(b"x\n" * 5000)
            peer.shutdown(socket.SHUT_WR)
            await until(lambda: len(passed) >= 1024)
            await let_loop_run()
            assert len(passed) == 1024
            async for line in client:
                await client.send(line)
            assert await asyncio.to_thread(receive, peer) == b"x\n" * 5000


@on_both_loops
async def test_a_timeout_around_the_block_does_not_wait_for_the_peer(raw_listener):
    clients = []

    async def send_to_a_deaf_peer():
        async with aio.connect(*raw_listener.getsockname()) as client:
            clients.append(client)
            while True:
                await client.send(LARGE)

    task = asyncio.create_task(send_to_a_deaf_peer())
    await until(lambda: clients)
    await cancel(task)
    assert clients[0].channel.close_reason.name == "aborted"


@on_both_loops
async def test_clients_share_an_engine_that_stops_with_the_last(engine, refusing_address):
    port = serve(engine, Echo).port
    first, second = await asyncio.gather(aio.connect(HOST, port), aio.connect(HOST, port))
    assert first.channel.loop == second.channel.loop
    with pytest.raises(ConnectionRefusedError):
        await aio.connect(*refusing_address)
    await first.close()
    await first.close()
    await second.send(b"x")
    assert await second.receive() == b"x"
    await second.close()
    with pytest.raises(ferrule.ClosedError):
        second.channel.loop.call_soon(print)


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_forgotten_client_still_sends_what_it_has(runner, raw_listener):
    async def main():
        await (await aio.connect(*raw_listener.getsockname())).send(b"last words")

    RUNNERS[runner](main())
    with raw_listener.accept()[0] as peer:
        assert receive(peer) == b"last words"


@on_both_loops
async def test_a_task_resumes_as_itself_and_hears_why_it_was_cancelled(engine):
    name, heard = contextvars.ContextVar("name"), []

    async def listen(client):
        name.set("listener")
        try:
            async for _ in client:
                heard.append((name.get(), asyncio.current_task(), ferrule.is_loop_thread()))
        except asyncio.CancelledError as error:
            heard.append(error.args)
            raise

    async with aio.connect(HOST, serve(engine, Echo).port) as client:
        task = asyncio.create_task(listen(client))
        await client.send(b"x")
        await until(lambda: heard)
        task.cancel("enough")
        await asyncio.wait([task])
    assert heard == [("listener", task, False), ("enough",)]


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_exit_from_a_resumed_task_ends_the_run(runner, engine):
    async def main():
        client = await aio.connect(HOST, serve(engine, Echo).port)
        await client.send(b"x")
        await client.receive()
        raise SystemExit(3)

    with pytest.raises(SystemExit, match="3"):
        RUNNERS[runner](main())


@on_both_loops
async def test_a_clients_own_async_handler_may_close_it(engine):
    closed = asyncio.Event()

    class Closes(ferrule.Handler):
        async def on_message(self, ctx, message):
            await client.close()
            closed.set()

    client = await aio.connect(HOST, serve(engine, Echo).port, Closes())
    await client.send(b"x")
    await closed.wait()
    assert client.channel.close_reason.name == "local"
