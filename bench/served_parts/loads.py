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
TRIAL_CALLS = 1  # That `tenon bench` makes before its load.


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
        # As long as the real one, which is sent and parsed anew for each call.
        path = "/" + str(reply_bytes).zfill(len(MODEL_INFER) - 1)
        return Call(path, bytes(request_bytes), reply_bytes)


class H2load:
    """Repeats one call, far more cheaply than a gRPC client can. Making it warms the server up."""

    def __init__(self, rig: Rig, server: Server, call: Call, in_flight: int, connections: int = 4):
        self.sent = 0
        self._connections = min(connections, in_flight)
        self._body = rig.scratch / "body"
        self._server, self._call, self._in_flight = server, call, in_flight
        self._rate = 0.0
        if self._send(in_flight) > 100 * in_flight:
            self._send(self._rate / 10)  # So few calls give a poor guess at the rate.

    def __call__(self, seconds: float) -> float:
        """Replies a second."""
        return self._send(self._rate * seconds)

    # A count, since the end of a duration would leave the server with calls to finish.
    def _send(self, about: float) -> float:
        call, connections = self._call, self._connections
        count = max(1, round(about / self._in_flight)) * self._in_flight
        self.sent += count
        self._body.write_bytes(b"\0" + len(call.message).to_bytes(4, "big") + call.message)
        command = pinned(
            LOAD_CORE,
            *("h2load", f"http://{self._server.address}{call.path}", f"--data={self._body}"),
            *("--header=content-type: application/grpc", "--header=te: trailers"),
            *(f"--requests={count}", f"--clients={connections}"),
            f"--max-concurrent-streams={self._in_flight // connections}",
        )
        report = subprocess.check_output(command, text=True)
        # h2load cannot see a gRPC status, but a call that failed brings no data.
        received = int(re.findall(r"\((\d+)\) data", report)[0])
        if received < count * call.reply_bytes or received % count != 0:
            raise SystemExit(f"some calls failed:\n{report}")
        time, unit = re.findall(r"finished in ([\d.]+)(\w+),", report)[0]
        self._rate = count / (float(time) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit])
        return self._rate


def trivial_load(rig: Rig, size: int) -> list[str]:
    """The arguments that have `tenon bench` send this many bytes, and get as many back."""
    if not (file := rig.scratch / f"{size}.npy").exists():
        np.save(file, np.ones(size, np.uint8))
    return [trivial(size), "-i", str(file)]


def start_bench(rig: Rig, server: Server, *flags: object) -> subprocess.Popen:
    """`tenon bench`, for the streams, TLS, .npy files and latencies that h2load is no good for."""
    command = [rig.programs / "tenon", "bench", "--server", server.address, "--json", *flags]
    return subprocess.Popen(
        pinned(LOAD_CORE, *command), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def report_of(bench: subprocess.Popen, may_fail: bool = False) -> dict[str, Any]:
    text, notes = bench.communicate()
    if not text or (bench.returncode != 0 and not may_fail):
        raise SystemExit(f"tenon bench failed: {notes.decode()}")
    return dict(json.loads(text))


def bench_rate(rig: Rig, server: Server, *flags: object) -> float:
    return float(report_of(start_bench(rig, server, *flags))["throughput"])


def cpu_us_per_reply(rig: Rig, server: Server, *flags: object) -> float:
    report_of(start_bench(rig, server, *flags, "--warmup=0"))  # The heap grows to its size.
    before = server.cpu_seconds()
    report = report_of(start_bench(rig, server, *flags, "--warmup=0"))
    return float(1e6 * (server.cpu_seconds() - before) / (report["requests"] + TRIAL_CALLS))


def in_turns(rounds: int, *loads: Callable[[], float]) -> list[float]:
    """The highest rate of each, since whatever else the machine does can only lower one."""
    rates = [[load() for load in loads] for _ in range(rounds)]
    return [max(each) for each in zip(*rates, strict=True)]
