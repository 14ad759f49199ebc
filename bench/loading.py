#!/usr/bin/env python3
"""Time to load a model and answer once, and the memory then resident, beside its own engine.

Each is measured in a fresh process at one thread, less what that process costs with no model to
speak of: for the rival, Python with the engine imported; for Tenon, the demo's digit model.
"""

import argparse
import multiprocessing
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import reference

ROOT = Path(__file__).parents[1]
Cost = tuple[float, float]  # Milliseconds and megabytes.


def resident_megabytes(process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024 / 1e6


def rival_cost(model: Path, feeds: reference.Arrays) -> Cost:
    import ai_edge_litert.interpreter  # noqa: F401
    import onnx  # noqa: F401
    import onnxruntime  # noqa: F401

    before, start = resident_megabytes("self"), time.perf_counter()
    run = reference.own_engine(model).bind(feeds)
    run()
    return 1000 * (time.perf_counter() - start), resident_megabytes("self") - before


def tenon_cost(tenon: Path, model: Path, feeds: reference.Arrays) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        operands = [str(model), "--threads", "1", *reference.input_flags(feeds, Path(folder))]
        start = time.perf_counter()
        subprocess.run([tenon, "run", *operands], capture_output=True, check=True)
        seconds = time.perf_counter() - start
        command = [str(tenon), "bench", *operands, "--duration", str(3 * seconds + 0.5)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
            time.sleep(2 * seconds + 0.2)
            return 1000 * seconds, resident_megabytes(running.pid)


def medians(costs: list[Cost]) -> Cost:
    return statistics.median(c[0] for c in costs), statistics.median(c[1] for c in costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--tenon", type=Path, default=ROOT / "build/bin/tenon")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    def measure(model: Path) -> tuple[Cost, Cost]:
        feeds = reference.make_inputs(reference.own_engine(model).inputs)
        theirs, ours = [], []
        for _ in range(options.rounds):
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                theirs.append(fresh.apply(rival_cost, (model, feeds)))
            ours.append(tenon_cost(options.tenon, model, feeds))
        return medians(theirs), medians(ours)

    _, (base_ms, base_megabytes) = measure(ROOT / "examples/models/digits.onnx")
    print("| Model | Own engine, ms | Tenon, ms | Own engine, MB | Tenon, MB |")
    print("|---|---:|---:|---:|---:|")
    for model in options.models:
        theirs, ours = measure(model)
        cells = (theirs[0], ours[0] - base_ms, theirs[1], ours[1] - base_megabytes)
        print(f"| {model.stem} | {' | '.join(f'{cell:.0f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
