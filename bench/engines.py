#!/usr/bin/env python3
"""Times Tenon beside each model's own engine, in turns, and prints a Markdown table.

Needs the packages of tests/python/requirements.txt, which `./dev test` puts in .venv.
"""

import argparse
import collections
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import chart
import other_engines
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


@dataclass
class Result:
    """Median milliseconds."""

    tenon: float
    own: float
    fastest: float
    fastest_name: str


def race(model: Path, options: argparse.Namespace) -> Result:
    own = reference.own_engine(model, threads=options.threads)
    shapes = {
        name: tuple(map(int, sizes.split(",")))
        for stem, name, sizes in options.shape
        if stem == model.stem
    }
    feeds = reference.make_inputs(own.inputs, options.batch, options.length, shapes, options.photo)
    runs = {own.name: own.bind(feeds)}
    if options.all_rivals:
        expected = reference.own_engine(model, exact=True).bind(feeds)()
        runs |= other_engines.bind_all(model, feeds, options.threads, expected)
    times = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        command = [str(options.tenon), "bench", str(model), "--threads", str(options.threads)]
        command += reference.input_flags(feeds, Path(folder))
        for _ in range(options.rounds):
            for name, run in runs.items():
                times[name].append(time_engine(run, options.seconds))
            times["Tenon"].append(time_tenon(command, options.seconds))
    medians = {name: statistics.median(each) for name, each in times.items()}
    fastest = min(runs, key=medians.__getitem__)
    return Result(medians["Tenon"], medians[own.name], medians[fastest], fastest)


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
    parser.add_argument("--photo", type=Path, help="for image inputs, in place of noise")
    parser.add_argument(
        "--all-rivals",
        action="store_true",
        help="OpenVINO and ncnn too (pip install --no-deps openvino ncnn pnnx)",
    )
    parser.add_argument("--chart", type=Path, metavar="SVG")
    options = parser.parse_args()

    print("| Model | Tenon, ms | Own engine, ms | Speed | Fastest rival | Its ms | Speed |")
    print("|---|---:|---:|---:|---|---:|---:|")
    over_own, over_fastest = {}, {}
    for model in options.models:
        result, name = race(model, options), model.stem
        over_own[name], over_fastest[name] = (
            result.own / result.tenon,
            result.fastest / result.tenon,
        )
        print(
            f"| {name} | {result.tenon:.3g} | {result.own:.3g} | {over_own[name]:.2f}x",
            f"| {result.fastest_name} | {result.fastest:.3g} | {over_fastest[name]:.2f}x |",
            flush=True,
        )
    summaries: dict[str, Callable[[Iterable[float]], float]] = {
        "Geometric mean": statistics.geometric_mean,
        "Median": statistics.median,
        "Worst": min,
    }
    for label, summarise in summaries.items():
        own, fastest = summarise(over_own.values()), summarise(over_fastest.values())
        print(f"| **{label}** | | | **{own:.2f}x** | | | **{fastest:.2f}x** |")
    if options.chart:
        title = f"Tenon's speed over the fastest rival's, at {options.threads} thread(s)"
        options.chart.write_text(chart.speed_chart(title, over_fastest))


if __name__ == "__main__":
    main()
