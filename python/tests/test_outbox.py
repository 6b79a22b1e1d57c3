"""The outbox, marks, timed batching, and the manual's page."""

import re

import pytest
from support import HOST, ROOT, Calls, Recorder, channel_with, dial, receive, wait_until

import ferrule
from ferrule import codecs
from ferrule.outbox import Batching, Outbox, OutboxStats, droppable, latest, urgent


def stuck(*handlers):
    """A channel whose next write has to wait."""
    test = channel_with(codecs.Lines(), *handlers, low_water_mark=1, high_water_mark=1)
    test.set_send_window(0)
    test.channel.write("plug")
    return test


def recover(test):
    test.set_send_window(None)
    return test.take_sent().decode().splitlines()[1:]


def test_marks_decide_what_a_slow_peer_gets():
    recorder = Recorder()
    test = stuck(Outbox(max_messages=4), recorder)
    dropped = test.channel.write_with_promise(droppable(b"old"))
    changing = bytearray(b"kept")
    messages = [latest("a", "stale"), latest(b"a", "fresh"), latest(1, changing), "plain", urgent("alarm")]
    changing[:] = b"lost"
    for message in messages:
        recorder.ctx.write(message)
    test.advance(0.001)
    [report] = recorder.events
    assert report == OutboxStats.of(test.channel)
    assert (report.queued_messages, report.dropped, report.replaced, report.abandoned) == (4, 1, 1, 0)
    assert repr(report).startswith(f"OutboxStats(queued_messages=4, queued_bytes={report.queued_bytes}, ")
    assert isinstance(dropped.error, ferrule.NotSentError)
    assert recover(test) == ["alarm", "fresh", "kept", "plain"]


def test_a_callback_marks_what_it_writes():
    def answer(ctx, line):
        for message in ["plug", latest("key", line), latest("key", "text"), urgent(b"alarm")]:
            ctx.write(message)
        with pytest.raises(UnicodeEncodeError):
            ctx.write(droppable("\ud800"))

    test = channel_with(codecs.Lines(), Outbox(), Calls(answer), low_water_mark=1, high_water_mark=1)
    test.receive(b"line\n")
    assert test.take_sent() == b"plug\nline\ntext\nalarm\n"
    test.set_send_window(0)
    test.receive(b"line\n")
    assert recover(test) == ["alarm", "text"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_object_keeps_its_mark_on_either_side_of_its_encoder(order):
    test = stuck(*[Outbox(), codecs.Json()][::order])
    for price in range(3):
        test.channel.write(latest(-(2**100), {"price": price}))
    test.run()
    assert recover(test) == ['{"price":2}']


def test_overflow_closes_and_the_figures_outlast_the_channel():
    test = stuck(Outbox(max_messages=1))
    test.channel.write("a")
    test.channel.write("b")
    assert test.close_reason.name == "slow_consumer"
    assert OutboxStats.of(test.channel).abandoned == 2


def test_bad_arguments():
    with pytest.raises(TypeError, match="not float"):
        latest(1.5, b"")
    with pytest.raises(ValueError, match="max_bytes"):
        Outbox(max_bytes=0)
    with pytest.raises(ValueError, match="delay"):
        Batching(delay=0)


def test_a_group_may_mix_channels_with_and_without_one(engine):
    group, handlers = engine.group("all"), [[Outbox()], []]

    def setup(pipeline):
        pipeline.add(codecs.Lines(), *handlers.pop())
        group.add(pipeline.channel)

    connection = ferrule.ConnectionOptions(notsent_lowat=16384, user_timeout=30)
    listener = engine.listen(HOST, 0, setup, connection=connection)
    assert (listener.connection_options.notsent_lowat, listener.connection_options.user_timeout) == (
        16384,
        30,
    )
    with dial(listener.port) as first, dial(listener.port) as second:
        wait_until(lambda: len(group) == 2)
        group.broadcast(latest("key", "news"))
        assert receive(first, 5) == receive(second, 5) == b"news\n"


def test_batching_waits_for_its_delay_or_a_flush():
    test = channel_with(Batching(delay=0.02), codecs.Lines())
    test.channel.write("a")
    test.advance(0.019)
    assert test.take_sent() == b""
    test.advance(0.001)
    test.channel.write("b")
    assert test.take_sent() == b"a\n"
    test.channel.flush()
    assert test.take_sent() == b"b\n"


def test_the_manuals_snippets_run(capsys):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/outbox.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(snippets), names)
    test = stuck(Outbox(), names["Watch"]())
    for _ in range(2):
        test.channel.write(latest("key", "value"))
    test.advance(1)
    assert "0 dropped, 1 replaced" in capsys.readouterr().out
