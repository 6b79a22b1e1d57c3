"""Engines, listeners and connects, on real sockets."""

import errno
import queue
import select
import socket
import threading

import pytest
from support import DEADLINE, HOST, Calls, Echo, Recorder, dial, exchange, receive, serve, wait_until

import ferrule
from ferrule import codecs


def test_a_client_and_a_server_over_tcp(engine):
    listener, replies = serve(engine, codecs.Lines, Echo), Recorder()
    connecting = engine.connect("localhost", listener.port, lambda it: it.add(codecs.Lines(), replies))
    connecting.channel.write(b"early")
    with connecting.wait(DEADLINE) as channel:
        channel.write_with_promise(b"late").wait(DEADLINE)
        wait_until(lambda: len(replies.messages) == 2)
        assert channel.peer_address == listener.address == (HOST, listener.port)
        assert channel.local_address[0] == HOST and channel.loop in set(engine.loops)
        assert engine.stats().open_channels == 2
    assert channel.closed().wait(DEADLINE).name == "local"
    assert replies.messages == [b"early", b"late"]
    assert f"{HOST}:{listener.port}" in repr(listener)


def test_unix_sockets(engine, tmp_path):
    path, replies = tmp_path / "socket", Recorder()
    listener = engine.listen_unix(path, lambda pipeline: pipeline.add(Echo()))
    assert (listener.address, listener.port) == (str(path), 0)
    engine.connect_unix(path, lambda pipeline: pipeline.add(replies)).channel.write(b"x")
    wait_until(lambda: replies.messages == [b"x"])
    listener.close().wait(DEADLINE)
    with pytest.raises(FileNotFoundError):
        engine.loops[0].connect_unix(path).wait(DEADLINE)
    assert listener.close().is_done


def test_a_busy_port_and_a_refused_connect_are_os_errors(engine):
    with socket.socket() as bound:
        bound.bind((HOST, 0))
        port, recorder = bound.getsockname()[1], Recorder()
        with pytest.raises(OSError, match=f"{HOST}:{port}") as busy:
            engine.listen(HOST, port, print)
        with pytest.raises(ConnectionRefusedError, match=f"{HOST}:{port}") as refused:
            engine.connect(HOST, port, lambda pipeline: pipeline.add(recorder)).wait(DEADLINE)
    assert (busy.value.errno, refused.value.errno) == (errno.EADDRINUSE, errno.ECONNREFUSED)
    assert recorder.ctx is None


def test_a_name_without_an_address_is_a_resolve_error(engine):
    # An empty label is refused without asking any name server.
    with pytest.raises(ferrule.ResolveError, match=r"no\.\.host"):
        engine.connect("no..host", 1).wait(DEADLINE)


def test_a_connect_can_be_cancelled(raw_listener):
    with ferrule.Engine(on_caller_thread=True) as engine:
        connecting = engine.connect(*raw_listener.getsockname())
        assert connecting.cancel()
    assert isinstance(connecting.error, ferrule.CancelledError)


def test_a_failing_setup_costs_only_its_connection(engine, caplog):
    handlers = iter([None, Echo(), Echo()])
    port = serve(engine, lambda: next(handlers)).port
    with pytest.raises(ConnectionResetError), dial(port) as peer:
        peer.recv(1)
    assert exchange(port, b"fine") == b"fine"
    assert [record.exc_info[0] for record in caplog.records] == [TypeError]
    with pytest.raises(ZeroDivisionError):
        engine.connect(HOST, port, lambda pipeline: 1 / 0).wait(DEADLINE)


def test_options_are_read_back_as_the_kernel_applied_them(engine):
    asked = ferrule.ConnectionOptions(receive_buffer_size=50_000, keepalive_idle=5)
    options = ferrule.ListenerOptions(backlog=7, own_loop=True)
    listener = engine.listen(HOST, 0, lambda _: None, options=options, connection=asked)
    channel = engine.connect(HOST, listener.port, options=asked).wait(DEADLINE)
    assert (listener.options.backlog, listener.options.own_loop) == (7, True)
    for applied in (listener.connection_options, channel.options):
        assert (applied.receive_buffer_size, applied.keepalive_idle) == (100_000, 5.0)
    assert repr(asked) == "ConnectionOptions(keepalive_idle=5.0, receive_buffer_size=50000)"
    in_force = ferrule.EngineOptions(loops=len(engine.loops), stop_timeout=1, watchdog_threshold=1)
    assert engine.options == in_force


