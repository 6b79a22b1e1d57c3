"""UDP channels and their datagrams, against plain sockets, and the manual's page."""

import asyncio
import errno
import re
import socket

import pytest
from aio_support import on_both_loops, until
from support import DEADLINE, HOST, ROOT, Calls, Echo, Recorder, run_python, wait_until

import ferrule
from ferrule import aio, codecs
from ferrule.udp import Datagram


@pytest.fixture
def peer():
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind((HOST, 0))
        peer.settimeout(DEADLINE)
        yield peer


def bind(engine, peer, *handlers, **options):
    channel = engine.bind_udp(HOST, 0, lambda pipeline: pipeline.add(*handlers), **options).channel
    peer.connect(channel.local_address)
    return channel


def test_replies_keep_their_boundaries(engine, peer):
    bind(engine, peer, Calls(lambda ctx, datagram: ctx.reply(datagram, datagram.data[::-1])))
    for data in (b"ab", b"", bytes(range(256)) * 200):
        peer.send(data)
        assert peer.recv(1 << 16) == data[::-1]


def test_a_datagram_can_be_kept_and_answered_from_any_thread(engine, peer):
    recorder = Recorder()
    channel = bind(engine, peer, recorder)
    peer.send(b"request")
    wait_until(lambda: recorder.messages)
    [datagram] = recorder.messages
    assert (datagram.data, datagram.address) == (b"request", peer.getsockname())
    assert repr(datagram) == f"<Datagram of 7 bytes, {HOST}:{peer.getsockname()[1]}>"

    changing = bytearray(b"copied")
    recorder.ctx.reply(datagram, "é")
    channel.write(datagram.make_reply(changing))
    changing[:] = b"oops"
    channel.send(Datagram(b"unasked", peer.getsockname()))
    channel.write_with_promise(datagram).wait(DEADLINE)
    assert [peer.recv(100) for _ in range(4)] == ["é".encode(), b"copied", b"unasked", b"request"]


def test_addresses_are_those_of_the_socket_module():
    assert Datagram(b"", ("::1", 53, 0, 0)).address == ("::1", 53)
    assert Datagram(b"", ("fe80::1", 53, 0, 2)).address == ("fe80::1", 53, 0, 2)
    for address in [("localhost", 53), (HOST, 65536), (HOST,), ("::1", 53, 0, -1)]:
        with pytest.raises(ferrule.InvalidArgumentError):
            Datagram(b"", address)
    for data, address in [({}, (HOST, 53)), (b"", f"{HOST}:53"), (b"", (HOST, "53"))]:
        with pytest.raises(TypeError):
            Datagram(data, address)


def test_errors_are_reported_and_close_nothing(engine, peer):
    recorder = Recorder()
    channel = bind(engine, peer, Echo(), recorder, max_datagram_size=5)
    peer.send(b"too long")
    with pytest.raises(ferrule.UnencodableError, match="no address"):
        channel.write_with_promise(b"plain").wait(DEADLINE)
    with pytest.raises(ferrule.FrameTooLongError):
        channel.write_with_promise(Datagram(bytes(70_000), peer.getsockname())).wait(DEADLINE)
    peer.send(b"alive")
    assert peer.recv(100) == b"alive"
    wait_until(lambda: len(recorder.errors) == 3)
    assert ferrule.TruncatedFrameError in map(type, recorder.errors)


def test_a_peer_cannot_flood_the_log(engine, peer, caplog):
    parse = Calls(lambda ctx, datagram: ctx.reply(datagram, str(int(datagram.data))))
    channel = bind(engine, peer, parse, max_datagram_size=5)
    for data in [b"text", b"too long"] * 25 + [b"7"]:
        peer.send(data)
    assert peer.recv(100) == b"7"
    channel.close()
    assert channel.closed().wait(DEADLINE).name == "local"
    first, *_, last = caplog.records
    assert "invalid literal" in first.message and "more errors were not logged" in last.message
    assert len(caplog.records) < 10


def test_bad_arguments(engine, peer):
    with pytest.raises(OSError) as taken:
        engine.bind_udp(*peer.getsockname())
    assert taken.value.errno == errno.EADDRINUSE
    with pytest.raises(ferrule.InvalidArgumentError, match="max_datagram_size"):
        engine.next_loop().connect_udp(HOST, 53, no_such_option=1)
    with pytest.raises(ZeroDivisionError):
        engine.next_loop().bind_udp("localhost", 0, lambda _: 1 / 0).wait(DEADLINE)


def test_a_connected_channel_takes_codecs(engine, peer):
    recorder = Recorder()
    connecting = engine.connect_udp(*peer.getsockname(), lambda it: it.add(codecs.Json(), recorder))
    connecting.channel.write({"n": 1})
    data, address = peer.recvfrom(100)
    assert (data, address) == (b'{"n":1}', connecting.wait(DEADLINE).local_address)
    peer.sendto(b"[2]", address)
    wait_until(lambda: recorder.messages == [[2]])


@on_both_loops
async def test_coroutines_reply_to_the_right_peer_and_survive_their_failures():
    class Double(ferrule.Handler):
        async def on_message(self, ctx, datagram):
            await asyncio.sleep(0)
            ctx.reply(datagram, str(2 * int(datagram.data)))

    async with aio.host() as engine:
        server = await engine.bind_udp(HOST, 0, lambda pipeline: pipeline.add(Double()))
        recorders = [Recorder() for _ in range(3)]
        for number, recorder in enumerate(recorders):
            client = await engine.connect_udp(*server.local_address, lambda it, own=recorder: it.add(own))
            await client.send_async("no number")
            await client.send_async(str(number))
        await until(lambda: all(recorder.messages for recorder in recorders))
        assert [recorder.messages for recorder in recorders] == [[b"0"], [b"2"], [b"4"]]


def test_the_manuals_snippets_run():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/udp.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")


def test_the_example(peer, spawn):
    server = spawn(ROOT / "examples/python/udp_echo.py", 0)
    peer.sendto(b"ping", (HOST, int(server.stdout.readline().rpartition(":")[2])))
    assert peer.recv(100) == b"ping"
    server.terminate()
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")
