"""Files as messages, and the file server example."""

import asyncio
import io
import os

import pytest
from aio_support import on_both_loops
from support import DEADLINE, HOST, ROOT, Calls, Recorder, channel_with, exchange, serve

import ferrule
from ferrule import aio, codecs

CONTENT = bytes(range(251)) * 2000


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    return tmp_path / "data"


def test_a_region_comes_from_a_path_or_an_open_file(path):
    test = channel_with()
    with path.open("rb") as file:
        regions = [ferrule.FileRegion(it, 5, 3) for it in (path, str(path), bytes(path), file, file.fileno())]
        assert file.tell() == 0
    for region in regions:
        test.channel.write(region)
        test.channel.write(region.part(1))
    assert test.take_sent() == b"\5\6\7\6\7" * 5
    assert len(ferrule.FileRegion(path, offset=2)) == len(CONTENT) - 2


def test_what_is_no_range_of_a_file_is_refused(path):
    cases = [
        (FileNotFoundError, (path.with_name("absent"),)),
        (ferrule.InvalidArgumentError, (path.parent,)),
        (ferrule.InvalidArgumentError, (path, -1)),
        (ferrule.OutOfBoundsError, (path, 1, len(CONTENT))),
        (io.UnsupportedOperation, (io.BytesIO(),)),
        (TypeError, (None,)),
    ]
    for error, arguments in cases:
        with pytest.raises(error):
            ferrule.FileRegion(*arguments)


def test_an_encoder_gets_chunks_and_a_length_field_one_frame(path):
    sizes = []

    class Measure(ferrule.Handler):
        def on_write(self, ctx, chunk):
            sizes.append(len(chunk))
            ctx.write(chunk)

    test = channel_with(Measure(), codecs.LengthField())
    sent = test.channel.write_with_promise(ferrule.FileRegion(path))
    assert test.take_sent() == len(CONTENT).to_bytes(4, "big") + CONTENT
    assert max(sizes) == 65536 and sent.result() is None


def test_a_region_can_be_passed_on(path):
    recorder = Recorder()
    channel_with(Calls(lambda ctx, _: ctx.pass_on(ferrule.FileRegion(path))), recorder).receive(b"x")
    assert [(type(it), len(it)) for it in recorder.messages] == [(ferrule.FileRegion, len(CONTENT))]


def test_a_file_that_shrinks_is_an_error(path):
    test, region = channel_with(), ferrule.FileRegion(path)
    os.truncate(path, 100)
    test.channel.write(region)
    assert test.close_reason.name == "error" and "has shrunk" in str(test.close_reason)


@on_both_loops
async def test_a_coroutine_sends_a_file(path):
    class Sender(ferrule.Handler):
        async def on_message(self, ctx, _):
            await ctx.send_async(ferrule.FileRegion(path))
            await ctx.write_with_promise(ferrule.FileRegion(path, 0, 3))
            ctx.close()

    async with aio.host() as engine:
        reader, writer = await asyncio.open_connection(HOST, serve(engine, Sender).port)
        writer.write(b"?")
        assert await reader.read() == CONTENT + b"\0\1\2"
        writer.close()


def test_the_example_serves_its_directory_and_nothing_else(spawn, path):
    public = path.with_name("public")
    (public / "deep").mkdir(parents=True)
    (public / "deep/large").write_bytes(CONTENT)
    (public / "empty").touch()
    (public / "link").symlink_to(path)
    (public / "up").symlink_to(path.parent)
    os.mkfifo(public / "fifo")
    server = spawn(ROOT / "examples/python/file_server.py", 0, public)
    port = int(server.stdout.readline().rpartition(":")[2])
    assert exchange(port, b"deep/large\n./empty\n" * 5) == (b"OK 502000\n" + CONTENT + b"OK 0\n") * 5
    refused = [
        b"../data",
        b"deep/../../data",
        bytes(path),
        b"link",
        b"up/data",
        b"fifo",
        b"deep",
        b"",
        b"a\0",
    ]
    assert exchange(port, b"\n".join(refused) + b"\n") == b"ERROR no such file\n" * len(refused)
    server.terminate()
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")
