"""What the files under deploy/ ask of the server, and a load that runs while a test acts."""

import contextlib
import json
import re
import signal
import subprocess

import places
from serving import PATIENCE

DEPLOY = places.ROOT / "deploy"
MODELS = places.ROOT / "examples/models"


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def metric_names(text):
    return set(re.findall(r"\btenon_\w+", text))


def served(server):
    return server.metric("tenon_requests_total", status="OK")


@contextlib.contextmanager
def faultless_load(address, *flags):
    """Runs `tenon bench` for as long as the block, and yields a dict that then gets its report."""
    command = [*places.program("tenon"), "bench", "digits", "--server", address, *flags]
    command += ["--duration", str(5 * PATIENCE), "--check", "--json"]
    report = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bench:
        try:
            yield report
            assert bench.poll() is None, "the load ended early"
        finally:
            bench.send_signal(signal.SIGINT)
        report.update(json.load(bench.stdout))
    assert report["requests"] > 0
    assert report["errors"] == 0, report["error_messages"]
