"""What a protocol of the user's own is built from: postponed writes, files, pauses, permits and goodbyes."""

import weakref

import pytest
from support import ROOT, Calls, Recorder, channel_with, run_python

import ferrule


class Keeper(ferrule.Handler):
    def __init__(self):
        self.kept = []

    def on_write(self, ctx, message):
        self.ctx = ctx
        self.kept.append(ctx.postpone(message))

    def on_flush(self, ctx):
        ctx.resume_write(self.kept[0])


def test_a_postponed_write_takes_its_promise_along():
    test = channel_with(keeper := Keeper())
    resumed, failed, dropped = (test.channel.write_with_promise(it) for it in (b"a", "b", bytearray(b"c")))
    assert test.take_sent() == b""
    assert not resumed.is_done

    test.channel.flush()
    assert test.take_sent() == b"a"
    assert resumed.result() is None
    assert [it.fail(KeyError("no credit")) for it in keeper.kept[:2]] == [False, True]
    assert isinstance(failed.error, KeyError)
    del keeper.kept[2]
    assert isinstance(dropped.error, ferrule.NotSentError)


def test_the_manuals_snippet_runs():
    page = (ROOT / "docs" / "own-protocols.md").read_text()
    result = run_python("-c", page.split("```python")[1].split("```")[0])
    assert (result.returncode, result.stderr) == (0, "")


def test_a_write_is_resumed_once_and_by_its_own_handler():
    test = channel_with(keeper := Keeper(), recorder := Recorder())
    other = channel_with(Calls(lambda ctx, _: ctx.resume_write(keeper.kept[0])))
    test.channel.write(b"a")
    test.run()
    other.receive(b"x")
    assert "only the handler that postponed" in str(other.take_errors())
    with pytest.raises(ferrule.InvalidArgumentError, match="running callback"):
        keeper.ctx.resume_write(keeper.kept[0])
    for _ in range(2):
        test.channel.flush()
        test.run()
    assert test.take_sent() == b"a"
    assert "resumed or given up already" in str(recorder.errors)


def test_a_write_that_is_resumed_after_the_close_fails():
    class TooLate(Keeper):
        def on_closed(self, ctx, reason):
            self.on_flush(ctx)

    test = channel_with(TooLate())
    sent = test.channel.write_with_promise(b"a")
    test.run()
    test.channel.abort()
    assert test.take_sent() == b""
    assert isinstance(sent.error, ferrule.Error)


@pytest.mark.parametrize(
    "leave",
    [
        lambda channel: channel.abort(),
        lambda channel: channel.pipeline.remove("Keeper"),
        lambda channel: channel.pipeline.replace("Keeper", Recorder()),
    ],
)
def test_postponed_writes_fail_in_order_once_their_handler_has_left(leave):
    test, failed = channel_with(keeper := Keeper()), []
    promises = [test.channel.write_with_promise(b"a") for _ in range(3)]
    for promise in promises:
        promise.on_done(failed.append)
    leave(test.channel)
    test.run()
    assert failed == promises
    assert all(isinstance(it.error, ferrule.NotSentError) for it in promises)
    assert not keeper.kept[0].fail(KeyError())


def test_a_postponed_write_outlasts_the_removal_of_another_handler():
    test = channel_with(Keeper(), Recorder())
    test.channel.write(b"a")
    test.channel.pipeline.remove("Recorder")
    test.channel.flush()
    assert test.take_sent() == b"a"


def test_a_postponed_object_that_refers_to_its_handler_is_freed_with_the_channel():
    with channel_with(keeper := Keeper()) as test:
        test.channel.write({"session": keeper})
        test.run()
    alive = weakref.ref(keeper)
    del keeper
    assert alive() is None


def test_an_encoder_can_take_a_file_whole(tmp_path):
    class Framer(ferrule.Encoder):
        wants_files = True

        def encode(self, ctx, message):
            ctx.emit_framed(b"%d:" % len(message), message, b",")

    (tmp_path / "file").write_bytes(content := bytes(range(250)) * 800)
    test = channel_with(Framer())
    test.channel.write(ferrule.FileRegion(tmp_path / "file"))
    test.channel.write(b"ab")
    assert test.take_sent() == b"200000:" + content + b",2:ab,"


def test_pause_guards_add_up():
    test = channel_with()
    with test.channel.pause_guard():
        second = test.channel.pause_guard()
        test.channel.resume()
    test.receive(b"a")
    assert test.take_messages() == []
    second.release()
    assert test.take_messages() == [b"a"]


def test_work_waits_for_its_permit_and_a_forgotten_one_ends():
    test, quota = channel_with(), ferrule.Quota(work=1)
    quota.add(test.channel)
    first, cancelled, dropped, last = (test.channel.start_work() for _ in range(4))
    assert cancelled.cancel()
    del dropped
    with first.result():
        test.run()
        assert not last.is_done
    test.run()
    assert quota.usage().work == 1
    last.result().release()
    assert quota.usage().work == 0
    assert set(test.channel.quotas) == {quota}


@pytest.mark.parametrize(
    ("end", "heard"),
    [
        (lambda ctx: ctx.end_input(), "peer_closed"),
        (lambda ctx: ctx.close(7), "user: 7"),
        (lambda ctx: ctx.channel.half_close(), "None"),
    ],
)
def test_a_handler_ends_the_input_or_the_channel_and_hears_why(end, heard):
    class Goodbye(Calls):
        def on_closing(self, ctx):
            ctx.write(str(ctx.closing_reason))

    test = channel_with(Goodbye(lambda ctx, _: end(ctx)))
    test.receive(b"bye")
    assert test.take_sent() == heard.encode()


def test_a_kept_context_raises_at_its_own_place():
    test = channel_with(before := Recorder(), own := Recorder())
    verdict = own.ctx.raise_error(error := KeyError("late"))
    test.run()
    assert (before.errors, own.errors, verdict.result()) == ([], [error], True)
