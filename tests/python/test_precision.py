"""Reduced precision: how it is chosen, what it costs, and what happens where the CPU lacks it."""

import platform
from pathlib import Path

import numpy as np
import places
import pytest
import server_models
from onnx import TensorProto, helper
from server_calls import Client
from serving import failed_start, running_server
from tool import refusal, tenon

pytestmark = pytest.mark.emulated

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(5, 64)).astype(np.float32)
WEIGHTS = RANDOM.normal(size=(64, 32)).astype(np.float32)
# The error, as a share of the norm, that rounding to 24, 8 and 11 bits gives in 64 terms.
ERRORS = {"fp32": (0, 1e-6), "bf16": (1.5e-3, 4e-3), "fp16": (2e-4, 1.5e-3)}
CONFIG = 'parameters {{ key: "precision" value {{ string_value: "{}" }} }}'


def available():
    if places.EMULATOR:
        cpu = places.EMULATOR[-1].split(",")[0]
        return {"neoverse-n1": {"fp16"}, "max": {"fp16", "bf16"}}.get(cpu, set())
    features = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"fp16": {"asimddp", "asimdhp"}, "bf16": {"i8mm", "bf16"}}
    return {name for name in needs if platform.machine() == "aarch64" and needs[name] <= features}


def product(path):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 64])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", 32])
    server_models.save(path, [helper.make_node("MatMul", ["x", "w"], ["y"])], [x], [y], w=WEIGHTS)
    return path


def configured(folder, precision):
    product(folder / "1/model.onnx")
    (folder / "config.pbtxt").write_text(CONFIG.format(precision))


def assert_computed_in(precision, y):
    exact = X.astype(np.float64) @ WEIGHTS
    least, most = ERRORS[precision if precision in available() else "fp32"]
    assert least < np.linalg.norm(y - exact) / np.linalg.norm(exact) < most


@pytest.mark.parametrize("precision", ERRORS)
def test_a_file_runs_at_the_precision_asked_for_or_says_why_not(precision, tmp_path):
    np.save(tmp_path / "x.npy", X)
    files = ["-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy"]
    done = tenon("run", product(tmp_path / "m.onnx"), *files, "--precision", precision)
    assert_computed_in(precision, np.load(tmp_path / "y.npy"))
    assert ("runs in float32" in done.stderr) == (precision not in {"fp32", *available()})


def test_the_tool_refuses_what_it_cannot_honour(tmp_path):
    assert "int4" in refusal("run", product(tmp_path / "m.onnx"), "--precision=int4", status=2)
    assert "for a file" in refusal("bench", "m", "--precision=bf16", status=2)


def test_a_named_flag_beats_the_config_which_beats_a_plain_flag(tmp_path):
    product(tmp_path / "loose.onnx")
    configured(tmp_path / "own", "bf16")
    configured(tmp_path / "named", "bf16")
    flags = ["--precision=fp16", "--precision=named=fp32"]
    with running_server(tmp_path, *flags) as server, Client(server.address) as client:
        for name, precision in {"loose": "fp16", "own": "bf16", "named": "fp32"}.items():
            assert_computed_in(precision, client.infer(name, X)["y"])
    for name, precision in {"loose": "fp16", "own": "bf16"}.items():
        said = (
            f"multiplies in {precision}" if precision in available() else f"no {precision} kernels"
        )
        assert any(f"'{name}'" in line and said in line for line in server.log.splitlines())
    assert "skipped" not in server.log


def test_the_server_is_in_float32_unless_asked(tmp_path):
    with running_server(product(tmp_path / "m.onnx")) as server, Client(server.address) as client:
        assert_computed_in("fp32", client.infer("m", X)["y"])


def test_the_server_refuses_an_unknown_precision_or_model(tmp_path):
    model = product(tmp_path / "m.onnx")
    assert "'half' is not one of" in failed_start(model, "--precision=m=half", status=2)
    assert "'typo'" in failed_start(model, "--precision=typo=bf16")
    configured(tmp_path / "wrong", "half")
    assert "'half' is not one of" in failed_start(tmp_path)
