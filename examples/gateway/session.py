"""A station that has logged in. Its records go to the broker, and orders come from its group."""

import contextlib
import json
import logging
from dataclasses import dataclass

from frames import MAX_BODY, READING, Command, decode, encode

import ferrule
from ferrule import mqtt

MAX_IN_FLIGHT = 16
"""So that one station cannot fill the queue to the broker, which all share."""
TAKEN_OVER = b"\xfftaken over"
"""Tells a station's connections on other nodes to go. An order is text, so it cannot look like this."""


@dataclass(frozen=True)
class Node:
    """What the sessions of one process share."""

    name: str
    secret: bytes
    broker: mqtt.Client
    stations: ferrule.Registry
    viewers: ferrule.Group


class Session(ferrule.Handler):
    def __init__(self, node: Node, station: str) -> None:
        self.node = node
        self.station = station
        self.in_flight: list[bytes] = []

    def take_over(self, channel: ferrule.Channel) -> None:
        """Makes this the station's only connection."""
        self.node.stations.register(self.station, channel)
        group = channel.group(f"station:{self.station}")
        group.add(channel)
        group.broadcast(TAKEN_OVER, exclude=channel)

    def on_write(self, ctx: ferrule.Context, message: str | bytes) -> None:
        """Gets what is broadcast to the station's group, on any node."""
        if message == TAKEN_OVER:
            ctx.close()
        elif isinstance(message, str) and len(order := message.encode()) <= MAX_BODY:
            ctx.write(encode(Command.ORDER, order))
        else:
            logging.warning(
                "dropped an order for %r: it is not text of up to %d bytes", self.station, MAX_BODY
            )

    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        command, body = decode(frame)
        if command == Command.RECORD and len(body) >= READING.size:
            reading = body[: READING.size]
            number, watt_hours = READING.unpack(reading)
            note = body[READING.size :].decode(errors="replace")
            record = json.dumps({"number": number, "watt_hours": watt_hours, "note": note})
            if published := self.publish("records", record, key=reading):
                published.on_done(lambda it: self.acknowledge(ctx, it, reading, note))
        elif command == Command.DONE:
            self.publish("done", body, key=frame)
        else:
            raise ferrule.ProtocolError(f"a station sent command {command} with {len(body)} bytes")

    def publish(self, kind: str, payload: str | bytes, key: bytes) -> "ferrule.Promise[None] | None":
        """None for a repeat of what is on its way, or if there is no room. It will be sent again."""
        if key in self.in_flight or len(self.in_flight) >= MAX_IN_FLIGHT:
            return None
        # Unescaped, the id "a/records/b" would choose its own topic, and "#" would be no topic at all.
        topic = f"stations/{mqtt.escape_level(self.station)}/{kind}"
        try:
            published = self.node.broker.publish(topic, payload, qos=1)
        except (ferrule.OverloadedError, ferrule.NotSentError):
            return None
        self.in_flight.append(key)
        published.on_done(lambda _: self.in_flight.remove(key))
        return published

    def acknowledge(
        self, ctx: ferrule.Context, published: "ferrule.Promise[None]", reading: bytes, note: str
    ) -> None:
        """Lets the station forget a record, which it may only once the broker has it."""
        if published.error:
            logging.warning("the broker did not take a record of %r: %s", self.station, published.error)
            return
        with contextlib.suppress(ferrule.ClosedError):
            ctx.write(encode(Command.ACK, reading))
        row = [self.station, self.node.name, READING.unpack(reading)[1], note]
        with contextlib.suppress(ferrule.OverloadedError):
            self.node.viewers.broadcast(json.dumps(row))
