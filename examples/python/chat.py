"""A chat server to talk to with `nc 127.0.0.1 PORT`. Usage: chat.py [PORT]

The first line is a nickname, and a newer connection takes it over. After that a line goes to the room,
unless it is `/join ROOM` or `/tell NICKNAME TEXT`. A client answers PING with PONG, or with anything.
"""

import re
import signal
import sys

import ferrule
from ferrule import codecs

NAME = re.compile(r"[A-Za-z0-9_]{1,20}")
nicknames = ferrule.Registry()


def printable(text: str) -> str:
    """Control characters would let one peer rewrite another's screen, or forge a line."""
    return text if text.isprintable() else "".join(it if it.isprintable() else "?" for it in text)


class Chatter(ferrule.Handler):
    def __init__(self) -> None:
        self.nickname = ""
        self.room: ferrule.Group | None = None

    def on_open(self, ctx: ferrule.Context) -> None:
        ctx.write("* your nickname?")

    def on_message(self, ctx: ferrule.Context, line: bytes) -> None:
        text = printable(line.decode(errors="replace"))
        if self.room is None:
            self.log_in(ctx, text)
            return
        match text.split(" ", 2):
            case ["/join", room] if NAME.fullmatch(room):
                self.join(ctx, room)
            case ["/tell", nickname, words]:
                self.tell(ctx, nickname, words)
            case [command, *_] if command.startswith("/"):
                ctx.write("* try /join ROOM or /tell NICKNAME TEXT")
            case _:
                self.room.broadcast(f"<{self.nickname}> {text}", exclude=ctx)

    def on_closed(self, ctx: ferrule.Context, reason: ferrule.CloseReason) -> None:
        self.leave(ctx)

    def log_in(self, ctx: ferrule.Context, nickname: str) -> None:
        if not NAME.fullmatch(nickname):
            ctx.write("* a name has 1 to 20 letters, digits or underscores")
            return
        self.nickname = nickname
        nicknames.register(nickname, ctx.channel)
        self.join(ctx, "lobby")

    def join(self, ctx: ferrule.Context, room: str) -> None:
        self.leave(ctx)
        self.room = ctx.channel.group(room)
        self.room.add(ctx.channel)
        self.room.broadcast(f"* {self.nickname} joins {room}")

    def leave(self, ctx: ferrule.Context) -> None:
        if self.room is not None:
            self.room.remove(ctx.channel)
            self.room.broadcast(f"* {self.nickname} leaves")

    def tell(self, ctx: ferrule.Context, nickname: str, words: str) -> None:
        # The other's failure is not this channel's, so it must not leave the callback.
        try:
            if other := nicknames.get(nickname):
                other.write(f"[{self.nickname}] {words}")
                return
        except (ferrule.ClosedError, ferrule.SlowConsumerError):
            pass
        ctx.write("* nobody has that nickname")


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.Lines(max_frame=1000), ferrule.Heartbeat("PING", "PONG", interval=120), Chatter())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 9000, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
