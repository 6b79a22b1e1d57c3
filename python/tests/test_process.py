"""Exit, signals, logging and fork, each in a process of its own."""

import signal
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import DEADLINE, dial, receive, run_python, script

UNDER_TRAFFIC = """
engine, rounds = ferrule.Engine(loops=2), []

def bounce(ctx, data):
    rounds.append(None)
    ctx.write(data)

port = serve(engine, Echo).port
for _ in range(4):
    engine.connect(HOST, port, lambda pipeline: pipeline.add(Calls(bounce))).channel.write(b"ball")
wait_until(lambda: len(rounds) > 50)
"""


def test_a_script_that_ends_under_traffic_keeps_its_exit_code():
    endings = [("", 0), ("sys.exit(3)", 3), ("raise KeyError('mine')", 1)]

    def run(number):
        ending, code = endings[number % 3]
        result = run_python(*script(UNDER_TRAFFIC + ending))
        assert result.returncode == code, result.stderr
        assert result.stderr.endswith("KeyError: 'mine'\n") if code == 1 else result.stderr == ""

    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(run, range(200)))) == 200


@pytest.mark.parametrize(
    "engine", ["engine = ferrule.Engine()", "engine = ferrule.Engine(on_caller_thread=True)"]
)
def test_a_script_that_writes_and_exits_delivers_every_byte(spawn, raw_listener, engine):
    body = f"""
        {engine}
        connecting = engine.connect(*{raw_listener.getsockname()})
        while not connecting.is_done:
            engine.wait(0.001)
        connecting.channel.write(bytes(8 << 20))
    """
    process = spawn(*script(body))
    with raw_listener.accept()[0] as peer:
        assert len(receive(peer)) == 8 << 20
    assert process.wait(DEADLINE) == 0


def test_exit_does_not_wait_long_for_a_peer_that_never_reads(raw_listener):
    body = f"""
        engine = ferrule.Engine(stop_timeout=3600)
        engine.connect(*{raw_listener.getsockname()}).wait().write(bytes(64 << 20))
    """
    result = run_python(*script(body))
    assert result.returncode == 0 and "unsent" in result.stderr


@pytest.mark.parametrize("work", ["pass", "time.sleep(0.001)"])
def test_a_callback_that_never_returns_does_not_spoil_the_exit(work):
    body = f"""
        class SlowToFree:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        def stuck(started):
            started.set()
            while True:
                {work}

        engine, started, sys.slow = ferrule.Engine(), threading.Event(), SlowToFree()
        engine.loops[0].call_soon(stuck, started)
        started.wait()
        sys.exit(3)
    """
    result = run_python(*script(body))
    assert result.returncode == 3 and "still inside a callback" in result.stderr


def test_daemon_threads_may_be_waiting_at_exit():
    body = """
        engine, (promise, completer) = ferrule.Engine(), ferrule.Promise.pair()
        for wait in (engine.wait, promise.wait):
            threading.Thread(target=wait, daemon=True).start()
    """
    result = run_python(*script(body))
    assert (result.returncode, result.stderr) == (0, "")


BUSY_DAEMONS = {
    "value": "engine.stats()",
    "exception": "test.channel.raise_error(Slow())",
    "class": "channel_with(type('New', (Echo,), {})())",
    "destructor": "ferrule.Promise.pair()[1].complete(Slow())",
    "size": "ferrule.Buffer(capacity=Slow())",
    "path": "engine.connect_unix(Slow())",
}
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    # That interpreter can hang by itself at exit: it hands its lock for classes to a stopped daemon thread.
    del BUSY_DAEMONS["class"]


@pytest.mark.parametrize("call", BUSY_DAEMONS)
def test_daemon_threads_may_be_in_python_code_that_ferrule_called_at_exit(call):
    body = f"""
        class SlowToFree:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        class Slow(Exception):
            def never_return(self):
                while True:
                    started.set()

            __str__ = __del__ = __index__ = __fspath__ = never_return

        def work():
            while True:
                {BUSY_DAEMONS[call]}
                started.set()

        engine, test, started = ferrule.Engine(), channel_with(), threading.Event()
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        sys.slow = SlowToFree()
        sys.exit(3)
    """
    result = run_python(*script(body))
    assert result.returncode == 3, result.stderr


def test_a_long_chain_of_promises_can_be_freed():
    body = """
        import weakref

        chain = Echo()
        end = weakref.ref(chain)
        for _ in range(200_000):
            promise, completer = ferrule.Promise.pair()
            completer.complete(chain)
            chain = promise
        del chain, promise, completer
        print(end())
    """
    assert run_python(*script(body)).stdout == "None\n"


def test_a_long_chain_of_promises_that_complete_each_other_ends_without_a_crash():
    body = """
        last, first = ferrule.Promise.pair()
        for _ in range(50_000):
            promise, completer = ferrule.Promise.pair()
            last.on_done(completer.complete)
            last = promise
        del completer
        sys.setrecursionlimit(100_000)
        first.complete(None)
        print(type(last.error).__name__)
    """
    result = run_python(*script(body))
    assert result.stdout == "CancelledError\n" and "RecursionError" in result.stderr


