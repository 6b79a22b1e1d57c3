"""Many of a thing: connections, members, keys, handlers, timers and tasks."""

import dataclasses
import os

import ferrule
from ferrule import codecs

from ..rig import HOST, KIB, RefusedError, Rig
from ..wire import filler, portions
from .frames import Sink, one


def await_admission(rig: Rig, listener: ferrule.Listener, count: int) -> None:
    def causes() -> list[str]:
        return [cause for cause, refused in dataclasses.asdict(listener.refusals()).items() if refused]

    rig.until(lambda: len(rig.channels) == count or causes())
    if len(rig.channels) < count:
        raise RefusedError(f"turned away for {causes()[0]}")


def connections(rig: Rig) -> None:
    listener = rig.listen(lambda _: None, options=ferrule.ListenerOptions(**rig.options))
    for count in range(rig.size):
        rig.dial(listener.port)
        await_admission(rig, listener, count + 1)


def proxy_header(rig: Rig) -> None:
    listener = rig.listen(
        lambda _: None, options=ferrule.ListenerOptions(trusted_proxies=HOST, **rig.options)
    )
    start = b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + (rig.size - 16).to_bytes(2, "big")
    peer = rig.dial(listener.port)
    peer.send([start])
    peer.send(bytes(size) for size in portions(rig.size - len(start), 4))
    await_admission(rig, listener, 1)


def goodbye(rig: Rig) -> None:
    ferrule.ListenerOptions(goodbye=b"".join(filler(rig.size)))


def goodbyes(rig: Rig) -> None:
    rules = ferrule.ListenerOptions(deny=HOST, goodbye=b"bye", goodbye_timeout=3600, **rig.options)
    listener, before = rig.listen(lambda _: None, options=rules), len(os.listdir("/proc/self/fd"))
    for count in range(1, min(rig.size, 2 * rules.max_goodbyes) + 1):
        rig.dial(listener.port)
        rig.until(lambda: listener.refusals().denied == count)  # noqa: B023
    waiting = len(os.listdir("/proc/self/fd")) - before - len(rig.peers)
    if waiting == rules.max_goodbyes < rig.size:
        raise RefusedError(f"the oldest was closed, which leaves {waiting}")
    assert waiting == rig.size, waiting


def log_line(rig: Rig) -> None:
    rig.serve().channel.raise_error(ValueError("x" * rig.size))
    rig.until(lambda: rig.log)
    if "x" * rig.size not in rig.log[0]:
        raise RefusedError(f"cut to {len(rig.log[0]):,} bytes")


def denied_networks(rig: Rig) -> None:
    networks = [f"10.{number >> 8}.{number & 255}.0/24" for number in range(rig.size)]
    rig.serve(options=ferrule.ListenerOptions(deny=networks))


def quota_members(rig: Rig) -> None:
    quota, listener = rig.engine.set_quota("tenant", **rig.options), rig.listen(lambda _: None)
    for _ in range(rig.size):
        quota.add(rig.open(listener).channel)


def admin_connections(rig: Rig) -> None:
    """However many are idle, a health check gets through."""
    port = rig.engine.serve_admin().port
    for _ in range(rig.size):
        rig.dial(port)
    check = rig.dial(port)
    check.send([b"GET /healthz HTTP/1.0\r\n\r\n"])
    check.until(lambda: check.has_ended)
    assert check.received.endswith(b"serving\n"), check.received


def group_members(rig: Rig) -> None:
    group = rig.engine.group("all")
    listener = rig.listen(lambda pipeline: group.add(pipeline.channel))
    peers = [rig.open(listener) for _ in range(rig.size)]
    group.broadcast(b"x")
    group.close_members()
    rig.until(lambda: all(peer.read() == b"x" for peer in peers))


def groups_of_a_channel(rig: Rig) -> None:
    channel = rig.serve().channel
    for number in range(rig.size):
        rig.engine.group(str(number)).add(channel)
    assert all(rig.engine.group(str(number)).remove(channel) for number in reversed(range(rig.size)))


def keys_of_a_channel(rig: Rig) -> None:
    registry, channel = ferrule.Registry(), rig.serve().channel
    for number in range(rig.size):
        registry.register(str(number), channel)
    assert all(registry.remove(str(number)) for number in reversed(range(rig.size)))


def long_names(rig: Rig) -> None:
    channel, name = rig.serve().channel, "x" * rig.size
    rig.engine.group(name).add(channel)
    ferrule.Registry().register(name, channel)


def broadcasts_ahead_of_the_loop(rig: Rig) -> None:
    group = rig.engine.group("all")
    group.add(rig.serve().channel)
    for size in portions(rig.size, 16 * KIB):
        group.broadcast(bytes(size))


class Relay(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, message: bytes) -> None:
        ctx.pass_on(message)

    def on_write(self, ctx: ferrule.Context, message: bytes) -> None:
        ctx.write(message)


def handlers(rig: Rig) -> None:
    sink = Sink(one)
    peer = rig.serve(codecs.Lines(), sink)
    for _ in range(rig.size - 2):
        peer.channel.pipeline.add_after("lines", Relay())
    peer.channel.write(b"out")
    peer.send([b"in\n"])
    peer.until(lambda: sink.total and peer.received == b"out\n")


def timers(rig: Rig) -> None:
    channel, runs = rig.serve().channel, list[int]()
    for number in range(rig.size):
        channel.call_later(0, runs.append, number)
        channel.call_later(3600, print).cancel()
    rig.until(lambda: len(runs) == rig.size)


def tasks(rig: Rig) -> None:
    rig.engine_options = rig.options
    loop, runs = rig.engine.next_loop(), list[None]()
    for _ in range(rig.size // KIB):
        loop.call_soon(runs.append, None)
    rig.until(lambda: len(runs) == rig.size // KIB)
