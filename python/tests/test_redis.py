"""Groups across nodes, against a real Redis."""

import asyncio
import queue
import re
import time
import weakref

import pytest
from redis_server import RedisServer
from support import DEADLINE, HOST, ROOT, run_python, script, wait_until
from websockets.sync.client import connect

import ferrule
from ferrule import outbox, redis, tls, websocket

TLS = ROOT / "engine/tests/data/tls"


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


def browser(engine):
    """A WebSocket client whose channel is in the group "room", and subscribed."""
    room = engine.group("room")

    class Member(ferrule.Handler):
        def on_open(self, ctx):
            room.add(ctx.channel)

    listener = engine.listen(HOST, 0, lambda pipeline: pipeline.add(websocket.Server(), Member()))
    client = connect(f"ws://{HOST}:{listener.port}", proxy=None)
    wait_until(lambda: len(room) == 1)
    room.subscribed().wait(DEADLINE)
    return client


def test_text_and_bytes_reach_a_browser_on_another_node(server, engine):
    bridge = redis.Bridge(engine, server.url, prefix="app:")
    with ferrule.Engine() as other:
        redis.Bridge(other, server.url, prefix="app:", max_message=100)
        with browser(engine) as client:
            room = other.group("room")
            room.broadcast_locally("not for the browser")
            room.broadcast("é")
            room.send(b"bytes")
            room.broadcast(outbox.latest("key", "marked"))
            with pytest.raises(ferrule.UnencodableError, match="spans nodes"):
                room.broadcast({"an": "object"})
            with pytest.raises(ferrule.FrameTooLongError, match="max_message of 100"):
                room.broadcast(bytes(101))
            assert [client.recv(DEADLINE) for _ in range(3)] == ["é", b"bytes", "marked"]
            assert server.cli("PUBLISH", "app:group:room", "foreign") == "1"
            assert client.recv(DEADLINE) == "foreign"
            assert bridge.stats() == redis.BridgeStats(True, 1, 0, 0, 4, 0, 0, 0, 0)
    assert bridge.address == (HOST, server.port)


def test_a_gap_is_told_twice_and_its_callback_ends_with_the_engine(server, caplog):
    gaps = queue.SimpleQueue()

    def on_gap(gap):
        gaps.put(gap)
        raise ValueError("only logged")

    with ferrule.Engine() as engine:
        redis.Bridge(engine, server.url, on_gap=on_gap, max_delay=0.1).ready().wait(DEADLINE)
        callback, stopped_at = weakref.ref(on_gap), time.time()
        del on_gap
        server.stop()
        began = gaps.get(timeout=DEADLINE)
        engine.group("room").broadcast("lost")
        server.start()
        ended = gaps.get(timeout=DEADLINE)
    assert began.ended is None
    assert stopped_at - DEADLINE < began.began == ended.began < stopped_at < ended.ended <= time.time()
    assert (ended.unsent, ended.unconfirmed, isinstance(ended.error, ferrule.Error)) == (1, 0, True)
    assert "only logged" in caplog.text
    # A logged traceback holds the function.
    for record in caplog.records:
        record.__dict__.clear()
    wait_until(lambda: callback() is None)


def test_tls_and_a_password_that_is_never_shown(tmp_path, engine, caplog):
    secure = ["--port", 0, "--tls-port", "PORT", "--tls-auth-clients", "no", "--requirepass", "s3cret@"]
    files = ["--tls-cert-file", TLS / "server.pem", "--tls-key-file", TLS / "server-key.pem"]
    with RedisServer(tmp_path, *secure, *files) as server, ferrule.Engine() as other:
        client = tls.Client(ca=TLS / "ca.pem")
        redis.Bridge(engine, f"rediss://:s3cret%40@{HOST}:{server.port}", tls=client).ready().wait(DEADLINE)
        wrong = redis.Bridge(other, f"rediss://:s3cret@{HOST}:{server.port}", tls=client)
        with pytest.raises(ferrule.ProtocolError, match="refused the user name or the password"):
            wrong.ready().wait(DEADLINE)
    assert repr(wrong) == f"<Bridge to Redis at {HOST}:{server.port}>"
    assert "WRONGPASS" in caplog.text
    assert "s3cret" not in caplog.text


def test_asyncio_awaits_the_bridge_and_room_in_redis(server, engine):
    async def main():
        bridge = redis.Bridge(engine, server.url)
        await bridge.ready()
        for _ in range(100):
            await engine.group("room").send_async(bytes(100_000))
            assert bridge.stats().pending_bytes < 1_200_000
        return bridge

    bridge = asyncio.run(main())
    engine.close(DEADLINE)
    assert bridge.stats().published == 100


def test_bad_arguments_start_nothing(server, engine):
    async def on_gap(gap):
        pass

    with pytest.raises(TypeError, match="async def"):
        redis.Bridge(engine, server.url, on_gap=on_gap)
    for url, options in [("localhost", {}), (server.url, {"linger": -1}), (server.url, {"max_delay": 0.01})]:
        with pytest.raises(ferrule.InvalidArgumentError):
            redis.Bridge(engine, url, **options)
    assert engine.group("room").subscribed().is_done
    redis.Bridge(engine, server.url).ready().wait(DEADLINE)


def test_a_forked_child_gets_errors_and_the_exit_sends_what_is_queued(server, engine):
    redis.Bridge(engine, server.url)
    body = f"""
        from ferrule import redis
        engine = ferrule.Engine()
        bridge, room = redis.Bridge(engine, {server.url!r}), engine.group("room")
        bridge.ready().wait(DEADLINE)
        if os.fork() == 0:
            for call in bridge.ready, bridge.stats, room.subscribed, room.writable, lambda: room.send("x"):
                try:
                    call()
                except ferrule.ForkedError:
                    print("forked")
            sys.exit()
        os.wait()
        room.broadcast("last")
    """
    with browser(engine) as client:
        assert run_python(*script(body)).stdout == "forked\n" * 5
        assert client.recv(DEADLINE) == "last"


def test_the_manual_runs(server, monkeypatch):
    monkeypatch.setenv("REDIS_URL", server.url)
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/redis.md").read_text(), re.DOTALL)
    exec(snippet, {})
    assert "cmdstat_publish:calls=1," in server.cli("INFO", "commandstats")
