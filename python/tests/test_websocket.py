"""WebSocket against the `websockets` package, in both roles."""

import asyncio
import contextlib
import gc
import http.client
import logging
import os
import queue
import re
import signal
import ssl
import threading
import weakref

import pytest
import websockets.asyncio.client
import websockets.asyncio.server
import websockets.sync.client
import websockets.sync.server
from aio_support import on_both_loops
from support import DEADLINE, HOST, ROOT, Calls, Echo, wait_until
from websockets.exceptions import ConnectionClosed, InvalidStatus

import ferrule
from ferrule import aio, codecs, tls, websocket
from ferrule import http as ferrule_http

CERTIFICATES = ROOT / "engine/tests/data/tls"
MESSAGES = ["", b"", "héllo 😀", b"\0\xff", "x" * 126, os.urandom(70_000), "€" * 400_000]


def serve(engine, *handlers):
    """The URL of a port with these handlers, of which a class stands for a new object each time."""

    def setup(pipeline):
        pipeline.add(*(it() if isinstance(it, type) else it for it in handlers))

    return f"ws://{HOST}:{engine.listen(HOST, 0, setup).port}"


def dial(url, **options):
    return websockets.sync.client.connect(url, proxy=None, max_size=None, open_timeout=DEADLINE, **options)


def refusal(url, **options):
    with pytest.raises(InvalidStatus) as refused, dial(url, **options):
        pass
    return refused.value.response.status_code


def close_of(peer):
    with pytest.raises(ConnectionClosed) as closed:
        peer.recv(DEADLINE)
    return closed.value.rcvd.code, closed.value.rcvd.reason


@contextlib.contextmanager
def their_server(handler, **options):
    with websockets.sync.server.serve(handler, HOST, 0, max_size=None, **options) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.shutdown()
            thread.join()


def their_echo(peer):
    with contextlib.suppress(ConnectionClosed):
        for message in peer:
            peer.send(message)


@pytest.mark.parametrize("options", [{}, {"compression": False}, {"context_takeover": True}], ids=str)
def test_their_client_gets_each_message_back(engine, options):
    with dial(serve(engine, websocket.Server(**options), Echo)) as peer:
        assert bool(peer.protocol.extensions) == options.get("compression", True)
        for message in MESSAGES * 2:
            peer.send(message)
            assert peer.recv(DEADLINE) == message
        peer.send(["in ", "three ", "parts"])
        assert peer.recv(DEADLINE) == "in three parts"
        assert peer.ping().wait(DEADLINE)


@pytest.mark.parametrize("options", [{}, {"compression": False}, {"context_takeover": True}], ids=str)
def test_our_client_gets_each_message_back(options):
    with their_server(their_echo) as port, websocket.connect(f"ws://{HOST}:{port}", **options) as client:
        for message in MESSAGES * 2:
            client.send(message)
            assert client.receive(DEADLINE) == message
    assert websocket.peer_close(client.channel) == websocket.Close(1000)


def test_our_client_sends_its_headers_and_reads_the_close():
    def greet(peer):
        peer.send(f"{peer.request.path} {peer.request.headers['Authorization']}")
        peer.close(4000, "enough")

    with their_server(greet, subprotocols=["b"]) as port:
        url, headers = f"ws://{HOST}:{port}/a b?c=d", {"Authorization": "Bearer t"}
        with websocket.connect(url, headers=headers, subprotocols=["a", "b"]) as client:
            assert list(client) == ["/a%20b?c=d Bearer t"]
        assert websocket.subprotocol(client.channel) == "b"
        assert websocket.peer_close(client.channel) == websocket.Close(4000, "enough")
        with pytest.raises(ferrule.ProtocolError, match="status 400"):
            websocket.connect(url, headers=headers, subprotocols=["other"])