@pytest.mark.parametrize(
    ("call", "expected", "text"),
    [
        (lambda _: ferrule.Engine(loops=0), ValueError, "loops must be an integer from 1 to 1024"),
        (lambda _: ferrule.Engine(lops=1), ValueError, "no option lops"),
        (lambda _: ferrule.Engine(loops=object()), TypeError, "option loops"),
        (lambda _: ferrule.ListenerOptions(no_delay=True), ValueError, "no option no_delay"),
        (lambda _: ferrule.ConnectionOptions(low_water_mark=1 << 30), ValueError, "high_water_mark"),
        (lambda _: codecs.LengthField(width=9), ValueError, "width must be an integer from 1 to 8"),
        (lambda it: it.listen(HOST, 65536, print), ValueError, "port must be from 0 to 65535"),
        (lambda it: it.listen(HOST, 0, None), TypeError, "callable"),
        (lambda it: it.listen(HOST, 0, print, options=ferrule.ConnectionOptions()), TypeError, "Listener"),
        (lambda it: it.turn(), ValueError, "on_caller_thread"),
    ],
)
def test_a_wrong_argument_is_named(engine, call, expected, text):
    with pytest.raises(expected, match=text):
        call(engine)


def test_send_waits_for_room_and_loses_nothing(engine, raw_listener):
    channel = engine.connect(*raw_listener.getsockname()).wait(DEADLINE)
    chunk, sent = bytes(range(256)) * 256, 0
    with pytest.raises(ferrule.TimedOutError, match="no room"):
        while True:
            channel.send(chunk, timeout=0.2)
            sent += 1

    def finish():
        with channel:
            channel.send(chunk)

    producer = threading.Thread(target=finish)
    producer.start()
    with raw_listener.accept()[0] as peer:
        assert receive(peer) == chunk * (sent + 1)
    producer.join()


def test_a_worker_answers_after_the_peers_half_close(engine):
    class Offload(ferrule.Handler):
        def on_message(self, ctx, request):
            self.request, self.hold = request, ctx.channel.hold()

        def on_input_closed(self, ctx):
            threading.Thread(target=self.answer, args=[ctx]).start()

        def answer(self, ctx):
            with self.hold:
                ctx.send(self.request.upper())

    assert exchange(serve(engine, Offload).port, b"q") == b"Q"


def test_tasks_and_timers_run_on_their_loop(engine, caplog):
    loop, ran = engine.next_loop(), queue.SimpleQueue()
    loop.call_soon(divmod, 1, 0)
    loop.call_soon(lambda: ran.put(ferrule.is_loop_thread()))
    assert ran.get(timeout=DEADLINE) and not ferrule.is_loop_thread()
    assert [(it.name, it.exc_info[0]) for it in caplog.records] == [("ferrule", ZeroDivisionError)]
    distant = loop.call_later(3600, ran.put, "never")
    assert engine.stats().timers == 1 and distant.cancel()
    ticking = loop.call_every(0.001, ran.put, "tick")
    assert [ran.get(timeout=DEADLINE) for _ in range(3)] == ["tick"] * 3
    assert ticking.cancel() and repr(loop) == f"<EventLoop {loop.index}>"


def test_connections_are_dealt_across_the_loops():
    def name_loop(ctx, _):
        ctx.write(str(ctx.channel.loop.index))

    with ferrule.Engine(loops=3) as engine:
        port = serve(engine, lambda: Calls(name_loop)).port
        assert {exchange(port, b"?") for _ in range(3)} == {b"0", b"1", b"2"}
        assert "running, loops=3" in repr(engine)


