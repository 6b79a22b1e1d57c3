"""examples/gateway, with its own Mosquitto and Redis. `make gateway-faults` breaks it under load."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest
from browser import chromium
from support import DEADLINE, HOST, ROOT, dial, receive, wait_until

import ferrule
from ferrule import mqtt

sys.path.append(str(ROOT / "examples/gateway"))

import orders
from cluster import running
from frames import READING, SPLITTER, Command, decode, encode, key_of
from ledgers import Record, RedisLedger
from simulator import simulate


@pytest.fixture(scope="module")
def cluster():
    for program in ("mosquitto", "redis-server"):
        if not (shutil.which(program) or shutil.which(program, path="/usr/sbin")):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"install the package {program}")
    with running() as cluster:
        yield cluster


def login(cluster, name):
    return encode(Command.LOGIN, key_of(cluster.secret, name) + name.encode())


def record(number, watt_hours=5, note=""):
    return encode(Command.RECORD, READING.pack(number, watt_hours) + note.encode())


@contextlib.contextmanager
def station(cluster, name, node=0):
    with ferrule.connect(*cluster.nodes[node], SPLITTER) as client:
        client.send(login(cluster, name))
        assert decode(client.receive(DEADLINE)) == (Command.WELCOME, b"")
        yield client


def report(client, number, watt_hours=5, note=""):
    client.send(record(number, watt_hours, note))
    assert decode(client.receive(DEADLINE)) == (Command.ACK, READING.pack(number, watt_hours))


def account(cluster, name):
    with contextlib.closing(sqlite3.connect(cluster.ledger)) as ledger:
        return dict(ledger.execute("SELECT * FROM accounts")).get(name, 0)


def redis_cli(cluster, *arguments):
    command = ["redis-cli", "-h", HOST, "-p", str(cluster.ports["redis"]), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE).stdout.split()


def wait_for_subscribers(cluster, group, count):
    wait_until(lambda: redis_cli(cluster, "PUBSUB", "NUMSUB", f"ferrule:nodes:{group}")[-1] == str(count))


@pytest.mark.parametrize("name", ["other/records/x", "#", "+", "$SYS", "%2F", "a\0\n\uffffé"])
def test_an_id_cannot_choose_its_topic(cluster, name):
    with mqtt.connect(cluster.mqtt_url) as watcher, station(cluster, name) as client:
        watcher.subscribe("#", qos=1).wait(DEADLINE)
        report(client, 1)
        message = watcher.receive(DEADLINE)
    first, level, last = message.topic.split("/")
    assert (first, mqtt.unescape_level(level), last) == ("stations", name, "records")
    assert json.loads(message.payload) == {"number": 1, "watt_hours": 5, "note": ""}
    wait_until(lambda: account(cluster, name) == 5)


def test_nothing_is_answered_before_a_good_login(cluster):
    stolen = encode(Command.LOGIN, key_of(cluster.secret, "mine") + b"yours")
    for first in [record(1), encode(Command.PING), stolen, login(cluster, ""), b"GET / HTTP/1.1\r\n\r\n"]:
        with dial(cluster.ports["a"]) as peer, contextlib.suppress(ConnectionResetError):
            peer.sendall(first + login(cluster, "late") + record(1))
            assert receive(peer) == b""
    assert account(cluster, "late") == 0


def test_frames_may_follow_the_login_at_once(cluster):
    with ferrule.connect(*cluster.nodes[0], SPLITTER) as client:
        client.send(login(cluster, "eager") + encode(Command.PING) + record(1))
        replies = [decode(client.receive(DEADLINE))[0] for _ in range(3)]
    assert replies == [Command.WELCOME, Command.PONG, Command.ACK]


@pytest.mark.parametrize("node", [0, 1])
def test_a_second_login_replaces_the_first_on_any_node(cluster, node):
    with station(cluster, f"twin{node}") as first:
        wait_for_subscribers(cluster, f"station:twin{node}", 1)
        with station(cluster, f"twin{node}", node) as second:
            with pytest.raises(ferrule.ClosedError):
                first.receive(DEADLINE)
            report(second, 1)


def test_a_bad_checksum_closes_and_a_repeat_is_billed_once(cluster):
    with station(cluster, "noisy") as client:
        report(client, 1, 10)
        client.send(record(2, 20, "abc").replace(b"abc", b"abd"))
        with pytest.raises(ferrule.ClosedError):
            client.receive(DEADLINE)
    with mqtt.connect(cluster.mqtt_url) as stranger:
        stranger.publish("stations/noisy/records", "no record", qos=1).wait(DEADLINE)
    with station(cluster, "noisy", node=1) as client:
        report(client, 1, 10)
        report(client, 3, 300)
    wait_until(lambda: account(cluster, "noisy") >= 300)
    assert account(cluster, "noisy") == 310


def test_a_station_is_acknowledged_only_after_the_broker_has_answered(cluster):
    with station(cluster, "patient") as client:
        report(client, 1)
        cluster.processes["broker"].send_signal(signal.SIGSTOP)
        try:
            client.send(record(2))
            for _ in range(2):
                client.send(encode(Command.PING))
                assert decode(client.receive(DEADLINE))[0] == Command.PONG
        finally:
            cluster.processes["broker"].send_signal(signal.SIGCONT)
        assert decode(client.receive(DEADLINE)) == (Command.ACK, READING.pack(2, 5))


def test_the_redis_ledger_ignores_repeats(cluster):
    for _ in range(2):
        RedisLedger(cluster.redis_url).apply([Record("é", 1, 10), Record("é", 1, 10), Record("é", 2, 5)])
    assert redis_cli(cluster, "HGETALL", "accounts") == ["é", "15"]


def test_the_page_shows_another_nodes_station_as_text(cluster, tmp_path):
    name, note = "<i>one</i>", "<img src=x onerror=\"document.title='taken'\">"
    with chromium(tmp_path) as page, station(cluster, name, node=1) as client:
        page.open(f"http://{HOST}:{cluster.ports['page a']}/")
        wait_for_subscribers(cluster, "viewers", 1)
        report(client, 1, 7, note)
        page.wait_for("document.querySelector('td') != null")
        assert (page.texts("td"), page.texts("td *")) == ([name, "b", "7", note], [])


def test_simulated_stations_obey_and_are_billed(cluster):
    with ferrule.Engine(loops=1) as engine:
        stations = simulate(engine, 4, cluster.secret, cluster.nodes, interval=0.05)
        wait_until(lambda: all(it.watt_hours for it in stations))
        assert not orders.give("stop", [it.name for it in stations], cluster.mqtt_url, cluster.redis_url)
        wait_until(lambda: all(account(cluster, it.name) == it.watt_hours for it in stations))
