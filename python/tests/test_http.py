"""HTTP's Python classes, and both sides against real peers: curl, `http.client` and `http.server`."""

import asyncio
import http.client as stdlib_client
import http.server as stdlib_server
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aio_support import on_both_loops
from support import DEADLINE, HOST, ROOT, Calls, Echo, channel_with, exchange, run_python, serve

import ferrule
from ferrule import aio, codecs, http, tls
from ferrule.offload import Offload, WorkerPool

LARGE = os.urandom(3 << 20)
CERTIFICATES = ROOT / "engine/tests/data/tls"


def get(*paths):
    return b"".join(f"GET {path} HTTP/1.1\r\nHost: h\r\n\r\n".encode() for path in paths)


def statuses(stream):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+) ", stream)]


def received(request):
    """A test channel with a server, and the request that it makes of these bytes."""
    requests = []
    test = channel_with(http.Server(), Calls(lambda _, it: requests.append(it)))
    test.receive(request)
    return test, requests.pop()


class Site(ferrule.Handler):
    def on_message(self, ctx, request):
        if request.path == "/file":
            request.respond(200, ferrule.FileRegion(request.query["path"]))
        elif request.path == "/pieces":
            request.start(200)
            request.write("one ")
            request.write(bytearray(b"two"))
            request.finish()
        else:
            request.respond(200, request.body or request.path, {"X-Method": request.method})