def test_a_loop_on_the_callers_thread():
    threads = []

    def note(ctx, _):
        threads.append(threading.get_ident())
        ctx.write(b"here")

    with ferrule.Engine(on_caller_thread=True) as engine:
        with dial(serve(engine, lambda: Calls(note)).port) as peer:
            peer.sendall(b"x")
            while not threads:
                assert engine.turn(0)
                select.select([engine, peer], [], [], DEADLINE)
            assert (peer.recv(4), threads) == (b"here", [threading.get_ident()])
        engine.loops[0].call_later(3600, print)
        engine.turn(0)
        assert 0 <= engine.next_timeout() <= 3600
        engine.loops[0].call_soon(engine.close)
        assert engine.wait(DEADLINE) and not engine.turn()


def test_a_loop_that_another_thread_has_left_still_stops():
    with ferrule.Engine(on_caller_thread=True) as engine:
        thread = threading.Thread(target=engine.turn, args=[0])
        thread.start()
        thread.join()
    assert engine.wait(0)


def test_a_stopped_engine_closes_its_channels_and_refuses_work(engine):
    channel = engine.connect(HOST, serve(engine, Echo).port).wait(DEADLINE)
    wait_until(lambda: engine.stats().open_channels == 2)
    assert not engine.wait(0.01) and not engine.is_stopping
    engine.request_stop()
    assert engine.is_stopping and engine.wait(DEADLINE)
    assert channel.close_reason.name in ("engine_stopped", "peer_closed")
    engine.close()
    with pytest.raises(ferrule.ClosedError):
        engine.listen(HOST, 0, print)


def test_a_write_that_loses_the_race_with_a_close_is_only_a_debug_record(caplog):
    with caplog.at_level("DEBUG", "ferrule"), ferrule.Engine() as engine:
        port = serve(engine, lambda: Calls(lambda ctx, _: (ctx.close(), ctx.write(b"late")))).port
        assert exchange(port, b"x") == b""
    assert {(it.levelname, it.exc_info) for it in caplog.records} == {("DEBUG", None)}


def test_a_peers_bad_frame_is_a_warning_without_a_traceback(engine, caplog):
    assert exchange(serve(engine, codecs.Lines, codecs.Json).port, b"[" * 100_000 + b"\n") == b""
    assert [(it.levelname, it.exc_info) for it in caplog.records] == [("WARNING", None)]


def test_messages_in_one_read_are_independent_whether_kept_or_not(engine):
    lines = [bytes([65 + number % 26]) * (number * 7 % 300) for number in range(3000)]
    hashes, kept = [], []

    def sample(ctx, line):
        hashes.append(hash(line))
        if len(hashes) % 5 == 1:
            kept.append(memoryview(line))
        ctx.write(line)

    class Passes(ferrule.Handler):
        def on_write(self, ctx, line):
            ctx.write(line)

    request = b"\n".join(lines) + b"\n"
    assert exchange(serve(engine, codecs.Lines, Passes, lambda: Calls(sample)).port, request) == request
    assert (hashes, kept) == (list(map(hash, lines)), lines[::5])


@pytest.mark.parametrize("as_number", [False, True])
def test_a_listening_socket_is_adopted(engine, raw_listener, as_number):
    given = raw_listener.fileno() if as_number else raw_listener
    listener = engine.adopt_listener(given, lambda it: it.add(Echo()))
    assert listener.address == raw_listener.getsockname()
    raw_listener.close()
    assert exchange(listener.port, b"x") == b"x"


@pytest.mark.parametrize("on_loop", [False, True])
def test_a_connected_socket_is_adopted(engine, on_loop):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"early")
        target = engine.loops[0] if on_loop else engine
        channel = target.adopt(theirs, lambda it: it.add(Echo())).wait(DEADLINE)
        theirs.close()
        assert receive(ours, 5) == b"early"
    assert channel.closed().wait(DEADLINE).name == "peer_closed"


def test_what_cannot_be_adopted_is_refused(engine, raw_listener):
    with pytest.raises(ferrule.InvalidArgumentError, match="listening, not connected"):
        engine.adopt(raw_listener)
    with socket.socket() as idle, pytest.raises(ferrule.InvalidArgumentError, match="not listening"):
        engine.adopt_listener(idle, print)
    with pytest.raises(ValueError, match="negative"):
        engine.adopt(idle)
    with pytest.raises(TypeError, match="fileno"):
        engine.adopt("3")
