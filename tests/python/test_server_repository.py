"""Which models are served: layouts, versions, config.pbtxt, and changes while serving."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import server_models as models
import tritonclient.grpc as triton
from server_calls import TENON, Client, Code, fails, triton_input
from serving import SANITIZED, failed_start, measures_memory, running_server, wait_until

X = np.ones((1, 4), np.float32)
POLL = ["--model-control-mode=poll", "--repository-poll-secs=0.02"]
EXPLICIT = "--model-control-mode=explicit"


def factor(client, model="m", **fields):
    return client.infer(model, X, **fields)["y"][0, 0]


def triton_model(folder, config=None, versions=(1,), **options):
    """Version v multiplies by v."""
    for version in versions:
        models.scale(folder / str(version) / "model.onnx", int(version), **options)
    if config is not None:
        (folder / "config.pbtxt").write_text(config)


@contextlib.contextmanager
def under_load(address, infer):
    """Calls `infer` without a pause until the block ends. Any failure fails the test."""
    done = threading.Event()

    def run():
        with Client(address) as client:
            while not done.is_set():
                infer(client)

    with ThreadPoolExecutor() as pool:
        load = pool.submit(run)
        try:
            yield
        finally:
            done.set()
        load.result()


def let_polls_pass(folder, client):
    """Returns once the server has acted on every earlier change under `folder`."""
    marker = models.scale(folder / "zz.onnx")
    wait_until(lambda: client.models().get(("zz", 1)) == ("READY", ""))
    marker.unlink()
    wait_until(lambda: ("zz", 1) not in client.models())


def test_layouts_and_version_policies(tmp_path):
    root = tmp_path / "repository"
    triton_model(root / "latest", versions=(1, 2, 10, "011"))
    triton_model(root / "two", "version_policy { latest { num_versions: 2 } }", (1, 2, 3))
    triton_model(root / "all", "version_policy: { all: {} }", (1, 2))
    triton_model(root / "some", "version_policy { specific { versions: [1, 3] } }", (1, 2, 3))
    models.scale(root / "loose.v2.onnx")
    (root / ".partial.onnx").write_text("being copied")
    (root / "notes").mkdir()
    single = models.scale(tmp_path / "elsewhere" / "single.onnx")
    with running_server(root, "--model-repository", single) as s, Client(s.address) as client:
        assert list(client.models()) == [
            *[("all", 1), ("all", 2), ("latest", 10), ("loose.v2", 1), ("single", 1)],
            *[("some", 1), ("some", 3), ("two", 2), ("two", 3)],
        ]
        assert (factor(client, "some"), factor(client, "some", version=1)) == (3, 1)
    assert "notes" in s.log


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_config_is_honoured_and_tuning_keys_are_skipped(tmp_path, line_end):
    config = """\ufeff# From Triton.
        name: "m"
        platform: "onnxruntime_onnx"
        max_batch_size: 2
        input [ { name: "x", data_type: TYPE_FP32, dims: [2, 2], reshape: { shape: [4] } } ]
        output [ { name: "y" data_type: TYPE_FP32 dims: [4, 1] reshape { shape: [4] }
                   label_filename: "labels.txt" } ]
        instance_group [ { count: 2, kind: KIND_CPU }, { count: 1 gpus: [], profile: ["a"] } ]
        dynamic_batching { preferred_batch_size: [2] max_queue_delay_microseconds: 100 }
        parameters { key: "intra_op_thread_count" value: { string_value: "1" } }
        optimization { graph: { level: -1 } }
        default_model_filename: "net.bin"
    """
    triton_model(tmp_path / "m", config.replace("\n", line_end))
    (tmp_path / "m/1/model.onnx").rename(tmp_path / "m/1/net.bin")
    (tmp_path / "m/labels.txt").write_text("a\nb\nc\nd\n")
    x = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
    with running_server(tmp_path) as server, triton.InferenceServerClient(server.address) as stock:
        metadata = stock.get_model_metadata("m")
        assert [(t.name, list(t.shape)) for t in metadata.outputs] == [("y", [-1, 4, 1])]
        assert stock.get_model_config("m").config.max_batch_size == 2
        result = stock.infer("m", [triton_input("x", x[:2])])
        np.testing.assert_array_equal(result.as_numpy("y"), x[:2].reshape(2, 4, 1))
        top = [triton.InferRequestedOutput("y", 1)]
        result = stock.infer("m", [triton_input("x", x[:1])], outputs=top)
        assert result.as_numpy("y").tolist() == [[b"3.000000:3:d"]]
        with fails(Code.INVALID_ARGUMENT, "max_batch_size is 2"):
            stock.infer("m", [triton_input("x", x)])
    (warning,) = (line for line in server.log.splitlines() if " warning " in line)
    assert all(key in warning for key in ["instance_group", "optimization", "preferred_batch_size"])


REFUSED = {
    "sequence_batching { oldest { max_candidate_sequences: 4 } }": "sequence_batching",
    'platform: "ensemble" ensemble_scheduling { step [ { model_name: "a" } ] }': "ensemble_sched",
    'backend: "python"': "'python'",
    "model_transaction_policy { decoupled: true }": "decoupled",
    'input { name: "x" optional: true }': "optional",
    'input { name: "w" }': "no input 'w'",
    'input { name: "x" data_type: TYPE_INT32 }': "TYPE_INT32, but the model has TYPE_FP32",
    'input { name: "x" dims: [-1, 5] }': "[?,5], but the model has [?,4]",
    'input { name: "x" dims: [-1, 5] reshape { shape: [-1, 4] } }': "cannot be reshaped",
    'output { name: "y" label_filename: "../secret" }': "inside the model's folder",
    'output { name: "y" label_filename: "absent.txt" }': "absent.txt",
    'default_model_filename: "/model.onnx"': "inside the model's folder",
    "version_policy { specific { versions: 7 } }": "version 7",
    'name: "other"': "'other'",
    "\nmax_batch_size: {": "line 2",
}


def test_keys_that_would_change_answers_refuse_the_model(tmp_path):
    with running_server(tmp_path, *POLL) as server, Client(server.address) as client:
        for i, config in enumerate(REFUSED):
            triton_model(tmp_path / ".new", config)
            (tmp_path / ".new").rename(tmp_path / f"m{i}")
        let_polls_pass(tmp_path, client)
        listed = {name: state for (name, _), state in client.models().items()}
        for i, text in enumerate(REFUSED.values()):
            state, reason = listed[f"m{i}"]
            assert state == "FAILED" and text in reason and str(tmp_path) not in reason


def test_a_bad_start_ends_with_the_reason(tmp_path):
    assert "No such file" in failed_start(tmp_path / "absent")
    assert "no model is there" in failed_start(tmp_path)
    models.scale(tmp_path / "good.onnx")
    assert "'typo'" in failed_start(tmp_path, EXPLICIT, "--load-model=typo")
    (tmp_path / "bad.onnx").write_text("not a model")
    log = failed_start(tmp_path)
    assert "cannot load model 'bad'" in log and "serving gRPC" not in log
    models.scale(tmp_path / "bad.onnx")
    triton_model(tmp_path / "good")
    assert "two files or folders" in failed_start(tmp_path)


def test_live_but_not_ready_until_every_model_is_warm(tmp_path):
    models.spin(tmp_path / "slow.onnx", rounds=1 << 60)
    with running_server(tmp_path, ready=False) as server, Client(server.address) as client:
        assert client.is_healthy("liveness") and not client.is_healthy()
        with fails(Code.UNAVAILABLE, "still loading"):
            client.infer("slow", np.int64(0))


def test_poll_swaps_versions_with_no_failed_request(tmp_path):
    triton_model(tmp_path / "m")
    whole = models.scale(tmp_path / ".two.onnx", 2).read_bytes()
    with (
        running_server(tmp_path, *POLL) as server,
        Client(server.address) as client,
        under_load(server.address, factor),
    ):
        (tmp_path / "m/2").mkdir()
        file = tmp_path / "m/2/model.onnx"
        file.write_bytes(whole[: len(whole) // 2])
        wait_until(lambda: client.models().get(("m", 2), [""])[0] == "FAILED")
        assert "version 2" in client.models()["m", 1][1] and factor(client) == 1
        wait_until(lambda: server.metric("tenon_model_load_failed", model="m") == 1)

        file.write_bytes(whole)
        wait_until(lambda: client.models() == {("m", 2): ("READY", "")})
        assert factor(client) == 2

        with file.open("r+b") as in_place:
            in_place.write(b"\xff" * len(whole))
        wait_until(lambda: client.models()["m", 2][1])
        assert factor(client) == 2
        models.scale(file, 5)
        wait_until(lambda: factor(client) == 5)


def test_poll_waits_for_external_weights(tmp_path):
    def save(value):
        model = onnx.load(models.heavy(tmp_path / ".whole.onnx", value, width=32))
        onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin")

    def answer():
        return client.infer("m", np.ones((1, 32), np.float32))["y"][0, 0]

    save(1)
    weights = tmp_path / "weights.bin"
    with running_server(tmp_path, *POLL) as server, Client(server.address) as client:
        assert answer() == 32
        weights.write_bytes(b"half")
        wait_until(lambda: client.models()["m", 1][1])
        assert answer() == 32
        weights.write_bytes(np.full(32 * 32, 3, np.float32).tobytes())
        wait_until(lambda: answer() == 96)


def test_a_repository_that_vanishes_or_empties_unloads_nothing(tmp_path):
    root, other = tmp_path / "root", tmp_path / "other"
    triton_model(root / "m")
    models.scale(root / "gone.onnx")
    models.scale(other / "stays.onnx")
    with running_server(root, other, *POLL) as server, Client(server.address) as client:
        (root / "gone.onnx").unlink()
        wait_until(lambda: ("gone", 1) not in client.models())
        root.rename(tmp_path / "away")
        let_polls_pass(other, client)
        assert factor(client) == 1
        root.mkdir()
        let_polls_pass(other, client)
        assert factor(client) == 1
        triton_model(root / "m", versions=[3])
        wait_until(lambda: factor(client) == 3)


def test_explicit_mode_loads_only_names_in_the_repository(tmp_path):
    root = tmp_path / "root"
    triton_model(root / "m")
    triton_model(root / "first")
    outside = models.scale(tmp_path / "outside.onnx")
    with (
        running_server(root, EXPLICIT, "--load-model", "first") as server,
        Client(server.address) as client,
        triton.InferenceServerClient(server.address) as stock,
    ):
        index = [(m.name, m.state) for m in stock.get_model_repository_index().models]
        assert index == [("first", "READY"), ("m", "UNAVAILABLE")]
        with fails(Code.NOT_FOUND, "not loaded"):
            factor(client)
        stock.load_model("m")
        assert factor(client) == 1

        triton_model(root / "m", versions=[2])
        assert factor(client) == 1
        client.call(TENON + "LoadModel", name="m")
        assert factor(client) == 2
        (root / "m/2/model.onnx").write_bytes(b"")
        with fails(Code.INVALID_ARGUMENT, "version 2", "empty"):
            stock.load_model("m")
        assert factor(client) == 2

        for name in ["../outside", "../outside.onnx", "m/1", "", "."]:
            with fails(Code.NOT_FOUND):
                stock.load_model(name)
        with pytest.raises(Exception, match="there is no model"):
            stock.load_model(str(outside))
        with fails(Code.UNIMPLEMENTED, "no config or file"):
            stock.load_model("m", config="{}", files={"file:1/model.onnx": outside.read_bytes()})

        shutil.rmtree(root / "m")
        stock.unload_model("m")
        assert list(client.models()) == [("first", 1)]


def test_every_model_of_a_large_repository_serves_once_it_is_ready(tmp_path):
    names = [f"m{index}" for index in range(333)]
    for name in names:
        models.scale(tmp_path / f"{name}.onnx")
    x = np.ones((1, 4), np.float32)
    with running_server(tmp_path) as server, Client(server.address) as client:
        for name in names:
            np.testing.assert_array_equal(client.infer(name, x)["y"], 2 * x)


@measures_memory
def test_unloading_returns_the_memory(tmp_path):
    models.heavy(tmp_path / "m.onnx", width=3072)
    with running_server(tmp_path, EXPLICIT) as server, Client(server.address) as client:
        before = server.memory_bytes("RssAnon")
        client.call(TENON + "LoadModel", name="m")
        assert server.memory_bytes("RssAnon") > before + (30 << 20)
        assert server.metric("tenon_model_memory_bytes", model="m") >= 36 << 20
        client.call(TENON + "UnloadModel", name="m")
        wait_until(lambda: server.memory_bytes("RssAnon") < before + (8 << 20))
        assert server.metric("tenon_memory_used_bytes") == 0


def test_reloads_under_load_fail_no_request_and_keep_one_copy(tmp_path):
    x = np.ones((1, 512), np.float32)
    files = [models.heavy(tmp_path / f".{i}.onnx", i, width=512) for i in (1, 2)]
    shutil.copy(files[1], tmp_path / "m.onnx")

    def answer(client):
        (value,) = np.unique(client.infer("m", x)["y"])
        assert value in (512, 1024)
        return value

    with (
        running_server(tmp_path, *POLL) as server,
        Client(server.address) as client,
        under_load(server.address, answer),
    ):
        resident = []
        for i in range(100):
            shutil.copy(files[i % 2], tmp_path / "m.onnx")
            wait_until(lambda i=i: answer(client) == 512 * (1 + i % 2))
            resident.append(server.memory_bytes("RssAnon"))
        # Each copy that was kept would add 1 MiB.
        assert SANITIZED or min(resident[80:]) < max(resident[:20]) + (4 << 20)
        wait_until(lambda: server.metric("tenon_memory_used_bytes") < 2 << 20)
