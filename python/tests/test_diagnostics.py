"""Log records, the trace handler, the watchdog and the leak report at shutdown."""

import ctypes
import re
import signal
import sys
import threading
import urllib.request

import pytest
from aio_support import on_both_loops
from support import (
    DEADLINE,
    HOST,
    ROOT,
    Calls,
    Echo,
    channel_with,
    dial,
    exchange,
    receive,
    run_python,
    script,
    serve,
    wait_until,
)

import ferrule
from ferrule import aio, codecs

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()


def stalls(engine):
    return engine.snapshot().value("ferrule_loop_stalls_total")


def test_a_record_has_fields_and_a_peer_cannot_forge_a_line_through_a_traceback(engine, caplog):
    channels = []

    def fail(ctx, message):
        channels.append(ctx.channel.id)
        try:
            raise KeyError from ValueError(message.decode())
        except KeyError:
            error = RuntimeError(message.decode())
            error.__notes__ = [message.decode()]
            raise error  # noqa: B904

    exchange(serve(engine, lambda: Calls(fail)).port, "x\nERROR forged\r\x1b[2J\u2028".encode())
    [record] = caplog.records
    assert (record.ferrule_loop, record.ferrule_channel) == (0, channels[0])
    assert record.getMessage().startswith(f"loop 0: channel {channels[0]} (")
    assert all(line.startswith("  ") and line.isprintable() for line in caplog.text.split("\n")[1:-1])
    assert r"ValueError: x\nERROR forged\r\x1b[2J\u2028" in caplog.text and "raise KeyError" in caplog.text


def test_a_flood_of_one_exception_is_counted_and_hides_no_other(caplog):
    with ferrule.Engine(loops=1) as engine:
        for _ in range(1000):
            engine.next_loop().call_soon(lambda: 1 / 0)
        engine.next_loop().call_soon(lambda: {}["rare"])
    raised = [record.exc_info[0] for record in caplog.records if record.exc_info]
    suppressed = sum(map(int, re.findall(r"lines suppressed: (\d+)", caplog.text)))
    assert suppressed > 0 and raised.count(ZeroDivisionError) + suppressed == 1000 and KeyError in raised


def test_a_trace_shows_payloads_only_on_request(caplog):
    test = channel_with(ferrule.Trace(), codecs.Lines(), codecs.Json(), ferrule.Trace(), Echo())
    test.receive(b'{"token": "secret"}\n')
    assert b"secret" in test.take_sent() and "secret" not in caplog.text
    assert "trace: message 20 bytes" in caplog.text and ": write dict" in caplog.text

    channel_with(ferrule.Trace(payloads=True, max_payload=4), Echo()).receive(b"a\nbcdef")
    assert r'trace: message 7 bytes "a\nbc"...' in caplog.text
    with pytest.raises(ferrule.InvalidArgumentError, match="max_payload"):
        ferrule.Trace(max_payload=0)


def test_the_watchdog_shows_the_stack_of_a_stuck_handler(caplog):
    release = threading.Event()

    def query_database(ctx, message):
        release.wait(DEADLINE)

    with ferrule.Engine(watchdog_threshold=0.1) as engine:
        with dial(serve(engine, lambda: Calls(query_database)).port) as peer:
            peer.sendall(b"x")
            wait_until(lambda: "so far, in handler Calls" in caplog.text)
            release.set()
        wait_until(lambda: "last seen in handler Calls" in caplog.text)
    frame = rf"query_database at {re.escape(__file__)}:\d+ `release.wait\(DEADLINE\)`, called from on_message"
    assert bool(re.search(frame, caplog.text)) == HAS_GIL


def test_a_handler_that_holds_the_gil_is_counted_and_reported(caplog):
    def hog(ctx, message):
        ctypes.PyDLL(None).usleep(1_000_000)
        ctx.write(message)

    with ferrule.Engine(watchdog_threshold=0.1) as engine:
        assert exchange(serve(engine, lambda: Calls(hog)).port, b"x") == b"x"
        assert stalls(engine) >= 1
    assert "so far, in handler Calls" in caplog.text and "has moved on" in caplog.text


@on_both_loops
async def test_a_hosted_engine_has_a_watchdog_only_if_it_asks(caplog):
    async with aio.host() as engine:
        assert engine.options.watchdog_threshold == 0
    async with aio.host(watchdog_threshold=0.1) as engine:
        engine.next_loop().call_soon(wait_until, lambda: "the loop is blocked" in caplog.text)
    assert ("wait_until at" in caplog.text) == HAS_GIL


def test_an_exit_does_not_wait_for_a_stuck_handler_or_its_report():
    program = """
        engine = ferrule.Engine(watchdog_threshold=0.05, stop_timeout=0)
        engine.next_loop().call_soon(lambda: [time.sleep(0.001) for _ in iter(int, 1)])
        wait_until(lambda: engine.snapshot().value("ferrule_loop_stalls_total"))
        sys.exit(3)
    """
    result = run_python(*script(program))
    assert result.returncode == 3 and "the loop is blocked" in result.stderr


LEAKING = """
    import gc
    ferrule.set_leak_tracking("every")
    gc.set_threshold(1_000_000)
    hoard = []

    def keep(ctx, message):
        garbage = [ferrule.Buffer(message)]
        garbage.append(garbage)
        hoard.extend(ferrule.Buffer(message) for _ in range({leaked}))

    with ferrule.Engine() as engine:
        greeting = ferrule.Buffer(b"the main program's own")
        exchange(serve(engine, lambda: Calls(keep)).port, b"x")
    {ending}
    print("exiting", file=sys.stderr)
"""


@pytest.mark.parametrize(("ending", "line"), [("del engine", 0), ("", 1)])
def test_leaks_are_logged_once_when_the_last_engine_goes_or_at_exit(ending, line):
    assert run_python(*script(LEAKING.format(leaked=0, ending=ending))).stderr == "exiting\n"
    lines = run_python(*script(LEAKING.format(leaked=2, ending=ending))).stderr.splitlines()
    assert len(lines) == 3 and "unreleased buffers: 2" in lines[line] and "keep at" in lines[line + 1]


def test_the_example(spawn):
    server = spawn(ROOT / "examples/python/monitored.py", 0)
    port = int(re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])
    admin = int(re.fullmatch(r"admin on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])
    assert exchange(port, b"one\r\ntwo\n") == b"one\ntwo\n"
    with dial(port) as peer:
        peer.sendall(b"block\n")
        report = server.stderr.readline()
        assert re.match(r"loop \d+: channel \d+ .*: watchdog: the loop is blocked .* in handler Echo", report)
        assert ("`time.sleep(3)`" in report) == HAS_GIL
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{HOST}:{admin}/metrics", timeout=DEADLINE) as response:
            assert re.search(rb'ferrule_loop_stalls_total\{loop="\d+"\} 1\n', response.read())
        assert receive(peer, 6) == b"block\n"
    assert "has moved on" in server.stderr.readline()
    server.send_signal(signal.SIGTERM)
    assert server.wait(DEADLINE) == 0


def test_the_manuals_snippets():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/logs.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert result.returncode == 0 and 'decoded: message 5 bytes "hello"' in result.stderr, result.stderr
