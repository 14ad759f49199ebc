"""What deployments rely on. deploy/check does the rest, with the real tools."""

import queue
import re
import subprocess
import time

import numpy as np
import places
import pytest
import tenon
import tritonclient.grpc as triton
from deployment import DEPLOY, MODELS, faultless_load, metric_names, served
from server_calls import Client, Code, arrays, fails, message, triton_input
from serving import PATIENCE, running_server, wait_until

SEVEN = places.ROOT / "examples/samples/digit_7.npy"


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_deployments_set_only_flags_that_exist():
    flags = set(re.findall(r"--([a-z-]+)", output_of(*places.program("tenon-server"), "--help")))
    files = ["../Dockerfile", "debian/tenon.default", "compose/compose.yaml"]
    files += ["helm/tenon/values.yaml", "helm/tenon/templates/_helpers.tpl"]
    for file in files:
        variables = re.findall(r"(?<!-D)TENON_(?!TEST_)([A-Z_]+)", (DEPLOY / file).read_text())
        assert variables
        assert {name.lower().replace("_", "-") for name in variables} <= flags, file
    runtime = (DEPLOY / "kserve/serving-runtime.yaml").read_text()
    assert set(re.findall(r"- --([a-z-]+)", runtime)) <= flags


def test_the_image_is_built_with_every_library():
    listed = re.search(r"^LIBRARIES=\((.*?)\)", (places.ROOT / "dev").read_text(), re.M | re.S)
    in_image = (places.ROOT / "Dockerfile").read_text().split()
    from_conda = {"libabsl-dev", "libgrpc++-dev", "libprotobuf-dev"}
    missing = set(listed[1].split()) - {word.rstrip(")") for word in in_image}
    assert missing == from_conda | {"libgtest-dev"}  # That one comes with libgmock-dev.


@pytest.mark.parametrize("program", ["tenon", "tenon-server"])
def test_no_library_is_sought_in_the_working_folder(program):
    section = output_of("readelf", "--dynamic", places.program(program)[-1])
    folders = re.search(r"PATH\).*\[(.*)\]", section)[1].split(":")
    assert all(folder.startswith(("/", "$ORIGIN/")) for folder in folders)


def test_the_chart_has_the_programs_version():
    version = output_of(*places.program("tenon-server"), "--version").split()[1]
    assert f"appVersion: {version}\n" in (DEPLOY / "helm/tenon/Chart.yaml").read_text()


def test_alerts_and_dashboard_name_only_metrics_that_exist():
    with running_server(MODELS) as server:
        exported = metric_names(server.metrics_text())
    for file in ("alerts.yaml", "dashboard.json"):
        assert metric_names((DEPLOY / "monitoring" / file).read_text()) <= exported


def test_the_health_command_follows_readiness(tmp_path):
    (tmp_path / "tokens").write_text("a-token-that-the-probe-does-not-know\n")
    flags = ["--health-port=0", "--token-file", tmp_path / "tokens", "--drain-delay-secs=1000"]
    with running_server(MODELS, *flags) as server:
        address = server.wait_for_log(r"serving health on (\S+:\d+)")[1]
        command = [*places.program("tenon"), "health", "--server", address]
        assert output_of(*command) == "ready\n"
        server.process.terminate()
        wait_until(lambda: server.metric("tenon_ready") == 0)
        leaving = subprocess.run(command, capture_output=True, text=True)
        assert leaving.returncode == 1
        assert "not ready" in leaving.stderr
    assert subprocess.run(command, capture_output=True).returncode == 1


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["calls", "stream"])
def test_a_load_outlasts_the_connection_age_and_reaches_every_address(flags):
    options = [MODELS, "--threads=1", "--max-connection-age-secs=0.2"]
    with running_server(*options) as first, running_server(*options) as second:
        addresses = f"ipv4:{first.address},{second.address}"
        with faultless_load(addresses, "--rate=200", "--connections=1", *flags):
            wait_until(lambda: min(served(first), served(second)) > 100)


def test_a_python_stream_outlasts_the_connection_age():
    def images():
        for digit in list(range(10)) * 5:
            time.sleep(0.01)
            yield np.load(SEVEN.with_name(f"digit_{digit}.npy"))

    with (
        running_server(MODELS, "--max-connection-age-secs=0.1") as server,
        tenon.Client(server.address) as client,
    ):
        answers = [
            outputs["probabilities"].argmax() for outputs in client.stream("digits", images())
        ]
    assert answers == list(range(10)) * 5


def test_a_triton_stream_is_never_ended_for_its_age():
    answers = queue.SimpleQueue()
    with (
        running_server(MODELS, "--max-connection-age-secs=0.1") as server,
        triton.InferenceServerClient(server.address) as client,
    ):
        client.start_stream(lambda result, error: answers.put(error or result))
        for _ in range(5):
            client.async_stream_infer("digits", [triton_input("image", np.load(SEVEN))])
            assert answers.get(timeout=PATIENCE).as_numpy("probabilities").argmax() == 7
            time.sleep(0.1)


def test_a_request_that_takes_longer_to_send_than_the_age_is_answered():
    image = np.load(SEVEN)
    data = image.tobytes()
    head = {"dtype": "DATA_TYPE_FLOAT32", "shape": image.shape, "total_bytes": len(data)}
    with (
        running_server(MODELS, "--max-connection-age-secs=1") as server,
        Client(server.address) as client,
        client.stream() as stream,
    ):
        first = message("Tensor", name="image", data=data[:8], **head)
        stream.send(message("InferRequest", model="digits", inputs=[first], more=True))
        time.sleep(1.3)
        stream.send(message("InferRequest", inputs=[message("Tensor", data=data[8:])]))
        assert arrays([stream.receive()])["probabilities"].argmax() == 7
        with fails(Code.UNAVAILABLE, "maximum age"):
            stream.receive()


@pytest.mark.skipif(
    not (places.BUILD / "CMakeCache.txt").exists() or bool(places.EMULATOR),
    reason="needs a native build folder",
)
def test_another_project_builds_on_the_installed_libraries(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", places.BUILD, "--prefix", prefix)
    assert (prefix / "share/tenon/proto/tenon.proto").exists()
    assert output_of(prefix / "bin/tenon-server", "--version").startswith("tenon-server")

    cache = (places.BUILD / "CMakeCache.txt").read_text()
    libraries = re.findall(r"^CMAKE_PREFIX_PATH:\w+=(.*)", cache, re.M)
    search = "-DCMAKE_PREFIX_PATH=" + ";".join([str(prefix), *libraries])
    output_of("cmake", "-S", places.ROOT / "tests/outside", "-B", build, "-G", "Ninja", search)
    output_of("cmake", "--build", build)
    assert output_of(build / "embedded", MODELS / "digits.onnx", SEVEN).endswith(": 7\n")
    with running_server(MODELS) as server:
        assert output_of(build / "client", server.address, SEVEN).endswith(": 7\n")
