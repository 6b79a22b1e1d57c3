"""A bridge to a real Redis, and to a server that only pretends to be one."""

import socket
import subprocess
import tempfile

from ferrule import redis

from ..rig import HOST, KIB, MIB, RefusedError, Rig
from ..wire import between, portions


def start_redis(rig: Rig) -> int:
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    directory = rig.cleanup.enter_context(tempfile.TemporaryDirectory())
    options = ["--bind", HOST, "--port", str(port), "--save", "", "--dir", directory]
    unlimited = ["--client-output-buffer-limit", "pubsub 0 0 0"]
    # It is spared the trial's memory cap, and ends with the trial even if that dies.
    watched = 'ulimit -Sd unlimited; redis-server "$@" & read -r _; kill $!; wait'
    command = ["sh", "-c", watched, "sh", *options, *unlimited]
    rig.cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
    return port


def bridged(rig: Rig) -> redis.Bridge:
    url = f"redis://{HOST}:{start_redis(rig)}"
    bridge = redis.Bridge(rig.engine, url, on_gap=lambda _: None, min_delay=0.02, **rig.options)
    rig.result(bridge.ready())
    return bridge


def message_out(rig: Rig) -> None:
    bridge = bridged(rig)
    rig.engine.group("all").broadcast(bytes(rig.size))
    rig.until(lambda: bridge.stats().published)


def message_in(rig: Rig) -> None:
    bridge, group, member = bridged(rig), rig.engine.group("all"), rig.serve_deaf()
    group.add(member.channel)
    rig.result(group.subscribed())
    command = b"*3\r\n$7\r\nPUBLISH\r\n$17\r\nferrule:group:all\r\n$%d\r\n" % rig.size
    rig.dial(bridge.address[1]).send(between(command, b"\r\n")(rig.size))
    rig.until(lambda: bridge.stats().received or bridge.stats().ignored)
    if bridge.stats().ignored:
        raise RefusedError(rig.log[-1])


def pending(rig: Rig) -> None:
    bridged(rig)
    group = rig.engine.group("all")
    for size in portions(rig.size, MIB // 4):
        group.broadcast(bytes(size))


def group_name(rig: Rig) -> None:
    bridge = bridged(rig)
    rig.engine.group("x" * rig.size).broadcast(b"")
    rig.until(lambda: bridge.stats().published)


def nested_reply(rig: Rig) -> None:
    bridge, server = rig.answer(lambda port: redis.Bridge(rig.engine, f"redis://{HOST}:{port}"))
    server.until(lambda: server.received)
    server.received.clear()
    depth, rest = divmod(rig.size - 3, 4)
    wire = (b"*1\r\n" * count for count in portions(depth, KIB // 16))
    server.send(wire, unless=lambda: rig.log)
    server.send([b"+" + b"x" * rest + b"\r\n"])
    server.until(lambda: server.received or rig.log)
    if rig.log:
        raise RefusedError(rig.log[0])
    assert b"PING" in server.received, bridge.stats()
