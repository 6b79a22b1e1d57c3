"""Quotas, and the limits on how long a state may last."""

import asyncio
import re

import pytest
from aio_support import on_both_loops
from support import (
    DEADLINE,
    HOST,
    ROOT,
    Echo,
    Recorder,
    channel_with,
    dial,
    exchange,
    receive,
    run_python,
    wait_until,
)

import ferrule
from ferrule import aio, codecs


def test_a_quota_shapes_its_members_and_can_be_changed():
    quota, test = ferrule.Quota(write_bytes_per_second=20), channel_with(Echo())
    quota.add(test.channel)
    test.receive(b"abcdef")
    assert (test.take_sent(), quota.channels, test.channel.quotas) == (b"ab", [test.channel], [quota])
    assert quota.options == ferrule.QuotaOptions(write_bytes_per_second=20)
    quota.set_options(burst=0.5)
    assert (test.take_sent(), quota.options.write_bytes_per_second, quota.options.burst) == (
        b"cdef",
        None,
        0.5,
    )
    assert quota.usage() == ferrule.QuotaUsage(1, 0, 0, 0, messages=0, read_bytes=6, written_bytes=6)
    assert [quota.remove(test.channel), quota.remove(test.channel)] == [True, False]


def test_a_channel_has_limits_of_its_own():
    test = channel_with(codecs.Lines())
    test.channel.set_limits(messages_per_second=10)
    test.receive(b"a\nb\nc\n")
    assert test.take_messages() == [b"a"]
    test.advance(0.101)
    assert test.take_messages() == [b"b"]
    test.channel.set_limits()
    assert test.take_messages() == [b"c"]


@pytest.mark.parametrize("limits", [{"work": 0}, {"connections": -1}, {"burst": 0}, {"speed": 1}])
def test_a_wrong_limit_is_refused_by_name(limits):
    with pytest.raises(ferrule.InvalidArgumentError, match=next(iter(limits))):
        ferrule.Quota(**limits)


def test_a_named_quota_limits_connections(engine):
    class Login(ferrule.Handler):
        def on_message(self, ctx, tenant):
            try:
                ctx.write(ctx.channel.join_quota(tenant).name)
            except (ferrule.OverloadedError, ferrule.NotFoundError) as error:
                ctx.write(type(error).__name__)

    quota = engine.set_quota("acme", connections=1)
    port = engine.listen(HOST, 0, lambda it: it.add(codecs.Lines(), codecs.Text(), Login())).port
    with dial(port) as first:
        first.sendall(b"acme\n")
        assert receive(first, 5) == b"acme\n"
        assert exchange(port, b"acme\nacne\n") == b"OverloadedError\nNotFoundError\n"
        assert engine.set_quota("acme", connections=2) == quota == engine.quota("acme")
        assert exchange(port, b"acme\n") == b"acme\n"
    wait_until(lambda: quota.usage().connections == 0)
    assert (engine.quotas, quota.usage().refused) == ([quota], 1)
    assert [engine.remove_quota("acme"), engine.remove_quota("acme")] == [quota, None]


@pytest.mark.parametrize("reason", ["memory_budget", "over_quota"])
def test_a_lowered_limit_on_memory_closes_the_largest_holder(engine, raw_listener, reason):
    channel = engine.connect(*raw_listener.getsockname()).wait(DEADLINE)
    closed = channel.closed()
    channel.write(bytes(12 << 20))
    if reason == "over_quota":
        channel.set_limits(buffered_bytes=1 << 20)
    else:
        engine.set_memory_budget(1 << 20)
    assert closed.wait(DEADLINE).name == reason


def test_frames_and_backlogs_have_deadlines():
    recorder = Recorder()
    test = channel_with(codecs.Lines(), recorder, frame_timeout=1)
    test.receive(b"no end")
    test.advance(1.1)
    assert isinstance(recorder.reason.error, ferrule.TimedOutError)

    test = channel_with(Echo(), unwritable_timeout=1)
    test.set_send_window(0)
    test.receive(bytes(100_000))
    test.advance(1.1)
    assert test.close_reason.name == "slow_consumer"


@pytest.mark.parametrize(("pause_warning", "count"), [(5, 1), (None, 0)])
def test_a_long_pause_is_logged_once(caplog, pause_warning, count):
    test = channel_with(Echo(), pause_warning=pause_warning)
    test.channel.pause()
    test.advance(4)
    assert caplog.text == ""
    test.advance(600)
    assert caplog.text.count("paused for 5s") == len(caplog.records) == count


@on_both_loops
async def test_a_rate_wakes_a_hosted_engine():
    async with aio.host() as engine:
        quota = engine.set_quota("slow", messages_per_second=200, burst=0.001)

        def setup(pipeline):
            pipeline.channel.join_quota("slow")
            pipeline.add(codecs.Lines(), Echo())

        started = asyncio.get_running_loop().time()
        async with aio.connect(HOST, engine.listen(HOST, 0, setup).port, codecs.Lines()) as client:
            for _ in range(21):
                await client.send(b"x")
            assert [await client.receive() for _ in range(21)] == [b"x"] * 21
        assert asyncio.get_running_loop().time() - started > 0.09 and quota.usage().messages == 21


@pytest.mark.parametrize("page", ["quotas", "shutdown"])
def test_the_snippets_run(page):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")
