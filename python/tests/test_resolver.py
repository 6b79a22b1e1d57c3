"""A resolver of the user's own."""

import asyncio
import gc
import signal
import socket
import weakref

import pytest
from support import DEADLINE, HOST, Echo, serve, wait_until

import ferrule
from ferrule import aio


def test_a_resolver_finds_addresses_for_connects_and_listeners(engine):
    port, asked = serve(engine, Echo).port, []

    def resolve(host, given):
        asked.append((host, given, ferrule.is_loop_thread()))
        return {"echo.test": [("localhost", port)], "here.test": [(HOST, given)], "none.test": []}[host]

    with ferrule.Engine(resolver=resolve) as own:
        assert own.connect("echo.test", 1).wait(DEADLINE).peer_address == (HOST, port)
        assert own.listen("here.test", 0, lambda _: None).address[0] == HOST
        own.connect(HOST, port).wait(DEADLINE)
        assert asked == [("echo.test", 1, False), ("here.test", 0, False)]
        for host, cause in [("none.test", "it has no address"), ("other.test", "KeyError")]:
            with pytest.raises(ferrule.ResolveError, match=f"cannot resolve {host}: {cause}"):
                own.connect(host, 1).wait(DEADLINE)


def test_a_resolver_may_give_ipv6_addresses_as_the_socket_module_does(engine):
    port = serve(engine, Echo).port
    found = socket.getaddrinfo(f"::ffff:{HOST}", port, socket.AF_INET6, socket.SOCK_STREAM)
    with ferrule.Engine(resolver=lambda *_: [it[4] for it in found]) as own:
        assert own.connect("echo.test", 1).wait(DEADLINE).peer_address[1] == port


def test_a_hosted_engine_takes_a_resolver(engine):
    port = serve(engine, Echo).port

    async def main():
        async with (
            aio.host(resolver=lambda *_: [(HOST, port)]) as hosted,
            aio.connect("echo.test", 1, engine=hosted) as client,
        ):
            await client.send(b"a")
            return await client.receive()

    assert asyncio.run(asyncio.wait_for(main(), DEADLINE)) == b"a"


def test_a_resolver_has_no_blocked_signals_to_hand_to_a_subprocess():
    masks = []

    def resolve(host, port):
        masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        return []

    with ferrule.Engine(resolver=resolve) as own, pytest.raises(ferrule.ResolveError):
        own.connect("none.test", 1).wait(DEADLINE)
    assert masks == [signal.pthread_sigmask(signal.SIG_BLOCK, [])]


@pytest.mark.parametrize(
    "bind",
    [
        lambda engine: engine.listen("here.test", 0, lambda _: None),
        lambda engine: engine.bind_udp("here.test", 0, lambda _: None),
        lambda engine: engine.serve_admin(host="here.test"),
    ],
)
def test_an_interrupt_in_a_resolver_reaches_the_caller(bind):
    def resolve(host, port):
        raise KeyboardInterrupt

    with ferrule.Engine(resolver=resolve) as own, pytest.raises(KeyboardInterrupt):
        bind(own)


def test_a_stopped_engine_lets_go_of_its_resolver():
    class Application:
        def resolve(self, host, port):
            return []

    application = Application()
    application.engine = ferrule.Engine(resolver=application.resolve)
    application.engine.close()
    alive = weakref.ref(application)
    del application
    wait_until(lambda: gc.collect() >= 0 and alive() is None)


def test_a_resolver_is_a_plain_function():
    async def resolve(host, port):
        return []

    with pytest.raises(TypeError, match="resolver cannot be async def"):
        ferrule.Engine(resolver=resolve)
