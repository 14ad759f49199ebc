#!/usr/bin/env python3
"""Times Tenon beside each model's own engine, in turns, and prints a Markdown table.

Needs the packages of tests/python/requirements.txt, which `./dev test` puts in .venv.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import reference


def time_engine(run: Callable[[], object], seconds: float) -> float:
    """The median of as many runs as fit, in milliseconds."""
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    time.sleep(0.1)  # Its idle threads spin for a while, and would slow the next engine.
    return 1000 * statistics.median(times)


def time_tenon(command: list[str], seconds: float) -> float:
    flags = ["--warmup", "2", "--duration", str(seconds), "--json"]
    report = subprocess.run(command + flags, stdout=subprocess.PIPE, check=True).stdout
    return float(json.loads(report)["latency_ms"]["p50"])


def race(model: Path, options: argparse.Namespace) -> tuple[str, float, float]:
    """The rival's name, its time and Tenon's."""
    rival = reference.own_engine(model, threads=options.threads)
    shapes = {
        name: tuple(map(int, sizes.split(",")))
        for stem, name, sizes in options.shape
        if stem == model.stem
    }
    feeds = reference.make_inputs(rival.inputs, options.batch, options.length, shapes)
    run = rival.bind(feeds)
    with tempfile.TemporaryDirectory() as folder:
        command = [str(options.tenon), "bench", str(model), "--threads", str(options.threads)]
        command += reference.input_flags(feeds, Path(folder))
        rounds = [
            (time_engine(run, options.seconds), time_tenon(command, options.seconds))
            for _ in range(options.rounds)
        ]
    theirs, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
    return rival.name, theirs, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help=".tflite or .onnx")
    parser.add_argument("--tenon", type=Path, default=Path(__file__).parents[1] / "build/bin/tenon")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=1, help="for an open first dimension")
    parser.add_argument("--length", type=int, default=128, help="for any other open dimension")
    parser.add_argument(
        "--shape",
        nargs=3,
        action="append",
        default=[],
        metavar=("MODEL", "INPUT", "SIZES"),
        help="one input's shape, as in: --shape yunet input 1,3,320,320",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each engine in each round")
    options = parser.parse_args()

    print("| Model | Rival | Rival, ms | Tenon, ms | Speed |\n|---|---|---:|---:|---:|")
    speeds = []
    for model in options.models:
        rival, theirs, ours = race(model, options)
        speeds.append(theirs / ours)
        print(
            f"| {model.stem} | {rival} | {theirs:.3g} | {ours:.3g} | {speeds[-1]:.2f}x |",
            flush=True,
        )
    print(f"| **Geometric mean** | | | | **{statistics.geometric_mean(speeds):.2f}x** |")
    print(f"| **Median** | | | | **{statistics.median(speeds):.2f}x** |")


if __name__ == "__main__":
    main()
