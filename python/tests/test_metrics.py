"""Snapshots, the state of single channels, and the admin endpoint."""

import json
import os
import re
import socket
import subprocess
import sys
import urllib.request

import pytest
from support import DEADLINE, HOST, ROOT, Echo

import ferrule
from ferrule import codecs, metrics


def get(port, target):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{HOST}:{port}{target}", timeout=DEADLINE) as answer:
        return answer.read().decode()


@pytest.fixture
def client(engine):
    port = engine.listen(HOST, 0, lambda it: it.add(codecs.Lines(), Echo())).port
    with ferrule.connect(HOST, port, codecs.Lines()) as client:
        client.send("hello")
        client.receive(DEADLINE)
        yield client


def test_a_snapshot_is_read_by_name_and_labels(engine, client):
    engine.close()
    snapshot = engine.snapshot()
    assert isinstance(snapshot, metrics.Snapshot)
    assert snapshot.value("ferrule_channels_closed_total", origin="accepted", reason="engine_stopped") == 1
    assert snapshot.value("ferrule_loop_turn_seconds", loop=0) > 0
    sizes = snapshot.histogram("ferrule_frame_size_bytes")
    assert (sizes.count, sizes.sum, sizes.buckets[0]) == (1, 6, (16, 1))
    phase = snapshot.metrics()["ferrule_phase"]
    assert phase.kind == "gauge" and metrics.Series({"phase": "stopped"}, 1, None) in phase.series
    assert list(json.loads(snapshot.to_json())) == sorted(snapshot.metrics())
    assert "\nferrule_sent_bytes_total 6\n" in snapshot.to_prometheus()


def test_wrong_names_and_values_are_refused(engine):
    snapshot = engine.snapshot()
    with pytest.raises(ferrule.NotFoundError):
        snapshot.value("nothing")
    with pytest.raises(ferrule.InvalidArgumentError, match="its labels are"):
        snapshot.value("ferrule_phase", stage="serving")
    with pytest.raises(TypeError):
        snapshot.value("ferrule_phase", phase=None)
    with pytest.raises(ferrule.InvalidArgumentError, match="backlog or age"):
        engine.inspect_channels(sort="size")
    with pytest.raises(ferrule.InvalidArgumentError, match="port"):
        engine.serve_admin(70000)


def test_a_channel_can_be_inspected(engine, client):
    (info,) = engine.inspect_channels(sort="age")
    assert (info.state, info.peer[0], info.pipeline) == ("open", HOST, {"lines": None, "Echo": None})
    assert info.kernel.round_trip > 0 and info.unwritable_for is None
    channel = ferrule.Channel.from_id(info.id)
    channel.count_messages()
    client.send("again")
    client.receive(DEADLINE)
    with channel.hold():
        info = channel.inspect()
    assert (info.pipeline, info.holds) == ({"lines": 1, "Echo": 1}, {"": 1})


HOLDS_THE_GIL = """
import ctypes, ferrule

def block():
    print(admin.port, flush=True)
    libc.read(0, ctypes.create_string_buffer(1), 1)

libc = ctypes.PyDLL(None)
with ferrule.Engine(stop_timeout=60) as engine:
    admin = engine.serve_admin()
    engine.loops[0].call_soon(block)
"""


def test_the_endpoint_answers_while_a_blocked_loop_holds_the_gil():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDS_THE_GIL], **pipes) as process:
        port = int(process.stdout.readline())
        with socket.create_connection((HOST, port), DEADLINE) as rude:
            rude.sendall(b"\x16\x03 not HTTP\r\n\r\n")
            assert rude.recv(100).startswith(b"HTTP/1.1 400")
        stuck = re.search(r'ferrule_loop_current_turn_seconds\{loop="0"\} (.*)', get(port, "/metrics"))
        assert float(stuck[1]) > 0
        assert get(port, "/channels") == "[]"
    assert process.returncode == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_the_endpoint_alone(engine):
    port = engine.serve_admin().port
    if (child := os.fork()) == 0:
        try:
            engine.snapshot()
        except ferrule.ForkedError:
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert get(port, "/healthz") == "serving\n"


def test_the_manual_runs(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)
    exec(snippet, {"__name__": "manual"})
