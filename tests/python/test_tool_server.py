"""`tenon infer`, `models`, `load` and `bench` against real servers."""

import csv
import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from serving import PATIENCE, running_server, wait_until
from test_server_security import certificate
from tool import DIGITS, MODEL_NAMES, SAMPLES, as_json, command, refusal, tenon, write_models
from tritonclient.grpc import service_pb2, service_pb2_grpc

WAYS = [
    f"--protocol {protocol} {way}".split()
    for protocol in ("tenon", "oip")
    for way in ("", "--stream")
]
each_way = pytest.mark.parametrize("way", WAYS, ids=" ".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def server(folder):
    with running_server(folder, "--threads", 1) as running:
        yield running


@pytest.fixture
def at(server):
    return ["--server", server.address]


@contextmanager
def bench_under_way(server, *flags):
    """A benchmark of the model `double` whose first measured requests have been answered."""

    def answered():
        return server.metric("tenon_requests_total", model="double")

    before = answered()
    words = command("bench", "double", "--server", server.address, "--warmup", 0, "--json", *flags)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: answered() >= before + 5)
            yield process
        finally:
            process.kill()


def report_of(process, status=0):
    output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == status, output
    return json.loads(output)


def freeze(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("protocol", ["tenon", "oip"])
def test_infer_prints_what_run_does(at, protocol):
    flags = ["-i", SAMPLES, "--top", 1]
    served = tenon("infer", "digits", *at, "--protocol", protocol, *flags).stdout
    classes = [line.split()[-1] for line in served.splitlines()[1::2]]
    assert classes == list("0123456789")
    assert served.splitlines()[::2] == tenon("run", DIGITS, *flags).stdout.splitlines()[::2]


def test_a_large_tensor_goes_and_comes_in_chunks(at, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(0, 256, 9_000_001, np.uint8))
    tenon("infer", "echo", *at, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", "--quiet")
    assert (tmp_path / "y.npy").read_bytes() == (tmp_path / "x.npy").read_bytes()


def test_a_request_that_fails_leaves_the_stream_going(at, tmp_path):
    for name, sizes in {"a": "-5 1", "b": "1 3"}.items():
        (tmp_path / f"{name}.txt").write_text(sizes)
    done = tenon("infer", "fill", *at, "-i", tmp_path, status=1)
    assert "a.txt" in done.stderr and "values  3" in done.stdout


def test_infer_gives_up_on_a_frozen_server(server, at):
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert "within the timeout" in refusal("infer", "double", *at, "--timeout", "50ms")
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_models_are_listed_and_suggested(at):
    names = [model["name"] for model in as_json("models", *at)["models"]]
    assert names == MODEL_NAMES
    assert "float32 [?,1,8,8]" in tenon("models", "digits", *at).stdout
    for words in (["models"], ["infer"], ["bench"], ["bench", "--protocol", "oip"]):
        assert "did you mean 'digits'?" in refusal(*words, "digts", *at)


def test_a_missing_server_gets_a_plain_message():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        for words in (["models"], ["infer", "digits"], ["bench", "digits"], ["load", "digits"]):
            assert f"no server answers at {address}" in refusal(*words, "--server", address)


def test_load_and_unload(folder):
    with running_server(folder, "--model-control-mode", "explicit") as server:
        at = ["--server", server.address]
        tenon("load", "digits", *at)
        tenon("infer", "digits", *at)
        tenon("unload", "digits", *at)
        assert as_json("models", "digits", *at)["models"][0]["state"] == "unloaded"
        assert "did you mean 'digits'?" in refusal("load", "digit", *at)


def test_mutual_tls_and_tokens(folder, tmp_path):
    (cert, key), (own_cert, own_key) = (
        certificate(tmp_path, name) for name in ("server", "client")
    )
    (tmp_path / "token").write_text("open-sesame\n")
    token = ["--token-file", tmp_path / "token"]
    flags = ["--grpc-server-cert", cert, "--grpc-server-key", key, "--grpc-root-cert", own_cert]
    with running_server(folder, *flags, *token) as server:
        at = ["--server", server.address]
        tls = ["--tls-ca", cert, "--tls-cert", own_cert, "--tls-key", own_key]
        assert "without TLS" in refusal("models", *at, *token)
        assert "TOKEN" in refusal("models", *at, *tls)
        tenon("infer", "double", *at, *tls, env=os.environ | {"TENON_TOKEN": "open-sesame"})
        for way in WAYS:
            assert (
                as_json("bench", "double", *at, *tls, *token, *way, "--requests", 5)["errors"] == 0
            )


@each_way
def test_bench_sends_just_the_requests_that_it_reports(server, at, way):
    before = server.metric("tenon_requests_total", model="digits")
    flags = [
        "-i",
        SAMPLES,
        "--check",
        "--npy",
        "-c",
        7,
        "--threads",
        2,
        "--warmup",
        3,
        "--requests",
        201,
    ]
    report = as_json("bench", "digits", *at, *way, *flags)
    assert (report["requests"], report["errors"]) == (201, 0)
    assert sum(bin["count"] for bin in report["histogram"]) == 201
    assert 0 < report["server_ms"]["compute"] < report["latency_ms"]["mean"]
    run_alone = len(list(SAMPLES.iterdir()))
    assert server.metric("tenon_requests_total", model="digits") - before == run_alone + 3 + 201


@each_way
def test_bench_checks_answers_of_many_chunks(at, way):
    report = as_json(
        "bench",
        "echo",
        *at,
        *way,
        "--shape",
        2_500_000,
        "--check",
        "-c",
        3,
        "--requests",
        6,
        "--warmup",
        0,
    )
    assert (report["requests"], report["errors"]) == (6, 0)


@each_way
def test_bench_counts_errors_apart(at, tmp_path, way):
    np.save(tmp_path / "wrong.npy", np.full((1, 4), 9, np.float32))
    flags = [*at, *way, "--requests", 4, "--warmup", 0]
    report = as_json("bench", "double", *flags, "--expect", tmp_path / "wrong.npy", status=1)
    assert (report["errors_by_status"], report["throughput"]) == ({"WRONG_ANSWER": 4}, 0)
    assert report["latency_ms"]["p50"] is None


def test_bench_counts_timeouts(at):
    flags = ["-i", "-", "--timeout", "20ms", "--requests", 3, "--warmup", 0]
    for way in WAYS[:3]:
        report = as_json("bench", "spin", *at, *way, *flags, input=str(10**12), status=1)
        assert report["errors_by_status"] == {"DEADLINE_EXCEEDED": 3}


def test_a_mix_keeps_its_weights(at):
    report = as_json("bench", "double=3", "echo", *at, "--shape", "echo:x=5", "--requests", 40)
    assert {name: part["requests"] for name, part in report["models"].items()} == {
        "double": 30,
        "echo": 10,
    }


def test_an_open_loop_sends_its_rate(at):
    assert (
        as_json("bench", "double", *at, "--rate", 200, "--duration", 0.5, "--threads", 2)[
            "requests"
        ]
        == 100
    )
    assert (
        50
        < as_json("bench", "double", *at, "--rate", 200, "--duration", 0.5, "--poisson")["requests"]
        < 150
    )


def test_a_frozen_server_shows_in_every_request_that_was_due(server):
    with bench_under_way(server, "--rate", 200, "--duration", 4) as bench:
        freeze(server.process, 1)
        report = report_of(bench)
    assert report["requests"] == 800
    assert report["latency_ms"]["p90"] > 580  # A busy machine can only add to the 600.


def test_a_generator_that_falls_behind_says_so(server):
    with bench_under_way(server, "--rate", 200, "--duration", 2) as bench:
        freeze(bench, 0.5)
        report = report_of(bench)
    assert not report["generator_kept_up"] and "could not keep up" in report["warnings"][0]


@pytest.mark.parametrize("load", ["--concurrency 2,4", "--rate 100 --stream"])
def test_an_interruption_prints_what_was_measured(server, load):
    with bench_under_way(server, *load.split(), "--duration", 100) as bench:
        bench.send_signal(signal.SIGINT)
        report = report_of(bench)
    assert report["interrupted"] and report["errors"] == 0 and len(report["runs"]) == 1


def test_no_request_is_lost_when_the_server_retires_a_stream(folder):
    with running_server(folder, "--max-connection-age-secs", 0.3) as server:
        flags = [
            "--server",
            server.address,
            "--stream",
            "--rate",
            300,
            "--duration",
            1.5,
            "--check",
        ]
        report = as_json("bench", "double", *flags)
    assert (report["requests"], report["errors"]) == (450, 0)


def test_an_objective_picks_the_best_load_or_fails(at):
    report = as_json("bench", "double", *at, "--slo", "p50=60s", "-c", "1,2", "--requests", 20)
    assert [run["meets_slo"] for run in report["runs"]] == [True, True]
    assert report["throughput"] == max(run["throughput"] for run in report["runs"])
    report = as_json("bench", "double", *at, "--slo", "p99=1us", "--duration", 0.05, status=1)
    rates = [run["rate"] for run in report["runs"]]
    assert len(rates) > 1 and rates == sorted(rates, reverse=True)


def test_saved_runs_are_overlaid(at, tmp_path):
    for name, way in {"calls": [], "streams": ["--stream"]}.items():
        done = tenon("bench", "double", *at, *way, "-c", "1:3", "--requests", 10, "--json")
        (tmp_path / f"{name}.json").write_text(done.stdout)
    tenon(
        "report",
        "calls.json",
        "streams.json",
        "--csv",
        "all.csv",
        "--html",
        "all.html",
        cwd=tmp_path,
    )
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert [(row["label"], row["concurrency"]) for row in rows[2:4]] == [
        ("double (calls)", "3"),
        ("double (streams)", "1"),
    ]
    page = (tmp_path / "all.html").read_text()
    assert page.count("<circle") == 12 and "http" not in page


class PlainServer(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Only the two calls that any server of the protocol has. Every third request is refused."""

    calls = 0

    def ModelMetadata(self, request, context):
        tensor = {"name": "x", "datatype": "INT32", "shape": [2]}
        return service_pb2.ModelMetadataResponse(
            name=request.name, inputs=[tensor], outputs=[tensor]
        )

    def ModelInfer(self, request, context):
        self.calls += 1
        if self.calls % 3 == 0:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too busy")
        contents = {"int_contents": np.frombuffer(request.raw_input_contents[0], np.int32).tolist()}
        output = {"name": "x", "datatype": "INT32", "shape": [2], "contents": contents}
        return service_pb2.ModelInferResponse(outputs=[output])


def test_another_make_of_server_needs_no_flag():
    other = grpc.server(ThreadPoolExecutor(1))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(PlainServer(), other)
    words = ["any", "--server", f"127.0.0.1:{other.add_insecure_port('127.0.0.1:0')}", "-i", "-"]
    other.start()
    try:
        assert as_json("infer", *words, input="4 5")["outputs"][0]["values"] == [4, 5]
        report = as_json("bench", *words, "--check", "--requests", 30, input="4 5", status=1)
    finally:
        other.stop(None).wait()
    assert report["errors_by_status"] == {"RESOURCE_EXHAUSTED": 10}
    assert report["throughput"] == pytest.approx(20 / report["seconds"])
    assert "server_ms" not in report
