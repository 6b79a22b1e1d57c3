"""Runs Mosquitto, Redis, billing and the nodes on loopback, with their files in a temporary directory."""

import contextlib
import os
import pwd
import resource
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).parent
HOST = "127.0.0.1"


def wait_until(what: str, condition: Callable[[], object], timeout: float = 30) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s until {what}")
        time.sleep(0.05)


def find(program: str) -> str:
    if not (path := shutil.which(program) or shutil.which(program, path="/usr/sbin")):
        sys.exit(f"{program} is missing: apt install {program}")
    return path


class Cluster:
    def __init__(self, cleanup: contextlib.ExitStack, nodes: str) -> None:
        self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gateway-")))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.ports: dict[str, int] = {}
        for name in ("broker", "redis", *nodes, *(f"page {node}" for node in nodes)):
            # Bound but not listening, it keeps others off the port while its server is down.
            reservation = cleanup.enter_context(socket.socket())
            reservation.bind((HOST, 0))
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.ports[name] = reservation.getsockname()[1]
        self.nodes = [(HOST, self.ports[node]) for node in nodes]
        self.mqtt_url = f"mqtt://{HOST}:{self.ports['broker']}"
        self.redis_url = f"redis://{HOST}:{self.ports['redis']}"
        self.secret = secrets.token_hex().encode()
        self.ledger = self.directory / "ledger.sqlite"

    def start_broker(self) -> None:
        configuration = self.directory / "mosquitto.conf"
        configuration.write_text(
            f"listener {self.ports['broker']} {HOST}\npersistence_location {self.directory}/\n"
            # Under root it would become a user who cannot save here.
            f"user {pwd.getpwuid(os.getuid()).pw_name}\n{(HERE / 'mosquitto.conf').read_text()}"
        )
        self.start_server("broker", find("mosquitto"), "-c", configuration)

    def start_redis(self) -> None:
        place = ("--bind", HOST, "--port", self.ports["redis"], "--dir", self.directory)
        self.start_server("redis", find("redis-server"), *place, "--save", "")

    def start_billing(self, ledger: str | None = None) -> None:
        self.start_script("billing", "billing.py", ledger or self.ledger)

    def start_node(self, name: str) -> None:
        self.start_script(
            name, "node.py", name, "--port", self.ports[name], "--page-port", self.ports[f"page {name}"]
        )

    def start_server(self, name: str, *command: object) -> None:
        def is_listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.ports[name])) == 0

        self.spawn(name, command, subprocess.DEVNULL)
        wait_until(f"{name} listens", is_listening)

    def start_script(self, name: str, script: str, *arguments: object) -> None:
        """Each prints one line when it is ready."""
        output = self.spawn(name, (sys.executable, HERE / script, *arguments), subprocess.PIPE).stdout
        if not (output and output.readline()):
            raise RuntimeError(f"{name} did not start")

    def spawn(self, name: str, command: tuple[object, ...], stdout: int) -> subprocess.Popen[bytes]:
        settings = {
            "MQTT_URL": self.mqtt_url,
            "REDIS_URL": self.redis_url,
            "STATION_SECRET": self.secret.decode(),
        }
        # In a session of its own it misses Ctrl-C, so that all can be stopped in order.
        self.processes[name] = subprocess.Popen(
            list(map(str, command)), stdout=stdout, env=os.environ | settings, start_new_session=True
        )
        return self.processes[name]

    def stop(self, name: str, signum: int = signal.SIGTERM) -> None:
        with self.processes.pop(name) as process:
            try:
                process.send_signal(signum)
                process.wait(15)
            finally:
                process.kill()


@contextlib.contextmanager
def running(nodes: str = "ab") -> Iterator[Cluster]:
    """A cluster with a node for each letter."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as cleanup:
        cluster = Cluster(cleanup, nodes)
        try:
            cluster.start_broker()
            cluster.start_redis()
            # First, because a broker acknowledges and drops what nobody has ever subscribed to.
            cluster.start_billing()
            for node in nodes:
                cluster.start_node(node)
            yield cluster
        finally:
            for name in sorted(cluster.processes, key=lambda it: it not in nodes, reverse=True):
                cleanup.callback(cluster.stop, name)


def exit_on_signals() -> None:
    """Leaves through the `with` blocks, so that no server stays behind."""
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, lambda number, _: sys.exit(128 + number))
