"""A `redis-server` of a test's own, on loopback."""

import os
import shutil
import socket
import subprocess

import pytest
from support import DEADLINE, HOST, wait_until


class RedisServer:
    """Runs for the length of a `with` block. "PORT" in an argument stands for its port."""

    def __init__(self, directory, *arguments):
        if not shutil.which("redis-server"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("install Debian's redis-server")
        # It keeps others off the port while the server is down.
        self.reservation = socket.socket()
        self.reservation.bind((HOST, 0))
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port = self.reservation.getsockname()[1]
        self.url = f"redis://{HOST}:{self.port}"
        own = ["--bind", HOST, "--port", "PORT", "--save", "", "--dir", directory]
        self.command = [
            "redis-server",
            *(str(self.port if it == "PORT" else it) for it in (*own, *arguments)),
        ]

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        wait_until(self.is_listening)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def cli(self, *arguments):
        command = ["redis-cli", "-h", HOST, "-p", str(self.port), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE).stdout.strip()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_exception):
        self.stop()
        self.reservation.close()
