"""Writes small TFLite models, and runs them in LiteRT and in Tenon."""

import subprocess
from dataclasses import dataclass

import flatbuffers
import numpy as np
import places
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

# LiteRT's three sets of kernels, which may round differently.
PLAIN, OPTIMISED, DEFAULT = (
    OpResolverType.BUILTIN_REF,
    OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    OpResolverType.AUTO,
)


@dataclass
class Scale:
    """real = scale * (code - zero), for the whole tensor or along an axis."""

    scale: object
    zero: object = 0
    axis: int = 0

    def spread(self, rank):
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return (np.reshape(self.scale, shape), np.reshape(self.zero, shape))

    def encode(self, real, dtype):
        scale, zero = self.spread(np.ndim(real))
        limits = np.iinfo(dtype)
        return np.asarray(np.clip(np.round(real / scale) + zero, limits.min, limits.max), dtype)

    def decode(self, codes):
        scale, zero = self.spread(np.ndim(codes))
        return np.asarray(scale * (codes.astype(np.float64) - zero), np.float32)


@dataclass
class Tensor:
    index: int
    dtype: np.dtype
    shape: tuple
    scale: Scale | None
    table: schema.TensorT


def options(kind, **fields):
    """The table `kind`Options, with fields under the schema's names."""
    table = getattr(schema, kind + "OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Graph:
    """A subgraph. The first one also stands for its model."""

    def __init__(self, model=None):
        if model is None:
            model = schema.ModelT()
            model.version, model.buffers = 3, [schema.BufferT()]
            model.subgraphs, model.operatorCodes = [], []
        self.model, self.index = model, len(model.subgraphs)
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators = [], []
        self.table.inputs, self.table.outputs = [], []
        model.subgraphs.append(self.table)
        self.tensors, self.feeds = [], []

    def tensor(self, dtype, shape=(1,), scale=None):
        """LiteRT and Tenon both work out the shape of a tensor that an operator writes."""
        table = schema.TensorT()
        table.name, table.shape, table.hasRank = f"t{len(self.tensors)}", list(shape), True
        table.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale:
            table.quantization = stored = schema.QuantizationParametersT()
            stored.scale = np.ravel(scale.scale).astype(np.float32)
            stored.zeroPoint = np.broadcast_to(scale.zero, stored.scale.shape).astype(np.int64)
            stored.quantizedDimension = scale.axis
        self.table.tensors.append(table)
        self.tensors.append(Tensor(len(self.tensors), np.dtype(dtype), tuple(shape), scale, table))
        return self.tensors[-1]

    def constant(self, values, scale=None):
        tensor = self.tensor(values.dtype, values.shape, scale)
        tensor.table.buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return tensor

    def input(self, values, scale=None, dynamic=()):
        tensor = self.tensor(values.dtype, values.shape, scale)
        if len(dynamic):
            sizes = enumerate(values.shape)
            tensor.table.shapeSignature = [-1 if axis in dynamic else size for axis, size in sizes]
        self.table.inputs.append(tensor.index)
        self.feeds.append(values)
        return tensor

    def add(self, name, inputs, outputs, table=None):
        """Adds a builtin operator, or else a custom one. An input of None is absent."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
        if name == "BROADCAST_TO":
            code.version = 2  # LiteRT knows no version 1.
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = [-1 if tensor is None else tensor.index for tensor in inputs]
        operator.outputs = [tensor.index for tensor in outputs]
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__[:-1])
            operator.builtinOptions = table
        self.model.operatorCodes.append(code)
        self.table.operators.append(operator)
        return operator

    def give(self, outputs):
        self.table.outputs = [tensor.index for tensor in outputs]

    def finish(self, name, inputs, outputs, table=None):
        """Adds an operator whose outputs are the subgraph's."""
        self.give(outputs)
        return self.add(name, inputs, outputs, table)

    def pack(self):
        return pack(self.model)


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_litert(content, feeds, kernels=PLAIN):
    net = Interpreter(model_content=content, experimental_op_resolver_type=kernels, num_threads=1)
    for detail, values in zip(net.get_input_details(), feeds, strict=True):
        if tuple(detail["shape"]) != values.shape:
            net.resize_tensor_input(detail["index"], values.shape)
    net.allocate_tensors()
    for detail, values in zip(net.get_input_details(), feeds, strict=True):
        net.set_tensor(detail["index"], values)
    net.invoke()
    outputs = []
    for detail in net.get_output_details():
        empty = np.zeros(detail["shape"], detail["dtype"])
        outputs.append(np.asarray(net.get_tensor(detail["index"])) if empty.size else empty)
    return outputs


class TenonError(Exception):
    """Tenon refused a model or a run, as opposed to crashing."""


def run_tenon(content, feeds, output_count, folder):
    """`feeds` is a list, or a dict by name."""
    (path := folder / "model.tflite").write_bytes(content)
    command = [*places.program("tenon"), "run", str(path), "--threads", "1"]
    named = feeds.items() if isinstance(feeds, dict) else [("", values) for values in feeds]
    for index, (name, values) in enumerate(named):
        np.save(file := folder / f"in{index}.npy", values)
        command += ["-i", f"{name}={file}" if name else str(file)]
    files = [folder / f"out{index}.npy" for index in range(output_count)]
    for file in files:
        command += ["-o", str(file)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    if done.returncode == 1:
        raise TenonError(done.stderr)
    assert done.returncode == 0, done.stderr
    return [np.load(file) for file in files]
