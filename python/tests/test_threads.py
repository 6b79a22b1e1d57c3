"""The GIL, thread states, lifetimes, and calls made from inside callbacks."""

import contextlib
import ctypes
import functools
import socket
import sys
import threading
import time
import weakref

import pytest
from support import (
    CALLBACKS,
    DEADLINE,
    HOST,
    Calls,
    Echo,
    dial,
    exchange,
    receive,
    run_python,
    serve,
    tracer,
    wait_until,
)

import ferrule
from ferrule import codecs

has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
needs_gil = pytest.mark.skipif(not has_gil, reason="this Python has no GIL")


@needs_gil
def test_there_is_one_loop_under_a_gil(engine):
    assert len(engine.loops) == 1


@pytest.mark.skipif(has_gil, reason="under a GIL, Python handlers take turns")
def test_two_loops_run_python_handlers_in_parallel(request):
    # Were there a GIL, the first handler would now keep the second out until it gave up.
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(10 * DEADLINE)
    arrived = []

    def meet(ctx, _):
        arrived.append(ctx.channel.loop.index)
        deadline = time.monotonic() + DEADLINE / 2
        while len(arrived) < 2 and time.monotonic() < deadline:
            pass
        ctx.write(str(sorted(arrived)))

    with ferrule.Engine(loops=2) as engine:
        port = serve(engine, lambda: Calls(meet)).port
        with dial(port) as first, dial(port) as second:
            # A loop that spins would not accept.
            wait_until(lambda: engine.stats().open_channels == 2)
            first.sendall(b"x")
            second.sendall(b"x")
            assert receive(first, 6) == receive(second, 6) == b"[0, 1]"


def test_importing_ferrule_leaves_the_gil_as_it_was():
    report = "print(getattr(sys, '_is_gil_enabled', bool)())"
    before, after = run_python("-c", f"import sys; {report}; import ferrule; {report}").stdout.split()
    assert before == after


def test_a_thread_local_keeps_counting_and_ends_with_its_loop():
    local, made = threading.local(), []

    def count(ctx, _):
        local.count = getattr(local, "count", 0) + 1
        local.token = token = Echo()
        made.append(weakref.ref(token))
        ctx.write(str(local.count))

    with ferrule.Engine(loops=1) as engine:
        port = serve(engine, lambda: Calls(count)).port
        assert [exchange(port, b"x") for _ in range(3)] == [b"1", b"2", b"3"]
    assert made[-1]() is None


def test_the_gil_is_taken_for_a_turn_and_not_for_a_message(engine):
    # Taking the GIL from a busy thread costs 5 ms, so once for each line would take 250 s.
    request, replies = b"line\n" * 50_000, []
    port = serve(engine, codecs.Lines, Echo).port
    client = threading.Thread(target=lambda: replies.append(exchange(port, request)))
    client.start()
    deadline = threading.Timer(DEADLINE, replies.append, ["too slow"])
    deadline.start()
    while not replies:
        pass
    deadline.cancel()
    client.join()
    assert replies[0] == request


@needs_gil
def test_a_native_pipeline_needs_no_gil(engine):
    libc = ctypes.PyDLL(None)  # Its calls keep the GIL.
    with dial(serve(engine, codecs.Lines).port) as peer:
        wait_until(lambda: engine.stats().open_channels == 1)
        peer.setblocking(True)
        timeout = bytes(ctypes.c_long(DEADLINE)) + bytes(ctypes.c_long(0))
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
        libc.shutdown(peer.fileno(), socket.SHUT_WR)
        assert libc.recv(peer.fileno(), ctypes.create_string_buffer(1), ctypes.c_size_t(1), 0) == 0


@pytest.mark.parametrize("raises", [False, True])
def test_handlers_are_freed_at_close_without_the_collector(engine, no_collector, monkeypatch, raises):
    monkeypatch.setattr("logging.Logger.isEnabledFor", lambda *_: False)  # A log record keeps the frames.
    alive = weakref.WeakSet()

    class Keeper(ferrule.Handler):
        def on_open(self, ctx):
            alive.add(self)
            self.ctx, self.timer = ctx, ctx.call_later(3600, self.on_open, ctx)
            ctx.channel.data["owner"] = self
            if raises:
                raise RuntimeError(self)

    port = serve(engine, Keeper).port
    for _ in range(1000):
        exchange(port, b"")
    wait_until(lambda: engine.stats().closed_channels == 1000)
    wait_until(lambda: not alive)
    assert engine.stats().timers == 0


