"""What ten times the usual size costs, and what unusual values do."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import reference

from .loads import cpu_us_per_reply, report_of, start_bench, trivial_load
from .models import feeds_for
from .servers import Rig

DIGITS = Path(__file__).parents[2] / "examples/models/digits.onnx"
ODD_VALUES = {"NaN": np.nan, "Infinity": np.inf, "Denormal": 1e-40}
Job = tuple[list[Path], list[str]]  # Models to serve, and the arguments of `tenon bench`.


def _tensor(rig: Rig, mib: int) -> Job:
    return rig.trivial_models([mib << 20]), [*trivial_load(rig, mib << 20), "--requests=4"]


def _nodes(rig: Rig, count: int) -> Job:
    steps = " ".join(f"v{i + 1} = {('Neg', 'Softmax')[i % 2]}(v{i})" for i in range(count))
    graph = f"chain (float[16] v0) => (float[16] v{count}) {{ {steps} }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    onnx.save(model, file := rig.scratch / "chain.onnx")
    return [file], ["chain", "--requests=4"]


def _models(rig: Rig, count: int) -> Job:
    (folder := rig.scratch / f"{count} models").mkdir()
    for index in range(count):
        shutil.copy(DIGITS, folder / f"m{index}.onnx")
    return [folder], ["m0", "--requests=4"]


def _connections(rig: Rig, count: int) -> Job:
    flags = [f"--connections={count}", f"--concurrency={count}", f"--requests={10 * count}"]
    return [DIGITS], ["digits", *flags]


def _streams(rig: Rig, count: int) -> Job:
    models, load = _connections(rig, count)
    return models, [*load, "--stream"]


def _cost(rig: Rig, job: Job) -> np.ndarray:
    """CPU milliseconds and peak MiB, from the server's start."""
    with rig.tenon(*job[0]) as server:
        report_of(start_bench(rig, server, *job[1], "--warmup=0"))
        return np.array([1000 * server.cpu_seconds(), server.resident_mib("VmHWM")])


def growth(rig: Rig, _: argparse.Namespace) -> None:
    jobs: dict[str, tuple[Callable[[Rig, int], Job], int]] = {
        "MiB in a tensor": (_tensor, 24),
        "Nodes in a graph": (_nodes, 5000),
        "Models": (_models, 100),
        "Connections": (_connections, 90),
        "Streams": (_streams, 90),
    }
    least = _cost(rig, _connections(rig, 1))
    print("| Size | CPU, ms | Peak MiB | At ten times: CPU | Memory |")
    print("|---|" + "---:|" * 4)
    for name, (make, size) in jobs.items():
        usual, large = (_cost(rig, make(rig, each)) - least for each in (size, 10 * size))
        cpu, memory = large / usual
        print(f"| {name}: {size} | {usual[0]:.0f} | {usual[1]:.0f} | {cpu:.1f}x | {memory:.1f}x |")


def odd_values(rig: Rig, options: argparse.Namespace) -> None:
    """The server's CPU time when every float of the input is the value, over that for noise."""
    print("| Model |", " | ".join(ODD_VALUES), "|")
    print("|---|" + "---:|" * len(ODD_VALUES))
    for model in options.models:
        usual = feeds_for(model, options)
        if not (floats := [name for name in usual if usual[name].dtype == np.float32]):
            continue
        odd = [{n: np.full_like(usual[n], value) for n in floats} for value in ODD_VALUES.values()]
        times = []
        with rig.tenon(model) as server:
            for change in [{}, *odd]:
                flags = reference.input_flags(usual | change, rig.scratch)
                flags.append(f"--duration={options.seconds}")
                times.append(cpu_us_per_reply(rig, server, model.stem, *flags))
        print(f"| {model.stem} |", " | ".join(f"{t / times[0]:.1f}x" for t in times[1:]), "|")
