"""TLS, with Python's own `ssl` as the peer."""

import asyncio
import re
import signal
import socket
import ssl
import threading

import pytest
from support import DEADLINE, HOST, ROOT, Echo, Recorder, dial, receive, run_python, script, wait_until

import ferrule
from ferrule import aio, codecs, tls

DATA = ROOT / "engine/tests/data/tls"
CA = DATA / "ca.pem"
SERVER = (DATA / "server.pem", DATA / "server-key.pem")
CLIENT = (DATA / "client.pem", DATA / "client-key.pem")


def client_context(version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=CA)
    context.maximum_version = version
    return context


def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*SERVER)
    return context


def dial_tls(port, context=None, **options):
    wrap = (context or client_context()).wrap_socket
    return wrap(dial(port), server_hostname="localhost", suppress_ragged_eofs=False, **options)


def listen(engine, server, make=Echo):
    return engine.listen(HOST, 0, lambda pipeline: pipeline.add(server, codecs.Lines(), make())).port


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_handler_knows_its_peer_when_it_hears_open(engine, version):
    seen = []

    class Greeter(ferrule.Handler):
        def on_open(self, ctx):
            seen.append(tls.info(ctx.channel))
            ctx.write("hello")
            ctx.close()

    port = listen(engine, tls.Server(*SERVER, alpn=["chat"], client_ca=CA), Greeter)
    context, session = client_context(ssl.TLSVersion[f"TLSv{version.replace('.', '_')}"]), None
    context.load_cert_chain(*CLIENT)
    context.set_alpn_protocols(["h2", "chat"])
    for is_resumed in (False, True):
        with dial_tls(port, context, session=session) as peer:
            assert receive(peer) == b"hello\n"
            session, info = peer.session, seen.pop()
        assert (info.version, info.is_resumed, info.alpn) == (version, is_resumed, "chat")
        assert (info.server_name, info.peer_subject) == ("localhost", "CN=device-1,O=Example")
        assert (info.peer_common_name, info.peer_names) == ("device-1", ["URI:spiffe://example/device-1"])
        assert info.peer_chain[0] == ssl.PEM_cert_to_DER_cert(CLIENT[0].read_text())
        assert "GCM" in info.cipher and info.cipher in repr(info)


@pytest.mark.parametrize("is_clean", [True, False])
def test_the_end_of_input_says_whether_close_notify_came(engine, is_clean):
    recorder = Recorder()
    with dial_tls(listen(engine, tls.Server(*SERVER), lambda: recorder)) as peer:
        peer.sendall(b"last\n")
        if is_clean:
            peer.unwrap()
        socket.socket.shutdown(peer, socket.SHUT_WR)
        wait_until(lambda: recorder.reason)
    assert (recorder.messages, recorder.errors, recorder.reason.name) == ([b"last"], [], "peer_closed")
    assert tls.info(recorder.ctx.channel).peer_closed_cleanly is is_clean


def test_starttls(engine):
    server = tls.Server(*SERVER)

    class Commands(ferrule.Handler):
        def on_message(self, ctx, line):
            ctx.write("plain" if tls.info(ctx.channel) is None else "protected")
            if line == b"STARTTLS":
                ctx.pipeline.add_first(server)

        def on_event(self, ctx, event):
            ctx.write(f"upgraded to {event.version}")

    class Relay(ferrule.Handler):
        def on_event(self, ctx, event):
            ctx.fire(event)

    port = engine.listen(HOST, 0, lambda pipeline: pipeline.add(codecs.Lines(), Relay(), Commands())).port
    with dial(port) as plain:
        plain.sendall(b"STARTTLS\n")
        assert plain.recv(6, socket.MSG_WAITALL) == b"plain\n"
        with client_context().wrap_socket(plain, server_hostname="localhost") as peer:
            peer.sendall(b"LOGIN\n")
            assert receive(peer, 26) == b"upgraded to 1.3\nprotected\n"


def test_the_blocking_client(raw_listener):
    def reverse():
        with server_context().wrap_socket(raw_listener.accept()[0], server_side=True) as peer:
            peer.sendall(receive(peer, 1 << 20)[::-1])
            peer.unwrap()

    thread, sent = threading.Thread(target=reverse), bytes(range(256)) * 4096
    thread.start()
    with ferrule.connect("localhost", raw_listener.getsockname()[1], tls.Client(ca=CA)) as client:
        client.send(sent)
        assert b"".join(client) == sent[::-1]
    thread.join(DEADLINE)
    assert tls.info(client.channel).server_name == "localhost"


def test_asyncio_on_either_side():
    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()
        await writer.wait_closed()

    async def main():
        async with await asyncio.start_server(shout, HOST, 0, ssl=server_context()) as server:
            port = server.sockets[0].getsockname()[1]
            async with aio.connect(HOST, port, tls.Client(ca=CA), codecs.Lines()) as client:
                await client.send("hi")
                assert [line async for line in client] == [b"HI"]

        async with aio.host() as engine:
            port = listen(engine, tls.Server(*SERVER))
            reader, writer = await asyncio.open_connection(HOST, port, ssl=client_context())
            writer.write(b"hi\n")
            assert await reader.readline() == b"hi\n"
            writer.close()
            await writer.wait_closed()
            with pytest.raises(ferrule.TlsError, match=r"not for other\.test"):
                await aio.connect(HOST, port, tls.Client(ca=CA, server_name="other.test"))

    asyncio.run(asyncio.wait_for(main(), DEADLINE))


