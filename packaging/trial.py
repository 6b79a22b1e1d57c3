"""Uses an installed Ferrule as its users do, with the snippets from the docs."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from commands import ROOT, run

DEADLINE = 30
FRAME, ACK = b"\0\0\0\x0a0123456789", b"\0\0\0\x0801234567"


def snippet(containing: str, page: str = "docs/install.md") -> str:
    """The one code block of a page that contains the text, in its body or its opening fence."""
    blocks = re.finditer(r"^```\w*\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    matches = [block[1] for block in blocks if containing in block[0]]
    if len(matches) != 1:
        raise LookupError(f"{page} has {len(matches)} code blocks with {containing!r}")
    return matches[0]


def write_app(directory: Path, language: str) -> None:
    """Copies the frame_ack example there as app.c or app.cpp."""
    examples = ROOT / "examples" / language
    for header in examples.glob("*.h*"):
        shutil.copy(header, directory)
    shutil.copy(examples / f"frame_ack.{language}", directory / f"app.{language}")


def check_app(program: Path) -> None:
    """Has a frame_ack server answer over TCP and stop."""
    with subprocess.Popen([program, "0"], stdout=subprocess.PIPE, text=True, env={}) as server:
        try:
            assert server.stdout
            greeting = server.stdout.readline()
            assert greeting.startswith("listening on 127.0.0.1:"), f"{program} did not start"
            address = ("127.0.0.1", int(greeting.rpartition(":")[2]))
            with socket.create_connection(address, DEADLINE) as peer, peer.makefile("rb") as replies:
                peer.sendall(FRAME * 100)
                peer.shutdown(socket.SHUT_WR)
                assert replies.read() == ACK * 100
            server.terminate()
            assert server.wait(DEADLINE) == 0
        finally:
            server.kill()


class Environment:
    """A fresh virtual environment. It borrows our pip, which saves installing one."""

    def __init__(self, interpreter: Path, directory: Path) -> None:
        run(interpreter, "-m", "venv", "--without-pip", directory / "venv")
        self.directory = directory
        self.python = directory / "venv/bin/python"

    def install(self, *arguments: str | Path, cwd: Path = ROOT, **variables: str | Path) -> None:
        pip = (sys.executable, "-m", "pip", "--python", self.python)
        run(*pip, "install", "--no-compile", *arguments, cwd=cwd, **variables)

    def check_readme_example(self) -> None:
        (self.directory / "example.py").write_text(snippet("```python", "README.md"))
        run("timeout", str(DEADLINE), self.python, "-W", "error", "example.py", cwd=self.directory)
