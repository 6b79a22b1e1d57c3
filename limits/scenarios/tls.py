"""TLS handshakes, and the files that configure them."""

import base64
import contextlib
import ssl
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ferrule import tls

from ..case import Scenario
from ..rig import Rig

FILES = Path(__file__).parents[2] / "engine/tests/data/tls"
HANDSHAKE = b"\x16\3\3"
CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def server() -> tls.Server:
    return tls.Server(FILES / "server.pem", FILES / "server-key.pem")


def client_hello(size: int) -> bytes:
    """OpenSSL's, padded to `size` bytes after the message's header."""
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        CONTEXT.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="localhost").do_handshake()
    body, at = outgoing.read()[9:], 34
    for width in (1, 2, 1):  # the session's id, the ciphers and the compression methods
        at += width + int.from_bytes(body[at : at + width], "big")
    padding = size - len(body) - 4
    extensions = body[at + 2 :] + b"\xfa\xfa" + (padding % 65536).to_bytes(2, "big") + bytes(padding)
    return (
        b"\1"
        + size.to_bytes(3, "big")
        + body[:at]
        + (len(extensions) % 65536).to_bytes(2, "big")
        + extensions
    )


def records(message: bytes, size: int) -> Iterator[bytes]:
    pieces = (message[at : at + size] for at in range(0, len(message), size))
    return (HANDSHAKE + len(piece).to_bytes(2, "big") + piece for piece in pieces)


def greet(rig: Rig, wire: Iterable[bytes]) -> None:
    peer = rig.serve(server())
    peer.send(wire)
    peer.until(lambda: peer.received.startswith(HANDSHAKE))


def hello(record_size: int) -> Scenario:
    return lambda rig: greet(rig, records(client_hello(rig.size), record_size))


def record(rig: Rig) -> None:
    greet(rig, records(client_hello(rig.size - 4), rig.size))


def protocols(rig: Rig) -> None:
    tls.Client(verify=False, alpn=[str(number) for number in range(rig.size)])


def pem_file(rig: Rig) -> None:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write((FILES / "ca.pem").read_bytes())
        file.truncate(rig.size)
        tls.Client(ca=file.name)


def many_certificates(count: int) -> bytes:
    """They differ at the very end, in their signatures."""
    der = ssl.PEM_cert_to_DER_cert((FILES / "ca.pem").read_text())
    bodies = (base64.b64encode(der[:-3] + number.to_bytes(3, "big")) for number in range(count))
    return b"".join(b"-----BEGIN CERTIFICATE-----\n%b\n-----END CERTIFICATE-----\n" % it for it in bodies)


def roots(rig: Rig) -> None:
    tls.Client(ca=many_certificates(rig.size))


def chain(rig: Rig) -> None:
    tls.Server((FILES / "server.pem").read_bytes() + many_certificates(rig.size), FILES / "server-key.pem")