@pytest.fixture
def curl():
    if not shutil.which("curl"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("install the package curl")

    def run(*arguments, stdin=b""):
        command = ["curl", "--disable", "--silent", "--verbose", "--noproxy", "*", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=DEADLINE, check=True)

    return run


def test_curl(engine, curl, tmp_path):
    site = f"http://{HOST}:{serve(engine, http.Server, Site).port}"
    both = curl("--http2", f"{site}/caf%C3%A9", f"{site}/pieces")
    assert both.stdout.decode() == "/caféone two" and both.stderr.count(b"Connected to") == 1
    assert curl("--http1.0", f"{site}/pieces").stdout == b"one two"
    assert b"Content-Length: 2\r\n" in curl("--head", f"{site}/a").stdout

    (tmp_path / "a file").write_bytes(LARGE)
    assert curl("--get", "--data-urlencode", f"path={tmp_path}/a file", f"{site}/file").stdout == LARGE
    for upload in (("--data-binary", "@-"), ("--upload-file", "-")):
        echo = curl(*upload, f"{site}/echo", stdin=LARGE)
        assert echo.stdout == LARGE and b"< HTTP/1.1 100 Continue" in echo.stderr
    assert b"< HTTP/1.1 413 " in curl("--data-binary", "@-", site, stdin=LARGE * 6).stderr


def test_curl_over_tls(engine, curl, tmp_path):
    server = tls.Server(CERTIFICATES / "server.pem", CERTIFICATES / "server-key.pem")
    site = f"https://{HOST}:{serve(engine, lambda: server, http.Server, Site).port}"
    (tmp_path / "file").write_bytes(LARGE)
    urls = (f"{site}/a", f"{site}/file?path={tmp_path}/file", f"{site}/pieces")
    assert curl("--cacert", CERTIFICATES / "ca.pem", *urls).stdout == b"/a" + LARGE + b"one two"


def test_the_standard_client(engine):
    port = serve(engine, http.Server, Site).port
    with closing(stdlib_client.HTTPConnection(HOST, port, timeout=DEADLINE)) as client:
        client.connect()
        first_socket = client.sock
        for method, path, body, expected in [
            ("HEAD", "/a", None, b""),
            ("POST", "/", LARGE, LARGE),
            ("PUT", "/", iter([b"a", b"bc"]), b"abc"),
            ("DELETE", "/a%20b?c", None, b"/a b"),
        ]:
            client.request(method, path, body)
            response = client.getresponse()
            assert (response.status, response.getheader("x-method")) == (200, method)
            assert response.read() == expected and client.sock is first_socket


@pytest.fixture
def standard_server():
    class Pages(stdlib_server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201, "Made")
            self.send_header("Seen", f"{self.headers['Host']} {self.headers['X-Key']}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(LARGE)
            self.close_connection = True

        def log_message(self, *_):
            pass

    with stdlib_server.ThreadingHTTPServer((HOST, 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_port
        server.shutdown()


def test_a_blocking_call_to_the_standard_server(standard_server):
    with ferrule.connect(HOST, standard_server, http.Client("name:1")) as client:
        made = http.call(client.channel, "POST", "/", LARGE, {"X-Key": 7, "Expect": "100-continue"})
        response = made.wait(DEADLINE)
        assert (response.status, response.reason, response.headers["seen"]) == (201, "Made", "name:1 7")
        assert response.body == LARGE and repr(response) == f"<Response 201 with {len(LARGE)} bytes>"
        assert http.call(client.channel, "GET", "/").wait(DEADLINE).body == LARGE
        with pytest.raises(ferrule.NotSentError):
            http.call(client.channel, "GET", "/").wait(DEADLINE)


@on_both_loops
async def test_awaited_calls_stream_both_ways(standard_server):
    async with aio.connect(HOST, standard_server, http.Client("h", stream_bodies=True, max_body=1)) as client:
        made = http.start_call(client.channel, "POST", "/", [("Content-Length", "3")])
        for piece in (b"a", "bc", http.BodyEnd()):
            await client.send(piece)
        assert ((await made).status, (await http.call(client.channel, "GET", "/")).body) == (201, b"")
        pieces = [b"|" if piece == http.BodyEnd() else piece async for piece in client]
        assert b"".join(pieces) == b"abc|" + LARGE + b"|"


def test_what_a_request_shows():
    _, request = received(
        b"PUT /a%20%C3%A9?k=secret+1&k=2&e HTTP/1.1\r\nHost: h\r\nX: 1\r\nx: \xff\r\n"
        b"Cookie: id=secret; id=2\r\nContent-Length: 2\r\n\r\nhi"
    )
    assert (request.method, request.path, request.host, request.body) == ("PUT", "/a é", "h", b"hi")
    assert request.target == "/a%20%C3%A9?k=secret+1&k=2&e"
    assert (request.query, request.query_all("k")) == ({"k": "secret 1", "e": ""}, ["secret 1", "2"])
    assert request.cookies == {"id": "secret"}
    headers = request.headers
    assert isinstance(headers, Mapping) and "HOST" in headers and 1 not in headers and len(headers) == 5
    assert (headers["x"], headers.get_all("X")) == ("1", ["1", "\udcff"])
    assert (headers.get("absent"), headers.get("absent", 0)) == (None, 0)
    assert list(zip(headers, headers.values(), strict=True)) == headers.items()
    with pytest.raises(KeyError):
        headers["absent"]
    assert "secret" not in repr(request) + repr(headers)
    request.respond(204)


def test_headers_of_every_kind_go_out_and_bad_ones_do_not():
    test, request = received(get("/"))
    for mistake, arguments in [
        (ferrule.InvalidArgumentError, (200, "", {"A": "b\r\nC: d"})),
        (ferrule.InvalidArgumentError, (-1,)),
        (ferrule.InvalidArgumentError, (200, {"not": "a body"})),
        (TypeError, (200, "", {"A": None})),
        (TypeError, (200, "", ["A: b"])),
    ]:
        with pytest.raises(mistake):
            request.respond(*arguments)
    assert not request.is_answered
    request.respond(200, memoryview(b"hi"), [("A", 1), (b"A", b"2"), ("A", "é\udcff")], reason="Fine")
    assert test.take_sent().startswith(b"HTTP/1.1 200 Fine\r\nA: 1\r\nA: 2\r\nA: \xc3\xa9\xff\r\n")
    with pytest.raises(ferrule.InvalidArgumentError, match="max_head"):
        http.Server(max_head=1)


def test_a_request_can_be_passed_on_and_dropped(no_collector):
    test = channel_with(http.Server(), Calls(lambda ctx, it: ctx.pass_on(it)), Calls(lambda *_: None))
    test.receive(get("/", "/"))
    assert statuses(test.take_sent()) == [500, 500]


def test_switching_protocols():
    test, request = received(
        b"GET / HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: lines\r\n\r\nhi\n"
    )
    assert request.is_upgrade

    def setup(pipeline):
        pipeline.remove("Calls")
        pipeline.add(codecs.Lines(), Echo())

    request.switch_protocols({"Upgrade": "lines"}, setup)
    assert test.take_sent().endswith(b"Connection: Upgrade\r\n\r\nhi\n")


def answer(request):
    if request.path == "/fail":
        raise RuntimeError("on purpose")
    request.respond(int(request.path[1:]))


def test_slow_fast_and_malformed_with_an_offloaded_handler(engine):
    pool, has_answered_fast = WorkerPool(engine), threading.Event()

    def slow(ctx, request):
        has_answered_fast.wait(DEADLINE)
        answer(request)

    def fast(ctx, request):
        if request.path != "/202":
            return ctx.pass_on(request)
        answer(request)
        has_answered_fast.set()

    port = serve(engine, http.Server, lambda: Calls(fast), lambda: Offload(pool, Calls(slow))).port
    assert statuses(exchange(port, get("/201", "/202") + b"nonsense\r\n")) == [201, 202, 400]
    assert statuses(exchange(port, get("/201", "/fail"))) == [201, 500]


def test_an_exception_gives_a_500_and_a_traceback(engine, caplog):
    port = serve(engine, http.Server, lambda: Calls(lambda _, request: answer(request))).port
    assert statuses(exchange(port, get("/201", "/fail", "/202"))) == [201, 500]
    assert 'raise RuntimeError("on purpose")' in caplog.text


def test_a_thread_streams_under_backpressure(engine):
    def produce(request):
        request.start(200, {"Content-Length": len(LARGE) * 8})
        for _ in range(8):
            request.send(LARGE, DEADLINE)
        request.finish()

    with ThreadPoolExecutor() as threads:
        port = serve(engine, http.Server, lambda: Calls(lambda _, it: threads.submit(produce, it))).port
        assert exchange(port, get("/", "/")).count(LARGE * 8) == 2


@on_both_loops
async def test_coroutines_answer_out_of_order_and_fail_in_order():
    tasks, has_answered_later = [], asyncio.Event()

    async def stream_late(request):
        await has_answered_later.wait()
        request.start(200)
        await request.send_async(LARGE)
        await request.send_async("end")
        request.finish()

    class Pages(ferrule.Handler):
        async def on_message(self, ctx, request):
            if request.path == "/late":
                return tasks.append(asyncio.create_task(stream_late(request)))
            await asyncio.sleep(0)
            answer(request)
            has_answered_later.set()

    async with aio.host() as engine:
        port = serve(engine, http.Server, Pages).port
        replies = await asyncio.to_thread(exchange, port, get("/late", "/late", "/201"))
        assert statuses(replies) == [200, 200, 201] and replies.count(LARGE) == 2
        assert statuses(await asyncio.to_thread(exchange, port, get("/201", "/fail", "/202"))) == [201, 500]


def test_the_example(spawn):
    server = spawn(ROOT / "examples/python/http_hello.py", 0)
    port = int(re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1])
    echo = b"POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nping"
    replies = exchange(port, get("/hello", "/echo") + echo)
    assert statuses(replies) == [200, 404, 200] and b"Hello, World!" in replies and replies.endswith(b"ping")
    server.send_signal(signal.SIGTERM)
    assert (server.wait(DEADLINE), server.stderr.read()) == (0, "")


def test_the_manuals_snippets():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/http.md").read_text(), re.DOTALL)
    result = run_python("-c", "\n".join(snippets))
    assert (len(snippets), result.returncode, result.stderr) == (2, 0, "")
