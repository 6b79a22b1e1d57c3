"""Worker pools, offloaded handlers, the inventory example and the manual's page."""

import asyncio
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import (
    DEADLINE,
    ROOT,
    Calls,
    Echo,
    Recorder,
    channel_with,
    exchange,
    run_python,
    script,
    serve,
    tracer,
    wait_until,
)

import ferrule
from ferrule import aio, codecs
from ferrule.offload import Offload, WorkerPool, WorkerPoolStats, worker_state


@pytest.fixture
def pool(engine):
    return WorkerPool(engine, workers=4)


def expect(test, wanted):
    sent = bytearray()
    wait_until(lambda: sent.extend(test.take_sent()) or len(sent) >= len(wanted))
    assert sent == wanted


def test_an_ordinary_handler_runs_on_workers_with_its_events_in_order(engine, pool):
    seen = []

    def visit(name, ctx):
        assert not ferrule.is_loop_thread()
        seen.append(name)

    class Watched(ferrule.Handler):
        def on_open(self, ctx):
            visit("open", ctx)

        def on_message(self, ctx, line):
            visit(line, ctx)
            ctx.write(line)
            ctx.channel.write(b"+")

        def on_input_closed(self, ctx):
            visit("input closed", ctx)

        def on_closed(self, ctx, reason):
            visit(reason.name, ctx)

    port = serve(engine, codecs.Lines, lambda: Offload(pool, Watched())).port
    lines = [b"%d" % number for number in range(3000)]
    assert exchange(port, b"\n".join(lines) + b"\n") == b"\n+\n".join(lines) + b"\n+\n"
    wait_until(lambda: seen[-1] == "peer_closed")
    assert seen == ["open", *lines, "input closed", "peer_closed"]


