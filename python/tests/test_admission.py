"""Admission rules, the PROXY header, the login, and the manual's page."""

import asyncio
import ipaddress
import re
import ssl
import time
import weakref

import pytest
from support import (
    DEADLINE,
    HOST,
    ROOT,
    Calls,
    Echo,
    Recorder,
    channel_with,
    dial,
    exchange,
    receive,
    wait_until,
)
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import ferrule
from ferrule import aio, codecs, tls, websocket
from ferrule.offload import Offload, WorkerPool

HEADER = b"PROXY TCP4 192.0.2.1 192.0.2.2 5000 443\r\n"
CERTIFICATES = ROOT / "engine/tests/data/tls"


def listen(engine, make, **rules):
    options = ferrule.ListenerOptions(**rules)
    return engine.listen(HOST, 0, lambda it: it.add(codecs.Lines(), make()), options=options)


def test_networks_are_text_or_a_list():
    networks = ["10.0.0.0/8", "::1/128"]
    for given in [
        "10.0.0.0/8, ::1",
        networks,
        (ipaddress.ip_network("10.0.0.0/8"), ipaddress.ip_address("::1")),
    ]:
        assert ferrule.ListenerOptions(allow=given).allow == networks
    assert (ferrule.ListenerOptions().allow, ferrule.ListenerOptions(allow=[]).allow) == (None, [])
    assert repr(ferrule.ListenerOptions(deny="::1")) == "ListenerOptions(deny=['::1/128'])"
    with pytest.raises(ValueError, match=re.escape('deny: "10.0.0.0/88" is not')):
        ferrule.ListenerOptions(deny=["::1", "10.0.0.0/88"])
    with pytest.raises(ValueError, match="must be a list of networks"):
        ferrule.ListenerOptions(deny=7)


def test_a_refused_client_gets_the_goodbye_and_no_set_up(engine):
    made = []
    listener = listen(engine, lambda: made.append(1) or Echo(), max_connections=1, goodbye=b"BUSY")
    with dial(listener.port):
        wait_until(lambda: made)
        assert exchange(listener.port, b"x" * 100_000) == b"BUSY"
    assert (made, listener.refusals()) == ([1], ferrule.Refusals(max_connections=1))
    assert listener.options.max_connections == 1


def test_tls_follows_a_proxy_header_in_one_packet_under_a_small_login_limit(engine):
    server = tls.Server(CERTIFICATES / "server.pem", CERTIFICATES / "server-key.pem")

    def answer(ctx, line):
        ctx.channel.authenticate("ada")
        ctx.write(f"{len(line)} {ctx.channel.peer_address} {ctx.channel.proxy_address[0]}")

    options = ferrule.ListenerOptions(trusted_proxies=HOST, login_max_frame=16)
    listener = engine.listen(
        HOST, 0, lambda it: it.add(server, codecs.Lines(), Calls(answer)), options=options
    )
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.create_default_context(cafile=CERTIFICATES / "ca.pem").wrap_bio(
        incoming, outgoing, False, HOST
    )

    def pump(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                peer.sendall(outgoing.read())
                assert incoming.write(peer.recv(65536)) > 0

    with dial(listener.port) as peer:
        outgoing.write(HEADER)
        pump(client.do_handshake)
        client.write(b"login\n" + b"x" * 50_000 + b"\n")
        replies = b""
        while replies.count(b"\n") < 2:
            replies += pump(client.read)
    assert replies == b"5 ('192.0.2.1', 5000) 127.0.0.1\n50000 ('192.0.2.1', 5000) 127.0.0.1\n"


def test_the_identity_is_any_object_and_ends_with_the_channel(no_collector):
    test = channel_with()
    channel, identity = test.channel, Recorder()
    assert (channel.identity, channel.is_authenticated, channel.proxy_address) == (None, False, None)
    channel.authenticate(identity)
    assert channel.identity is identity and channel.is_authenticated
    identity.channel, alive = channel, weakref.ref(identity)
    del identity
    test.reset()
    assert alive() is None
    with pytest.raises(ferrule.ClosedError):
        channel.authenticate("late")


def test_the_deadline_and_the_frame_limit_close_with_their_reasons(engine):
    late, long = Recorder(), Recorder()
    with dial(listen(engine, lambda: late, login_timeout=0.01).port) as peer:
        assert receive(peer) == b""
    assert exchange(listen(engine, lambda: long, login_max_frame=4).port, b"abc\nabcd\n") == b""
    wait_until(lambda: late.reason and long.reason)
    assert late.reason.name == "login_timeout"
    assert long.messages == [b"abc"] and isinstance(long.reason.error, ferrule.FrameTooLongError)


def test_a_long_frame_waits_for_an_async_login():
    class Login(ferrule.Handler):
        async def on_message(self, ctx, line):
            if not ctx.channel.is_authenticated:
                await asyncio.sleep(0.02)
                ctx.channel.authenticate(line)
            ctx.write(str(len(line)))

    async def main():
        async with aio.host() as engine:
            port = listen(engine, Login, login_max_frame=16).port
            return await asyncio.to_thread(exchange, port, b"ada\n" + b"x" * 1000 + b"\n")

    assert asyncio.run(main()) == b"3\n1000\n"


def test_a_long_frame_waits_for_an_offloaded_login(engine):
    def log_in(ctx, line):
        if not ctx.channel.is_authenticated:
            time.sleep(0.02)
            ctx.channel.authenticate(line)
        ctx.write(str(len(line)))

    pool = WorkerPool(engine)
    port = listen(engine, lambda: Offload(pool, Calls(log_in)), login_max_frame=16).port
    assert exchange(port, b"ada\n" + b"x" * 1000 + b"\n") == b"3\n1000\n"


@pytest.mark.parametrize("compression", [None, "deflate"])
def test_a_websocket_upgrades_under_the_limit_and_its_messages_are_held_to_it(engine, compression):
    def answer(ctx, text):
        if text == "login":
            ctx.channel.authenticate("ada")
        ctx.write(str(len(text)))

    server, options = websocket.Server(compression=True), ferrule.ListenerOptions(login_max_frame=32)
    port = engine.listen(HOST, 0, lambda it: it.add(server, Calls(answer)), options=options).port

    def talk(*messages):
        headers = {"Cookie": "c" * 4000}
        with connect(
            f"ws://{HOST}:{port}", compression=compression, additional_headers=headers, proxy=None
        ) as peer:
            for message in messages:
                peer.send(message)
            return [peer.recv(DEADLINE) for _ in messages]

    assert talk("short", "login", "x" * 100_000) == ["5", "5", "100000"]
    for long in ["x" * 100, ["x" * 10] * 10]:
        with pytest.raises(ConnectionClosed):
            talk(long)


def test_the_manuals_snippets_run():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/admission.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(snippets), names)
    test = ferrule.TestChannel(names["setup"])
    test.receive(b"secret\nhi\n")
    assert test.take_sent() == b"welcome\nada said hi\n"
