"""Callbacks that switch greenlets. Each test has a process of its own, since a failure may be a crash."""

import importlib.util
import textwrap

import pytest
from support import run_python, script

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("greenlet"), reason="greenlet is not installed")


def output_of(body):
    result = run_python(*script("from greenlet import getcurrent, greenlet\n" + textwrap.dedent(body)))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_another_greenlet_writes_through_a_suspended_callbacks_context():
    body = """
        def suspend(ctx, _):
            ctx.write(b"1")
            getcurrent().parent.switch(ctx)
            ctx.write(b"3")
            ctx.emit(b"0")

        test = channel_with(Calls(suspend))
        driver = greenlet(test.receive)
        ctx = driver.switch(b"x")
        ctx.write(b"2")
        try:
            ctx.emit(b"not from here")
        except ferrule.InvalidArgumentError:
            driver.switch()
        print(test.take_sent())
    """
    assert output_of(body) == "b'1023'\n"


def test_interleaved_callbacks_end_in_any_order():
    body = """
        import itertools

        class Suspends(ferrule.Decoder):
            def decode(self, ctx, data):
                getcurrent().parent.switch(ctx)
                ctx.emit(b"%d" % ctx.seen)
                ctx.pass_on(data)
                return len(data)

        for order in itertools.permutations(range(3)):
            tests = [channel_with(Suspends()) for _ in order]
            drivers = [greenlet(test.receive) for test in tests]
            contexts = [driver.switch(b"x") for driver in drivers]
            for index in order:
                drivers[index].switch()
            for test, ctx in zip(tests, contexts):
                ctx.write(b"!")
                assert (test.take_sent(), test.take_messages()) == (b"0!", [b"x"])
        print(ferrule.is_loop_thread())
    """
    assert output_of(body) == "False\n"


def test_a_turn_and_another_greenlets_callback_overlap():
    body = """
        def suspended(*_):
            getcurrent().parent.switch()

        with ferrule.Engine(on_caller_thread=True) as engine:
            for step in (1, -1):
                for end_step in (1, -1):
                    promise, completer = ferrule.Promise.pair()
                    promise.on_done(suspended)
                    engine.loops[0].call_soon(suspended)
                    both = [greenlet(engine.turn), greenlet(completer.complete)]
                    for it in both[::step]:
                        it.switch(0)
                    for it in both[::end_step]:
                        it.switch()
                    print(all(it.dead for it in both), engine.turn(0))
    """
    assert output_of(body) == "True True\n" * 4


def test_greenlet_may_be_imported_by_a_running_callback():
    body = """
        def late(ctx, _):
            from greenlet import greenlet

            greenlet(ctx.write).switch(b"queued")
            ctx.emit(b"first,")

        test = channel_with(Calls(late))
        test.receive(b"x")
        print(test.take_sent())
    """
    assert run_python(*script(body)).stdout == "b'first,queued'\n"
