import asyncio
import logging
import queue
import re
import weakref

import pytest
from aio_support import on_both_loops, until
from support import DEADLINE, HOST, ROOT, Echo, receive, run_python, script, serve, wait_until

import ferrule
from ferrule import aio, codecs
from ferrule.clients import LinkState, Requests

QUICK = {"min_delay": 0.001, "jitter_percent": 0}


def setup(pipeline):
    pipeline.add(codecs.Lines(), Requests(id_length=1))


def test_a_blocking_login_runs_for_each_connection(engine, raw_listener):
    def log_in(channel):
        if (reply := channel.request(b"login").wait()) != b"login ok":
            raise PermissionError(reply)

    def answer_login(reply):
        peer, _ = raw_listener.accept()
        assert peer.recv(6) == b"login\n"
        with pytest.raises(ferrule.NotSentError, match="logging_in"):
            link.write(b"early")
        assert isinstance(link.request(b"early").error, ferrule.NotSentError)
        peer.sendall(reply)
        return peer

    events, port = [], raw_listener.getsockname()[1]
    with engine.link(
        HOST, port, setup, login=log_in, on_state=lambda *it: events.append(it), **QUICK
    ) as link:
        with answer_login(b"login refused\n") as peer:
            assert receive(peer) == b""
        peer = answer_login(b"login ok\n")
        assert link.ready().wait(DEADLINE) == link.channel and link.state == LinkState("ready")
        assert repr(link) == f"<Link to {HOST}:{port}, ready>"
        link.write(b"bye")
    with peer:
        assert receive(peer) == b"bye\n"
    link.closed().wait(DEADLINE)
    links, states = zip(*events, strict=True)
    names = "connecting logging_in down connecting logging_in ready closed"
    assert " ".join(it.name for it in states) == names and set(links) == {link}
    assert (type(states[2].reason.error), states[2].delay) == (PermissionError, 0.001)


def test_the_backoff_grows_while_the_peer_drops_each_connection(engine, raw_listener):
    states = queue.Queue()
    with engine.link(*raw_listener.getsockname(), on_state=lambda _, it: states.put(it), **QUICK):
        for delay in (0.001, 0.002, 0.004, 0.008):
            raw_listener.accept()[0].close()
            assert [states.get(timeout=DEADLINE).delay for _ in range(3)] == [None, None, delay]


def test_a_login_may_return_its_request(engine, tmp_path):
    engine.listen_unix(tmp_path / "socket", lambda it: it.add(Echo()))
    requests = []

    def log_in(channel):
        requests.append(channel.request(b"login"))
        return requests[0]

    connection = ferrule.ConnectionOptions(hard_limit=2 << 20)
    with engine.link_unix(tmp_path / "socket", setup, login=log_in, connection=connection) as link:
        assert link.ready().wait(DEADLINE).options.hard_limit == 2 << 20
        assert (requests[0].result(), link.request(b"hi").wait()) == (b"login", b"hi")


def test_failures_that_nobody_hears_are_logged(engine, tmp_path, caplog):
    with engine.link_unix(tmp_path / "none"), engine.link_unix(tmp_path / "none", on_state=lambda *_: 1 / 0):
        wait_until(lambda: {it.levelno for it in caplog.records} == {logging.WARNING, logging.ERROR})
    assert "is down for" in caplog.text and "ZeroDivisionError" in caplog.text


def test_wrong_arguments_are_refused(engine):
    async def coroutine(*_):
        pass

    for wrong in ({"login": 3}, {"login": coroutine}, {"on_state": coroutine}):
        with pytest.raises(TypeError):
            engine.link(HOST, serve(engine).port, **wrong)
    with pytest.raises(ferrule.InvalidArgumentError, match="min_delay"):
        engine.link(HOST, serve(engine).port, delay=1)


