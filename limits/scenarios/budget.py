"""Many connections that each hold a little, in one place or another, until the budget is spent."""

from collections.abc import Callable

import ferrule
from ferrule import codecs, http, outbox, websocket
from ferrule.clients import Requests
from ferrule.offload import Offload

from ..case import Scenario
from ..rig import KIB, MIB, SMALL_BUFFER, Peer, RefusedError, Rig, Setup
from ..wire import filler
from . import mqtt, tls
from .http import POST, Keeper, sized
from .queues import Stuck, ask, stuck_pool
from .websocket import BINARY, COMPRESSED, FIN, clear_frame, deflated, header, upgrade

SHARE = MIB // 2
EVENT_SIZE = 64


def fill(
    rig: Rig, setup: Setup, hold: Callable[[Peer], object], share: int = SHARE, deaf: bool = False
) -> None:
    """Each peer makes its channel `hold` about `share` bytes."""
    listener = rig.listen(setup, connection=ferrule.ConnectionOptions(send_buffer_size=SMALL_BUFFER))
    for _ in range(rig.size // share):
        hold(rig.open(listener, is_deaf=deaf))
        for _turn in range(2):
            rig.engine.turn(0)
        if rig.engine.stats().closed_channels:
            raise RefusedError(f"closed as {next(filter(None, (it.close_reason for it in rig.channels)))}")


def of_the_engine(scenario: Scenario) -> Scenario:
    def with_budget(rig: Rig) -> None:
        rig.engine_options, rig.options = rig.options, {}
        scenario(rig)

    return with_budget


def send_unfinished_line(peer: Peer) -> None:
    peer.send(filler(SHARE))


@of_the_engine
def unfinished_frames(rig: Rig) -> None:
    fill(rig, lambda it: it.add(codecs.Lines()), send_unfinished_line)


def of_a_quota(rig: Rig) -> None:
    quota = rig.engine.set_quota("tenant", **rig.options)

    def setup(pipeline: ferrule.Pipeline) -> None:
        pipeline.add(codecs.Lines())
        quota.add(pipeline.channel)

    fill(rig, setup, send_unfinished_line)


def write_in_pieces(peer: Peer) -> None:
    for _ in range(SHARE // (2 * KIB)):
        peer.channel.write(bytes(2 * KIB))


@of_the_engine
def backlogs(rig: Rig) -> None:
    fill(rig, lambda _: None, write_in_pieces, deaf=True)


@of_the_engine
def outboxes(rig: Rig) -> None:
    fill(rig, lambda it: it.add(outbox.Outbox()), write_in_pieces, deaf=True)


@of_the_engine
def waiting_requests(rig: Rig) -> None:
    def hold(peer: Peer) -> None:
        for number in range(9):
            ask(peer.channel, number, SHARE // 8 - 4 if number else 0)

    fill(rig, lambda it: it.add(Requests(window=1)), hold)


@of_the_engine
def waiting_responses(rig: Rig) -> None:
    keeper = Keeper()

    def hold(peer: Peer) -> None:
        keeper.take_the_second_of_two(peer).respond(200, bytes(SHARE))

    fill(rig, lambda it: it.add(http.Server(), keeper), hold)


def uploads_for_a_worker(*, parallel: bool) -> Scenario:
    def scenario(rig: Rig) -> None:
        pool = stuck_pool(rig)

        def setup(pipeline: ferrule.Pipeline) -> None:
            pipeline.add(http.Server(), Offload(pool, Stuck(), parallel=parallel))

        fill(rig, setup, lambda peer: peer.send(sized(POST)(SHARE)))

    return of_the_engine(scenario)


@of_the_engine
def unfinished_websocket_messages(rig: Rig) -> None:
    server = websocket.Server()
    fill(
        rig,
        lambda it: it.add(server),
        lambda peer: upgrade(peer).send([header(BINARY, SHARE), *filler(SHARE)]),
    )


class Echo(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, message: bytes) -> None:
        ctx.write(message)


@of_the_engine
def compression_contexts(rig: Rig) -> None:
    server = websocket.Server(context_takeover=True)
    message = clear_frame(FIN | COMPRESSED | BINARY, deflated(bytes(KIB))[:-4])
    fill(rig, lambda it: it.add(server, Echo()), lambda peer: upgrade(peer).send([message]), 400 * KIB)


@of_the_engine
def unfinished_handshakes(rig: Rig) -> None:
    server, hello = tls.server(), tls.client_hello(65_000)[:-1]
    fill(rig, lambda it: it.add(server), lambda peer: peer.send(tls.records(hello, 16 * KIB)), 64 * KIB)


@of_the_engine
def events_ahead_of_the_loop(rig: Rig) -> None:
    channel = rig.serve().channel
    for _ in range(rig.size // EVENT_SIZE):
        channel.fire(None)


@of_the_engine
def mqtt_publishes(rig: Rig) -> None:
    for _ in range(rig.size // SHARE):
        client, _broker = mqtt.connecting(rig)
        for _publish in range(8):
            client.publish("t", bytes(SHARE // 8))


@of_the_engine
def mqtt_inboxes(rig: Rig) -> None:
    packet = b"".join(mqtt.publish(SHARE // 16))
    for _ in range(rig.size // SHARE):
        _client, broker = mqtt.connected(rig)
        broker.send([packet] * 16)
        if rig.engine.snapshot().value("ferrule_channels_paused"):
            raise RefusedError("paused")
