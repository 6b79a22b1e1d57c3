"""The CPU time that MQTT clients spend on each message, against a Mosquitto on another core.

Each CLIENT is a command that takes the arguments of mqtt_client.c. The first also feeds the receivers.
A receiver that catches up is stopped until the broker has all the messages.
"""

import argparse
import itertools
import os
import shlex
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("clients", nargs="+", metavar="CLIENT")
parser.add_argument("--count", type=int, default=50_000)
parser.add_argument("--size", type=int, default=64)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--window", type=int, default=1000, help="Mosquitto's max_inflight_messages")
arguments = parser.parse_args()
CLIENT_CORE, BROKER_CORE = sorted(os.sched_getaffinity(0))[:2]


def start(core: int, *command: object) -> "subprocess.Popen[str]":
    words = ["taskset", "-c", str(core), *map(str, command)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def measure(client: str, role: str, qos: int, port: int) -> float:
    load = (qos, arguments.count, arguments.size, port)
    way = "publish" if role == "publish" else "receive"
    with start(CLIENT_CORE, *shlex.split(client), way, *load) as measured:
        assert measured.stdout and measured.stdout.readline() == "ready\n"
        if role == "catch up":
            measured.send_signal(signal.SIGSTOP)
        if way == "receive":
            start(BROKER_CORE, *shlex.split(arguments.clients[0]), "publish", *load).communicate()
        measured.send_signal(signal.SIGCONT)
        return float(measured.stdout.readline())


def wait_for(port: int) -> None:
    for _ in range(500):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)


with tempfile.TemporaryDirectory() as directory, socket.socket() as reserved:
    reserved.bind(("127.0.0.1", 0))
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    port, settings = reserved.getsockname()[1], Path(directory, "conf")
    settings.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
        f"max_queued_messages 1000000\nmax_inflight_messages {arguments.window}\n"
    )
    broker = start(BROKER_CORE, shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", settings)
    try:
        wait_for(port)
        print("microseconds a message, median:", ", ".join(arguments.clients))
        for role, qos in itertools.product(["publish", "receive", "catch up"], [0, 1]):
            rounds = [
                [measure(it, role, qos, port) for it in arguments.clients] for _ in range(arguments.rounds)
            ]
            medians = (f"{statistics.median(it):8.2f}" for it in zip(*rounds, strict=True))
            print(f"{role:8} at QoS {qos}", *medians, flush=True)
    finally:
        broker.kill()
        broker.wait()
