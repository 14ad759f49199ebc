#!/usr/bin/env python3
"""Times Tenon beside each model's own engine, in turns, and prints a Markdown table.

Needs the packages of tests/python/requirements.txt, which `./dev test` puts in .venv.
"""

import argparse
import collections
import json
import math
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

    def over_own(self) -> float:
        return self.own / self.tenon

    def over_fastest(self) -> float:
        return self.fastest / self.tenon

    def cells(self) -> str:
        speeds = f"{self.over_own():.2f}x | {self.over_fastest():.2f}x"
        return f"{self.tenon:.3g} | {speeds} | {self.fastest_name}"


def add_shape_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        nargs=3,
        action="append",
        default=[],
        metavar=("MODEL", "INPUT", "SIZES"),
        help="one input's shape, as in: --shape yunet input 1,3,320,320",
    )


def shapes_for(model: Path, options: argparse.Namespace) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(map(int, sizes.split(",")))
        for stem, name, sizes in options.shape
        if stem == model.stem
    }


def inputs_for(model: Path, options: argparse.Namespace) -> reference.Arrays:
    shapes = shapes_for(model, options)
    specs = reference.own_engine(model).inputs
    return reference.make_inputs(specs, options.batch, options.length, shapes, options.photo)


def multiply_adds(tenon: Path, model: Path, feeds: reference.Arrays) -> float:
    """Those of direct sums. NaN where they depend on the data."""
    command = [str(tenon), "inspect", str(model), "--json"]
    for array in feeds.values():
        command += ["--shape", ",".join(map(str, array.shape))]
    report = subprocess.run(command, capture_output=True, check=False).stdout
    return float(json.loads(report or "{}").get("multiply_adds") or "nan")


def race(model: Path, feeds: reference.Arrays, threads: int, options: argparse.Namespace) -> Result:
    own = reference.own_engine(model, threads=threads)
    runs = {own.name: own.bind(feeds)}
    if options.all_rivals:
        expected = reference.own_engine(model, exact=True).bind(feeds)()
        runs |= other_engines.bind_all(model, feeds, threads, expected)
    times = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        command = [str(options.tenon), "bench", str(model), "--threads", str(threads)]
        command += reference.input_flags(feeds, Path(folder))
        for _ in range(options.rounds):
            for name, run in runs.items():
                times[name].append(time_engine(run, options.seconds))
            times["Tenon"].append(time_tenon(command, options.seconds))
    medians = {name: statistics.median(each) for name, each in times.items()}
    fastest = min(runs, key=medians.__getitem__)
    return Result(medians["Tenon"], medians[own.name], medians[fastest], fastest)


def print_table(options: argparse.Namespace) -> dict[int, dict[str, Result]]:
    """Gives the results by thread count and model."""
    heads = [
        f"{count} thread(s): ms | Over own | Over fastest | Fastest" for count in options.threads
    ]
    print(f"| Model | GMAC/s | {' | '.join(heads)} |")
    print("|---|---:|" + "---:|---:|---:|---|" * len(heads))
    results: dict[int, dict[str, Result]] = {count: {} for count in options.threads}
    for model in options.models:
        feeds = inputs_for(model, options)
        for count, column in results.items():
            column[model.stem] = race(model, feeds, count, options)
        row = [column[model.stem] for column in results.values()]
        rate = multiply_adds(options.tenon, model, feeds) / row[0].tenon / 1e6
        cells = [model.stem, "" if math.isnan(rate) else f"{rate:.0f}", *map(Result.cells, row)]
        print(f"| {' | '.join(cells)} |", flush=True)
    summaries: dict[str, Callable[[Iterable[float]], float]] = {
        "Geometric mean": statistics.geometric_mean,
        "Median": statistics.median,
        "Worst": min,
    }
    for label, summarise in summaries.items():
        print(f"| **{label}** | |", end="")
        for column in results.values():
            own = summarise(map(Result.over_own, column.values()))
            fastest = summarise(map(Result.over_fastest, column.values()))
            print(f" | **{own:.2f}x** | **{fastest:.2f}x** | |", end="")
        print()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help=".tflite or .onnx")
    parser.add_argument("--tenon", type=Path, default=Path(__file__).parents[1] / "build/bin/tenon")
    parser.add_argument(
        "--threads",
        type=lambda counts: [int(count) for count in counts.split(",")],
        default=[1],
        metavar="1,2",
        help="the rate and the chart are for the first",
    )
    parser.add_argument("--batch", type=int, default=1, help="for an open first dimension")
    parser.add_argument("--length", type=int, default=128, help="for any other open dimension")
    add_shape_option(parser)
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

    count, column = next(iter(print_table(options).items()))
    if options.chart:
        title = f"Tenon's speed over the fastest rival's, at {count} thread(s)"
        speeds = {name: result.over_fastest() for name, result in column.items()}
        options.chart.write_text(chart.speed_chart(title, speeds))


if __name__ == "__main__":
    main()
