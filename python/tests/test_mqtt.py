"""MQTT against Mosquitto and paho."""

import asyncio
import contextlib
import os
import queue
import re
import shutil
import socket
import subprocess
import weakref
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from aio_support import on_both_loops, until
from support import DEADLINE, HOST, channel_with, run_python, wait_until

import ferrule
from ferrule import aio, mqtt, tls

ROOT = Path(__file__).parents[2]
VERSIONS = pytest.mark.parametrize("mqtt5", [True, False])


@contextlib.contextmanager
def reserved_port():
    """It refuses connects, and only a server that names it can listen there."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@pytest.fixture
def port(tmp_path):
    if not (program := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("install the package mosquitto")
    with reserved_port() as port:
        (tmp_path / "conf").write_text(f"listener {port} {HOST}\nallow_anonymous true\n")
        with subprocess.Popen([program, "-c", tmp_path / "conf"], stderr=subprocess.DEVNULL) as broker:
            try:
                wait_until(lambda: is_listening(port))
                yield port
            finally:
                broker.kill()


@pytest.fixture
def url(port):
    return f"mqtt://{HOST}:{port}"


@contextlib.contextmanager
def paho_client(port, mqtt5, name="meter1"):
    """With a queue of its CONNACK, SUBACKs and messages."""
    protocol, events = paho.MQTTv5 if mqtt5 else paho.MQTTv311, queue.Queue()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, protocol=protocol)
    client.on_connect = lambda _client, _user, _flags, code, _properties: events.put(code.value)
    client.on_subscribe = lambda _client, _user, _id, codes, _properties: events.put(
        [it.value for it in codes]
    )
    client.on_message = lambda _client, _user, it: events.put((it.topic, it.payload, it.qos))
    client.connect(HOST, port)
    client.loop_start()
    try:
        yield client, lambda: events.get(timeout=DEADLINE)
    finally:
        client.disconnect()
        client.loop_stop()


@VERSIONS
def test_paho_gets_ours_and_we_get_pahos(port, url, mqtt5):
    with mqtt.connect(url, mqtt5=mqtt5) as client, paho_client(port, mqtt5) as (peer, next_event):
        client.subscribe("theirs/+", qos=2).wait(DEADLINE)
        peer.subscribe("ours/#", qos=2)
        assert [next_event(), next_event()] == [0, [2]]
        for qos, payload in enumerate([b"\xff", "é", bytearray(b"x" * 70_000)]):
            wanted = payload.encode() if isinstance(payload, str) else payload
            client.send("ours/é", payload, qos).wait(DEADLINE)
            assert next_event() == ("ours/é", wanted, qos)
            peer.publish("theirs/é", payload, qos)
            message = client.receive(DEADLINE)
            assert (message.topic, message.payload, message.qos) == ("theirs/é", wanted, qos)
        assert (client.stats.published, client.state.name) == (3, "ready")


@VERSIONS
def test_paho_talks_to_the_example_server(spawn, mqtt5):
    server = spawn(ROOT / "examples/python/mqtt_devices.py", "0")
    port = int(server.stdout.readline().rsplit(":")[-1])
    with paho_client(port, mqtt5) as (peer, next_event):
        peer.subscribe([("time", 1), ("other", 0)])
        assert [next_event(), next_event(), next_event()[0]] == [0, [0, 0x87 if mqtt5 else 0x80], "time"]
        for qos in range(3):
            (sent := peer.publish("power", b"%d" % qos, qos)).wait_for_publish(DEADLINE)
            assert sent.is_published() and server.stdout.readline() == f"'meter1' 'power' b'{qos}'\n"
    with pytest.raises(ferrule.ProtocolError, match="not authorized"):
        mqtt.connect(f"mqtt://{HOST}:{port}", mqtt5=mqtt5, on_state=lambda *_: None).__enter__()


def test_properties_retained_messages_and_wills(engine, url):
    properties = {"content_type": "a", "correlation_data": b"\0", "user_property": [("k", "1"), ("k", "2")]}
    doomed = mqtt.Client(engine, url, will=mqtt.Publish("t", b"gone", qos=1))
    doomed.publish("t", b"kept", 1, retain=True, properties=properties).wait(DEADLINE)
    with mqtt.connect(url) as client:
        client.subscribe("t", 1)
        message = client.receive(DEADLINE)
        assert (message.retain, message.duplicate, message.properties) == (True, False, properties)
        doomed.abort()
        assert next(iter(client)).payload == b"gone"
        client.unsubscribe("t").wait(DEADLINE)
        with pytest.raises(ferrule.TimedOutError):
            client.receive(0.01)
    assert list(client) == []


def test_a_callback_that_raises_gets_its_message_again(engine, url, caplog):
    seen = queue.Queue()

    def handle(client, message):
        seen.put((client, message.duplicate))
        if not message.duplicate:
            raise KeyError("not yet")

    with mqtt.Client(engine, url, on_message=handle, session_expiry=60, min_delay=0.001) as client:
        client.subscribe("t", 1).wait(DEADLINE)
        mqtt.Client(engine, url).publish("t", b"", 1)
        assert [seen.get(timeout=DEADLINE) for _ in range(2)] == [(client, False), (client, True)]
    assert "not yet" in caplog.text


def test_a_client_lives_until_it_is_closed_and_no_longer(engine, url, no_collector):
    client = weakref.ref(mqtt.Client(engine, url, on_message=lambda client, _: client.close()))
    client().subscribe("t")
    client().publish("t", b"")
    wait_until(lambda: client() is None)


def test_only_what_was_handled_is_acknowledged(url):
    session = {"client_id": "billing", "session_expiry": 60}
    with mqtt.connect(url, manual_ack=True, **session) as client:
        client.subscribe("+", 1)
        for topic in "abcd":
            client.publish(topic, b"", 1).wait(DEADLINE)
        first, _second = client.receive(DEADLINE), client.receive(DEADLINE)
        assert first.ack() and not first.ack()
    with pytest.raises(KeyError), mqtt.connect(url, **session) as client:
        raise KeyError(client.receive(DEADLINE).topic)
    for topic in "bcd":
        with mqtt.connect(url, **session) as client:
            assert client.receive(DEADLINE).topic == topic


def test_without_a_broker_the_queue_fills_and_the_close_says_so(engine):
    with reserved_port() as port:
        url = f"mqtt://user:secret@{HOST}:{port}"
        client = mqtt.Client(engine, url, max_queued=1, on_state=lambda *_: None)
        promise = client.publish("t", b"", 1)
        with pytest.raises(ferrule.OverloadedError):
            client.publish("t", b"")
        with pytest.raises(ferrule.TimedOutError):
            client.send("t", b"", timeout=0.01)
        with pytest.raises(ferrule.NotSentError, match="1 publishes unsent"):
            client.close(0).wait(DEADLINE)
        assert isinstance(promise.error, ferrule.NotSentError) and client.stats.not_sent == 1
        with pytest.raises(ferrule.TimedOutError) as raised:
            mqtt.connect(url, timeout=0.01).__enter__()
    assert "secret" not in f"{client!r} {raised.value} {mqtt.Connect(password=b'secret')}"


def test_tls_and_credentials_reach_a_server(engine):
    class Doorman(ferrule.Handler):
        def on_message(self, ctx, packet):
            if isinstance(packet, mqtt.Connect):
                ctx.write(mqtt.ConnAck(0 if (packet.username, packet.password) == ("u", b"\xff") else 0x86))

    data = ROOT / "engine/tests/data/tls"
    server = tls.Server(data / "server.pem", data / "server-key.pem")
    port = engine.listen(HOST, 0, lambda pipeline: pipeline.add(server, mqtt.Codec(), Doorman())).port
    url, trust = f"mqtts://a:b@{HOST}:{port}", tls.Client(ca=data / "ca.pem")
    with mqtt.connect(url, tls=trust, username="u", password=b"\xff") as client:
        assert client.state.name == "ready"
    with pytest.raises(ferrule.ProtocolError, match="bad user name or password"):
        mqtt.connect(url, tls=trust).__enter__()


def test_bad_arguments_are_refused(engine):
    async def coroutine(*_):
        pass

    with reserved_port() as port, mqtt.Client(engine, url := f"mqtt://{HOST}:{port}") as client:
        for arguments in [("a/#", b""), ("a\0", b""), ("t", b"", 3), ("t", b"", 0, False, {"colour": 1})]:
            with pytest.raises(ferrule.InvalidArgumentError):
                client.publish(*arguments)
        with pytest.raises(TypeError):
            client.publish("t", 7)
        for options in [{"keepalive": 0}, {"colour": 1}, {"will": mqtt.Publish("+")}]:
            with pytest.raises(ferrule.InvalidArgumentError):
                mqtt.Client(engine, url, **options)
        for options in [{"on_message": coroutine}, {"on_state": coroutine}, {"on_message": 7}]:
            with pytest.raises(TypeError):
                mqtt.Client(engine, url, **options)
    with pytest.raises(ferrule.InvalidArgumentError, match="never started"):
        mqtt.Client.__new__(mqtt.Client).ready()
    assert mqtt.escape_level("../#") == "..%2F%23" and mqtt.unescape_level("..%2F%23") == "../#"


@on_both_loops
async def test_a_coroutine_sends_through_a_small_queue_and_iterates(url):
    async with mqtt.connect_async(url, max_queued=4, client_id="a", session_expiry=60) as client:
        await client.subscribe("t", 1)
        promises = [await client.send_async("t", str(index), 1) for index in range(50)]
        await asyncio.gather(*promises)
        payloads = []
        async for message in client:
            payloads.append(int(message.payload))
            if len(payloads) == 49:
                break
        assert payloads == list(range(49))
    async with mqtt.connect_async(url, client_id="a", session_expiry=60) as client:
        assert (await client.receive_async()).payload == b"49"


@on_both_loops
async def test_an_async_handler_is_acknowledged_when_it_has_finished(url):
    may_finish, begun = asyncio.Event(), []

    async def handle(client, message):
        begun.append(message.payload)
        await client.publish("reply", b"", 1)
        await may_finish.wait()

    async with aio.host() as engine:
        async with mqtt.Client(engine, url, on_message=handle) as client:
            client.subscribe("t", 1)
            for payload in (b"a", b"b"):
                client.publish("t", payload, 1)
            await until(lambda: client.stats.unacknowledged == 2 and client.stats.published == 3)
            assert begun == [b"a"]
            may_finish.set()
            await until(lambda: client.stats.unacknowledged == 0)
        assert begun == [b"a", b"b"]


@pytest.mark.parametrize("has_handler", [True, False])
def test_a_full_inbox_does_not_starve_other_tasks(engine, url, has_handler):
    handled = []

    async def handle(_client, message):
        handled.append(message)

    async def pull(client):
        async for message in client:
            handled.append(message)

    async def main():
        async with mqtt.Client(engine, url, on_message=handle if has_handler else None) as client:
            # Blocking calls, so that the inbox fills before any task runs.
            client.subscribe("t", 1).wait(DEADLINE)
            for _ in range(600):
                client.publish("t", b"")
            client.publish("t", b"", 1)
            wait_until(lambda: client.stats.unacknowledged == 1)
            pulling = [] if has_handler else [asyncio.create_task(pull(client))]
            await asyncio.sleep(0)
            assert 0 < len(handled) < 600
            await until(lambda: len(handled) == 601)
        await asyncio.gather(*pulling)

    asyncio.run(main())


def test_packets_keep_their_fields_through_the_engine():
    extra = {"reason_string": "r", "subscription_id": [1, 300]}
    will = mqtt.Publish("w", b"x", 1, True, properties={"will_delay": 5})
    packets = [
        mqtt.Connect("c", "u", b"p", False, 7, will, True, {"session_expiry": 9}),
        mqtt.ConnAck(0, True, extra),
        mqtt.Publish("t", b"x", 2, True, 4, True, extra),
        *(kind(3, 0x80, extra) for kind in (mqtt.PubAck, mqtt.PubRec, mqtt.PubRel, mqtt.PubComp)),
        mqtt.Subscribe(1, [mqtt.Subscription("a/#", 1, True, True, 2)], extra),
        mqtt.Unsubscribe(1, ["a", "b"], extra),
        *(kind(1, [0, 0x87], extra) for kind in (mqtt.SubAck, mqtt.UnsubAck)),
        *(kind(0x18, extra) for kind in (mqtt.Disconnect, mqtt.Auth)),
    ]
    for packet in packets:
        promise, completer = ferrule.Promise.pair()
        completer.complete(packet)
        assert promise.result() == packet and promise.result() is not packet


def test_a_packet_that_cannot_be_made_is_an_error_of_the_write():
    test = channel_with(mqtt.Codec(max_packet=100))
    test.channel.write(mqtt.Publish("a/#"))
    assert "+ or #" in str(test.take_errors()[0])


def test_the_manuals_snippets_run(port):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mqtt.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets).replace("localhost:1883", f"{HOST}:{port}"))
    assert snippets and (result.returncode, result.stderr) == (0, "")
