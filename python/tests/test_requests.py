import asyncio
import contextlib
import gc
import threading
import weakref

import pytest
from aio_support import cancel, let_loop_run, line_peer, on_both_loops, until
from support import DEADLINE, HOST, Echo, Recorder, channel_with, run_python, script, serve

import ferrule
from ferrule import NotSentError, OutcomeUnknownError, aio, codecs
from ferrule.clients import Requests


def by_first_byte(**options):
    return Requests(id_length=1, **options)


def test_a_request_ends_in_one_of_three_ways():
    late, rest = [], Recorder()
    requests = by_first_byte(window=1, on_late=lambda *it: late.append(it))
    test = channel_with(codecs.Lines(), codecs.Text(), requests, rest)
    answered, lost, cancelled = (test.channel.request(line, timeout=1) for line in ("a?", "b?", "c?"))
    with pytest.raises(ferrule.InvalidArgumentError, match="in use"):
        test.channel.request("a")
    test.receive(b"news\na!\n")
    assert cancelled.cancel() and not answered.cancel()
    test.advance(1)
    test.receive(b"b!\n")
    assert (answered.wait(), type(lost.error), type(cancelled.error)) == (
        "a!",
        OutcomeUnknownError,
        NotSentError,
    )
    assert (test.take_sent(), late, rest.messages) == (b"a?\nb?\n", [(test.channel, "b!")], ["news"])


@pytest.mark.parametrize("key", [7, -7, 2**80, "seven"])
def test_a_function_finds_the_ids_of_objects(key):
    rest = Recorder()
    test = channel_with(codecs.Lines(), codecs.Json(), Requests(lambda it: it.get("id")), rest)
    request = test.channel.request({"id": key})
    test.receive(b'{"event":1}\n' + test.take_sent())
    assert (request.result(), rest.messages) == ({"id": key}, [{"event": 1}])


def test_replies_may_have_a_function_of_their_own():
    test = channel_with(codecs.Lines(), by_first_byte(reply_id=lambda it: memoryview(it)[-1:]))
    request = test.channel.request(bytearray(b"1 ?"))
    test.receive(b"re 1\n")
    assert request.result() == b"re 1"


def test_wrong_arguments_are_refused():
    async def coroutine(*_):
        pass

    for wrong in (3, coroutine):
        with pytest.raises(TypeError):
            Requests(on_late=wrong)
    with pytest.raises(ferrule.InvalidArgumentError, match="window"):
        Requests(window=0)
    with pytest.raises(ferrule.NotFoundError, match="no requests handler"):
        (plain := channel_with(codecs.Lines())).channel.request(b"a")
    plain.channel.pipeline.add(Requests(lambda it: 1 / len(it)))
    with pytest.raises(ZeroDivisionError):
        plain.channel.request(b"")
    with pytest.raises(TypeError, match="not float"):
        plain.channel.request(b"a")
    with pytest.raises(ferrule.InvalidArgumentError, match="timeout"):
        plain.channel.request(b"a", timeout=-1)
    assert dict(plain.channel.data) == {}


def test_the_collector_sees_through_a_recipe():
    class Owner:
        def __init__(self):
            self.requests = Requests(self.find)

        def find(self, message):
            return message

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


