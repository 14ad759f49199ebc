"""Every kind of client at once, good and bad, with each answer checked.

TENON_SOAK_SECONDS=1200 pytest -s tests/python/test_server_soak.py
"""

import collections
import contextlib
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnxruntime
import places
import server_models
import tritonclient.grpc as triton
from server_calls import FOREVER, Client, Code, arrays, fails, request, tensor, triton_input
from serving import PATIENCE, SANITIZED, running_server

SECONDS = float(os.environ.get("TENON_SOAK_SECONDS", "8"))
DIGITS = places.ROOT / "examples/models/digits.onnx"
WIDTH = 256


class Actors:
    """Each public method is one visit to the server, and gives how many requests it sent."""

    def __init__(self, address, folder):
        self._address, self._folder = address, folder
        self._client = Client(address)
        self._stock = triton.InferenceServerClient(address)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._digits = onnxruntime.InferenceSession(DIGITS, options)

    def _case(self, rng):
        """A model, its input's name, an input, and a check of its outputs."""
        rows = rng.integers(1, 40)
        kind = rng.integers(4)
        if kind == 0:
            x = rng.random((rows, 4), np.float32)
            return "scale", "x", x, lambda get: np.array_equal(get("y"), 2 * x)
        if kind == 1:
            x = rng.integers(256, size=int(2 ** rng.uniform(0, 21)), dtype=np.uint8)
            return "echo", "x", x, lambda get: np.array_equal(get("y"), x)
        if kind == 2:
            x = rng.integers(9, size=(rows, WIDTH)).astype(np.float32)
            sums = x.sum(1, keepdims=True)
            return "reloaded", "x", x, lambda get: any((get("y") == k * sums).all() for k in (1, 2))
        x = rng.random((rows, *self._digits.get_inputs()[0].shape[1:]), np.float32)
        [expected] = self._digits.run(None, {"image": x})
        return (
            "digits",
            "image",
            x,
            lambda get: np.allclose(get("probabilities"), expected, 0, 1e-4),
        )

    def calls(self, rng):
        model, name, x, check = self._case(rng)
        assert check(self._client.infer(model, inputs=[tensor(name, x)]).get), model
        return 1

    def stock_calls(self, rng):
        model, name, x, check = self._case(rng)
        assert check(self._stock.infer(model, [triton_input(name, x)]).as_numpy), model
        return 1

    def streams(self, rng):
        cases = {str(index): self._case(rng) for index in range(16)}
        pieces = collections.defaultdict(list)
        with self._client.stream() as stream:
            for key, (model, name, x, _) in cases.items():
                stream.send(request(model, id=key, inputs=[tensor(name, x)]))
            while cases:
                pieces[(answer := stream.receive()).id].append(answer)
                if not answer.more:
                    assert cases.pop(answer.id)[3](arrays(pieces[answer.id]).get), answer.error
        return len(pieces)

    def deadlines(self, rng):
        model, name, x, check = self._case(rng)
        try:
            answer = self._client.start(request(model, inputs=[tensor(name, x)]), timeout=0.001)
            assert check(arrays(answer).get), model
        except grpc.RpcError as error:
            assert error.code() == Code.DEADLINE_EXCEEDED, error
        return 1

    def cancellations(self, rng):
        call = self._client.start(request("spin", FOREVER))
        time.sleep(rng.uniform(0, 0.002))
        call.cancel()
        time.sleep(0.02)
        return 1

    def vanishing_clients(self, rng):
        with Client(self._address) as client:
            _call = client.start(request("echo", np.zeros(3 << 20, np.uint8)))
            time.sleep(rng.uniform(0, 0.01))
        host, port = self._address.rsplit(":", 1)
        with socket.create_connection((host, port), PATIENCE) as bare:
            bare.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[: rng.integers(1, 25)])
        time.sleep(0.05)
        return 1

    def clients_that_never_read(self, _):
        with Client(self._address) as client, client.stream() as stream:
            stream.send(*[request("echo", np.zeros(1 << 20, np.uint8))] * 24)
            time.sleep(1)
        return 24

    def malformed_requests(self, rng):
        with fails(Code.INVALID_ARGUMENT, "[2,5]"):
            self._client.infer("scale", np.zeros((2, 5), np.float32))
        damaged = bytearray(request("scale", np.ones((2, 4), np.float32)).SerializeToString())
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        with contextlib.suppress(grpc.RpcError):
            infer = self._client.channel.unary_stream("/tenon.v1.Inference/Infer")
            list(infer(bytes(damaged), timeout=PATIENCE))
        return 2

    def reloads(self, rng):
        aside = server_models.heavy(self._folder / ".aside", rng.integers(1, 3), WIDTH)
        aside.replace(self._folder / "reloaded.onnx")
        self._stock.load_model("reloaded")
        return 1


def test_soak(tmp_path):
    server_models.scale(tmp_path / "scale.onnx")
    server_models.echo(tmp_path / "echo.onnx")
    server_models.spin(tmp_path / "spin.onnx")
    server_models.heavy(tmp_path / "reloaded.onnx", 1, WIDTH)
    flags = ("--model-control-mode", "explicit", "--load-model", "*")
    with running_server(tmp_path, DIGITS, *flags) as server, ThreadPoolExecutor(16) as threads:
        actors, stop = Actors(server.address, tmp_path), threading.Event()
        names = [name for name in vars(Actors) if not name.startswith("_")]

        def act(name):
            rng, count = np.random.default_rng(names.index(name)), 0
            try:
                while not stop.wait(0.002) or count == 0:
                    count += getattr(actors, name)(rng)
            finally:
                stop.set()
            return count

        counts = threads.map(act, names)
        resident = []
        while len(resident) < 400 and not stop.wait(SECONDS / 400):
            resident.append(server.memory_bytes() >> 20)
        stop.set()
        print(dict(zip(names, counts, strict=True)))
        quarters = [float(np.median(part)) for part in np.split(np.array(resident), 4)]
        print(f"resident MiB in each quarter: {quarters}")
        assert SANITIZED or SECONDS < 60 or quarters[3] < 1.2 * quarters[1]
        assert actors.calls(np.random.default_rng(0)) == 1
