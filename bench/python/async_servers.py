"""Ferrule's servers with `async def` handlers, on uvloop."""

import uvloop

import ferrule
from bench import settings
from bench.python.pipelines import do_nothing, orders, serve, shared
from ferrule import Context, Handler, aio, http
from ferrule.udp import Datagram


class Echo(Handler):
    async def on_message(self, ctx: Context, message: bytes | str) -> None:
        ctx.write(message)


class Ack(Handler):
    async def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.write(frame[:8])


class Pages(Handler):
    async def on_message(self, ctx: Context, request: http.Request) -> None:
        request.respond(200, "Hello, World!" if request.path == "/hello" else request.body)


class EchoDatagram(Handler):
    async def on_message(self, ctx: Context, datagram: Datagram) -> None:
        ctx.reply(datagram, datagram.data)


class Member(Handler):
    async def on_open(self, ctx: Context) -> None:
        shared.room.add(ctx.channel)

    async def on_message(self, ctx: Context, message: bytes) -> None:
        shared.room.broadcast(message)


class GreetedMember(Handler):
    async def on_open(self, ctx: Context) -> None:
        shared.room.add(ctx.channel)
        ctx.write(b"")


class PlaceOrder(Handler):
    async def on_message(self, ctx: Context, frame: bytes) -> None:
        orders.put((ctx.channel, frame))


class SubmitTask(Handler):
    async def on_message(self, ctx: Context, frame: bytes) -> None:
        await shared.pool.submit(do_nothing)
        ctx.write(b"tick")


class TickLater(Handler):
    async def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.call_later(0.001, ctx.write, b"tick")


class Deadline(Handler):
    timer: ferrule.Timer | None = None

    async def on_message(self, ctx: Context, frame: bytes) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = ctx.call_later(60, ctx.close)
        ctx.write(frame[:8])


class SendFile(Handler):
    async def on_message(self, ctx: Context, frame: bytes) -> None:
        ctx.write(shared.file)


HANDLERS: dict[str, type[Handler]] = {
    "frames": Ack,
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


async def main() -> None:
    async with aio.host() as engine:
        serve(engine, HANDLERS.get(settings.SCENARIO, Echo))
        await engine.stopped()


uvloop.run(main())
