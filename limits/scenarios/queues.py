"""Work that waits: for a worker, or for its turn as a request."""

import asyncio
import contextlib
import threading
from typing import Any

import ferrule
from ferrule import aio, codecs
from ferrule.clients import Requests
from ferrule.offload import Offload, WorkerPool

from ..case import Scenario
from ..rig import HOST, KIB, MIB, RefusedError, Rig
from ..wire import repeated


class Stuck(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, message: object) -> None:
        threading.Event().wait()


def stuck_pool(rig: Rig, **options: Any) -> WorkerPool:
    pool = WorkerPool(rig.engine, workers=1, **options)
    pool.submit(threading.Event().wait)
    rig.until(lambda: pool.stats().running)
    return pool


def offloaded(message_size: int) -> Scenario:
    def scenario(rig: Rig) -> None:
        pool = stuck_pool(rig)
        peer = rig.serve(codecs.FixedLength(message_size), Offload(pool, Stuck(), **rig.options))
        wire = repeated(bytes(message_size), -(-rig.size // message_size))
        peer.offer(wire, lambda: pool.stats().queued * message_size)

    return scenario


class Asleep(ferrule.Handler):
    async def on_message(self, ctx: ferrule.Context, message: object) -> None:
        await asyncio.Event().wait()


def for_a_coroutine(message_size: int) -> Scenario:
    async def scenario(rig: Rig) -> None:
        async with aio.host(stop_timeout=0) as engine:
            listener = engine.listen(HOST, 0, lambda it: it.add(codecs.FixedLength(message_size), Asleep()))
            _, writer = await asyncio.open_connection(HOST, listener.port)
            writer.writelines(repeated(bytes(message_size), min(rig.size, 4 * MIB) // message_size))
            taken = 0.0
            while taken < rig.size // message_size * message_size:
                await asyncio.sleep(0.002)
                snapshot = engine.snapshot()
                taken = snapshot.value("ferrule_received_messages_total") * message_size
                if snapshot.value("ferrule_channels_paused", cause="handler"):
                    raise RefusedError(f"paused by handler after {taken:,.0f}")

    return lambda rig: asyncio.run(scenario(rig))


def submitted(rig: Rig) -> None:
    pool = stuck_pool(rig, **rig.options)
    for _ in range(rig.size):
        pool.submit(int)


def ask(channel: ferrule.Channel, number: int, padding: int = 0) -> ferrule.Promise[Any]:
    request = channel.request(number.to_bytes(4, "big") + bytes(padding))
    if request.error:
        raise request.error
    return request


def with_a_full_window(rig: Rig) -> ferrule.Channel:
    channel = rig.connect(Requests(window=1, **rig.options)).channel
    ask(channel, 0)
    return channel


def waiting_requests(rig: Rig) -> None:
    channel = with_a_full_window(rig)
    requests = [ask(channel, 1 + number) for number in range(rig.size)]
    assert all(request.cancel() for request in [*requests[::-2], *requests[-2::-2]])


def waiting_request_bytes(rig: Rig) -> None:
    channel = with_a_full_window(rig)
    for number in range(-(-rig.size // (64 * KIB))):
        ask(channel, 1 + number, 64 * KIB - 4)


def late_ids(rig: Rig) -> None:
    channel, count = (
        rig.connect(Requests(**rig.options)).channel,
        min(rig.size, 2 * rig.options.get("max_late", 4096)),
    )
    for number in range(count):
        ask(channel, number).cancel()
        rig.engine.turn(0)
    with contextlib.suppress(ferrule.InvalidArgumentError):
        ask(channel, 0)
        raise RefusedError("the oldest id was forgotten")


def replies_in_reverse(rig: Rig) -> None:
    peer, requests = rig.connect(codecs.FixedLength(4), Requests(max_waiting=0, **rig.options)), []
    for number in range(rig.size):
        requests.append(ask(peer.channel, number))
        rig.engine.turn(0)
    peer.until(lambda: len(peer.received) == 4 * rig.size)
    peer.send([b"".join(number.to_bytes(4, "big") for number in reversed(range(rig.size)))])
    rig.result(requests[0])
