"""ONNX's own node tests: Debian's copy, and those that the onnx package generates.

A case is in scope if it has only operators of docs/operators.md, on tensors of Tenon's types. Those
must pass. Any other must pass or be refused as unsupported: none may crash or give a wrong answer.
"""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import places
import pytest
from driver import RefusedError, storable, tenon_fixture  # noqa: F401
from onnx import TensorProto, numpy_helper

DEBIAN_DATA = Path("/usr/share/libonnx-testdata/data")
NEWEST_OPSET = 29
TYPES = {
    TensorProto.DataType.Value(name)
    for name in (
        *("BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"),
        *("FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"),
    )
}

# Cases in scope that do not count as passed, by a pattern of their names.
MUST_BE_REFUSED = {
    r"test_training_dropout(_default)?(_mask)?": "drops elements at random, as only training does",
    r"debian/test_castlike_(BFLOAT16_to_FLOAT|FLOAT_to_BFLOAT16)(_expanded)?": (
        "its second input does not have the shape that the model declares"
    ),
}
MUST_MATCH_ONNX_RUNTIME = {
    r"debian/test_resize_downsample_scales_(linear|cubic)_align_corners": (
        "ONNX has since corrected the expected output"
    ),
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it divides by cells beyond the padding too, which ONNX Runtime does not"
    ),
}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    data: Iterable  # Pairs of inputs and outputs.
    rtol: float = 1e-3
    atol: float = 1e-7


def debian_cases(suite):
    def read(folder, kind):
        count = len(list(folder.glob(f"{kind}_*.pb")))
        return [onnx.load_tensor(folder / f"{kind}_{i}.pb") for i in range(count)]

    def data_sets(folder):
        for data in sorted(folder.glob("test_data_set_*")):
            yield read(data, "input"), read(data, "output")

    if not DEBIAN_DATA.exists():
        pytest.skip("needs the package libonnx-testdata")
    for path in sorted((DEBIAN_DATA / suite).glob("*/model.onnx")):
        yield Case(f"debian/{path.parent.name}", onnx.load(path), data_sets(path.parent))


def generated_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [
            Case(case.name, case.model, case.data_sets, case.rtol, case.atol)
            for case in collect_testcases(None)
        ]


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def is_in_scope(model, operators):
    opset = {each.domain: each.version for each in model.opset_import}.get("", 0)
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    values = [*model.graph.input, *model.graph.output]
    return (
        opset <= NEWEST_OPSET
        and all(node.op_type in operators and not node.domain for node in nodes)
        and all(value.type.tensor_type.elem_type in TYPES for value in values)
    )


def is_among(case, patterns):
    return any(re.search(pattern + "$", case.name) for pattern in patterns)


def as_array(value, declared):
    array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
    if declared.type.tensor_type.elem_type == TensorProto.BFLOAT16 and array.dtype == np.uint16:
        return array.view(onnx.helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
    return array


def compare(case, got, expected):
    # The tolerances are those of ONNX's own runner.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    expected = storable(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=rtol, atol=case.atol)
    else:
        np.testing.assert_array_equal(got, expected)


def run_case(tenon, case):
    tenon.load(case.model)
    graph = case.model.graph
    for inputs, outputs in case.data:
        feeds = {v.name: as_array(x, v) for x, v in zip(inputs, graph.input, strict=False)}
        results = tenon.run(*feeds.values())
        if is_among(case, MUST_MATCH_ONNX_RUNTIME):
            outputs = onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, feeds)
        for got, expected in zip(results, map(as_array, outputs, graph.output), strict=True):
            compare(case, got, expected)


def check_suite(tenon, cases, must_pass=True):
    """Gives how many cases in scope passed."""
    operators = set(re.findall(r"\w+", (places.ROOT / "docs/operators.md").read_text()))
    passed, faults = 0, []
    for case in cases:
        in_scope = must_pass and is_in_scope(case.model, operators)
        try:
            if is_among(case, MUST_BE_REFUSED):
                with pytest.raises(RefusedError):
                    run_case(tenon, case)
                continue
            run_case(tenon, case)
            passed += in_scope and not is_among(case, MUST_MATCH_ONNX_RUNTIME)
        except RefusedError as error:
            if in_scope or not str(error).startswith("UNIMPLEMENTED"):
                faults.append(f"{case.name}: {error}")
        except AssertionError as error:
            faults.append(f"{case.name}: {' '.join(str(error).split())[:400]}")
    assert not faults, f"{passed} passed, but not:\n" + "\n".join(faults)
    print(f"{passed} cases in scope passed")
    return passed


def test_debian_node_cases(tenon):
    assert check_suite(tenon, debian_cases("node")) >= 746


def test_generated_node_cases(tenon):
    assert check_suite(tenon, generated_cases()) >= 1513


@pytest.mark.parametrize("suite", ["simple", "pytorch-converted", "pytorch-operator"])
def test_models_of_older_opsets_are_right_or_refused(tenon, suite):
    check_suite(tenon, debian_cases(suite), must_pass=False)
