"""A page with the latest records of all nodes. It has no login: examples/push shows how to add one."""

from pathlib import Path

import ferrule
from ferrule import http, websocket

GROUP = "viewers"
HERE = Path(__file__).parent
FILES = {
    "/": ("text/html; charset=utf-8", (HERE / "page.html").read_bytes()),
    "/page.js": ("text/javascript", (HERE / "page.js").read_bytes()),
}
POLICY = "default-src 'self'; style-src 'unsafe-inline'"


class Files(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, request: http.Request) -> None:
        if request.path in FILES and request.method in ("GET", "HEAD"):
            kind, content = FILES[request.path]
            request.respond(200, content, {"Content-Type": kind, "Content-Security-Policy": POLICY})
        else:
            request.respond(404, "Not found\n")


class Viewer(ferrule.Handler):
    def on_open(self, ctx: ferrule.Context) -> None:
        ctx.channel.group(GROUP).add(ctx.channel)

    def on_message(self, ctx: ferrule.Context, message: str | bytes) -> None:
        websocket.close(ctx.channel, 1003, "this page only listens")


UPGRADE = websocket.Server("/ws", max_message=1024).upgrade(lambda pipeline: pipeline.add(Viewer()))


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(http.Server(max_body=1024), UPGRADE, Files())
