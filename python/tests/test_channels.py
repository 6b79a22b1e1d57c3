"""Channels, timers and promises, on the test channel."""

import pytest
from support import Calls, Recorder, channel_with

import ferrule
from ferrule import codecs


def test_a_pause_takes_effect_before_the_next_message():
    def pause_in_a(ctx, line):
        ctx.write(line)
        if line == b"a":
            ctx.channel.pause()

    test = channel_with(codecs.Lines(), Calls(pause_in_a))
    test.receive(b"a\nb\nc\n")
    assert test.take_sent() == b"a\n"
    test.channel.resume()
    assert test.take_sent() == b"b\nc\n"


def test_user_data_is_a_mapping_that_ends_with_the_channel():
    seen = []

    class Reader(ferrule.Handler):
        def on_closed(self, ctx, reason):
            seen.append(dict(ctx.channel.data))

    test, user = channel_with(Reader()), object()
    data = test.channel.data
    data.update(user=user, gone=None)
    assert (len(data), data["gone"], data.get("other", 5)) == (2, None, 5)
    del data["gone"]
    with pytest.raises(KeyError):
        del data["gone"]
    test.end_input()
    assert seen == [{"user": user}]
    with pytest.raises(ferrule.ClosedError):
        data["user"]


def test_a_channel_is_found_by_id_until_it_closes():
    channel = (test := channel_with()).channel
    assert {ferrule.Channel.from_id(channel.id)} == {channel}
    assert channel.loop is None and "open" in repr(channel)
    test.reset()
    assert isinstance(channel.close_reason.error, ConnectionResetError)
    assert "closed: io" in repr(channel)
    with pytest.raises(ConnectionError):
        ferrule.Channel.from_id(channel.id)


@pytest.mark.parametrize(
    ("method", "code", "text"),
    [("close", None, "local"), ("close", 7, "user: 7"), ("abort", None, "aborted"), ("abort", 0, "user: 0")],
)
def test_close_reasons_and_closing_twice(method, code, text):
    recorder = Recorder()
    channel = (test := channel_with(recorder)).channel
    closed = channel.closed()
    getattr(channel, method)(code)
    assert test.close_reason == recorder.reason == closed.result()
    assert (str(recorder.reason), recorder.reason.code) == (text, code)
    for again in (channel.close, channel.abort, channel.half_close, recorder.ctx.close):
        again()
    with pytest.raises(ferrule.ClosedError):
        channel.write(b"late")


def test_half_close_goes_on_reading():
    test = channel_with()
    test.channel.write(b"bye")
    test.channel.half_close()
    test.receive(b"more")
    assert (test.take_sent(), test.has_ended_output, test.take_messages()) == (b"bye", True, [b"more"])


def test_holds_keep_a_half_closed_channel_open():
    test = channel_with()
    other = test.channel.hold()
    with test.channel.hold():
        test.end_input()
        other.release()
        other.release()
        assert test.close_reason is None
        test.channel.write(b"answer")
    assert (test.take_sent(), test.close_reason.name) == (b"answer", "peer_closed")


def test_water_marks_and_the_promise_of_room():
    test = channel_with(low_water_mark=10, high_water_mark=100)
    test.set_send_window(0)
    test.channel.write(bytes(200))
    test.run()
    room = test.channel.writable()
    assert (test.channel.is_writable, test.channel.backlog, room.is_done) == (False, 200, False)
    with pytest.raises(ferrule.WouldDeadlockError):
        test.channel.send(b"nobody else runs this loop")
    test.set_send_window(190)
    assert test.channel.is_writable and room.is_done


def test_the_hard_limit_closes_a_slow_consumer():
    def flood(ctx, _):
        for _ in range(1000):
            ctx.write(bytes(50_000))

    test = channel_with(Calls(flood), hard_limit=1 << 20)
    test.set_send_window(0)
    test.receive(b"x")
    assert [type(error) for error in test.take_errors()] == [ferrule.SlowConsumerError]
    assert test.close_reason.name == "slow_consumer"


