"""The Python client, and the example programs of each library."""

import os
import socket
import subprocess
import sys
import time

import grpc
import numpy as np
import places
import pytest
import tenon
import tritonclient.grpc  # noqa: F401  Both clients must fit in one process.
from google.protobuf import descriptor_pb2
from serving import PATIENCE, running_server
from test_server_security import certificate
from tool import DIGITS, EXAMPLES, MODEL_NAMES, SAMPLES, write_models

PACKAGE = places.ROOT / "client/python"
X = np.arange(8, dtype=np.float32).reshape(2, 4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def server(folder):
    with running_server(folder, "--threads", 2) as running:
        yield running


@pytest.fixture
def client(server):
    with tenon.Client(server.address) as connected:
        yield connected


def test_the_packaged_schema_is_the_projects(tmp_path):
    fresh = tmp_path / "tenon.binpb"
    subprocess.run(["protoc", "-o", fresh, "proto/tenon.proto"], cwd=places.ROOT, check=True)
    read = descriptor_pb2.FileDescriptorSet.FromString
    packaged = read((PACKAGE / "tenon/tenon.binpb").read_bytes())
    assert packaged == read(fresh.read_bytes()), (
        "client/python/tenon/_messages.py says how to renew it"
    )


def test_infer_returns_shaped_arrays_by_name(client):
    outputs = client.infer("double", {"x": X})
    assert list(outputs) == ["y", "z"] and outputs["y"].flags.writeable
    np.testing.assert_array_equal(outputs["y"], 2 * X, strict=True)
    assert client.infer("double", [1.0, 2, 3, 4], outputs=["z"])["z"].tolist() == [[-1, -2, -3, -4]]
    assert client.infer("spin", 3)["y"].shape == ()
    assert client.infer("echo", np.zeros(0, np.uint8))["y"].shape == (0,)


@pytest.mark.parametrize("size", [2**20 - 128, 2**20 - 127, 9_000_001])
def test_large_arrays_go_and_come_in_chunks(client, size):
    x = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    assert np.array_equal(client.infer("echo", x)["y"], x)


def test_errors_carry_the_servers_status(client, server):
    with pytest.raises(tenon.TenonError, match=r"float32 \[\?,4\]") as raised:
        client.infer("double", np.zeros((1, 3)))
    assert raised.value.code == grpc.StatusCode.INVALID_ARGUMENT
    with pytest.raises(tenon.TenonError, match="NOT_FOUND"):
        client.infer("absent", np.zeros(2**21, np.uint8))
    with tenon.Client(server.address, timeout=0.05) as hasty:
        for call in (
            lambda: hasty.infer("spin", 10**12),
            lambda: list(hasty.stream("spin", [10**12])),
        ):
            with pytest.raises(tenon.TenonError, match="DEADLINE_EXCEEDED"):
                call()


def test_a_missing_server_gets_a_plain_message():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with tenon.Client(f"127.0.0.1:{unlistening.getsockname()[1]}") as client:
            for call in (client.models, lambda: list(client.stream("double", [X]))):
                with pytest.raises(tenon.TenonError, match="no server answers"):
                    call()


def test_a_stream_answers_in_order_and_outlives_an_error(client):
    rounds = [20_000, 1, [1, 2], *range(20)]
    first, second, error, *rest = client.stream("spin", rounds, return_errors=True)
    assert [int(outputs["y"]) for outputs in (first, second, *rest)] == [20_000, 1, *range(20)]
    assert error.code == grpc.StatusCode.INVALID_ARGUMENT
    with pytest.raises(tenon.TenonError):
        list(client.stream("spin", rounds))


def test_a_stream_outlives_its_connection(folder):
    def slowly():
        for number in range(20):
            time.sleep(0.05)
            yield number

    aging = running_server(folder, "--max-connection-age-secs", 0.3)
    with aging as server, tenon.Client(server.address) as client:
        assert [outputs["y"] for outputs in client.stream("spin", slowly())] == list(range(20))


def test_bindings_know_their_quantisation(client):
    assert [model.name for model in client.models()] == MODEL_NAMES
    assert client.describe("double").inputs["x"] == tenon.Binding("x", 0, "float32", (None, 4))
    model = client.describe("quantised")
    [given], [taken] = model.inputs.values(), model.outputs.values()
    assert given.quantization == tenon.Quantization((1 / 128,), (3,))
    real = np.linspace(-0.75, 0.625, 12)
    codes = client.infer("quantised", given.quantize(real))[taken.name]
    np.testing.assert_array_equal(taken.dequantize(codes).ravel(), real)

    by_row = tenon.Binding("w", 0, "int8", (2, 2), tenon.Quantization((0.5, 2), (1, -1), axis=0))
    assert by_row.quantize([[1, 900], [6, -4]]).tolist() == [[3, 127], [2, -3]]


def test_tls_tokens_and_loading(folder, tmp_path):
    cert, key = certificate(tmp_path, "both")
    (tmp_path / "token").write_text("open-sesame\n")
    flags = ["--grpc-server-cert", cert, "--grpc-server-key", key, "--grpc-root-cert", cert]
    flags += ["--token-file", tmp_path / "token", "--model-control-mode", "explicit"]
    tls = tenon.Tls(ca_file=cert, cert_file=cert, key_file=key)
    with running_server(folder, *flags) as server:
        with (
            tenon.Client(server.address, tls=tls) as client,
            pytest.raises(tenon.TenonError, match="UNAUTHENTICATED"),
        ):
            client.models()
        with tenon.Client(server.address, tls=tls, token="open-sesame") as client:
            client.load("double")
            assert len(list(client.stream("double", [X, X]))) == 2
            client.unload("double")
            assert {model.state for model in client.models()} == {"unloaded"}


def test_each_example_names_the_digits(server):
    def output(*words):
        env = os.environ | {"PYTHONPATH": str(PACKAGE)}
        return subprocess.check_output(words, text=True, timeout=PATIENCE, env=env).splitlines()

    samples = sorted(SAMPLES.iterdir())
    wanted = [f"{path}: {digit}" for digit, path in enumerate(samples)]
    assert output(*places.program("example-client"), server.address, *samples) == wanted
    assert output(sys.executable, EXAMPLES / "classify.py", server.address, *samples) == wanted
    assert output(*places.program("example-embedded"), DIGITS, samples[7]) == wanted[7:8]
