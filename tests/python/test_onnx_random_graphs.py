"""Random graphs give ONNX Runtime's answers, whatever the passes make of them.

TENON_TEST_SEEDS=START:STOP tries other seeds, or more.
"""

import os

import numpy as np
import onnx
import pytest
from driver import RefusedError, tenon_fixture  # noqa: F401
from random_graph import RandomGraph
from random_quantized_steps import QUANTIZED_STEPS
from random_steps import FLOAT_STEPS

SEEDS = range(*map(int, os.environ.get("TENON_TEST_SEEDS", "0:200").split(":")))


def check_graph(tenon, graph):
    tenon.load(graph.model())
    # The first shapes come again, so that their plan and memory are reused.
    for lane in (0, 1, 0):
        results = tenon.run(*(value.arrays[lane] for value in graph.inputs))
        largest = max(1, *(np.abs(value.arrays[lane]).max() for value in graph.values))
        for got, value in zip(results, graph.outputs, strict=True):
            expected = value.arrays[lane]
            np.testing.assert_allclose(
                got, expected, rtol=0, atol=1e-4 * largest, err_msg=value.name, strict=True
            )


@pytest.mark.parametrize("steps", [FLOAT_STEPS, QUANTIZED_STEPS], ids=["float", "quantized"])
def test_random_graphs(tenon, steps, tmp_path):
    faults = []
    for seed in SEEDS:
        graph = RandomGraph(seed, steps)
        try:
            check_graph(tenon, graph)
        except (AssertionError, RefusedError) as error:
            onnx.save(graph.model(), path := tmp_path / f"seed{seed}.onnx")
            faults.append(f"{path}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)
