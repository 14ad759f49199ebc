"""Load generators, on the core that the servers do not have."""

import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from tritonclient.grpc import service_pb2
from tritonclient.utils import np_to_triton_dtype

from .servers import LOAD_CORE, Rig, Server, pinned, trivial

MODEL_INFER = "/inference.GRPCInferenceService/ModelInfer"


@dataclass(frozen=True)
class Speed:
    rate: float  # Replies a second.
    cpu_us: float  # The server's, for each reply.


@dataclass(frozen=True)
class Call:
    path: str
    message: bytes
    reply_bytes: int  # At least.

    @staticmethod
    def infer(model: str, feeds: dict[str, np.ndarray], reply_bytes: int) -> "Call":
        request = service_pb2.ModelInferRequest(
            model_name=model,
            inputs=[
                {"name": name, "datatype": np_to_triton_dtype(array.dtype), "shape": array.shape}
                for name, array in feeds.items()
            ],
            raw_input_contents=[array.tobytes() for array in feeds.values()],
        )
        return Call(MODEL_INFER, request.SerializeToString(), reply_bytes)

    @staticmethod
    def trivial(request_bytes: int, reply_bytes: int) -> "Call":
        feeds = {"x": np.ones(request_bytes, np.uint8)}
        return Call.infer(trivial(reply_bytes), feeds, reply_bytes)

    @staticmethod
    def bare(request_bytes: int, reply_bytes: int) -> "Call":
        return Call(f"/{reply_bytes}", bytes(request_bytes), reply_bytes)


class H2load:
    """Repeats one call, far more cheaply than a gRPC client can. Making it warms the server up."""

    def __init__(self, rig: Rig, server: Server, call: Call, in_flight: int):
        self._body = rig.scratch / "body"
        self._server, self._call, self._in_flight = server, call, in_flight
        self._rate = 0.0
        self._send(in_flight)

    def __call__(self, seconds: float) -> Speed:
        if self._rate * seconds > 10 * self._in_flight:
            self._send(self._rate * seconds / 5)  # For a better guess at the rate.
        return self._send(self._rate * seconds)

    # A count, since the end of a duration would leave the server with calls to finish.
    def _send(self, about: float) -> Speed:
        call, connections = self._call, min(4, self._in_flight)
        count = max(1, round(about / self._in_flight)) * self._in_flight
        self._body.write_bytes(b"\0" + len(call.message).to_bytes(4, "big") + call.message)
        command = pinned(
            LOAD_CORE,
            *("h2load", f"http://{self._server.address}{call.path}", f"--data={self._body}"),
            *("--header=content-type: application/grpc", "--header=te: trailers"),
            *(f"--requests={count}", f"--clients={connections}"),
            f"--max-concurrent-streams={self._in_flight // connections}",
        )
        before = self._server.cpu_seconds()
        report = subprocess.check_output(command, text=True)
        cpu = self._server.cpu_seconds() - before
        # h2load cannot see a gRPC status, but a call that failed brings no data.
        received = int(re.findall(r"\((\d+)\) data", report)[0])
        if received < count * call.reply_bytes or received % count != 0:
            raise SystemExit(f"some calls failed:\n{report}")
        time, unit = re.findall(r"finished in ([\d.]+)(\w+),", report)[0]
        self._rate = count / (float(time) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit])
        return Speed(self._rate, 1e6 * cpu / count)


def trivial_load(rig: Rig, size: int) -> list[str]:
    """The arguments that have `tenon bench` send this many bytes, and get as many back."""
    if not (file := rig.scratch / f"{size}.npy").exists():
        np.save(file, np.ones(size, np.uint8))
    return [trivial(size), "-i", str(file)]


def start_bench(rig: Rig, server: Server, *flags: object) -> subprocess.Popen:
    command = [rig.programs / "tenon", "bench", "--server", server.address, "--json", *flags]
    return subprocess.Popen(pinned(LOAD_CORE, *command), stdout=subprocess.PIPE)


def report_of(bench: subprocess.Popen, may_fail: bool = False) -> dict[str, Any]:
    text = bench.communicate()[0]
    if not text or (bench.returncode != 0 and not may_fail):
        raise SystemExit(f"tenon bench failed: {text.decode()}")
    return dict(json.loads(text))


def bench(rig: Rig, server: Server, *flags: object) -> Speed:
    """`tenon bench`, for the streams, TLS and .npy files that h2load is no good for."""
    before = server.cpu_seconds()
    report = report_of(start_bench(rig, server, *flags, "--warmup=0"))
    # It also makes one trial call.
    return Speed(
        report["throughput"], 1e6 * (server.cpu_seconds() - before) / (report["requests"] + 1)
    )


def in_turns(rounds: int, *loads: Callable[[], Speed]) -> list[Speed]:
    """The median round of each, so that a slow spell of the machine falls on all alike."""
    results = [[load() for load in loads] for _ in range(rounds)]
    by_load = zip(*results, strict=True)
    return [sorted(each, key=lambda speed: speed.rate)[rounds // 2] for each in by_load]