def test_closes_carry_their_codes_both_ways(engine):
    closes = queue.SimpleQueue()

    class Closing(ferrule.Handler):
        def on_message(self, ctx, message):
            websocket.close(ctx.channel, 1008, "nö")

        def on_closed(self, ctx, reason):
            closes.put((reason.name, websocket.peer_close(ctx.channel)))

    url = serve(engine, websocket.Server(max_message=5), Closing)
    with dial(url) as peer:
        peer.close(4001, "bye")
    assert closes.get(timeout=DEADLINE) == ("peer_closed", websocket.Close(4001, "bye"))
    with dial(url) as peer:
        peer.send("hi")
        assert close_of(peer) == (1008, "nö")
    assert closes.get(timeout=DEADLINE) == ("user", websocket.Close(1008, "nö"))
    with dial(url) as peer:
        peer.send("too long")
        assert close_of(peer)[0] == 1009
    with dial(url) as peer:
        engine.request_stop()
        assert close_of(peer) == (1001, "")


def test_their_client_answers_our_pings(engine):
    with dial(serve(engine, websocket.Server(ping_interval=0.01, ping_timeout=None), Echo)) as peer:
        pings, answer = [], peer.protocol.send_frame
        peer.protocol.send_frame = lambda frame: (pings.append(frame.opcode.name), answer(frame))
        wait_until(lambda: pings.count("PONG") >= 3)


def test_a_hook_sees_the_request_and_no_token_reaches_the_log(engine, caplog):
    def authenticate(handshake):
        request = handshake.request
        match request.query.get("token") or request.cookies.get("token"):
            case "secret-now":
                handshake.accept("alice")
            case "secret-later":
                threading.Thread(target=handshake.accept, args=["bob"]).start()
            case "secret-raises":
                raise LookupError("no database")
            case "secret-forgotten":
                return "carol"
            case _:
                handshake.refuse(401)

    class Greeter(ferrule.Handler):
        def on_open(self, ctx):
            ctx.write(ctx.channel.identity)

    caplog.set_level(logging.DEBUG, "ferrule")
    url = serve(engine, websocket.Server(authenticate=authenticate), Greeter)
    with dial(f"{url}/?token=secret-now") as peer:
        assert peer.recv(DEADLINE) == "alice"
    with dial(url, additional_headers={"Cookie": "token=secret-later"}) as peer:
        assert peer.recv(DEADLINE) == "bob"
    assert [refusal(f"{url}/?token=secret-{it}") for it in ("wrong", "raises", "forgotten")] == [
        401,
        500,
        500,
    ]
    assert refusal(f"{url}/?token=secret-now", origin="https://evil.example") == 403
    assert "no database" in caplog.text and "secret" not in caplog.text


def test_an_async_hook_needs_a_hosted_engine(engine, caplog):
    async def authenticate(handshake):
        handshake.accept()

    assert refusal(serve(engine, websocket.Server(authenticate=authenticate))) == 500
    assert "ferrule.aio.host" in caplog.text


@on_both_loops
async def test_async_hooks_and_handlers(caplog):
    async def authenticate(handshake):
        await asyncio.sleep(0)
        handshake.accept({"/alice": "alice"}[handshake.request.path])

    class Slow(ferrule.Handler):
        async def on_message(self, ctx, message):
            await asyncio.sleep(0)
            await ctx.send_async(f"{ctx.channel.identity}: {message}")

    async with aio.host() as engine:
        url = serve(engine, websocket.Server(authenticate=authenticate), Slow)
        async with websockets.asyncio.client.connect(f"{url}/alice", proxy=None) as peer:
            for number in range(100):
                await peer.send(str(number))
            assert [await peer.recv() for _ in range(100)] == [f"alice: {it}" for it in range(100)]
        with pytest.raises(ferrule.ProtocolError, match="status 500"):
            await websocket.connect_async(f"{url}/mallory")
    assert "KeyError" in caplog.text


@on_both_loops
async def test_the_asyncio_client_with_a_codec():
    async def count(peer):
        await peer.send(f'{{"got": {await peer.recv()}}}')

    async with websockets.asyncio.server.serve(count, HOST, 0) as server:
        url = f"ws://{HOST}:{server.sockets[0].getsockname()[1]}"
        async with websocket.connect_async(url, codecs.Json()) as client:
            await client.send([1, 2])
            assert [message async for message in client] == [{"got": [1, 2]}]