def test_a_client_verifies_by_default_and_honours_ssl_cert_file(engine, monkeypatch, tmp_path):
    port = listen(engine, tls.Server(*SERVER))
    monkeypatch.setenv("SSL_CERT_FILE", str(CLIENT[0]))
    with pytest.raises(ferrule.TlsError, match="unknown CA"):
        ferrule.connect(HOST, port, tls.Client())
    ferrule.connect(HOST, port, tls.Client(verify=False)).close()

    (tmp_path / "ca.pem").write_text(CA.read_text(), encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    ferrule.connect(HOST, port, tls.Client().with_server_name("localhost")).close()

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    with pytest.raises(ferrule.TlsError, match=r"SSL_CERT_FILE.*none\.pem"):
        tls.Client()


def test_certificates_come_as_paths_text_bytes_and_lists(engine):
    chain, key = SERVER
    server = tls.Server(*CLIENT, alpn=("kept",))
    port, client = listen(engine, server), tls.Client(ca=CA.read_bytes(), alpn=["kept"], resumption=False)
    for given in [
        (str(chain), str(key)),
        (chain.read_text(), key.read_bytes()),
        (key.read_text() + chain.read_text(),),
        ([CLIENT, SERVER],),
        (),
    ]:
        server.reload(*given)
        with ferrule.connect("localhost", port, client) as connection:
            assert tls.info(connection.channel).alpn == "kept"
        assert key.read_text().splitlines()[1] not in repr(server)
    with pytest.raises(ferrule.TlsError, match="does not match"):
        server.reload(chain, CLIENT[1])
    server.reload(client_ca=CA, min_version="1.3")
    refused = pytest.raises(ferrule.TlsError, match="wants a client certificate")
    with refused, ferrule.connect("localhost", port, client) as anonymous:
        anonymous.receive(DEADLINE)
    known = tls.Client(ca=CA, certificate=CLIENT[0], key=CLIENT[1])
    with ferrule.connect("localhost", port, known, codecs.Lines()) as connection:
        connection.send("in")
        assert connection.receive(DEADLINE) == b"in"


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: tls.Server(DATA / "none.pem"), OSError, "none.pem"),
        (lambda: tls.Server(7), TypeError, "int"),
        (lambda: tls.Server(SERVER), ferrule.InvalidArgumentError, "two arguments"),
        (lambda: tls.Server([SERVER[0]], SERVER[1]), ferrule.InvalidArgumentError, "pair"),
        (lambda: tls.Server(*SERVER, alpn="h2"), TypeError, "option alpn"),
        (lambda: tls.Server(*SERVER, cafile=CA), ferrule.InvalidArgumentError, "the options are client_ca"),
        (lambda: tls.Server(*SERVER, min_version="1.1"), ferrule.InvalidArgumentError, '"1.2" or "1.3"'),
        (lambda: tls.Server(*SERVER).reload(key=SERVER[1]), ferrule.InvalidArgumentError, "certificate"),
        (lambda: tls.Client(ca=CA, handshake_timeout=-1), ferrule.InvalidArgumentError, "handshake_timeout"),
        (lambda: tls.Client(ca=CA, key=CLIENT[1]), ferrule.InvalidArgumentError, "certificate"),
        (lambda: tls.Client(verify=None), TypeError, "option verify"),
    ],
)
def test_wrong_arguments(make, error, words):
    with pytest.raises(error, match=re.escape(words)):
        make()


def test_a_server_made_before_a_fork_serves_in_the_child():
    result = run_python(
        *script(f"""
        from ferrule import tls
        server, client = tls.Server(*{tuple(map(str, SERVER))}), tls.Client(ca={str(CA)!r})
        if os.fork() == 0:
            with ferrule.Engine() as engine:
                port = engine.listen(HOST, 0, lambda pipeline: pipeline.add(server, Echo())).port
                with ferrule.connect(HOST, port, client) as connection:
                    connection.send("hi")
                    print(connection.receive(DEADLINE))
        else:
            os.wait()
        """)
    )
    assert (result.stdout, result.stderr) == ("b'hi'\n", "")


def test_the_example_answers_and_reloads_on_sighup(spawn):
    server = spawn(ROOT / "examples/python/tls_frame_ack.py", 0, *SERVER)
    port = int(re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])
    with dial_tls(port) as peer:
        server.send_signal(signal.SIGHUP)
        assert server.stdout.readline() == "reloaded\n"
        peer.sendall(b"\0\0\0\x0a0123456789")
        assert receive(peer, 12) == b"\0\0\0\x0801234567"
        server.terminate()
        assert receive(peer) == b""
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_the_manual(monkeypatch, capsys):
    monkeypatch.chdir(DATA)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tls.md").read_text(), re.DOTALL)
    exec("\n".join(snippets), {})
    assert capsys.readouterr().out == "b'hello over TLS 1.3'\n" * 2
