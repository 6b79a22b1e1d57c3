"""MQTT 3.1.1 and 5: a `Client` that keeps a session with a broker, and a `Codec` for a server that takes
devices directly.
"""

from ferrule._native.mqtt import Codec, Message, Packet, escape_level, matches, unescape_level
from ferrule.mqtt._client import Client, Stats
from ferrule.mqtt._connecting import connect, connect_async
from ferrule.mqtt._packets import (
    Auth,
    ConnAck,
    Connect,
    Disconnect,
    PubAck,
    PubComp,
    Publish,
    PubRec,
    PubRel,
    SubAck,
    Subscribe,
    Subscription,
    UnsubAck,
    Unsubscribe,
)

__all__ = [
    "Auth",
    "Client",
    "Codec",
    "ConnAck",
    "Connect",
    "Disconnect",
    "Message",
    "Packet",
    "PubAck",
    "PubComp",
    "PubRec",
    "PubRel",
    "Publish",
    "Stats",
    "SubAck",
    "Subscribe",
    "Subscription",
    "UnsubAck",
    "Unsubscribe",
    "connect",
    "connect_async",
    "escape_level",
    "matches",
    "unescape_level",
]
