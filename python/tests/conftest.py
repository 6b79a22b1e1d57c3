import gc
import socket

import pytest
from support import DEADLINE, HOST, start_python

import ferrule


@pytest.fixture
def engine():
    with ferrule.Engine(stop_timeout=1) as engine:
        yield engine


@pytest.fixture
def raw_listener():
    """A plain socket that listens, and reads nothing unless the test does."""
    with socket.create_server((HOST, 0)) as listener:
        listener.settimeout(DEADLINE)
        yield listener


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def spawn():
    """Starts Python processes that end with the test."""
    started = []

    def start(*arguments):
        started.append(start_python(*arguments))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