def test_threads_share_a_blocking_client(engine):
    replies = {}
    with ferrule.connect(HOST, serve(engine, Echo).port, codecs.Lines(), Requests(window=2)) as client:

        def ask(prefix):
            replies[prefix] = [client.request(b"%d%03d" % (prefix, n)).wait() for n in range(100)]

        threads = [threading.Thread(target=ask, args=(prefix,)) for prefix in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert replies == {prefix: [b"%d%03d" % (prefix, n) for n in range(100)] for prefix in range(4)}


def test_a_forked_child_gets_errors():
    body = """
    from ferrule.clients import Requests
    engine = ferrule.Engine()
    port = serve(engine, Recorder).port
    link = engine.link(HOST, port, lambda it: it.add(Requests()))
    request = link.ready().wait().request(b"0001")
    if os.fork() == 0:
        assert not request.cancel() and isinstance(request.error, ferrule.ForkedError)
        try:
            with link:
                link.request(b"0002")
        except ferrule.ForkedError:
            sys.exit(7)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7 and not request.is_done
    """
    result = run_python("-W", "ignore", *script(body))
    assert (result.returncode, result.stderr) == (0, "")


@on_both_loops
async def test_tasks_await_replies_from_hosted_and_threaded_engines(engine):
    port, lines = serve(engine, Echo).port, [b"%04d" % n for n in range(300)]
    async with aio.connect(HOST, port, codecs.Lines(), Requests(window=16)) as client:
        threaded = await engine.connect(HOST, port, lambda it: it.add(codecs.Lines(), Requests()))
        for asker in (client, threaded):
            assert await asyncio.gather(*map(asker.request, lines)) == lines
            request = asker.request(b"twice")
            assert await asyncio.gather(*(asyncio.ensure_future(request) for _ in "ab")) == [b"twice"] * 2


@on_both_loops
async def test_repeating_a_refused_request_lets_the_loop_run(engine):
    requests = by_first_byte(window=1, max_waiting=0)
    async with aio.connect(HOST, serve(engine, Echo).port, codecs.Lines(), requests) as client:
        first, reply = client.request(b"a"), None
        while not reply:
            with contextlib.suppress(NotSentError):
                reply = await client.request(b"b")
        assert (first.result(), reply) == (b"a", b"b")


async def wait_for_reply(request):
    return await request


@on_both_loops
async def test_a_cancelled_task_leaves_the_outcome_in_its_request():
    peer = Recorder()
    async with line_peer(lambda: by_first_byte(window=1), lambda: peer) as (reader, writer):
        await until(lambda: peer.ctx)
        sent, waiting, answered = map(peer.ctx.channel.request, (b"a", b"b", b"c"))
        tasks = [asyncio.create_task(wait_for_reply(it)) for it in (waiting, sent, answered)]
        await let_loop_run()
        await cancel(tasks[0])
        await cancel(tasks[1])
        assert (type(waiting.error), type(sent.error)) == (NotSentError, OutcomeUnknownError)
        assert await reader.readexactly(4) == b"a\nc\n"

        # The reply and the cancellation come in the same instant.
        answered.on_done(lambda _: tasks[2].cancel())
        writer.write(b"c!\n")
        await asyncio.wait(tasks)
        assert tasks[2].cancelled() and answered.result() == b"c!"

        request = peer.ctx.channel.request(b"d")
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(request, 0.01)
        assert isinstance(request.error, OutcomeUnknownError)
        with pytest.raises(OutcomeUnknownError, match="time ran out"):
            await peer.ctx.channel.request(b"e", timeout=0.01)


@on_both_loops
async def test_a_cancel_from_another_thread_wakes_the_task():
    peer = Recorder()
    async with line_peer(by_first_byte, lambda: peer):
        await until(lambda: peer.ctx)
        request = peer.ctx.channel.request(b"a")
        threading.Timer(0.01, request.cancel).start()
        with pytest.raises(OutcomeUnknownError, match="cancelled"):
            await request


class Asks(ferrule.Handler):
    """Makes a request for its first message, once the test lets it, and notes all others."""

    def __init__(self, timeout):
        self.timeout, self.may_ask, self.messages, self.outcome = timeout, asyncio.Event(), [], None

    async def on_message(self, ctx, message):
        if message == b"go":
            await self.may_ask.wait()
            try:
                self.outcome = await ctx.channel.request(b"a?", self.timeout)
            except OutcomeUnknownError as error:
                self.outcome = error
        else:
            self.messages.append(message)


FLOOD = [b"%d" % n for n in range(20_000)]


@on_both_loops
async def test_a_reply_gets_past_the_handler_that_awaits_it():
    asks = Asks(DEADLINE)
    async with line_peer(by_first_byte, lambda: asks) as (reader, writer):
        writer.write(b"\n".join([b"go", *FLOOD, b""]))
        await asyncio.sleep(0.02)
        asks.may_ask.set()
        assert await reader.readline() == b"a?\n"
        writer.write(b"a!\n")
        await until(lambda: len(asks.messages) == len(FLOOD))
        assert (asks.outcome, asks.messages) == (b"a!", FLOOD)


@on_both_loops
async def test_a_flood_past_read_ahead_costs_the_request_and_no_message():
    asks, late = Asks(0.1), []
    asks.may_ask.set()
    requests = by_first_byte(read_ahead=1 << 20, on_late=lambda _, it: late.append(it))
    async with line_peer(lambda: requests, lambda: asks) as (reader, writer):
        writer.write(b"go\n")
        assert await reader.readline() == b"a?\n"
        writer.write(b"\n".join([*FLOOD, b"a!\n"]))
        await until(lambda: late and len(asks.messages) == len(FLOOD))
        assert (type(asks.outcome), asks.messages, late) == (OutcomeUnknownError, FLOOD, [b"a!"])
