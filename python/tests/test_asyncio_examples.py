"""The asyncio examples, and the snippets of the asyncio page."""

import re
import signal

import pytest
from support import DEADLINE, ROOT, exchange, run_python
from test_examples import EXAMPLES, start_server

from ferrule import aio

MANUAL = (ROOT / "docs/asyncio.md").read_text()


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_the_server_answers_and_ends_cleanly(spawn, signum):
    server, port = start_server(spawn, "async_frame_ack")
    assert exchange(port, b"\0\0\0\x0a0123456789" * 3000) == b"\0\0\0\x0801234567" * 3000
    server.send_signal(signum)
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_the_client(spawn):
    server, port = start_server(spawn, "async_frame_ack")
    client = EXAMPLES / "async_client.py"
    assert run_python(client, port, "hi", "0123456789").stdout == "b'hi'\nb'01234567'\n"
    server.terminate()
    server.wait(DEADLINE)
    refused = run_python(client, port, "hi")
    assert refused.returncode == 1 and "refused" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
def test_the_snippets_run_one_after_another(runner):
    snippets = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    source = "\n".join([f"import {runner}", *snippets]).replace("asyncio.run(", f"{runner}.run(")
    result = run_python("-c", source)
    assert snippets and (result.returncode, result.stderr) == (0, "")


def test_the_page_names_all_that_is_public():
    assert [name for name in aio.__all__ if not re.search(rf"\b{name}\b", MANUAL)] == []
