"""Calls to the server as bare messages, so that a test can send what no client library would."""

import contextlib
import functools
import io
import queue
import tempfile
from pathlib import Path

import grpc
import numpy as np
import places
import pytest
import tritonclient.grpc as triton
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc
from serving import PATIENCE
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

Code = grpc.StatusCode
FOREVER = np.int64(1 << 60)
TENON = "tenon.v1.Inference."
HEALTH = "grpc.health.v1.Health."


@functools.cache
def schemas():
    """A pool of its own, since other modules register the same names in the default one."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder) / "set"
        files = [f"proto/{name}.proto" for name in ("tenon", "health", "reflection")]
        flags = [f"-I{places.ROOT}", f"--descriptor_set_out={compiled}"]
        assert protoc.main(["protoc", *flags, *files]) == 0
        pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file:
            pool.Add(file)
    return pool


def message(type_name, /, **fields):
    descriptor = schemas().FindMessageTypeByName(f"tenon.v1.{type_name}")
    return message_factory.GetMessageClass(descriptor)(**fields)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def tensor(name, array):
    array = np.asarray(array)
    dtype = f"DATA_TYPE_{array.dtype.name.upper()}"
    return message("Tensor", name=name, dtype=dtype, shape=array.shape, data=array.tobytes())


def request(model, x=None, **fields):
    """A tenon.v1 request, by default with the one input x."""
    if x is not None:
        fields["inputs"] = [tensor("x", x)]
    return message("InferRequest", model=model, **fields)


def arrays(responses):
    """The outputs in the messages of one answer, by name."""
    pieces = {}
    for response in responses:
        for piece in response.outputs:
            pieces.setdefault(piece.name, []).append(piece)
    result = {}
    for name, (first, *rest) in pieces.items():
        data = b"".join(piece.data for piece in [first, *rest])
        if first.encoding:
            result[name] = np.load(io.BytesIO(data))
        else:
            dtype = first.DESCRIPTOR.fields_by_name["dtype"].enum_type.values[first.dtype].name
            result[name] = np.frombuffer(data, dtype.split("_")[-1].lower()).reshape(first.shape)
    return result


class Stream:
    def __init__(self, method, **options):
        self._outbox = queue.SimpleQueue()
        self.call = method(iter(self._outbox.get, None), timeout=PATIENCE, **options)

    def send(self, *requests):
        for each in requests:
            self._outbox.put(each)

    def receive(self):
        return next(self.call)

    def close(self):
        self._outbox.put(None)

    def sync(self):
        """Returns once the server has taken all that was sent, none of it answered yet."""
        self.send(request("no such model", id="sync"))
        assert self.receive().id == "sync"


class Client:
    """With gRPC's default limit of 4 MiB on what it receives, and a connection of its own."""

    def __init__(self, address, credentials=None, token=None):
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if credentials:
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def method(self, full_name):
        """The callable for a method, and the class of its requests."""
        method = schemas().FindMethodByName(full_name)
        sides = (method.client_streaming, method.server_streaming)
        make = getattr(self.channel, "_".join("stream" if side else "unary" for side in sides))
        given = message_factory.GetMessageClass(method.input_type)
        returned = message_factory.GetMessageClass(method.output_type)
        path = f"/{method.containing_service.full_name}/{method.name}"
        return make(path, given.SerializeToString, returned.FromString), given

    def call(self, full_name, /, **fields):
        method, given = self.method(full_name)
        return method(given(**fields), timeout=PATIENCE, metadata=self.metadata)

    def start(self, infer_request, timeout=PATIENCE):
        method, _ = self.method(TENON + "Infer")
        return method(infer_request, timeout=timeout, metadata=self.metadata)

    def infer(self, model, x=None, **fields):
        return arrays(self.start(request(model, x, **fields)))

    @contextlib.contextmanager
    def stream(self):
        stream = Stream(self.method(TENON + "InferStream")[0], metadata=self.metadata)
        try:
            yield stream
        finally:
            stream.call.cancel()
            stream.close()

    def models(self):
        """Each version's state and reason, by name and version."""
        states = ["", "READY", "LOADING", "FAILED", "UNLOADED"]
        listed = self.call(TENON + "ListModels").models
        return {(m.name, m.version): (states[m.state], m.reason) for m in listed}

    def is_healthy(self, service=""):
        return self.call(HEALTH + "Check", service=service).status == 1


def triton_input(name, array, module=triton):
    made = module.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    made.set_data_from_numpy(array)
    return made


@contextlib.contextmanager
def fails(code, *texts):
    """Expects a call of either kind of client to end with this status, holding these texts."""
    with pytest.raises((grpc.RpcError, InferenceServerException)) as caught:
        yield
    error = caught.value
    if isinstance(error, grpc.RpcError):
        status, details = str(error.code()), error.details()
    else:
        status, details = error.status(), error.message()
    assert status == str(code), details
    for text in texts:
        assert text in details
    assert tempfile.gettempdir() not in details