@on_both_loops
async def test_one_port_with_tls_serves_pages_and_websockets(engine):
    secure = tls.Server(CERTIFICATES / "server.pem", CERTIFICATES / "server-key.pem")
    upgrade = websocket.Server("/ws").upgrade(lambda pipeline: pipeline.add(Echo()))

    def setup(pipeline):
        pipeline.add(secure, ferrule_http.Server(), upgrade, Calls(lambda _, it: it.respond(200, "a page")))

    port = engine.listen(HOST, 0, setup).port
    trusting = ssl.create_default_context(cafile=CERTIFICATES / "ca.pem")
    with contextlib.closing(http.client.HTTPSConnection(HOST, port, context=trusting)) as browser:
        browser.request("GET", "/ws")
        assert browser.getresponse().read() == b"a page"
    options = {"ssl": trusting, "origin": f"https://{HOST}:{port}", "proxy": None, "max_size": None}
    # Their blocking client shares an SSL object between two threads, and can hang.
    async with websockets.asyncio.client.connect(f"wss://{HOST}:{port}/ws", **options) as peer:
        for message in MESSAGES:
            await peer.send(message)
            assert await peer.recv() == message


@on_both_loops
async def test_our_client_verifies_their_tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATES / "server.pem", CERTIFICATES / "server-key.pem")
    async with websockets.asyncio.server.serve(lambda peer: peer.send("hi"), HOST, 0, ssl=context) as server:
        url = f"wss://localhost:{server.sockets[0].getsockname()[1]}"
        async with websocket.connect_async(url, tls=tls.Client(ca=CERTIFICATES / "ca.pem")) as client:
            assert [message async for message in client] == ["hi"]
        with pytest.raises(ferrule.TlsError):
            await websocket.connect_async(url)


def test_wrong_arguments_are_named():
    for make, error, words in [
        (lambda: websocket.Server(origins="https://a.example"), TypeError, "list of strings"),
        (lambda: websocket.Server(origins=["a.example"]), ValueError, "scheme://host"),
        (lambda: websocket.Server(authenticate=1), TypeError, "callable"),
        (lambda: websocket.Server(max_size=1), ValueError, "max_message"),
        (lambda: websocket.Client("http://a.example"), ValueError, "ws://"),
        (lambda: websocket.Client("ws://a.example", tls=tls.Client(verify=False)), ValueError, "wss://"),
        (lambda: websocket.Client("ws://a.example", headers={"A": "b\r\nC: d"}), ValueError, "CR"),
        (lambda: websocket.close(ferrule.TestChannel(lambda _: None).channel, 70_000), ValueError, "70000"),
    ]:
        with pytest.raises(error, match=words):
            make()
    assert "secret" not in repr(websocket.Client("ws://a.example/?token=secret"))


def test_a_hook_and_an_identity_are_freed(engine):
    class Thing:
        def __call__(self, handshake):
            handshake.accept(self)

    thing = Thing()
    alive, server = weakref.ref(thing), websocket.Server(authenticate=thing)
    listener = engine.listen(HOST, 0, lambda pipeline, server=server: pipeline.add(server))
    with dial(f"ws://{HOST}:{listener.port}"):
        listener.close().wait(DEADLINE)
    del thing, server, listener
    wait_until(lambda: gc.collect() >= 0 and alive() is None)


@pytest.mark.parametrize("name", ["ws_echo", "ws_room"])
def test_the_examples(spawn, name):
    server = spawn(ROOT / f"examples/python/{name}.py", 0)
    url = "ws://" + re.fullmatch(r"listening on (.*)\n", server.stdout.readline())[1]
    assert refusal(url) == 404
    with dial(f"{url}/ws") as other, dial(f"{url}/ws", compression=None) as sender:
        for message in MESSAGES:
            sender.send(message)
            assert sender.recv(DEADLINE) == message
            assert name == "ws_echo" or other.recv(DEADLINE) == message
        server.send_signal(signal.SIGTERM)
        assert close_of(sender) == (1001, "")
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_the_manual(capsys):
    manual = (ROOT / "docs/websocket.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert capsys.readouterr().out == "hello\nalice\nClose(code=4000, reason='goodbye')\n"
    assert [name for name in websocket.__all__ if not re.search(rf"\b{name}\b", manual)] == []
