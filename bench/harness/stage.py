"""What a workload's programs find when they start: their settings, a file, and an upstream server."""

import contextlib
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from bench.harness.processes import LOAD_CPUS, PATIENCE_SECONDS, Process, RunError
from bench.harness.programs import BARE, C_SERVERS, ROOT
from bench.harness.workloads import SCENARIOS, Workload

HOST = "127.0.0.1"
WORKERS = 4
CERTIFICATES = ROOT / "engine/tests/data/tls"
BROKERS = {"mosquitto": "mosquitto", "redis": "redis-server"}


def find_broker(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def lacking(workload: Workload) -> str | None:
    broker = BROKERS.get(SCENARIOS[workload.scenario].upstream or "")
    return f"the Debian package {broker}" if broker and not find_broker(broker) else None


class Stage:
    """Ends what it has started when `stack` does."""

    def __init__(self, workload: Workload, stack: contextlib.ExitStack) -> None:
        self.workload, self._stack = workload, stack
        self._directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = self._directory / "file"
        file.write_bytes(os.urandom(workload.size))
        self._settings = {
            "CONNECTIONS": workload.connections,
            "DEPTH": workload.depth,
            "SIZE": workload.size,
            "LOOPS": workload.loops,
            "QOS": workload.qos,
            "RECONNECTS": int(workload.reconnects),
            "WORKERS": WORKERS,
            "FILE": file,
            "CERTIFICATE": CERTIFICATES / "server.pem",
            "KEY": CERTIFICATES / "server-key.pem",
            "TOPIC": "bench",
            "UPSTREAM": 0,
        }
        self._settings["UPSTREAM"] = self._start_upstream()

    def start(self, command: Sequence[str], cpus: Collection[int] = LOAD_CPUS, **changes: object) -> Process:
        settings = {f"BENCH_{name}": str(value) for name, value in (self._settings | changes).items()}
        process = Process(command, cpus, settings)
        self._stack.callback(process.stop)
        return process

    def _start_upstream(self) -> int:
        match SCENARIOS[self.workload.scenario].upstream:
            case None:
                return 0
            case "echo":
                return self.start([*BARE.command, "echo"]).read_number()
            case "http":
                return self.start([*C_SERVERS.command, "post"]).read_number()
            case name:
                return self._start_broker(BROKERS[name])

    def _start_broker(self, name: str) -> int:
        with socket.create_server((HOST, 0)) as reserved:
            port: int = reserved.getsockname()[1]
        configuration = self._directory / "broker.conf"
        if name == "mosquitto":
            configuration.write_text(
                f"listener {port} {HOST}\nallow_anonymous true\nlog_dest none\n"
                "max_queued_messages 10000000\nmax_inflight_messages 1000\n"
            )
            self.start([find_broker(name) or name, "-c", str(configuration)])
        else:
            configuration.write_text(f'bind {HOST}\nport {port}\nsave ""\nlogfile /dev/null\n')
            self.start([find_broker(name) or name, str(configuration)])
        for _ in range(PATIENCE_SECONDS * 100):
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return port
            time.sleep(0.01)
        raise RunError(f"{name} did not start")


@contextlib.contextmanager
def staged(workload: Workload) -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        yield Stage(workload, stack)