def test_a_thread_locals_destructor_may_run_callbacks_as_its_loop_ends():
    body = """
        class Last:
            def __del__(self):
                test = channel_with(Calls(lambda ctx, data: ctx.write(bytearray(data))))
                test.receive(b"x")
                print(test.take_sent())

        local = threading.local()
        with ferrule.Engine() as engine:
            engine.loops[0].call_soon(lambda: setattr(local, "last", Last()))
    """
    result = run_python(*script(body))
    assert (result.returncode, result.stdout, result.stderr) == (0, "b'x'\n", "")


def test_what_a_callback_starts_has_the_signal_mask_of_the_engines_maker():
    body = """
        import queue, subprocess

        def start():
            found.put(signal.pthread_sigmask(signal.SIG_BLOCK, []))
            found.put(subprocess.Popen(["sleep", "10"]))

        found = queue.SimpleQueue()
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])
        with ferrule.Engine() as engine:
            engine.loops[0].call_soon(start)
            mask, child = found.get(), found.get()
            child.terminate()
            print(mask == {signal.SIGUSR1}, child.wait() == -signal.SIGTERM)
            os.kill(os.getpid(), signal.SIGUSR1)
            print(signal.sigwait([signal.SIGUSR1]) == signal.SIGUSR1)
    """
    assert run_python(*script(body)).stdout == "True True\nTrue\n"


def test_a_signal_that_lands_on_a_loop_reaches_its_handler_and_spares_the_loop():
    body = """
        with ferrule.Engine(loops=1) as engine:
            port, (promise, completer) = serve(engine, Echo).port, ferrule.Promise.pair()
            signal.signal(signal.SIGTERM, lambda *_: completer.complete("handled"))
            engine.loops[0].call_later(0.05, signal.raise_signal, signal.SIGTERM)
            print(promise.wait(), exchange(port, b"x"))
    """
    assert run_python(*script(body)).stdout == "handled b'x'\n"


def interrupt(process):
    """Sends Ctrl-C once the script is ready. Returns its next line, and how long that took."""
    assert process.stdout.readline() == "ready\n"
    started = time.monotonic()
    process.send_signal(signal.SIGINT)
    return process.stdout.readline(), time.monotonic() - started


