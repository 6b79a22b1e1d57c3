"""stubtest cannot see behind `**options`, so this compares the stubs' keywords with the engine's options."""

import ast
import re

import pytest
from support import HOST, ROOT

import ferrule
from ferrule import clients, codecs, http, mqtt, offload, outbox, redis, tls, websocket

STUBS = {it.stem: ast.parse(it.read_text()) for it in (ROOT / "python/ferrule/_native").glob("*.pyi")}
WRONG = {"no_such_option": 1}

CALLS = {
    "__init__.Engine.__new__": lambda _: ferrule.Engine(**WRONG),
    "__init__.Engine.bind_udp": lambda it: it.bind_udp(HOST, 0, **WRONG),
    "__init__.Engine.link": lambda it: it.link(HOST, 1, **WRONG),
    "__init__.ListenerOptions.__new__": lambda _: ferrule.ListenerOptions(**WRONG),
    "__init__.ConnectionOptions.__new__": lambda _: ferrule.ConnectionOptions(**WRONG),
    "__init__.LengthField.__new__": lambda _: codecs.LengthField(**WRONG),
    "__init__.Lines.__new__": lambda _: codecs.Lines(**WRONG),
    "__init__.Delimiter.__new__": lambda _: codecs.Delimiter(b";", **WRONG),
    "__init__.FixedLength.__new__": lambda _: codecs.FixedLength(1, **WRONG),
    "__init__.Text.__new__": lambda _: codecs.Text(**WRONG),
    "clients.Requests.__new__": lambda _: clients.Requests(**WRONG),
    "diagnostics.Trace.__new__": lambda _: ferrule.Trace(**WRONG),
    "http.Server.__new__": lambda _: http.Server(**WRONG),
    "http.Client.__new__": lambda _: http.Client(HOST, **WRONG),
    "idle.Idle.__new__": lambda _: ferrule.Idle(**WRONG),
    "idle.Heartbeat.__new__": lambda _: ferrule.Heartbeat(b"?", b"!", **WRONG),
    "mqtt.Codec.__new__": lambda _: mqtt.Codec(**WRONG),
    "mqtt._ClientKeywords": lambda it: mqtt.Client(it, f"mqtt://{HOST}:1", **WRONG),
    "offload.WorkerPool.__new__": lambda it: offload.WorkerPool(it, **WRONG),
    "offload.Offload.__new__": lambda it: offload.Offload(offload.WorkerPool(it), ferrule.Handler(), **WRONG),
    "outbox.Outbox.__new__": lambda _: outbox.Outbox(**WRONG),
    "outbox.Batching.__new__": lambda _: outbox.Batching(**WRONG),
    "quotas.Quota.__new__": lambda _: ferrule.Quota(**WRONG),
    "redis.Bridge.__new__": lambda it: redis.Bridge(it, f"redis://{HOST}:1", **WRONG),
    "tls.Server.__new__": lambda _: tls.Server("unread.pem", **WRONG),
    "tls.Client.__new__": lambda _: tls.Client(**WRONG),
    "websocket.Server.__new__": lambda _: websocket.Server(**WRONG),
}


def member(node, name):
    return next((it for it in node.body if getattr(it, "name", None) == name), None)


def keywords(node):
    """Those of a function, or the keys of a `TypedDict`."""
    if isinstance(node, ast.FunctionDef):
        own, more = {it.arg for it in node.args.kwonlyargs}, [node.args.kwarg]
    else:
        own, more = {it.target.id for it in node.body if isinstance(it, ast.AnnAssign)}, node.bases
    names = re.findall(r"\b_\w+", " ".join(ast.unparse(it) for it in more if it))
    found = (member(stub, name) for name in names for stub in STUBS.values())
    return own.union(*(keywords(it) for it in found if it))


@pytest.mark.parametrize("path", CALLS)
def test_the_stubs_have_every_option(engine, path):
    module, *names = path.split(".")
    node = STUBS[module]
    for name in names:
        node = member(node, name)
    with pytest.raises(ferrule.InvalidArgumentError, match="the options are ") as refusal:
        CALLS[path](engine)
    assert set(str(refusal.value).split("the options are ")[1].split(", ")) <= keywords(node)
