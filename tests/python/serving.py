"""Runs the real tenon-server for a test.

with running_server(model_folder, "--threads", 1) as server:
    client = tritonclient.grpc.InferenceServerClient(server.address)
"""

import contextlib
import os
import re
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

import places
import pytest

# Only a failing test waits this long.
PATIENCE = 120

SANITIZED = "TENON_TEST_SANITIZED" in os.environ
measures_memory = pytest.mark.skipif(SANITIZED, reason="a sanitizer has an allocator of its own")


def wait_until(condition, what="the condition"):
    """The first true value that `condition` returns."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def server_command(*arguments):
    """A command line that uses free ports, unless `arguments` name their own."""
    words = [str(argument) for argument in arguments]
    for flag in ("--grpc-port", "--metrics-port"):
        if not any(word.startswith(flag) for word in words):
            words.append(f"{flag}=0")
    return [*places.program("tenon-server"), *words]


class Server:
    def __init__(self, arguments, env):
        self.process = subprocess.Popen(
            server_command(*arguments),
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env={**os.environ, **env},
        )
        self.address = None
        self._lines = []
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self._lines.append(line)

    @property
    def log(self):
        return "".join(self._lines)

    def wait_for_log(self, pattern):
        def look():
            running = self._reader.is_alive()
            match = re.search(pattern, self.log)
            assert match or running, f"the server ended without logging {pattern!r}:\n{self.log}"
            return match

        return wait_until(look, f"the log line {pattern!r}")

    def metrics_text(self):
        url = self.wait_for_log(r"serving metrics on (http://\S+/metrics)")[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=PATIENCE) as page:
            return page.read().decode()

    def metric(self, name, **labels):
        """The sum of the series of this name that have these labels."""
        series = re.findall(rf"^{name}({{.*}})? (\S+)$", self.metrics_text(), re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for held, value in series if all(w in held for w in wanted))

    def memory_bytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(rf"{field}:\s+(\d+)", status)[1])

    def wait(self):
        """The exit status, once the whole log has been read."""
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._reader.join()


@contextlib.contextmanager
def running_server(*paths_and_flags, env=None, ready=True):
    """A ready (or only live) server. It must exit with 0, so no sanitizer may report."""
    server = Server(paths_and_flags, env or {})
    try:
        line = "serving gRPC on" if ready else "listening on"
        server.address = server.wait_for_log(rf"{line} (\S+:\d+)")[1]
        yield server
    finally:
        server.process.terminate()
        status = server.wait()
        print(server.log)  # pytest shows it if the test fails.
    assert status == 0, f"the server exited with {status}"


def failed_start(*paths_and_flags, env=None, status=1):
    """The log of a server that must refuse to start."""
    server = Server(paths_and_flags, env or {})
    assert server.wait() == status, server.log
    assert not re.search("Sanitizer|runtime error", server.log), server.log
    return server.log
