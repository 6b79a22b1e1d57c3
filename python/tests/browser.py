"""Headless Chromium, driven through its DevTools pipe. It can reach 127.0.0.1 and nothing else."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from support import DEADLINE

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--ignore-certificate-errors",
    # Containers seldom allow the sandbox, and only our own pages are opened.
    "--no-sandbox",
]


class Page:
    def __init__(self, process):
        self.process, self.calls, self.unread, self.session = process, 0, b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                piece = self.process.stdout.read(65536)
                assert piece, "Chromium has ended"
                self.unread += piece
            message, self.unread = self.unread.split(b"\0", 1)
            if (reply := json.loads(message)).get("id") == self.calls:
                assert "error" not in reply, reply
                return reply["result"]

    def open(self, url):
        assert "errorText" not in self.call("Page.navigate", url=url)
        self.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")

    def evaluate(self, expression):
        outcome = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(it => it.textContent)")

    def wait_for(self, expression):
        deadline = time.monotonic() + DEADLINE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, self.texts("body")
            time.sleep(0.05)


@contextlib.contextmanager
def chromium(profile):
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("install the package chromium")
    # It reads commands from descriptor 3, and answers on 4.
    shell = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
    command = ["sh", "-c", shell, "sh", *FLAGS, f"--user-data-dir={profile}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Page(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
