"""What several test files need."""

import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import ferrule

ROOT = Path(__file__).parents[2]
HOST = "127.0.0.1"

# Only a failing test waits this long.
DEADLINE = 30


class Echo(ferrule.Handler):
    def on_message(self, ctx, message):
        ctx.write(message)


class Calls(ferrule.Handler):
    """A handler whose `on_message` is a function."""

    def __init__(self, function):
        self.function = function

    def on_message(self, ctx, message):
        self.function(ctx, message)


class Recorder(ferrule.Handler):
    """Notes what reaches it, and takes errors."""

    def __init__(self):
        self.messages, self.events, self.errors, self.writability = [], [], [], []
        self.ctx = self.reason = None

    def on_added(self, ctx):
        self.ctx = ctx

    def on_message(self, ctx, message):
        self.messages.append(message)

    def on_event(self, ctx, event):
        self.events.append(event)

    def on_error(self, ctx, error):
        self.errors.append(error)

    def on_writability(self, ctx, writable):
        self.writability.append(writable)

    def on_closed(self, ctx, reason):
        self.reason = reason


CALLBACKS = [name for name in vars(ferrule.Handler) if name.startswith("on_")]


def tracer(visit):
    """A handler that calls `visit(name, ctx)` in every callback, and then does the default."""

    def traced(name):
        def callback(self, ctx, *arguments):
            visit(name, ctx)
            getattr(ferrule.Handler, name)(self, ctx, *arguments)

        return callback

    return type("Tracer", (ferrule.Handler,), {name: traced(name) for name in CALLBACKS})()


def channel_with(*handlers, **options):
    options = ferrule.ConnectionOptions(**options)
    return ferrule.TestChannel(lambda pipeline: pipeline.add(*handlers), options=options)


def serve(engine, *factories):
    """Listens on a free port, with a handler from each factory."""
    return engine.listen(HOST, 0, lambda pipeline: pipeline.add(*(make() for make in factories)))


def dial(port):
    return socket.create_connection((HOST, port), timeout=DEADLINE)


def receive(peer, size=None):
    """Reads `size` bytes, or all until the end."""
    with peer.makefile("rb") as stream:
        return stream.read(size)


def exchange(port, request):
    """Sends a request and half-closes; returns the whole reply."""
    with dial(port) as peer:
        peer.sendall(request)
        peer.shutdown(socket.SHUT_WR)
        return receive(peer)


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.002)


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)


def script(body):
    """The arguments that run `body` with the usual imports."""
    imports = f"import os, signal, sys, threading, time; sys.path.append({str(Path(__file__).parent)!r})"
    return "-c", f"{imports}\nimport ferrule\nfrom support import *\n{textwrap.dedent(body)}"


def start_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
