"""A real Prometheus, with the Compose file's settings, scrapes a server and runs every query."""

import json
import logging
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

import pytest
from deployment import DEPLOY, MODELS, dashboard_queries, faultless_load, metric_names
from server_calls import Client, Code, fails
from serving import running_server, wait_until
from tools import free_port, is_listening, running


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Calls the API of a Prometheus that watches a busy server with a broken model."""
    folder, port = tmp_path_factory.mktemp("monitoring"), free_port()
    models = shutil.copytree(MODELS, folder / "models")

    def ask(path, **parameters):
        url = f"http://127.0.0.1:{port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url) as answer:
            return json.load(answer)["data"]

    with running_server(models, "--model-control-mode=poll", "--threads=1") as server:
        (models / "broken.onnx").write_text("not a model")
        target = server.wait_for_log(r"serving metrics on http://(\S+)/metrics")[1]
        config = (DEPLOY / "compose/prometheus.yaml").read_text()
        (folder / "config").write_text(config.replace("tenon:8002", target).replace("15s", "1s"))
        shutil.copy(DEPLOY / "monitoring/alerts.yaml", folder)
        subprocess.run(["promtool", "check", "config", folder / "config"], check=True)
        flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
        with (
            running("prometheus", f"--web.listen-address=127.0.0.1:{port}", *flags) as prometheus,
            faultless_load(server.address, "--rate=50"),
            Client(server.address) as client,
        ):
            with fails(Code.INVALID_ARGUMENT):
                client.infer("digits", [1.0])
            wait_until(lambda: is_listening(port) or prometheus.poll())
            ready = ["promtool", "query", "instant", f"http://127.0.0.1:{port}", "up"]
            wait_until(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
            wait_until(lambda: ask("query", query="count_over_time(up[1m]) > 4")["result"])
            yield ask


def test_every_panel_has_data(ask):
    for query in dashboard_queries():
        filled = re.sub(r"\$(instance|model)", ".*", query).replace("$__rate_interval", "1m")
        assert ask("query", query=filled)["result"], query
    logging.warning("%d dashboard queries have data", len(dashboard_queries()))


def test_every_alert_runs_on_metrics_that_exist(ask):
    scraped = set(ask("label/__name__/values"))
    rules = ask("rules")["groups"][0]["rules"]
    for rule in rules:
        assert rule["health"] == "ok", rule
        assert metric_names(rule["query"]) <= scraped, rule
    logging.warning("%d alert rules run", len(rules))


def test_only_the_broken_model_raises_an_alert(ask):
    alerts = wait_until(lambda: ask("alerts")["alerts"])
    raised = [(alert["labels"]["alertname"], alert["labels"]["model"]) for alert in alerts]
    assert raised == [("TenonModelLoadFailed", "broken")]
