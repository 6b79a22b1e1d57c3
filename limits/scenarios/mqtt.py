"""The MQTT codec, and clients of a broker that answers only when the scenario says so."""

from collections.abc import Iterator
from typing import Any

import ferrule
from ferrule import mqtt

from ..case import Scenario
from ..rig import HOST, KIB, Peer, RefusedError, Rig
from ..wire import Wire, filler, portions, repeated

CONNECT = b"\x10\x0e\0\4MQTT\5\2\0\0\0\0\1c"
CONNACK = b"\x20\3\0\0\0"
PUBLISH, PUBREC, PUBCOMP, SUBSCRIBE = 0x30, 0x50, 0x70, 0x82
TOPIC = b"\0\1t"


def variable(number: int, width: int = 1) -> bytes:
    if number < 0x80 and width == 1:
        return bytes([number])
    return bytes([0x80 | number & 0x7F]) + variable(number >> 7, max(1, width - 1))


def start(first: int, size: int) -> tuple[bytes, int]:
    """The fixed header of a packet of `size` bytes in all, and the size of the rest."""
    rest = next(size - 1 - width for width in range(1, 5) if len(variable(size - 1 - width)) <= width)
    return bytes([first]) + variable(rest, size - 1 - rest), rest


def publish(size: int) -> Iterator[bytes]:
    header, rest = start(PUBLISH, size)
    yield header + TOPIC + b"\0"
    yield from filler(rest - 4)


def user_properties(size: int) -> Iterator[bytes]:
    (header, rest), pair = start(PUBLISH, size), b"\x26\0\4name\0\7a value"
    count = (rest - 7) // len(pair)
    length = variable(count * len(pair))
    yield header + TOPIC + length
    yield from repeated(pair, count)
    yield from filler(rest - 3 - len(length) - count * len(pair))


def filters(size: int) -> Iterator[bytes]:
    (header, rest), entry = start(SUBSCRIBE, size), b"\0\x0dmeters/+/volt\0"
    count, left = divmod(rest - 7, len(entry))
    yield header + b"\0\1\0"
    yield from repeated(entry, count)
    yield (1 + left).to_bytes(2, "big") + b"x" * (1 + left) + b"\0"


class Device(ferrule.Handler):
    packet: mqtt.Packet | None = None

    def on_message(self, ctx: ferrule.Context, packet: mqtt.Packet) -> None:
        if isinstance(packet, mqtt.Connect):
            ctx.write(mqtt.ConnAck())
        else:
            self.packet = packet


def serving(wire: Wire) -> Scenario:
    def scenario(rig: Rig) -> None:
        device = Device()
        peer = rig.serve(mqtt.Codec(**rig.options), device)
        peer.send([CONNECT])
        peer.send(wire(rig.size))
        peer.until(lambda: device.packet)

    return scenario


def connecting(rig: Rig, **options: Any) -> tuple[mqtt.Client, Peer]:
    client, broker = rig.answer(lambda port: mqtt.Client(rig.engine, f"mqtt://{HOST}:{port}", **options))
    broker.until(lambda: broker.received)
    broker.received.clear()
    return client, broker


def connected(rig: Rig, **options: Any) -> tuple[mqtt.Client, Peer]:
    client, broker = connecting(rig, **rig.options, **options)
    broker.send([CONNACK])
    rig.result(client.ready())
    return client, broker


def packet_out(rig: Rig) -> None:
    client, broker = connected(rig)
    sent = client.publish("t", bytes(start(PUBLISH, rig.size)[1] - 4))
    broker.until(lambda: sent.is_done and len(broker.received) == rig.size)


def packet_in(rig: Rig) -> None:
    client, broker = connected(rig)
    broker.send(publish(rig.size), unless=lambda: rig.log)
    rig.until(lambda: client.try_receive() or rig.log)
    if rig.log:
        raise RefusedError(rig.log[0])


def topic(rig: Rig) -> None:
    connected(rig)[0].publish("t" * rig.size, b"")


def queued(rig: Rig) -> None:
    client, _ = connecting(rig, **rig.options)
    for _number in range(rig.size):
        client.publish("t", b"", qos=1)


def queued_bytes(rig: Rig) -> None:
    client, _ = connecting(rig, **rig.options)
    for size in portions(rig.size, 64 * KIB):
        client.publish("t", bytes(size))


def subscriptions(rig: Rig) -> None:
    client, _ = connecting(rig)
    for number in range(rig.size):
        client.subscribe(str(number))


def in_flight(rig: Rig) -> None:
    """At QoS 2 the whole window is received before any of it is complete."""
    client, broker = connected(rig)
    window = rig.options.get("max_in_flight", 1024)
    for _ in range(min(rig.size, 2 * window)):
        last = client.publish("t", b"", qos=2)
    broker.until(lambda: not client.stats.queued or len(broker.received) >= 8 * window)
    rig.engine.turn(0)
    if client.stats.queued:
        raise RefusedError(f"held back after {client.stats.in_flight:,}")
    broker.until(lambda: len(broker.received) == 8 * rig.size)
    ids = [broker.received[at : at + 2] for at in range(5, len(broker.received), 8)]
    for kind in (PUBREC, PUBCOMP):
        broker.send([b"".join(bytes([kind, 2]) + id for id in ids)])
    rig.result(last)


def has_stopped_reading(rig: Rig) -> bool:
    return bool(rig.engine.inspect_channels(1)[0].paused_by)


def unacknowledged(rig: Rig) -> None:
    """They are acknowledged newest first."""
    messages: list[mqtt.Message] = []
    client, broker = connected(rig, manual_ack=True, on_message=lambda _, message: messages.append(message))
    packets = (b"\x32\6" + TOPIC + (1 + id).to_bytes(2, "big") + b"\0" for id in range(rig.size))
    batches = (b"".join(next(packets) for _ in range(count)) for count in portions(rig.size, 256))
    broker.send(batches, unless=lambda: has_stopped_reading(rig))
    rig.until(lambda: len(messages) == rig.size or has_stopped_reading(rig))
    if len(messages) < rig.size:
        raise RefusedError(f"paused after {len(messages):,}")
    assert all(message.ack() for message in reversed(messages))
    assert client.stats.unacknowledged == 0


def inbox(rig: Rig) -> None:
    _, broker = connected(rig)
    packet = b"".join(publish(16 * KIB))
    broker.send(repeated(packet, rig.size // len(packet)), unless=lambda: has_stopped_reading(rig))
    rig.engine.turn(0)
    if has_stopped_reading(rig):
        raise RefusedError("paused")
