"""Starts Tenon and its rivals, each on the one core that servers get."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import onnx

SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
TRITON_CONFIG = """
backend: "nothing"
instance_group [{kind: KIND_CPU}]
input [{name: "x", data_type: TYPE_UINT8, dims: [-1]}]
output [{name: "y", data_type: TYPE_UINT8, dims: [-1]}]
"""


def pinned(core: int, *command: object) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def trivial(reply_bytes: int) -> str:
    """The name of a model that takes any number of bytes as `x`, and answers with this many."""
    return f"trivial_{reply_bytes}"


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    log: Path

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


@dataclass
class Rig:
    programs: Path  # The folder of tenon and tenon-server.
    scratch: Path

    def compile(self, name: str, *flags: str) -> Path:
        """Builds NAME.cc of this folder, once."""
        if not (built := self.scratch / name).exists():
            source = Path(__file__).with_name(f"{name}.cc")
            subprocess.run(
                ["c++", "-std=c++23", "-O2", "-Wno-cpp", source, "-o", built, *flags], check=True
            )
        return built

    def trivial_models(self, reply_sizes: Iterable[int]) -> list[Path]:
        files = []
        for size in set(reply_sizes):
            model = onnx.parser.parse_model(f"""
                <ir_version: 8, opset_import: ["": 17]>
                trivial (uint8[N] x) => (uint8[{size}] y)
                <int64[1] first = {{0}}, int64[1] size = {{{size}}}>
                {{ byte = Gather(x, first)  y = Expand(byte, size) }}""")
            files.append(self.scratch / f"{trivial(size)}.onnx")
            onnx.save(model, files[-1])
        return files

    def tenon(
        self, *arguments: object, under: Sequence[str] = ()
    ) -> contextlib.AbstractContextManager[Server]:
        port = unused_port()
        command = [*under, self.programs / "tenon-server", *arguments, "--metrics-port=0"]
        return self._running(port, [*command, f"--grpc-port={port}"], "serving gRPC")

    def bare_grpc(self, most_reply_bytes: int) -> contextlib.AbstractContextManager[Server]:
        asked = ["pkg-config", "--cflags", "--libs", "grpc++"]
        program = self.compile("bare_grpc", *subprocess.check_output(asked, text=True).split())
        port = unused_port()
        return self._running(port, [program, f"127.0.0.1:{port}", most_reply_bytes])

    def triton(self, reply_sizes: Iterable[int]) -> contextlib.AbstractContextManager[Server]:
        """The real Triton, with a backend that computes nothing, serving the trivial models."""
        port = unused_port()
        repository = self.scratch / f"triton_{port}"
        for size in set(reply_sizes):
            (folder := repository / trivial(size) / str(size)).mkdir(parents=True)
            (folder.parent / "config.pbtxt").write_text(TRITON_CONFIG)
            backend = self.compile("triton_backend", "-shared", "-fPIC")
            (folder / "libtriton_nothing.so").symlink_to(backend)
        wheel = metadata.distribution("nvidia-pytriton")
        program = Path(str(wheel.locate_file("pytriton/tritonserver/bin/tritonserver")))
        program.chmod(0o755)  # The wheel leaves it unexecutable.
        flags = {
            "model-repository": repository,
            "allow-http": "false",
            "allow-gpu-metrics": "false",
            "grpc-address": "127.0.0.1",
            "grpc-port": port,
            "metrics-address": "127.0.0.1",
            "metrics-port": unused_port(),
        }
        command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
        return self._running(port, command, "Started GRPCInferenceService")

    @contextlib.contextmanager
    def _running(self, port: int, command: Sequence[object], ready: str = "") -> Iterator[Server]:
        log = self.scratch / f"{port}.log"
        with log.open("w") as file:
            process = subprocess.Popen(pinned(SERVER_CORE, *command), stdout=file, stderr=file)
        try:
            while not (ready in log.read_text() and _is_listening(port)):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Server(process, f"127.0.0.1:{port}", log)
        finally:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0
