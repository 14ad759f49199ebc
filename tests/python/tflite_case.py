"""A random model of one TFLite operator, and how close Tenon must come to LiteRT on it."""

import copy
import zlib

import numpy as np
from tflite_model import DEFAULT, OPTIMISED, Graph, Scale, pack, run_litert, schema

# A form is a NumPy type, or one of these quantised ones, or a scheme that one maker knows.
CODES = {"q_uint8": np.uint8, "q_int8": np.int8, "q_int16": np.int16}
FLOAT, BYTES, INTEGERS = ["float32"], ["q_uint8", "q_int8"], ["int32", "int64"]
QUANTIZED = [*BYTES, "q_int16"]

# By operator: the function that fills a Case, and the forms that LiteRT has.
MAKERS = {}


def makes(names, forms):
    def register(maker):
        for name in names.split():
            MAKERS[name] = (maker, forms)
        return maker

    return register


class Case(Graph):
    def __init__(self, name, form, seed):
        super().__init__()
        self.name, self.form = name, form
        self.rng = np.random.default_rng([zlib.crc32(f"{name} {form}".encode()), seed])
        # Whether the operator computes, and so may round. If not, it must be exact.
        self.rounds = False
        # Whether LiteRT's fixed-point kernel is itself several steps from the true function.
        self.is_approximated = False
        # Leaves out what LiteRT does not define.
        self.trim = lambda outputs: outputs
        MAKERS[name][0](self)

    @property
    def is_quantized(self):
        return self.form in CODES

    @property
    def dtype(self):
        return np.dtype(CODES.get(self.form, self.form))

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, odds=0.5):
        return bool(self.rng.random() < odds)

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, least_rank=1, most_rank=4):
        """Small sizes, and at times one that is longer than a vector."""
        sizes = [self.between(1, 5) for _ in range(self.between(least_rank, most_rank))]
        if sizes and self.chance():
            sizes[self.pick(-1, self.between(0, len(sizes) - 1))] = self.between(7, 70)
        return sizes

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def scale(self, low, high):
        """For about that range, if the form is quantised."""
        if not self.is_quantized:
            return None
        low, high = (bound * self.rng.uniform(1, 1.3) for bound in (min(low, 0), max(high, 0)))
        if self.dtype == np.int16:
            return Scale(np.float32(max(-low, high) / 32767))
        step = np.float32((high - low) / 255)
        return Scale(step, round(np.iinfo(self.dtype).min - low / step))

    def values(self, shape, low, high, scale=None):
        real = self.rng.uniform(low, high, shape)
        if scale:
            return scale.encode(real, self.dtype)
        if self.dtype == bool:
            return np.asarray(real > (low + high) / 2)
        return np.asarray(real if self.dtype.kind == "f" else np.round(real * 5), self.dtype)

    def data(self, shape, low=-3, high=3, scale=None, fixed=(), constant=False):
        """An input of the form's type. At times, its axes are dynamic, but for the `fixed` ones."""
        scale = scale or self.scale(low, high)
        values = self.values(shape, low, high, scale)
        if constant:
            return self.constant(values, scale)
        free = [axis for axis in range(len(shape)) if axis not in fixed and self.chance()]
        return self.input(values, scale, free if self.chance(0.4) else ())

    def operand(self, values, dtype=np.int32):
        """Axes, sizes or indices: mostly a constant, and at times an input."""
        values = np.asarray(values, dtype)
        return self.input(values) if values.size and self.chance(0.25) else self.constant(values)

    def fixed(self, values, dtype=np.int32):
        return self.constant(np.asarray(values, dtype))

    def result(self, low=-3, high=3, scale=None):
        """An output that the operator computes."""
        self.rounds = True
        return self.tensor(self.dtype, scale=scale or self.scale(low, high))

    def like(self, tensor):
        return self.tensor(tensor.dtype, scale=tensor.scale)

    def activation(self):
        return self.pick(0, 0, 1, 2, 3)

    def emit(self, inputs, output, table=None):
        return self.finish(self.name, inputs, output if type(output) is list else [output], table)


def in_floats(case):
    """LiteRT's float32 answer on the same real numbers, rounded to the outputs' codes."""
    model = copy.deepcopy(case.model)
    feeds = dict(zip(case.table.inputs, case.feeds, strict=True))
    for tensor, table in zip(case.tensors, model.subgraphs[0].tensors, strict=True):
        if tensor.scale is None:
            continue
        table.type, table.quantization = schema.TensorType.FLOAT32, None
        if tensor.index in feeds:
            feeds[tensor.index] = tensor.scale.decode(feeds[tensor.index])
        elif table.buffer:
            buffer = model.buffers[table.buffer]
            codes = buffer.data.view(tensor.dtype).reshape(tensor.shape)
            buffer.data = np.frombuffer(tensor.scale.decode(codes).tobytes(), np.uint8)
    reals = run_litert(pack(model), list(feeds.values()))
    tensors = [case.tensors[index] for index in case.table.outputs]
    return [t.scale.encode(real, t.dtype) for t, real in zip(tensors, reals, strict=True)]


def distance(a, b):
    """The largest difference of integers; that of floats as a share of their norm."""
    if a.dtype.kind != "f":
        return int(np.abs(a.astype(object) - b.astype(object)).max(initial=0))
    finite = np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return np.inf
    a, b = a[finite].astype(np.float64), b[finite].astype(np.float64)
    return np.linalg.norm(a - b) / max(np.linalg.norm(b), 1e-30)


def assert_matches(case, outputs, plain):
    """Within 1e-4 of the norm for floats, one step for codes, and exact if nothing is rounded."""
    actual, plain = case.trim(outputs), case.trim(plain)
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in plain]
    limits = [
        0 if not case.rounds else 1e-4 if output.dtype.kind == "f" else int(bool(tensor.scale))
        for output, tensor in zip(
            outputs, (case.tensors[i] for i in case.table.outputs), strict=True
        )
    ]

    def distances(expected):
        return [distance(a, e) for a, e in zip(actual, expected, strict=True)]

    def fits(expected):
        return all(np.less_equal(distances(expected), limits))

    if fits(plain):
        return
    if case.is_approximated:
        # Tenon must be near LiteRT's fixed point, and within a step of what that approximates.
        assert max(distances(plain)) <= 0.02 * 256 ** actual[0].itemsize
        assert fits(exact := in_floats(case)), distances(exact)
        return
    # The other kernels rely on the shapes that the file declares.
    for index, output in zip(case.table.outputs, outputs, strict=True):
        case.tensors[index].table.shape = list(output.shape)
    others = (case.trim(run_litert(case.pack(), case.feeds, k)) for k in (OPTIMISED, DEFAULT))
    assert any(map(fits, others)), f"{distances(plain)} from LiteRT, over {limits}"
