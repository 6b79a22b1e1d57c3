"""Pays over a link to a bank that loses a reply. Usage: payment_link.py

A payment whose outcome is unknown must be neither forgotten nor made twice. So the client asks again with
the same id, and the bank, which remembers the ids that it has seen, repeats its answer.
"""

import asyncio
from typing import Any

import ferrule
from ferrule import aio, codecs
from ferrule.clients import Link, Requests

SECRET = "open sesame"
receipts: dict[str, dict[str, Any]] = {}


class Bank(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, order: dict[str, Any]) -> None:
        if order["id"] == "login":
            ctx.write({"id": "login", "accepted": order["secret"] == SECRET})
        elif order["id"] in receipts:
            ctx.write(receipts[order["id"]])
        else:
            receipts[order["id"]] = {"id": order["id"], "receipt": len(receipts) + 1}
            print(f"bank: charged {order['cents']} for {order['id']}")
            if order["id"] == "order-2":
                ctx.channel.abort()  # The money has moved, and the reply is lost.
            else:
                ctx.write(receipts[order["id"]])


def set_up_client(pipeline: ferrule.Pipeline) -> None:
    # Here one id always means one payment, so any reply with that id will do.
    pipeline.add(codecs.Lines(), codecs.Json(), Requests(lambda it: it.get("id"), allow_retries=True))


async def log_in(channel: ferrule.Channel) -> None:
    if not (await channel.request({"id": "login", "secret": SECRET}))["accepted"]:
        raise PermissionError("the bank refused our secret")


async def pay(link: Link, order_id: str, cents: int) -> Any:
    while True:
        await link.ready()
        try:
            return await link.request({"id": order_id, "cents": cents}, timeout=5)
        except ferrule.NotSentError:
            print(f"{order_id}: not sent, trying again")
            await asyncio.sleep(0.1)
        except ferrule.OutcomeUnknownError:
            print(f"{order_id}: outcome unknown, asking again")


async def main() -> None:
    async with aio.host() as engine:
        bank = engine.listen("127.0.0.1", 0, lambda it: it.add(codecs.Lines(), codecs.Json(), Bank()))
        with engine.link(
            "127.0.0.1",
            bank.port,
            set_up_client,
            login=log_in,
            on_state=lambda _, state: print(f"link: {state.name}"),
        ) as link:
            for order_id, cents in [("order-1", 1200), ("order-2", 450), ("order-3", 99)]:
                reply = await asyncio.wait_for(pay(link, order_id, cents), timeout=30)
                print(f"{order_id}: receipt {reply['receipt']}")


asyncio.run(main())
