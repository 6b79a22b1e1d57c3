"""The messages of a channel from `Engine.bind_udp`."""

from ferrule._native.udp import Datagram

__all__ = ["Datagram"]
