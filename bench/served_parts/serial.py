"""The part of a request's cost that more cores cannot share: the time for which it holds locks."""

import argparse
import re
import subprocess
from pathlib import Path

from .loads import Call, H2load, in_turns
from .models import IN_FLIGHT, feeds_for
from .servers import LOAD_CORE, SERVER_CORE, Rig

# As on 64 cores, so that a lock of one poller or connection is not taken for one that all share.
POLLERS, CONNECTIONS = 32, 64
# An allowance, since two cores cannot show it: for a lock's cache line to cross a large chip.
TRANSFER_NS = 100


def _function_at(file: str, offset: str) -> str:
    if not Path(file).name.startswith(("tenon", "libc.")):
        return Path(file).name.split(".")[0]  # These have no symbols for their inner functions.
    asked = ["addr2line", "--functions", "--demangle", "--exe", file, offset]
    return re.split(r"[(\n]", subprocess.check_output(asked, text=True))[0]


def _measure(rig: Rig, model: Path, call: Call, options: argparse.Namespace) -> None:
    with rig.tenon(model) as server:
        load = H2load(rig, server, call, IN_FLIGHT)
        (rate,) = in_turns(options.rounds, lambda: load(options.seconds))
    meter = rig.compile("lock_meter", "-shared", "-fPIC")
    # On a single core, the server would keep more runs on its pollers than it does on many.
    under = ["taskset", "--cpu-list", f"{SERVER_CORE},{LOAD_CORE}", "env", f"LD_PRELOAD={meter}"]
    with rig.tenon(model, f"--grpc-threads={POLLERS}", under=under) as server:
        load = H2load(rig, server, call, 4 * CONNECTIONS, CONNECTIONS)
        load(4 * options.seconds)
        server.process.terminate()
        server.process.wait()
    locks = [
        (int(taken) / load.sent, int(held), offset, file)
        for taken, held, offset, file in re.findall(
            r"^meter (\d+) (\d+) (\w+) (.+)$", server.log.read_text(), re.MULTILINE
        )
    ]
    locks.sort(key=lambda lock: -lock[0] * (lock[1] + TRANSFER_NS))
    ours = [lock for lock in locks if Path(lock[3]).name == "tenon-server"]
    for taken, held, offset, file in ours[:3] + [lock for lock in locks if lock not in ours][:2]:
        if taken < 0.01:
            continue
        serial_ns = taken * (held + TRANSFER_NS)
        print(
            f"| {model.stem} | {1e6 / rate:.0f} | `{_function_at(file, offset)}` | {taken:.2g}",
            f"| {held} | {serial_ns:.0f} | {1e9 / rate / serial_ns:,.0f} |",
        )


def serial(rig: Rig, options: argparse.Namespace) -> None:
    """Tenon's three busiest locks and the libraries' two, if 1% of requests meet them."""
    print(
        "| Model | CPU, us | A user of the lock | Taken for each request | Held, ns",
        "| Serial, ns | Cores to saturate |",
    )
    print("|---|---:|---|---:|---:|---:|---:|")
    _measure(rig, rig.trivial_models([64])[0], Call.trivial(64, 64), options)
    if model := options.serial:
        _measure(rig, model, Call.infer(model.stem, feeds_for(model, options), 1), options)
