"""What serving costs with no model to speak of: calls, streams, TLS and sizes."""

import argparse
import itertools
import subprocess
from functools import partial

from .chart import latency_chart
from .loads import (
    Call,
    H2load,
    bench_rate,
    cpu_us_per_reply,
    in_turns,
    report_of,
    start_bench,
    trivial_load,
)
from .servers import Rig

# Bytes in and out: a few numbers, a float image to classify, and an image to enlarge.
SHAPES = [(64, 64), (602_112, 64), (64, 1_800_000)]
SIZES = {"64 B": 64, "16 KiB": 16 << 10, "1 MiB": 1 << 20, "16 MiB": 16 << 20, "256 MiB": 256 << 20}


def calls(rig: Rig, options: argparse.Namespace) -> None:
    replies = [reply for _, reply in SHAPES]
    print("| Bytes in, out | In flight | Tenon | Bare gRPC | Share | Triton | Speed |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    with (
        rig.tenon(*rig.trivial_models(replies)) as tenon,
        rig.bare_grpc(max(replies)) as bare,
        rig.triton(replies) as triton,
    ):
        for shape, in_flight in itertools.product(SHAPES, (1, 32)):
            loads = [
                partial(H2load(rig, server, make(*shape), in_flight), options.seconds)
                for server, make in [
                    (tenon, Call.trivial),
                    (bare, Call.bare),
                    (triton, Call.trivial),
                ]
            ]
            ours, floor, rival = in_turns(options.rounds, *loads)
            print(
                f"| {shape[0]:,}, {shape[1]:,} | {in_flight} | {ours:,.0f} | {floor:,.0f}",
                f"| {ours / floor:.0%} | {rival:,.0f} | {ours / rival:.2f}x |",
            )


def stream(rig: Rig, options: argparse.Namespace) -> None:
    print("| In flight | Tenon | Triton | Speed | Tenon by `tenon.v1` |")
    print("|---:|---:|---:|---:|---:|")
    common = [*trivial_load(rig, 64), "--stream", "--connections=1"]
    with rig.tenon(*rig.trivial_models([64])) as tenon, rig.triton([64]) as triton:
        for in_flight in (1, 32):
            flags = [*common, f"--concurrency={in_flight}", f"--duration={options.seconds}"]
            loads = [
                partial(bench_rate, rig, server, *flags, f"--protocol={protocol}")
                for server, protocol in [(tenon, "oip"), (triton, "oip"), (tenon, "tenon")]
            ]
            ours, rival, own = in_turns(options.rounds, *loads)
            print(
                f"| {in_flight} | {ours:,.0f} | {rival:,.0f} | {ours / rival:.2f}x | {own:,.0f} |"
            )


def ways(rig: Rig, options: argparse.Namespace) -> None:
    cert, key = rig.scratch / "server.crt", rig.scratch / "server.key"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=bench"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", str(cert), "-keyout", str(key)]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    print("| The server's CPU, us for each reply |", " | ".join(SIZES), "|")
    print("|---|" + "---:|" * len(SIZES))
    models = rig.trivial_models(SIZES.values())
    extras = {"": [], ", .npy": ["--npy"], ", TLS": [f"--tls-ca={cert}"]}
    with (
        rig.tenon(*models) as plain,
        rig.tenon(*models, "--grpc-server-cert", cert, "--grpc-server-key", key) as secure,
    ):
        for protocol, kind, extra in itertools.product(
            ("tenon", "oip"), ("calls", "stream"), extras
        ):
            flags = [f"--protocol={protocol}", f"--duration={options.seconds}", *extras[extra]]
            flags += ["--stream", "--connections=1"] if kind == "stream" else []
            cells = []
            for size in SIZES.values():
                in_flight = min(32, max(1, (32 << 20) // size))
                load = [*trivial_load(rig, size), f"--concurrency={in_flight}"]
                cpu_us = cpu_us_per_reply(rig, secure if "TLS" in extra else plain, *load, *flags)
                cells.append(f"{cpu_us:,.{int(cpu_us < 100)}f}")
            print(f"| `{protocol}` {kind}{extra} |", " | ".join(cells), "|")


def curve(rig: Rig, options: argparse.Namespace) -> None:
    flags = [*trivial_load(rig, 64), "--protocol=oip", "--concurrency=1,2,4,8,16,32,64,128"]
    with rig.tenon(*rig.trivial_models([64])) as tenon, rig.triton([64]) as triton:
        sweeps = {
            name: report_of(start_bench(rig, server, *flags, f"--duration={options.seconds}"))
            for name, server in [("Tenon", tenon), ("Triton", triton)]
        }
    print("| In flight | Tenon | p50, ms | p99, ms | Triton | p50, ms | p99, ms |")
    print("|---:|" + "---:|" * 6)
    for runs in zip(*(sweep["runs"] for sweep in sweeps.values()), strict=True):
        cells = [
            "{throughput:,.0f} | {latency_ms[p50]:.3f} | {latency_ms[p99]:.3f}".format(**run)
            for run in runs
        ]
        print(f"| {runs[0]['concurrency']} |", " | ".join(cells), "|")
    if options.chart:
        options.chart.write_text(latency_chart({name: s["runs"] for name, s in sweeps.items()}))