WAITS = {
    "promise": "promise.wait()",
    "send": "while True: channel.send(bytes(1 << 20))",
    "close": "channel.write(bytes(64 << 20)); engine.close(3600)",
    "turn": "while driven.turn(): pass",
    "callback": "driven.loops[0].call_soon(time.sleep, 3600); driven.turn()",
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_every_wait(spawn, raw_listener, wait):
    body = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine, driven = ferrule.Engine(stop_timeout=0), ferrule.Engine(on_caller_thread=True)
        promise, completer = ferrule.Promise.pair()
        channel = engine.connect(*{raw_listener.getsockname()}).wait()
        try:
            threading.Timer(0.1, lambda: print("ready", flush=True)).start()
            {WAITS[wait]}
        except KeyboardInterrupt:
            print("interrupted", flush=True)
    """

    def is_prompt():
        line, took = interrupt(spawn(*script(body)))
        assert line == "interrupted\n"
        return took < 0.2

    # A busy machine can make one attempt slow, but only a slow wait makes them all so.
    assert any(is_prompt() for _ in range(10))


@pytest.mark.parametrize("on_caller_thread", [False, True])
def test_ctrl_c_in_engine_wait_drains_and_returns(spawn, on_caller_thread):
    body = f"""
        class Farewell(ferrule.Handler):
            def on_open(self, ctx):
                threading.Timer(0.1, lambda: print("ready", flush=True)).start()

            def on_closing(self, ctx):
                ctx.write(b"bye")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine = ferrule.Engine(on_caller_thread={on_caller_thread})
        print(serve(engine, Farewell).port, flush=True)
        print(engine.wait(), flush=True)
    """
    process = spawn(*script(body))
    with dial(int(process.stdout.readline())) as peer:
        assert interrupt(process)[0] == "True\n"
        assert receive(peer) == b"bye"
    assert process.wait(DEADLINE) == 0


def test_tracebacks_are_visible_without_logging_set_up():
    body = """
        def failing(name, ctx):
            if name in (culprit, "on_error"):
                raise RuntimeError(f"raised in {name}")

        with ferrule.Engine() as engine:
            healthy = dial(serve(engine, Echo).port)
            for culprit in ("on_open", "on_message", "on_closed"):
                exchange(serve(engine, lambda: tracer(failing)).port, b"x")
                wait_until(lambda: engine.stats().open_channels == 1)
            healthy.sendall(b"still here")
            print(receive(healthy, 10))
    """
    result = run_python(*script(body))
    assert result.stdout == "b'still here'\n"
    assert result.stderr.count("Traceback (most recent call last)") >= 3
    assert "RuntimeError: raised in on_error" in result.stderr
    assert "RuntimeError: raised in on_closed" in result.stderr


def test_a_forked_child_gets_clear_errors_and_harms_nothing():
    body = """
        with ferrule.Engine() as engine:
            listener, replies, test = serve(engine, Echo), Recorder(), channel_with()
            channel = engine.connect(HOST, listener.port, lambda it: it.add(replies)).wait()
            buffer, closed = ferrule.Buffer(b"x"), channel.closed()
            if os.fork() == 0:
                for call in (
                    engine.wait, engine.close, listener.close, channel.close, closed.wait, buffer.read,
                    test.run, lambda: serve(engine), lambda: replies.ctx.write(b"child"),
                ):
                    try:
                        sys.exit(f"{call} returned {call()}")
                    except ferrule.ForkedError:
                        pass
                with ferrule.Engine() as fresh:
                    sys.exit(exchange(serve(fresh, Echo).port, b"new") != b"new")
            print(os.wait()[1], exchange(listener.port, b"old"))
            channel.write(b"parent")
            wait_until(lambda: replies.messages == [b"parent"])
    """
    result = run_python(*script(body))
    assert (result.returncode, result.stdout) == (0, "0 b'old'\n"), result.stderr


def test_a_child_forked_in_a_callback_cannot_write_to_the_parents_peer():
    body = """
        def fork(ctx, _):
            if os.fork() == 0:
                try:
                    ctx.write(bytes(1 << 20))
                except ferrule.ForkedError:
                    os._exit(0)
                os._exit(1)
            ctx.write(b"status %d" % os.wait()[1])

        with ferrule.Engine() as engine:
            print(exchange(serve(engine, lambda: Calls(fork)).port, b"x"))
    """
    assert run_python(*script(body)).stdout == "b'status 0'\n"


@pytest.mark.parametrize("on_caller_thread", [False, True])
@pytest.mark.parametrize("ending", ["return", "raise KeyError", "sys.exit()"])
def test_a_child_that_leaves_the_callback_leaves_the_parents_loop_alone(spawn, on_caller_thread, ending):
    body = f"""
        def fork(ctx, line):
            os.write(1, line)
            ctx.write(line)
            if line == b"b":
                if os.fork() == 0:
                    {ending}
                ctx.write(b"status %d" % os.wait()[1])
            if line == b"d":
                engine.request_stop()

        with ferrule.Engine(on_caller_thread={on_caller_thread}) as engine:
            print(serve(engine, ferrule.codecs.Lines, lambda: Calls(fork)).port, flush=True)
            try:
                engine.wait()
            except ferrule.ForkedError:
                pass
    """
    process = spawn(*script(body))
    with dial(int(process.stdout.readline())) as peer:
        peer.sendall(b"a\nb\nc\n")
        assert receive(peer, 15) == b"a\nb\nstatus 0\nc\n"
        peer.sendall(b"d\n")
        assert receive(peer) == b"d\n"
    assert (process.stdout.read(), process.wait(DEADLINE)) == ("abcd", 0)


def test_a_peer_sees_the_end_though_a_child_holds_a_copy_of_the_socket():
    body = """
        with ferrule.Engine() as engine:
            recorder, (wait, release) = Recorder(), os.pipe()
            peer = dial(serve(engine, lambda: recorder).port)
            wait_until(lambda: recorder.ctx)
            if os.fork() == 0:
                os.close(release)
                os._exit(len(os.read(wait, 1)))
            recorder.ctx.close()
            print(receive(peer))
            os.close(release)
            print(os.wait()[1])
    """
    assert run_python(*script(body)).stdout == "b''\n0\n"


def test_a_listener_can_be_inherited_as_from_systemd(raw_listener):
    body = """
        with ferrule.Engine() as engine:
            engine.adopt_listener(3, lambda it: it.add(Echo()))
            os.close(3)
            sys.stdin.read()
    """
    command = ["sh", "-c", 'exec "$@" 3>&1 >/dev/null', "sh", sys.executable, *script(body)]
    with dial(raw_listener.getsockname()[1]) as early:
        early.sendall(b"waiting")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=raw_listener) as process:
            assert receive(early, 7) == b"waiting"
    assert process.returncode == 0


def test_forked_workers_share_a_listener_and_stop_one_by_one():
    body = """
        def start_worker(name):
            ours, theirs = socket.socketpair()
            if os.fork() == 0:
                ours.close()
                with ferrule.Engine() as engine:
                    engine.adopt_listener(shared, lambda it: it.channel.write(name))
                    theirs.recv(1)
                os._exit(0)
            return ours

        def stop(worker):
            worker.shutdown(socket.SHUT_WR)
            return os.wait()[1]

        shared = socket.create_server((HOST, 0))
        port, first = shared.getsockname()[1], start_worker(b"first")
        print(exchange(port, b""))
        second = start_worker(b"second")
        shared.close()
        wait_until(lambda: exchange(port, b"") == b"second")
        print(stop(first), {exchange(port, b"") for _ in range(20)}, stop(second))
    """
    result = run_python(*script(body))
    assert result.stdout == "b'first'\n0 {b'second'} 0\n", result.stderr