def test_a_failed_write_says_whether_any_of_it_left():
    test = channel_with()
    test.set_send_window(6)
    promises = [test.channel.write_with_promise(b"four") for _ in range(3)]
    done = []
    promises[0].on_done(done.append)
    test.run()
    assert done == [promises[0]] and not promises[1].cancel()
    test.channel.abort()
    test.run()
    assert [it.error and it.error.partly_sent for it in promises] == [None, True, False]


def test_timers_follow_the_manual_clock():
    recorder, ran = Recorder(), []
    test = channel_with(recorder)
    test.channel.call_later(5, ran.append, "once")
    ticking = test.channel.call_every(2, ran.append, "tick", delay=1)
    recorder.ctx.call_every(3, recorder.ctx.write, b".")
    recorder.ctx.call_later(60, ran.append, "removed")
    test.advance(4.9)
    assert ran == ["tick", "tick"]
    assert ticking.cancel() and not ticking.cancel()
    test.advance(2)
    test.channel.pipeline.remove("Recorder")
    test.advance(100)
    assert (ran, test.take_sent()) == (["tick", "tick", "once"], b"..")


def test_a_timer_fails_into_its_handler():
    recorder = Recorder()
    test = channel_with(recorder)
    recorder.ctx.call_later(1, divmod, 1, 0)
    test.advance(1)
    assert [type(error) for error in recorder.errors] == [ZeroDivisionError]


@pytest.mark.parametrize("delay", [-1, float("nan"), float("inf")])
def test_a_wrong_time_is_named(delay):
    with pytest.raises(ValueError, match="delay must be from 0"):
        channel_with().channel.call_later(delay, print)


def test_a_callback_must_be_callable():
    with pytest.raises(TypeError, match="callable"):
        channel_with().channel.call_later(1, "print")


def test_a_test_channel_cannot_be_driven_from_its_own_callback():
    test = channel_with(Calls(lambda ctx, _: test.run()))
    test.receive(b"x")
    assert [type(error) for error in test.take_errors()] == [ferrule.WouldDeadlockError]


def test_a_promise_of_your_own_ends_once():
    promise, completer = ferrule.Promise.pair()
    results = []
    promise.on_done(lambda it: results.append(it.result()))
    assert "pending" in repr(promise)
    with pytest.raises(TimeoutError):
        promise.wait(0.01)
    with pytest.raises(ferrule.TimedOutError):
        promise.result()
    assert completer.complete(42) and not completer.fail(ValueError()) and not promise.cancel()
    assert (results, promise.wait(), promise.error) == ([42], 42, None)


def test_a_promise_fails_with_the_very_exception():
    promise, completer = ferrule.Promise[int].pair()
    completer.fail(failure := KeyError("lost"))
    with pytest.raises(KeyError) as raised:
        promise.wait()
    assert raised.value is promise.error is failure
    assert "lost" in repr(promise)


def test_a_promise_is_cancelled_by_a_call_or_a_dropped_completer():
    cancelled, completer = ferrule.Promise.pair()
    assert cancelled.cancel() and not completer.complete(1)
    for promise in (cancelled, ferrule.Promise.pair()[0]):
        assert isinstance(promise.error, ferrule.CancelledError)


@pytest.mark.parametrize("ending", ["complete", "fail", "cancel", "earlier"])
def test_ctrl_c_in_a_promises_callback_reaches_the_caller(ending):
    def interrupted(_):
        raise KeyboardInterrupt

    promise, completer = ferrule.Promise.pair()
    if ending == "earlier":
        completer.complete(None)
    with pytest.raises(KeyboardInterrupt):
        promise.on_done(interrupted)
        promise.cancel() if ending == "cancel" else getattr(completer, ending)(ValueError())
    assert promise.is_done


@pytest.mark.parametrize("number", [-1, 1 << 64])
@pytest.mark.parametrize(
    "call",
    [
        lambda number: ferrule.Buffer(capacity=number),
        lambda number: ferrule.Buffer().read(number),
        lambda number: setattr(ferrule.Buffer(), "read_index", number),
        lambda number: channel_with().set_send_window(number),
        lambda number: channel_with().channel.close(number),
        ferrule.Channel.from_id,
        codecs.FixedLength,
    ],
)
def test_a_number_out_of_range_names_the_range(call, number):
    with pytest.raises(ferrule.InvalidArgumentError, match=rf"from 0 to \d+, not {number}"):
        call(number)