@pytest.mark.parametrize("parallel", [False, True])
def test_an_exception_takes_its_messages_place(pool, parallel):
    class Dividing(ferrule.Handler):
        def on_message(self, ctx, line):
            ctx.write(str(12 // int(line)))
            if line == b"12":
                ctx.close(7)

        def on_error(self, ctx, error):
            if not isinstance(error, ZeroDivisionError):
                raise error
            ctx.write("zero")

    after = Recorder()
    test = channel_with(codecs.Lines(), Offload(pool, Dividing(), parallel=parallel), after)
    test.receive(b"1\n0\nx\n2\n12\n")
    expect(test, b"12\nzero\n6\n1\n")
    wait_until(lambda: test.run() or after.reason)
    assert ([type(error) for error in after.errors], after.reason.code) == ([ValueError], 7)


def test_text_objects_buffers_and_timers(pool):
    class Passing(ferrule.Handler):
        wants_buffer = True

        def on_message(self, ctx, message):
            ctx.pass_on((type(message), message if type(message) is not ferrule.Buffer else bytes(message)))
            if message == "text":
                ctx.call_later(1, lambda: ctx.pass_on(ferrule.is_loop_thread()))

    first, last, value = Recorder(), Recorder(), object()
    test = channel_with(first, Offload(pool, Passing()), last)
    for message in (b"bytes", "text", value):
        first.ctx.pass_on(message)
    wait_until(lambda: test.run() or len(last.messages) == 3)
    test.advance(1)
    wait_until(lambda: test.run() or len(last.messages) == 4)
    assert last.messages == [(ferrule.Buffer, b"bytes"), (str, "text"), (object, value), False]


def test_parallel_messages_overlap_unless_they_share_a_key(pool):
    both, running = threading.Barrier(2, timeout=DEADLINE), set()

    def work(ctx, line):
        assert line[:1] not in running
        running.add(line[:1])
        both.wait()
        running.remove(line[:1])
        ctx.write(line)

    test = channel_with(codecs.Lines(), Offload(pool, Calls(work), key=lambda line: line[:1]))
    test.receive(b"a1\na2\nb1\nb2\n")
    expect(test, b"a1\na2\nb1\nb2\n")


def test_a_timeout_and_a_rejection(engine):
    pool, gate = WorkerPool(engine, workers=1, queue_limit=1), threading.Event()

    class Stuck(ferrule.Handler):
        def on_message(self, ctx, line):
            gate.wait(DEADLINE)
            ctx.write(line)

        def on_error(self, ctx, error):
            ctx.write(type(error).__name__)

    def reject(ctx, line):
        ctx.write(b"busy " + line)

    stage = Offload(pool, Stuck(), parallel=True, timeout=5, queue_ahead=0, on_reject=reject)
    test = channel_with(codecs.Lines(), stage)
    test.receive(b"a\n")
    wait_until(lambda: pool.stats().queued == 0)
    test.receive(b"b\nc\n")
    test.advance(5)
    expect(test, b"TimedOutError\nTimedOutError\nbusy c\n")
    assert pool.stats() == WorkerPoolStats(queued=0, running=1, rejected=1, timed_out=2)
    gate.set()


def test_submit_waits_awaits_and_calls_back(engine, pool):
    assert pool.submit(divmod, 7, 2).wait(DEADLINE) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        pool.submit(divmod, 1, 0).wait(DEADLINE)

    def ask(ctx, line):
        pool.submit_for(ctx.channel, line.upper, lambda done: ctx.write(done.result()))

    assert exchange(serve(engine, codecs.Lines, lambda: Calls(ask)).port, b"a\n") == b"A\n"

    async def main():
        async with aio.host() as hosted:
            own = WorkerPool(hosted, workers=1)
            port = serve(hosted, codecs.Lines, lambda: Offload(own, Echo())).port
            return await asyncio.gather(pool.submit(exchange, port, b"a\n" * 100), own.submit(pow, 2, 3))

    assert asyncio.run(main()) == [b"a\n" * 100, 8]


def test_each_worker_keeps_its_state_and_its_thread_locals():
    stopped, local = [], threading.local()

    def start():
        local.name = threading.get_ident()
        return local.name

    with ferrule.Engine() as engine:
        pool = WorkerPool(
            engine, workers=3, on_start=start, on_stop=lambda it: stopped.append(it == local.name)
        )
        assert pool.submit(lambda: worker_state() == local.name == threading.get_ident()).wait(DEADLINE)
        with pytest.raises(ferrule.NotFoundError):
            worker_state()
        with pytest.raises(ZeroDivisionError):
            WorkerPool(engine, on_start=lambda: 1 / 0)
        pool.submit(engine.close).wait(DEADLINE)
    assert stopped == [True] * 3
    with pytest.raises(ferrule.ClosedError):
        pool.submit(int)


@pytest.mark.parametrize("parallel", [False, True])
def test_a_handler_is_claimed_and_then_freed(pool, parallel, no_collector):
    handler = Calls(lambda ctx, line: ctx.write(line))
    test, watch = channel_with(Offload(pool, handler, parallel=parallel)), weakref.ref(handler)
    test.receive(b"a")
    expect(test, b"a")
    with pytest.raises(ferrule.InvalidArgumentError, match="in a pipeline already"):
        channel_with(handler)
    del handler, test
    wait_until(lambda: watch() is None)


def test_what_cannot_be_offloaded_is_refused(engine, pool):
    class Awaiting(ferrule.Handler):
        async def on_message(self, ctx, message):
            pass

    class Encoding(ferrule.Handler):
        def on_write(self, ctx, message):
            pass

    for wrong in (Awaiting(), codecs.Lines(), Echo):
        with pytest.raises(TypeError):
            Offload(pool, wrong)
    for wrong in (Encoding(), tracer(print)):
        with pytest.raises(ferrule.InvalidArgumentError, match="encodes"):
            channel_with(Offload(pool, wrong))
    with pytest.raises(TypeError, match="async def"):
        pool.submit(asyncio.sleep, 0)
    with pytest.raises(ferrule.InvalidArgumentError, match="window"):
        Offload(pool, Echo(), window=0)
    with pytest.raises(ferrule.InvalidArgumentError, match="workers"):
        WorkerPool(engine, workers=0)


BUSY = """
from ferrule.offload import *
engine = ferrule.Engine(stop_timeout=0.05)
pool = WorkerPool(engine, workers=3, on_start=object)
def spin():
    while True: pass
def doze():
    while True: time.sleep(0.001)
pool.submit(spin), pool.submit(doze)
port = serve(engine, lambda: Offload(pool, Echo())).port
engine.connect(HOST, port, lambda pipeline: pipeline.add(Echo())).channel.write(b"ball")
wait_until(lambda: pool.stats().running >= 2)
sys.exit(3)
"""


def test_the_interpreter_exits_cleanly_with_workers_busy():
    with ThreadPoolExecutor(2) as threads:
        for result in threads.map(lambda _: run_python(*script(BUSY)), range(6)):
            assert result.returncode == 3 and "workers left behind" in result.stderr, result.stderr


def test_a_child_that_returns_from_a_worker_ends_and_stops_nothing():
    body = """
        from ferrule.offload import *
        import warnings; warnings.simplefilter("ignore")
        def fork(ctx, line):
            if child := os.fork():
                ctx.write(str(os.waitpid(child, 0)[1]))
        with ferrule.Engine() as engine:
            pool = WorkerPool(engine, workers=1, on_stop=lambda _: print("stop", flush=True))
            for parallel in (False, True):
                port = serve(engine, lambda: Offload(pool, Calls(fork), parallel=parallel)).port
                print(exchange(port, b"x").decode(), flush=True)
    """
    result = run_python(*script(body))
    assert (result.stdout.split(), result.stderr) == (["0", "0", "stop"], "")


def test_the_inventory_applies_a_retried_request_once(spawn, tmp_path):
    def start():
        server = spawn(ROOT / "examples/python/inventory.py", 0, tmp_path / "stock.db")
        return server, int(server.stdout.readline().rsplit(":")[1])

    def ask(port, *lines):
        return exchange(port, "".join(f"{line}\n" for line in lines).encode()).decode().splitlines()

    server, port = start()
    assert ask(port, "1 add nut 10", "2 take nut 11", "1 add nut 10") == ["1 ok 10", "2 short 10", "1 ok 10"]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda _: ask(port, "3 take nut 4"), range(8))) == [["3 ok 6"]] * 8
    assert [line.split()[:2] for line in ask(port, "ping", "3 take nut 5", "4 take nut -1", "é")] == [
        ["pong"],
        ["3", "error"],
        ["error", "expected"],
        ["error", "expected"],
    ]
    server.terminate()
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")
    assert ask(start()[1], "3 take nut 4", "5 count nut") == ["3 ok 6", "5 ok 6"]


def test_the_manuals_snippets_run():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/offload.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")
