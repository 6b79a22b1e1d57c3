"""Groups, the registry and the chat example."""

import asyncio
import re
import threading
import weakref

import pytest
from aio_support import cancel, let_loop_run, on_both_loops, until
from support import DEADLINE, HOST, ROOT, Calls, channel_with, dial, receive, run_python, wait_until

import ferrule
from ferrule import aio, codecs


def member(group, *handlers):
    test = channel_with(codecs.Lines(), *handlers)
    assert group.add(test.channel)
    return test


def join_room(pipeline):
    pipeline.channel.group("room").add(pipeline.channel)


def test_a_group_is_a_collection_of_channels():
    group = ferrule.Group()
    one, two = member(group), member(group)
    assert not group.add(one.channel)
    assert (len(group), set(group), one.channel.groups) == (2, {one.channel, two.channel}, [group])
    assert group.remove(two.channel) and not group.remove(two.channel)
    assert one.channel in group and two.channel not in group and "else" not in group
    assert repr(group) == '<group "", members=1>' and group != ferrule.Group()
    group.close_members()
    assert one.has_ended_output
    with pytest.raises(ferrule.ClosedError):
        ferrule.Group().add(one.channel)


def test_a_broadcast_takes_any_message_and_can_leave_one_out():
    group = ferrule.Group()
    speaker = member(group, Calls(lambda ctx, line: group.broadcast(line, exclude=ctx)))
    listener = member(group)
    speaker.receive(b"heard\n")
    changing = bytearray(b"array")
    group.broadcast(changing, speaker.channel)
    changing[:] = b"later"
    group.broadcast("text")
    assert (speaker.take_sent(), listener.take_sent()) == (b"text\n", b"heard\narray\ntext\n")
    with pytest.raises(TypeError):
        group.broadcast("x", exclude="somebody")


def test_each_member_encodes_an_object_which_is_then_freed(no_collector):
    class Value(dict):
        pass

    group, value = ferrule.Group(), Value(a=1)
    members, alive = [member(group, codecs.Json()) for _ in range(2)], weakref.ref(value)
    group.broadcast(value)
    del value
    assert [it.take_sent() for it in members] == [b'{"a":1}\n'] * 2 and alive() is None


def test_send_waits_for_a_reader(engine):
    room, piece = engine.group("room"), bytes(range(256)) * 400
    with dial(engine.listen(HOST, 0, join_room).port) as peer:
        wait_until(lambda: len(room) == 1)
        sender = threading.Thread(target=lambda: [room.send(piece) for _ in range(300)])
        sender.start()
        assert receive(peer, len(piece) * 300) == piece * 300
        sender.join()
    assert (room.name, hash(room)) == ("room", hash(engine.group("room")))


def test_send_times_out_with_nothing_written(engine):
    room, large = engine.group("room"), bytes(12 << 20)
    with dial(engine.listen(HOST, 0, join_room).port) as peer:
        wait_until(lambda: len(room) == 1)
        assert room.try_send(large)
        with pytest.raises(ferrule.TimedOutError, match="room"):
            room.send(b"never", timeout=0.01)
        writable = room.writable()
        room.close_members()
        assert receive(peer) == large
        writable.wait(DEADLINE)


@on_both_loops
async def test_send_async_follows_the_reader_and_can_be_cancelled():
    async with aio.host() as engine:
        room, piece, sent = engine.group("room"), bytes(100_000), 0
        reader, writer = await asyncio.open_connection(HOST, engine.listen(HOST, 0, join_room).port)
        await until(lambda: len(room) == 1)

        async def produce():
            nonlocal sent
            while True:
                await room.send_async(piece)
                sent += 1

        producer = asyncio.create_task(produce())
        await reader.readexactly(len(piece) * 200)
        await let_loop_run()
        await cancel(producer)
        room.close_members()
        assert len(await reader.read()) == len(piece) * (sent - 200)
        writer.close()


def test_a_registry_takes_text_and_bytes_as_keys():
    registry, old, new = ferrule.Registry(), channel_with(), channel_with()
    assert registry.register("é", new.channel) is None
    assert registry.swap("é".encode(), old.channel) == new.channel
    assert registry.register(bytearray("é".encode()), new.channel) == old.channel
    old.end_input()
    assert old.close_reason.name == "replaced"
    assert (registry.items(), len(registry), "é" in registry) == ([("é".encode(), new.channel)], 1, True)
    assert registry.remove("é") == new.channel and registry.get("é") is None
    with pytest.raises(TypeError):
        registry.get(7)


def test_the_chat_example(spawn):
    server = spawn(ROOT / "examples/python/chat.py", 0)
    port = int(server.stdout.readline().rpartition(":")[2])

    def expect(peer, text):
        heard = b""
        while len(heard) < len(text.encode()) and (piece := peer.recv(1000)):
            heard += piece
        assert heard.decode() == text

    with dial(port) as ann, dial(port) as bob:
        ann.sendall(b"not a name\nann\n")
        expect(
            ann, "* your nickname?\n* a name has 1 to 20 letters, digits or underscores\n* ann joins lobby\n"
        )
        bob.sendall(
            b"bob\r\nPING\ncaf\xc3\xa9\r\x1b[2J\xff\n/join den\nunheard\n/tell ann psst\n/tell eve hi\n"
        )
        expect(
            bob, "* your nickname?\n* bob joins lobby\nPONG\n* bob joins den\n* nobody has that nickname\n"
        )
        expect(ann, "* bob joins lobby\n<bob> café??[2J\ufffd\n* bob leaves\n[bob] psst\n")
        with dial(port) as new_bob:
            new_bob.sendall(b"bob\n")
            assert receive(bob) == b""
            expect(ann, "* bob joins lobby\n")
        expect(ann, "* bob leaves\n")
    server.terminate()
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


@pytest.mark.parametrize("page", ["groups", "heartbeats", "files"])
def test_the_manuals_snippets_run(page):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")
