"""The only handler that a station meets until it has proved who it is."""

import hmac

from frames import HEARTBEAT, KEY_SIZE, Command, decode, encode, key_of
from session import Node, Session

import ferrule

MAX_ID = 64


class Login(ferrule.Handler):
    def __init__(self, node: Node) -> None:
        self.node = node

    def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        command, body = decode(frame)
        if command != Command.LOGIN:
            raise ferrule.ProtocolError("a station must log in first")
        key, station = body[:KEY_SIZE], body[KEY_SIZE:].decode(errors="replace")
        if not 0 < len(station) <= MAX_ID or not hmac.compare_digest(key, key_of(self.node.secret, station)):
            raise ferrule.ProtocolError("a station's id or key is wrong")

        ctx.channel.authenticate(station)
        ctx.write(encode(Command.WELCOME))
        session = Session(self.node, station)
        ctx.pipeline.add(HEARTBEAT, session)
        ctx.pipeline.remove("Login")
        session.take_over(ctx.channel)
