"""Real models: at full speed beside the rival, and under overload, competition and silence."""

import argparse
import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import engines
import other_engines
import reference

from .loads import Call, H2load, bench_rate, in_turns, report_of, start_bench, trivial_load
from .servers import SERVER_CORE, Rig, pinned

IN_FLIGHT = 32


def feeds_for(model: Path, options: argparse.Namespace) -> reference.Arrays:
    shapes = engines.shapes_for(model, options)
    return reference.make_inputs(reference.own_engine(model).inputs, shapes=shapes)


def _input_flags(rig: Rig, model: Path, options: argparse.Namespace) -> list[str]:
    (folder := rig.scratch / f"{model.stem}.inputs").mkdir(exist_ok=True)
    return reference.input_flags(feeds_for(model, options), folder)


def _alone(rig: Rig, model: Path, options: argparse.Namespace) -> Callable[[], float]:
    """Gives Tenon's runs a second with no server."""
    flags = ["--warmup=2", f"--duration={options.seconds}", *_input_flags(rig, model, options)]
    command = pinned(SERVER_CORE, rig.programs / "tenon", "bench", model, "--json", *flags)
    return lambda: float(json.loads(subprocess.check_output(command))["throughput"])


def _race(rig: Rig, model: Path, options: argparse.Namespace) -> float:
    feeds = feeds_for(model, options)
    expected = reference.own_engine(model, exact=True).bind(feeds)()
    runs = [reference.own_engine(model).bind(feeds)]
    if options.all_rivals:
        runs += other_engines.bind_all(model, feeds, 1, expected).values()
    sizes = sum(each.nbytes for each in feeds.values()), sum(each.nbytes for each in expected)
    with (
        rig.tenon(model) as tenon,
        rig.triton([sizes[1]]) as triton,
        rig.bare_grpc(sizes[1]) as bare,
    ):
        loads: list[Callable[[], float]] = [
            partial(H2load(rig, server, call, IN_FLIGHT), seconds)
            for server, call, seconds in [
                (tenon, Call.infer(model.stem, feeds, sizes[1]), options.seconds),
                (triton, Call.trivial(*sizes), options.seconds / 2),
                (bare, Call.bare(*sizes), options.seconds / 2),
            ]
        ]
        loads.append(_alone(rig, model, options))
        loads.append(lambda: 1000 / min(engines.time_engine(r, options.seconds / 4) for r in runs))
        times = [1000 / rate for rate in in_turns(options.rounds, *loads)]
    ours, triton_ms, grpc_ms, run_ms, engine_ms = times
    rival = triton_ms + engine_ms
    print(
        f"| {model.stem} | {1000 / ours:,.{int(ours > 10)}f} | {ours:.3g} | {triton_ms:.3g}",
        f"| {engine_ms:.3g} | {rival / ours:.2f}x | {run_ms:.3g} | {grpc_ms:.3g}",
        f"| {ours / (run_ms + grpc_ms):.2f} |",
    )
    return rival / ours


def models(rig: Rig, options: argparse.Namespace) -> None:
    print(
        "| Model | Replies a second | ms each | Triton, ms | Engine, ms | Speed",
        "| Tenon's run, ms | gRPC, ms | Over their sum |",
    )
    print("|---|" + "---:|" * 8)
    speeds = [_race(rig, model, options) for model in options.models]
    print(f"| **Geometric mean** | | | | | **{statistics.geometric_mean(speeds):.2f}x** | | | |")


def _overload(rig: Rig, times: float, runs_to_wait: int, options: argparse.Namespace) -> None:
    model = options.overload
    load = [model.stem, *_input_flags(rig, model, options), f"--duration={3 * options.seconds}"]
    memory = []
    with rig.tenon(model) as server:
        capacity = partial(bench_rate, rig, server, *load, f"--concurrency={IN_FLIGHT}")
        peaks = [capacity()]
        deadline_ms = math.ceil(1000 * runs_to_wait / peaks[0])

        def flood() -> float:
            flags = [f"--rate={times * max(peaks)}", "--poisson", f"--timeout={deadline_ms}ms"]
            report = report_of(start_bench(rig, server, *load, *flags), may_fail=True)
            memory.append(f"{server.resident_mib():.0f}")
            peaks.append(capacity())
            return float(report["throughput"])

        (good,) = in_turns(options.rounds, flood)
    print(
        f"| {model.stem} | {max(peaks):,.0f} | {times}x | {deadline_ms} | {good:,.0f}",
        f"| {good / max(peaks):.0%} | {', '.join(memory)} |",
    )


def overload(rig: Rig, options: argparse.Namespace) -> None:
    print("| Model | Peak | Offered | Deadline, ms | In time | Share | MiB after each round |")
    print("|---|" + "---:|" * 6)
    for times, runs_to_wait in [(3, 30), (3, 5), (1.25, 30)]:
        _overload(rig, times, runs_to_wait, options)


def fairness(rig: Rig, options: argparse.Namespace) -> None:
    (small, large), seconds = options.fairness, 12 * options.seconds
    small_ms, large_ms = (1000 / _alone(rig, model, options)() for model in (small, large))
    small_load, large_load = ([m.stem, *_input_flags(rig, m, options)] for m in (small, large))
    with rig.tenon(small, large) as server:
        flags = [f"--concurrency={IN_FLIGHT}", f"--duration={seconds + 1}", "--warmup=0"]
        flood = start_bench(rig, server, *large_load, *flags)
        time.sleep(0.5)
        flags = ["--rate=200", "--poisson", f"--duration={seconds}"]
        latency = report_of(start_bench(rig, server, *small_load, *flags))["latency_ms"]
        report_of(flood)
    print("| Small model, its run | Large model, its run | p50, ms | p99, ms | Of a large run |")
    print("|---|---|---:|---:|---:|")
    print(
        f"| {small.stem}, {small_ms:.2g} ms | {large.stem}, {large_ms:.3g} ms",
        f"| {latency['p50']:.2g} | {latency['p99']:.2g} | {latency['p99'] / large_ms:.0%} |",
    )


def idle(rig: Rig, options: argparse.Namespace) -> None:
    seconds = 10 * options.seconds
    load = trivial_load(rig, 64)
    with rig.tenon(*options.models, *rig.trivial_models([64])) as server:
        time.sleep(3)
        before = server.cpu_seconds()
        time.sleep(seconds)
        share = (server.cpu_seconds() - before) / seconds
        # gRPC's callback threads nap for 100 ms after a second of silence; these would hit it.
        paused = report_of(start_bench(rig, server, *load, "--rate=0.95", "--requests=8"))
    print("| Models | Idle, of a core | A call after a second's pause, ms | The slowest |")
    print("|---:|---:|---:|---:|")
    latency = paused["latency_ms"]
    print(f"| {len(options.models)} | {share:.2%} | {latency['p50']:.2f} | {latency['max']:.2f} |")
