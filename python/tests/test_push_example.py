"""examples/push, against a browser and Python's own HTTPS client."""

import contextlib
import http.client
import runpy
import ssl

import pytest
from browser import chromium
from support import DEADLINE, HOST, ROOT, run_python, wait_until

import ferrule
from ferrule import tls, websocket

PUSH, TLS = ROOT / "examples/push", ROOT / "engine/tests/data/tls"
SECRET = b"0123456789abcdef" * 2
issue = runpy.run_path(str(PUSH / "tokens.py"))["issue"]


@pytest.fixture
def port(spawn, tmp_path):
    (tmp_path / "secret").write_bytes(SECRET)
    server = spawn(
        PUSH / "server.py", TLS / "server.pem", TLS / "server-key.pem", tmp_path / "secret", "--port=0"
    )
    yield int(server.stdout.readline().rstrip("/\n").rsplit(":")[-1])
    server.terminate()
    output, log = server.communicate(timeout=DEADLINE)
    assert (server.returncode, output) == (0, "")
    assert "alice." not in log and "shop." not in log and "Traceback" not in log


def push(port, query, body, token=None):
    trust = ssl.create_default_context(cafile=TLS / "ca.pem")
    with contextlib.closing(http.client.HTTPSConnection(HOST, port, context=trust, timeout=DEADLINE)) as peer:
        token = issue(SECRET, "publisher", "shop") if token is None else token
        peer.request("POST", f"/push?{query}", body, {"Authorization": f"Bearer {token}"})
        response = peer.getresponse()
        return response.status, response.read()


def subscribe(port, token):
    headers = {"Authorization": f"Bearer {token}"}
    return websocket.connect(f"wss://{HOST}:{port}/ws", headers=headers, tls=tls.Client(ca=TLS / "ca.pem"))


def test_the_page_refuses_a_wrong_token_and_shows_markup_as_text(port, tmp_path):
    markup = "<img src=x onerror=\"document.title='taken'\"><b>café</b> &amp;"
    with chromium(tmp_path / "profile") as page:
        page.open(f"https://{HOST}:{port}/")
        for secret, status in [(b"another secret", "Refused"), (SECRET, "Connected")]:
            page.evaluate(f"document.getElementById('token').value = {issue(secret, 'user', 'alice')!r}")
            page.evaluate("document.querySelector('button').click()")
            page.wait_for(f"document.getElementById('status').textContent.startsWith({status!r})")
        assert push(port, "user=alice", markup.encode()) == (200, b"Pushed to 1\n")
        page.wait_for("document.querySelector('li') != null")
        assert (page.texts("li"), page.texts("li *"), page.texts("title")) == ([markup], [], ["Push"])


def test_a_push_reaches_one_user_or_all(port, tmp_path):
    printed = run_python(PUSH / "tokens.py", tmp_path / "secret", "user", "alice").stdout.strip()
    with subscribe(port, printed) as alice, subscribe(port, issue(SECRET, "user", "bob")) as bob:
        wait_until(lambda: push(port, "user=bob", b"for Bob") == (200, b"Pushed to 1\n"))
        assert [push(port, query, b"astray")[0] for query in ("", "usr=bob", "all&user=bob")] == [400] * 3
        assert push(port, "all", b"\xff")[0] == 400
        assert push(port, "all", b"for all") == (200, b"Pushed to 2\n")
        assert [bob.receive(DEADLINE), bob.receive(DEADLINE)] == ["for Bob", "for all"]
        assert alice.receive(DEADLINE) == "for all"


def test_only_a_good_token_of_the_right_role_passes(port):
    user, publisher = issue(SECRET, "user", "alice"), issue(SECRET, "publisher", "shop")
    expired = issue(SECRET, "user", "alice", lifetime=-1)
    for token in ["none", "a.b.c", publisher, expired, user.replace("alice", "bob"), user + "é"]:
        with pytest.raises(ferrule.ProtocolError, match="401"):
            subscribe(port, token)
    assert [push(port, "all", b"hello", token)[0] for token in ("", user, publisher + "é")] == [401] * 3