def test_many_threads_write_through_one_context_in_order(engine):
    def produce(ctx, name):
        for number in range(2000):
            ctx.send(f"{name} {number}")

    class Starter(ferrule.Handler):
        def on_open(self, ctx):
            for name in "abc":
                threading.Thread(target=produce, args=[ctx, name]).start()

    with dial(serve(engine, codecs.Lines, Starter).port) as peer, peer.makefile() as stream:
        lines = [stream.readline().split() for _ in range(6000)]
    for name in "abc":
        assert [int(number) for writer, number in lines if writer == name] == list(range(2000))


@pytest.mark.parametrize("how", ["close", "drop"])
@pytest.mark.parametrize("where", ["callback", "main thread"])
def test_an_engine_can_end_under_traffic(how, where):
    engines = [ferrule.Engine()]

    def end():
        engines[0].close() if how == "close" else engines.clear()

    def reply(ctx, line):
        ctx.write(line)
        if line == b"end" and where == "callback":
            end()

    def talk():
        with contextlib.suppress(OSError):
            while True:
                peer.sendall(b"more\n")

    with dial(serve(engines[0], codecs.Lines, lambda: Calls(reply)).port) as peer:
        peer.sendall(b"first\n")
        assert peer.recv(6) == b"first\n"
        peer.sendall(b"end\n")
        talker = threading.Thread(target=talk)
        talker.start()
        ender = threading.Thread(target=end if where == "main thread" else None)
        ender.start()
        with contextlib.suppress(ConnectionResetError):
            receive(peer)
        with contextlib.suppress(OSError):
            peer.shutdown(socket.SHUT_RDWR)
        talker.join()
        ender.join()
    assert how == "drop" or engines[0].wait(DEADLINE)


def test_a_dropped_engine_on_the_callers_thread_sends_what_it_has(raw_listener):
    engine = ferrule.Engine(on_caller_thread=True)
    connecting = engine.connect(*raw_listener.getsockname())
    while not connecting.is_done:
        engine.turn()
    connecting.channel.write(b"last words")
    del engine
    with raw_listener.accept()[0] as peer:
        assert receive(peer) == b"last words"


def every_call(engine, listener, ctx):
    """Makes each kind of call. Returns the errors of those that wait."""
    channel, pipeline = ctx.channel, ctx.pipeline
    for target in (engine, listener, ctx, channel, pipeline, channel.loop):
        repr(target)
        for name in dir(target):
            with contextlib.suppress(ferrule.Error):
                getattr(target, name)
    for call in (
        lambda: (ctx.write(b""), ctx.emit(b""), ctx.write_with_promise(b"").on_done(repr)),
        lambda: (ctx.pass_on(b""), ctx.fire(None), ctx.call_later(9, print).cancel()),
        lambda: (channel.pause(), channel.resume(), channel.flush(), channel.hold().release()),
        lambda: (channel.writable(), channel.data.setdefault("key"), channel.loop.call_soon(int)),
        lambda: (pipeline.add(ferrule.Handler(), name="extra"), pipeline.remove("extra")),
        lambda: (engine.listen(HOST, 0, print).close(), engine.connect(HOST, listener.port).cancel()),
        lambda: (engine.stats(), ferrule.Engine().close(), ferrule.TestChannel().receive(b"x")),
        lambda: (ferrule.Buffer(b"x").release(), ferrule.pool_stats(), ferrule.leak_report()),
    ):
        with contextlib.suppress(ferrule.ClosedError, ferrule.NotFoundError):
            call()
    errors = set()
    for wait in (
        engine.wait,
        engine.turn,
        channel.closed().wait,
        lambda: ctx.send(b""),
        lambda: channel.send(b""),
    ):
        with pytest.raises(ferrule.Error) as raised:
            wait()
        errors.add(raised.type)
    return errors


def test_every_call_from_every_callback(engine, raw_listener):
    listener, outcomes = serve(engine), {}

    def visit(name, ctx):
        if name not in outcomes:
            outcomes[name] = None
            outcomes[name] = every_call(engine, listener, ctx)

    class TakesErrors(ferrule.Handler):
        def on_error(self, ctx, error):
            pass

    def setup(pipeline):
        pipeline.add(tracer(visit), TakesErrors())

    channel = engine.connect(*raw_listener.getsockname(), setup).wait(DEADLINE)
    with raw_listener.accept()[0] as peer:
        peer.sendall(b"x")
        channel.fire("event")
        channel.raise_error(ValueError())
        channel.write(bytes(10 << 20))
        wait_until(lambda: {"on_writability", "on_read_complete"} <= outcomes.keys())
        with channel.hold_for_input("the peer's end"):
            channel.drain(DEADLINE)
            peer.shutdown(socket.SHUT_WR)
            wait_until(lambda: "on_input_closed" in outcomes)
        receive(peer)
    channel.closed().wait(DEADLINE)
    assert outcomes == {name: {ferrule.WouldDeadlockError} for name in CALLBACKS}
