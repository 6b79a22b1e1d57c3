"""The messages of a pipeline with a `Codec`. Codes are MQTT 5's in both versions, and from 0x80 on they are
failures. Properties are left out for a 3.1.1 peer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from ferrule._native.mqtt import Packet

Properties: TypeAlias = Mapping[str, Any]


@dataclass(slots=True)
class Publish(Packet):
    """A message, or a will. At QoS 1 and 2 a packet needs an `id`."""

    _type: ClassVar = 3
    topic: str
    payload: bytes = b""
    qos: int = 0
    retain: bool = False
    id: int = 0
    duplicate: bool = False
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class Connect(Packet):
    """A client's first packet. Answer it with a `ConnAck`."""

    _type: ClassVar = 1
    client_id: str = ""
    username: str | None = field(default=None, repr=False)
    password: bytes | None = field(default=None, repr=False)
    clean_start: bool = True
    keepalive: int = 60
    will: Publish | None = None
    mqtt5: bool = True
    properties: Properties = field(default_factory=dict, repr=False)


@dataclass(slots=True)
class ConnAck(Packet):
    """Accepts a client, or refuses it and closes: 0x86 is a bad password, and 0x87 not authorized."""

    _type: ClassVar = 2
    code: int = 0
    session_present: bool = False
    properties: Properties = field(default_factory=dict, repr=False)


@dataclass(slots=True)
class PubAck(Packet):
    """Acknowledges a message at QoS 1."""

    _type: ClassVar = 4
    id: int
    code: int = 0
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class PubRec(Packet):
    """Acknowledges a message at QoS 2."""

    _type: ClassVar = 5
    id: int
    code: int = 0
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class PubRel(Packet):
    """Answers a `PubRec`."""

    _type: ClassVar = 6
    id: int
    code: int = 0
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class PubComp(Packet):
    """Answers a `PubRel`."""

    _type: ClassVar = 7
    id: int
    code: int = 0
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class Subscription:
    """One entry of a `Subscribe`."""

    filter: str
    qos: int = 0
    no_local: bool = False
    retain_as_published: bool = False
    retain_handling: int = 0


@dataclass(slots=True)
class Subscribe(Packet):
    """Answer it with a `SubAck`."""

    _type: ClassVar = 8
    id: int
    subscriptions: Sequence[Subscription]
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class SubAck(Packet):
    """Has a code for each subscription: the QoS that is granted, or a failure."""

    _type: ClassVar = 9
    id: int
    codes: Sequence[int]
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class Unsubscribe(Packet):
    """Answer it with an `UnsubAck`."""

    _type: ClassVar = 10
    id: int
    filters: Sequence[str]
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class UnsubAck(Packet):
    """Has a code for each filter."""

    _type: ClassVar = 11
    id: int
    codes: Sequence[int]
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class Disconnect(Packet):
    """The last packet, in either direction."""

    _type: ClassVar = 14
    code: int = 0
    properties: Properties = field(default_factory=dict)


@dataclass(slots=True)
class Auth(Packet):
    """A step in MQTT 5's extended authentication."""

    _type: ClassVar = 15
    code: int = 0
    properties: Properties = field(default_factory=dict, repr=False)


_ACKS = (ConnAck, PubAck, PubRec, PubRel, PubComp, SubAck, UnsubAck)
CLASSES: dict[int | str, type] = {
    "subscription": Subscription,
    **{it._type: it for it in (Connect, Publish, Subscribe, Unsubscribe, Disconnect, Auth, *_ACKS)},
}
"""What the native module makes packets from."""
