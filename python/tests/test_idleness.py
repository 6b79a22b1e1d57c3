"""Idle events, the heartbeat and handshakes."""

import asyncio

import pytest
from aio_support import line_peer, on_both_loops
from support import Recorder, channel_with

import ferrule
from ferrule import codecs


def test_idle_events_and_times():
    recorder, times = Recorder(), []
    test = channel_with(ferrule.Idle(read=1, write=1.5), recorder)
    recorder.ctx.call_later(1.25, lambda: times.append(recorder.ctx.idle_times()))
    test.receive(b"x")
    test.advance(2.1)
    assert [(it.kind, it.count) for it in recorder.events] == [("read", 1), ("write", 1), ("read", 2)]
    assert repr(recorder.events[0]) == "IdleEvent(kind='read', count=1)"
    assert (times[0].read, times[0].write) == pytest.approx((1.25, 1.25), abs=0.01)
    with pytest.raises(ferrule.InvalidArgumentError, match="running callback"):
        recorder.ctx.idle_times()


def test_a_heartbeat_keeps_text_as_text_and_serves_many_pipelines():
    heartbeat, written = ferrule.Heartbeat("ping", b"pong", interval=1, timeout=0.5, misses=1), []

    class Spy(ferrule.Handler):
        def on_write(self, ctx, message):
            written.append(message)

    for _ in range(2):
        test = channel_with(Spy(), heartbeat)
        test.receive(b"ping")
        test.advance(2)
        assert test.close_reason.name == "idle"
    assert written == [b"pong", "ping"] * 2


def test_wrong_options_are_refused():
    for make in ferrule.Idle, lambda: ferrule.Idle(read=0), lambda: ferrule.Heartbeat(object(), "pong"):
        with pytest.raises(ferrule.InvalidArgumentError):
            make()


class Login(ferrule.Handler):
    def on_open(self, ctx):
        ctx.begin_handshake("login", timeout=30)
        ctx.emit("who?")

    def on_message(self, ctx, _):
        ctx.end_handshake()


def test_writes_wait_for_a_handshake_that_can_time_out():
    quick, slow = (channel_with(codecs.Lines(), Login()) for _ in range(2))
    quick.channel.write("early")
    assert quick.take_sent() == b"who?\n"
    quick.receive(b"me\n")
    assert quick.take_sent() == b"early\n"
    slow.advance(31)
    assert isinstance(slow.close_reason.error, ferrule.TimedOutError) and "login" in str(slow.close_reason)


@on_both_loops
async def test_coroutines_end_a_handshake_and_hear_idle_events():
    class SlowLogin(Login):
        async def on_message(self, ctx, _):
            await asyncio.sleep(0)
            ctx.end_handshake()

    class Greeter(ferrule.Handler):
        def on_open(self, ctx):
            ctx.write("welcome")

        async def on_event(self, ctx, event):
            await ctx.send_async(f"no {event.kind}")

    async with line_peer(SlowLogin, lambda: ferrule.Idle(read=0.02), Greeter) as (reader, writer):
        writer.write(b"me\n")
        assert [await reader.readline() for _ in range(3)] == [b"who?\n", b"welcome\n", b"no read\n"]
