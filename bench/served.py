#!/usr/bin/env python3
"""Times tenon-server beside Triton and a bare gRPC server, and prints Markdown tables.

Each server gets one core, and the load another. Beyond what `./dev test` installs, it needs
h2load (apt install nghttp2-client) and Triton (pip install --no-deps nvidia-pytriton).
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import engines
from served_parts import growth, models, serial, servers, transport

# Each part, and the option without which it is left out.
PARTS = {
    "models": (models.models, "models"),
    "calls": (transport.calls, None),
    "stream": (transport.stream, None),
    "curve": (transport.curve, None),
    "ways": (transport.ways, None),
    "overload": (models.overload, "overload"),
    "fairness": (models.fairness, "fairness"),
    "idle": (models.idle, "models"),
    "serial": (serial.serial, None),
    "growth": (growth.growth, None),
    "values": (growth.odd_values, "models"),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL", help=".tflite or .onnx")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--overload", type=Path, metavar="MODEL", help="offer it 3x its capacity")
    parser.add_argument(
        "--fairness",
        nargs=2,
        type=Path,
        metavar=("SMALL", "LARGE"),
        help="time one model while another saturates the server",
    )
    parser.add_argument("--serial", type=Path, metavar="MODEL", help="time the locks that it meets")
    engines.add_shape_option(parser)
    parser.add_argument("--all-rivals", action="store_true", help="as in engines.py")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each server in each round")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="latency against throughput")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    options = parser.parse_args()
    if servers.SERVER_CORE == servers.LOAD_CORE:
        parser.error("it needs two cores")
    for name in options.only or []:
        if (needed := PARTS[name][1]) and not getattr(options, needed):
            parser.error(
                f"the part '{name}' needs {'a MODEL' if needed == 'models' else '--' + needed}"
            )
    return options


def main() -> None:
    options = parse_options()
    os.sched_setaffinity(0, {servers.SERVER_CORE})  # Rival engines are timed in this process.
    with tempfile.TemporaryDirectory() as scratch:
        rig = servers.Rig(options.programs, Path(scratch))
        for name in options.only or PARTS:
            part, needed = PARTS[name]
            if needed is None or getattr(options, needed):
                print(f"\n## {name}\n")
                part(rig, options)
                sys.stdout.flush()


if __name__ == "__main__":
    main()