@pytest.mark.parametrize("stops", [False, True])
def test_an_ended_link_lets_go_of_its_owner(engine, tmp_path, no_collector, stops):
    class Owner:
        def __init__(self):
            options = {"min_delay": 3600, "max_delay": 3600}
            self.link = engine.link_unix(
                tmp_path / "none", self.ignore, login=self.ignore, on_state=self.ignore, **options
            )

        def ignore(self, *_):
            pass

    owner = weakref.ref(Owner())
    link = owner().link
    wait_until(lambda: link.state.name == "down")
    engine.close() if stops else link.close()
    link.closed().wait(DEADLINE)
    assert owner() is None and engine.stats().timers == 0


def test_a_script_ends_while_its_links_try_again():
    body = """
    engine = ferrule.Engine()
    port = engine.listen(HOST, 0, lambda it: it.channel.close()).port
    states = []
    for _ in range(5):
        callbacks = {"login": lambda _: 0, "on_state": lambda *it: states.append(it)}
        engine.link(HOST, port, max_delay=0.001, min_delay=0.001, **callbacks)
    wait_until(lambda: len(states) > 50)
    sys.exit(3)
    """
    result = run_python(*script(body))
    assert (result.returncode, result.stderr) == (3, "")


@on_both_loops
async def test_a_coroutine_logs_in_and_is_cancelled_at_the_deadline(engine):
    port = serve(engine, Echo).port

    async def check(on):
        notes = []

        async def log_in(channel):
            if notes:
                return notes.append(await channel.request(b"login"))
            try:
                await asyncio.sleep(3600)
            finally:
                notes.append("cancelled")

        def note_down(_, state):
            if state.reason:
                reasons.append(state.reason.name)

        reasons = []
        with on.link(
            HOST, port, setup, login=log_in, on_state=note_down, login_timeout=0.2, min_delay=0.02
        ) as link:
            await link.ready()
            assert (notes[0], notes[-1], set(reasons)) == ("cancelled", b"login", {"login_timeout"})
            assert await link.request(b"hi") == b"hi"
        await link.closed()

    await check(engine)
    async with aio.host() as hosted:
        await check(hosted)


@on_both_loops
async def test_a_lambda_may_return_the_coroutine_and_leaving_the_host_ends_the_link(engine):
    async def log_in(channel, secret):
        raise PermissionError(secret)

    states = []
    async with aio.host() as hosted:
        port, options = serve(engine, Echo).port, {"min_delay": 3600, "max_delay": 3600}
        link = hosted.link(
            HOST, port, login=lambda it: log_in(it, "x"), on_state=lambda _, it: states.append(it), **options
        )
        with pytest.raises(ferrule.WouldDeadlockError):
            link.ready().wait()
        await until(lambda: link.state.name == "down")
    assert isinstance(states[2].reason.error, PermissionError) and states[3:] == [LinkState("closed")]
    with pytest.raises(ferrule.ClosedError):
        await link.ready()


@on_both_loops
async def test_a_login_that_returns_false_has_failed(engine):
    port = serve(engine, Echo).port

    async def check(login):
        states = []
        with engine.link(HOST, port, login=login, on_state=lambda _, it: states.append(it), **QUICK) as link:
            await link.ready()
        assert [it.name for it in states[2:5]] == ["down", "connecting", "logging_in"]
        assert isinstance(states[2].reason.error, PermissionError)

    answers = iter([False, True] * 2)

    async def log_in(_):
        return next(answers)

    await check(log_in)
    await check(lambda _: next(answers))


def test_the_payment_example_pays_each_order_once():
    result = run_python(ROOT / "examples/python/payment_link.py")
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0, "")
    assert [line for line in lines if not line.startswith("link")] == [
        "bank: charged 1200 for order-1",
        "order-1: receipt 1",
        "bank: charged 450 for order-2",
        "order-2: outcome unknown, asking again",
        "order-2: receipt 2",
        "bank: charged 99 for order-3",
        "order-3: receipt 3",
    ]
    assert lines.count("link: ready") == 2


def test_the_snippets_run_one_after_another():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert (len(snippets), result.returncode, result.stderr) == (3, 0, "")
