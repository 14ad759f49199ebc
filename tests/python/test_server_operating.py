"""Flags, variables, ports, logs and metrics."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import places
import pytest
import server_models as models
from server_calls import Client, Code, fails
from serving import failed_start, running_server

X = np.full((1, 4), 1234.5, np.float32)


@pytest.fixture
def model(tmp_path):
    return models.scale(tmp_path / "double.onnx")


def printed(flag, **env):
    command = [*places.program("tenon-server"), flag]
    return subprocess.check_output(command, text=True, env={**os.environ, **env})


def test_version_and_wrong_usage(model):
    assert re.fullmatch(
        r"tenon-server [\d.]+ \(scalar\)\n", printed("--version", TENON_ISA="scalar")
    )
    assert "TENON_ISA" in failed_start(model, env={"TENON_ISA": "mmx"}, status=2)
    assert "model file" in failed_start(status=2)
    for flag in ["--threads=0", "--grpc-port=70000", "--memory-limit=-1", "--max-queue-bytes=1x"]:
        assert flag.split("=")[0] in failed_start(model, flag, status=2)
    assert "TENON_THREADS" in failed_start(model, env={"TENON_THREADS": "many"}, status=2)


def test_the_manual_names_every_flag():
    manual = (places.ROOT / "docs/server.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", printed("--help")))
    assert len(flags) > 30 and {flag for flag in flags if f"`{flag}" not in manual} == set()


def test_flags_come_from_variables_and_the_command_line_wins(model):
    env = {
        "TENON_MODEL_REPOSITORY": str(model),
        "TENON_THREADS": "3",
        "TENON_MEMORY_LIMIT": "1GiB",
        "TENON_LOG_REQUESTS": "false",
        "TENON_GRPC_PORT": "tcp://set by something else",
    }
    with running_server(env=env) as server, Client(server.address) as client:
        client.infer("double", X)
        assert server.metric("tenon_threads") == 3
        assert 2**29 < server.metric("tenon_memory_budget_bytes") < 2**30
    assert " request " not in server.log


def test_listens_on_loopback_and_refuses_a_port_in_use(model):
    with running_server(model) as server:
        host, port = server.address.split(":")
        metrics_port = server.wait_for_log(r"metrics on http://127.0.0.1:(\d+)")[1]
        assert host == "127.0.0.1"
        assert f"{server.address}: the port is in use" in failed_start(model, "--grpc-port", port)
        assert "port is in use" in failed_start(model, "--metrics-port", metrics_port)


def test_threads_stay_inside_the_affinity_mask(model):
    everywhere = os.sched_getaffinity(0)
    one = {max(everywhere)}
    os.sched_setaffinity(0, one)
    try:
        with running_server(model) as server:
            assert server.metric("tenon_threads") == 1
            threads = Path(f"/proc/{server.process.pid}/task").iterdir()
            assert all(os.sched_getaffinity(int(thread.name)) == one for thread in threads)
    finally:
        os.sched_setaffinity(0, everywhere)


def test_starts_where_sys_has_no_cpu_files(model, monkeypatch):
    script = 'mount -t tmpfs none /sys/devices/system/cpu && exec "$@"'
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*hidden, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    monkeypatch.setattr(places, "EMULATOR", [*hidden, *places.EMULATOR])
    with running_server(model) as server, Client(server.address) as client:
        np.testing.assert_array_equal(client.infer("double", X)["y"], 2 * X)


def test_metrics_count_by_model_and_never_by_a_clients_name(tmp_path):
    models.scale(tmp_path / 'odd"name.onnx')
    with running_server(models.scale(tmp_path / "double.onnx").parent) as server:
        with Client(server.address) as client:
            for _ in range(3):
                client.infer("double", X)
            with fails(Code.INVALID_ARGUMENT):
                client.infer("double", X.T)
            with fails(Code.NOT_FOUND):
                client.infer("made-up", X)
        text = server.metrics_text()
        assert "made-up" not in text and r'model="odd\"name"' in text
        assert server.metric("tenon_requests_total", model="double", version=1, status="OK") == 3
        assert server.metric("tenon_requests_total", model="double", status="INVALID_ARGUMENT") == 1
        assert server.metric("tenon_requests_total", model="", status="NOT_FOUND") == 1
        for part in ["request", "queue", "compute"]:
            name = f"tenon_{part}_duration_seconds"
            assert server.metric(f"{name}_bucket", model="double", le="+Inf") == 3
            assert re.search(rf'{name}_bucket.*le="0.0001"', text)
        assert server.metric("tenon_batch_size_bucket", model="double", le=1) == 3
        assert server.metric("tenon_model_load_duration_seconds", model="double") > 0
        assert re.search(r'tenon_build_info{version="[\d.]+",isa="\w+"} 1', text)
    manual = (places.ROOT / "docs/metrics.md").read_text()
    assert set(re.findall(r"# TYPE (tenon_\w+)", text)) == set(
        re.findall(r"\| `(tenon_\w+)`", manual)
    )


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_request_is_one_log_line_whatever_it_holds(model, log_format):
    name = 'x"\n{} %s \x1b[31m'
    flags = ["--log-requests", "--log-format", log_format]
    with running_server(model, *flags) as server, Client(server.address) as client:
        client.infer("double", X, id="first")
        with fails(Code.NOT_FOUND):
            client.infer(name, X)
    assert "1234" not in re.sub(r":\d+|_us=\d+", "", server.log) and "\x1b" not in server.log
    lines = server.log.splitlines()
    if log_format == "text":
        assert all(re.match(r"\d{4}-\S+Z info ", line) for line in lines)
        assert 'request model="double" version=1 id="first"' in server.log
    else:
        good, bad = (each for each in map(json.loads, lines) if each["message"] == "request")
        assert (good["level"], good["id"], good["status"]) == ("info", "first", "OK")
        assert (bad["model"], bad["status"]) == (name, "NOT_FOUND")


def test_the_log_level_hides_the_rest(tmp_path):
    (line,) = failed_start(tmp_path, "--log-level=error").splitlines()
    assert " error " in line
