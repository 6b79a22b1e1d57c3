"""Ferrule's servers in Python."""

import ferrule
from bench import settings
from bench.python.pipelines import do_nothing, orders, serve, shared
from ferrule import Context, Handler, http
from ferrule.udp import Datagram


class Echo(Handler):
    def on_message(self, ctx: Context, message: bytes | str) -> None:
        ctx.write(message)


class Ack(Handler):
    def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.write(frame[:8])


class Pages(Handler):
    def on_message(self, ctx: Context, request: http.Request) -> None:
        request.respond(200, "Hello, World!" if request.path == "/hello" else request.body)


class EchoDatagram(Handler):
    def on_message(self, ctx: Context, datagram: Datagram) -> None:
        ctx.reply(datagram, datagram.data)


class Member(Handler):
    def on_open(self, ctx: Context) -> None:
        shared.room.add(ctx.channel)

    def on_message(self, ctx: Context, message: bytes) -> None:
        shared.room.broadcast(message)


class GreetedMember(Handler):
    def on_open(self, ctx: Context) -> None:
        shared.room.add(ctx.channel)
        ctx.write(b"")


class PlaceOrder(Handler):
    def on_message(self, ctx: Context, frame: bytes) -> None:
        orders.put((ctx.channel, frame))


class SubmitTask(Handler):
    def on_message(self, ctx: Context, frame: bytes) -> None:
        shared.pool.submit_for(ctx.channel, do_nothing, lambda _: ctx.write(b"tick"))


class TickLater(Handler):
    def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.call_later(0.001, ctx.write, b"tick")


class Deadline(Handler):
    timer: ferrule.Timer | None = None

    def on_message(self, ctx: Context, frame: bytes) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = ctx.call_later(60, ctx.close)
        ctx.write(frame[:8])


class SendFile(Handler):
    def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.write(shared.file)


HANDLERS: dict[str, type[Handler]] = {
    "frames": Ack,
    "offload": Ack,
    "http": Pages,
    "post": Pages,
    "udp": EchoDatagram,
    "fanout": Member,
    "redis-receive": GreetedMember,
    "threads": PlaceOrder,
    "tasks": SubmitTask,
    "timers": TickLater,
    "deadlines": Deadline,
    "file": SendFile,
}

with ferrule.Engine(loops=settings.LOOPS) as engine:
    serve(engine, HANDLERS.get(settings.SCENARIO, Echo))
    engine.wait()
