"""The examples, the manual's snippets, and the package's surface."""

import importlib.metadata
import re
import shlex
import signal
import sys

import pytest
from support import DEADLINE, ROOT, exchange, run_python

import ferrule

EXAMPLES = ROOT / "examples/python"
MANUAL = (ROOT / "docs/python.md").read_text()


def start_server(spawn, name):
    server = spawn(EXAMPLES / f"{name}.py", 0)
    return server, int(re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("name", "sent", "reply"),
    [
        ("echo", b"any\0bytes", b"any\0bytes"),
        ("frame_ack", b"\0\0\0\x0a0123456789\0\0\0\0", b"\0\0\0\x0801234567\0\0\0\0"),
        ("line_echo", b"one\r\ntwo\n", b"one\ntwo\n"),
    ],
)
def test_a_server_answers_and_ends_cleanly(spawn, name, sent, reply, signum):
    server, port = start_server(spawn, name)
    assert exchange(port, sent * 1000) == reply * 1000
    server.send_signal(signum)
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_the_client(spawn):
    server, port = start_server(spawn, "frame_ack")
    assert run_python(EXAMPLES / "client.py", port, "hi", "0123456789").stdout == "b'hi'\nb'01234567'\n"
    server.terminate()
    server.wait(DEADLINE)
    refused = run_python(EXAMPLES / "client.py", port, "hi")
    assert refused.returncode == 1 and "refused" in refused.stderr and "Traceback" not in refused.stderr


def test_the_demo(tmp_path):
    server = tmp_path / "frame_ack"
    missing = run_python(EXAMPLES / "demo.py", server)
    assert missing.returncode == 1 and "does not exist" in missing.stderr

    server.write_text(
        f'#!/bin/sh\nexec {shlex.join([sys.executable, str(EXAMPLES / "frame_ack.py")])} "$@"\n'
    )
    server.chmod(0o755)
    result = run_python(EXAMPLES / "demo.py", server)
    assert result.returncode == 0, result.stderr
    assert "refused" in result.stdout and result.stdout.endswith("Server stopped cleanly.\n")


def test_the_manuals_snippets_run_one_after_another():
    snippets = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert snippets and (result.returncode, result.stderr) == (0, "")


def test_the_manual_names_all_that_is_public():
    names = [*ferrule.__all__, *ferrule.codecs.__all__]
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in names if not re.search(rf"\b{name}\b", pages)] == []


def test_every_error_is_also_a_built_in_one():
    classes = [getattr(ferrule, name) for name in ferrule.__all__ if name.endswith("Error")]
    for error in set(classes) - {ferrule.Error}:
        built_in = {base for base in error.__mro__ if base.__module__ == "builtins"}
        assert issubclass(error, ferrule.Error) and built_in > {Exception, BaseException, object}


def test_the_version_is_the_packages():
    assert ferrule.__version__ == importlib.metadata.version("ferrule")


def test_pytest_leaves_the_test_channel_alone():
    assert ferrule.TestChannel.__test__ is False
