"""Two joined channels, the proxy example and the manual's page."""

import asyncio
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from aio_support import on_both_loops
from support import DEADLINE, HOST, ROOT, Echo, dial, exchange, receive, run_python, serve

import ferrule
from ferrule import aio, codecs


def test_a_refused_join_names_its_cause(engine, raw_listener):
    near, far, third = (engine.connect(*raw_listener.getsockname()).wait(DEADLINE) for _ in range(3))
    near.join(far)
    assert near.pipeline.names == ["join"]
    with pytest.raises(ferrule.InvalidArgumentError, match="joined already"):
        third.join(far)
    with pytest.raises(TypeError):
        third.join(None)
    near.abort()
    assert far.closed().wait(DEADLINE).name == "aborted"
    with pytest.raises(ferrule.ClosedError):
        third.join(far)


@on_both_loops
async def test_a_coroutine_chooses_the_target():
    class Route(ferrule.Decoder):
        def decode(self, ctx, data):
            port, newline, _ = data.partition(b"\n")
            if not newline:
                return 0
            ctx.channel.pause()
            ctx.pipeline.remove(ctx.name)
            routed.set_result((ctx.channel, int(port)))
            return len(port) + 1

    routed = asyncio.get_running_loop().create_future()
    async with aio.host() as engine:
        origin = serve(engine, codecs.Lines, Echo)
        reader, writer = await asyncio.open_connection(HOST, serve(engine, Route).port)
        writer.write(b"%d\nearly\n" % origin.port)
        writer.write_eof()
        client, port = await routed
        await engine.connect(HOST, port, lambda upstream: client.join(upstream.channel))
        client.resume()
        assert await reader.read() == b"early\n"
        writer.close()


def test_the_example_relays_and_resets_when_its_target_is_gone(engine, spawn):
    origin = serve(engine, Echo)
    proxy = spawn(ROOT / "examples/python/proxy.py", 0, f"{HOST}:{origin.port}")
    port = int(proxy.stdout.readline().rpartition(":")[2])
    assert exchange(port, b"short") == b"short"

    data = bytes(range(256)) * (32 << 10)
    with dial(port) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(receive, client)
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert reply.result() == data

    origin.close().wait(DEADLINE)
    with pytest.raises(ConnectionResetError), dial(port) as client:
        client.recv(1)
    assert "refused" in proxy.stderr.readline()
    proxy.terminate()
    assert proxy.wait(DEADLINE) == 0


def test_the_manuals_snippets_run():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/proxying.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")
