"""Runs Autobahn's cases against the C echo server and a Python echo client. `make conformance` starts it.

Usage: autobahn.py PYTHON2 'CASE...' ROLE...
"""

import collections
import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ferrule
from ferrule import websocket

BUILD = Path("build").resolve()
PORT = 9001
AGENT = "ferrule"
PASSING = {"OK", "INFORMATIONAL"}

WSTEST = f"""
import site, sys
sys.path.insert(0, {str(BUILD / "autobahn")!r})
site.addsitedir(sys.path[0])
from autobahntestsuite import wstest
wstest.run()
"""


class Echo(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, message: str | bytes) -> None:
        ctx.write(message)

    def on_error(self, ctx: ferrule.Context, error: BaseException) -> None:
        """Breaking the rules is what many cases do."""


def bring_up_loopback() -> None:
    if [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))]:
        sys.exit("this needs a network namespace of its own: run `make conformance`")
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))


@contextmanager
def serving(command: list[str], log: Path) -> Iterator[None]:
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_listening():
                if server.poll() is not None:
                    sys.exit(f"the server did not start: see {log}")
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def wstest(python2: str, mode: str, folder: Path, **spec: object) -> list[str]:
    (folder / "spec.json").write_text(json.dumps({"outdir": str(folder), **spec}))
    return [python2, "-c", WSTEST, "--mode", mode, "--webport", "0", "--spec", str(folder / "spec.json")]


def test_server(python2: str, cases: list[str], folder: Path) -> None:
    servers = [{"agent": AGENT, "url": f"ws://127.0.0.1:{PORT}/ws"}]
    command = wstest(python2, "fuzzingclient", folder, servers=servers, cases=cases)
    with (
        serving([str(BUILD / "examples/c/ws_echo"), str(PORT)], folder / "ferrule.log"),
        (folder / "autobahn.log").open("w") as log,
    ):
        subprocess.run(command, stdout=log, stderr=log, check=True)


def test_client(python2: str, cases: list[str], folder: Path) -> None:
    url = f"ws://127.0.0.1:{PORT}"
    command = wstest(python2, "fuzzingserver", folder, url=url, cases=cases)

    def echo_until_closed(target: str) -> None:
        client = websocket.Client(url + target)
        connecting = engine.connect(client.host, client.port, lambda it: it.add(client, Echo()))
        connecting.wait().closed().wait()

    with serving(command, folder / "autobahn.log"), ferrule.Engine() as engine:
        with websocket.connect(f"{url}/getCaseCount") as counting:
            count = int(counting.receive())
        for case in range(1, count + 1):
            echo_until_closed(f"/runCase?case={case}&agent={AGENT}")
        echo_until_closed(f"/updateReports?agent={AGENT}")


def judge(role: str, folder: Path) -> bool:
    results = json.loads((folder / "index.json").read_text())[AGENT]
    verdicts = {case: (result["behavior"], result["behaviorClose"]) for case, result in results.items()}
    failed = [case for case, verdict in verdicts.items() if not PASSING.issuperset(verdict)]
    for case in failed:
        print(f"{role} {case}: {verdicts[case][0]}, and its close {verdicts[case][1]}")
    counts = collections.Counter(behavior for behavior, _ in verdicts.values())
    summary = ", ".join(f"{count} {behavior}" for behavior, count in counts.most_common())
    print(f"{role}: {len(failed)} of {len(verdicts)} failed ({summary}); see {folder}/index.html", flush=True)
    return bool(verdicts) and not failed


def main(python2: str, cases: str, *roles: str) -> int:
    bring_up_loopback()
    has_passed = True
    for role in roles:
        test, folder = {"server": test_server, "client": test_client}[role], BUILD / "conformance" / role
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        test(python2, cases.split(), folder)
        has_passed &= judge(role, folder)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
