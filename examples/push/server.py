"""Pushes text to browsers. One TLS port has the page, its WebSocket, and POST /push. See README.md."""

import argparse
import signal
import sys
from pathlib import Path

import tokens

import ferrule
from ferrule import http, tls, websocket

HERE = Path(__file__).parent
FILES = {
    "/": ("text/html; charset=utf-8", (HERE / "page.html").read_bytes()),
    "/page.js": ("text/javascript", (HERE / "page.js").read_bytes()),
}
POLICY = "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def token_of(request: http.Request) -> str:
    """Never from the URL, which proxies log. A browser can set only one header of a WebSocket."""
    for offer in request.headers.get("Sec-WebSocket-Protocol", "").split(","):
        if offer.strip().startswith("token."):
            return offer.strip().removeprefix("token.")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Subscriber(ferrule.Handler):
    """One page of a user, who may have several. It leaves its groups by itself when it closes."""

    def on_open(self, ctx: ferrule.Context) -> None:
        for name in ("all", f"user:{ctx.channel.identity}"):
            ctx.channel.group(name).add(ctx.channel)

    def on_message(self, ctx: ferrule.Context, message: str | bytes) -> None:
        websocket.close(ctx.channel, 1003, "this server only pushes")


class Pages(ferrule.Handler):
    def __init__(self, secret: bytes) -> None:
        self.secret = secret

    def on_message(self, ctx: ferrule.Context, request: http.Request) -> None:
        if request.path == "/push" and request.method == "POST":
            self.push(ctx, request)
        elif request.path in FILES and request.method in ("GET", "HEAD"):
            kind, content = FILES[request.path]
            request.respond(200, content, {"Content-Type": kind, "Content-Security-Policy": POLICY})
        else:
            request.respond(404, "Not found\n")

    def push(self, ctx: ferrule.Context, request: http.Request) -> None:
        if not tokens.verify(self.secret, "publisher", token_of(request)):
            request.respond(401, "A publisher's token is needed\n", {"WWW-Authenticate": "Bearer"})
            return
        # A mistyped parameter must not send one user's message to everyone.
        user = request.query.get("user")
        if list(request.query) not in (["user"], ["all"]):
            request.respond(400, "Push to /push?user=NAME or /push?all\n")
            return
        group = ctx.channel.group("all" if user is None else f"user:{user}")
        try:
            group.broadcast(request.body.decode())
        except UnicodeDecodeError:
            request.respond(400, "The body must be UTF-8\n")
        except ferrule.OverloadedError:
            request.respond(503, "Try again\n", {"Retry-After": "1"})
        else:
            request.respond(200, f"Pushed to {len(group)}\n")


def serve(host: str, port: int, encryption: tls.Server, secret: bytes) -> None:
    def authenticate(handshake: websocket.Handshake) -> None:
        if user := tokens.verify(secret, "user", token_of(handshake.request)):
            handshake.accept(user)
        else:
            handshake.refuse(401)

    sockets = websocket.Server("/ws", subprotocols=["push"], authenticate=authenticate, max_message=1024)
    upgrade = sockets.upgrade(lambda pipeline: pipeline.add(Subscriber()))

    def setup(pipeline: ferrule.Pipeline) -> None:
        pipeline.add(encryption, http.Server(max_body=64 * 1024), upgrade, Pages(secret))

    with ferrule.Engine() as engine:
        for signum in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signum, lambda *_: engine.request_stop())
        listener = engine.listen(host, port, setup)
        print(f"listening on https://{host}:{listener.port}/", flush=True)
        engine.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("certificate", help="the PEM file of the certificate chain")
    parser.add_argument("key", help="the PEM file of its private key")
    parser.add_argument("secret", help="the file of the secret that signs tokens")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8443)
    given = parser.parse_args()
    try:
        serve(
            given.host, given.port, tls.Server(given.certificate, given.key), tokens.read_secret(given.secret)
        )
    except (OSError, ValueError) as error:
        sys.exit(str(error))
