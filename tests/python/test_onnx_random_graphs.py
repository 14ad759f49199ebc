"""Random graphs give ONNX Runtime's answers, whatever the passes make of them."""

import numpy as np
import onnx
import pytest
from driver import RefusedError, seeds, tenon_fixture  # noqa: F401
from random_graph import RandomGraph
from random_quantized_steps import QUANTIZED_STEPS
from random_steps import FLOAT_STEPS

SEEDS = seeds(200)


def check_graph(tenon, graph):
    tenon.load(graph.model())
    # The first shapes come again, so that their plan and memory are reused.
    for lane in (0, 1, 0):
        # Nothing of another request may reach the answer, and a NaN would show.
        tenon.run(*(np.full_like(x, np.nan) if x.dtype.kind == "f" else x for x in graph.feeds(0)))
        results = tenon.run(*graph.feeds(lane))
        largest = max(1, *(np.abs(value.arrays[lane]).max() for value in graph.values))
        for got, value in zip(results, graph.outputs, strict=True):
            expected = value.arrays[lane]
            np.testing.assert_allclose(
                got, expected, rtol=0, atol=1e-4 * largest, err_msg=value.name, strict=True
            )


def first_differs_by_a_rounding(tenon, graph):
    """Whether the first codes that differ are few, and a step off. All that follows may differ."""
    for value, (_, scale, _) in graph.codes.items():
        tenon.load(graph.model(value))
        errors = [tenon.run(*graph.feeds(i))[-1] - value.arrays[i] for i in (0, 1)]
        steps = np.abs(np.rint(np.concatenate(errors, axis=None) / scale))
        if steps.any():
            return steps.max() == 1 and steps.sum() <= max(2, steps.size / 10)
    return False


@pytest.mark.parametrize("steps", [FLOAT_STEPS, QUANTIZED_STEPS], ids=["float", "quantized"])
def test_random_graphs(tenon, steps, tmp_path):
    faults, rounded_apart = [], 0
    for seed in SEEDS:
        graph = RandomGraph(seed, steps)
        try:
            check_graph(tenon, graph)
        except (AssertionError, RefusedError) as error:
            if isinstance(error, AssertionError) and first_differs_by_a_rounding(tenon, graph):
                rounded_apart += 1
                continue
            onnx.save(graph.model(), path := tmp_path / f"seed{seed}.onnx")
            faults.append(f"{path}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)
    assert rounded_apart <= 1 + len(SEEDS) / 20
