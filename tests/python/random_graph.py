"""Random ONNX graphs, made of the patterns that the passes rewrite, and ONNX Runtime's answers.

A graph grows by steps. ONNX Runtime runs each as it is added, with its own optimiser off, on two
sets of inputs that differ along the dynamic axes. So a step sees real shapes and values, and one
that is invalid, or whose result would hang on a rounding error, is dropped.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
MAX_ELEMENTS = 3000
MAX_MAGNITUDE = 100


class UnfitError(Exception):
    """The step does not suit its input."""


def need(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Value:
    name: str
    arrays: list  # One for each set of inputs.

    @property
    def shape(self):
        """With None for a dynamic axis."""
        return [a if a == b else None for a, b in zip(*(x.shape for x in self.arrays), strict=True)]

    @property
    def rank(self):
        return self.arrays[0].ndim

    def declaration(self):
        code = helper.np_dtype_to_tensor_dtype(self.arrays[0].dtype)
        return helper.make_tensor_value_info(self.name, code, self.shape)


def make_model(nodes, inputs, outputs, constants):
    graph = helper.make_graph(nodes, "graph", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=10)


def evaluate(node, operands):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    inputs = [value.declaration() for value in dict.fromkeys(operands)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    model = make_model([node], inputs, outputs, []).SerializeToString()
    try:
        session = onnxruntime.InferenceSession(model, options)
        return [session.run(None, {v.name: v.arrays[i] for v in operands}) for i in range(2)]
    except Exception as error:  # Its errors have no common base.
        raise UnfitError from error


class RandomGraph:
    def __init__(self, seed, steps):
        self.rng = np.random.default_rng(seed)
        self._names = (f"v{i}" for i in itertools.count())
        self.nodes, self.constants, self.inputs = [], [], []
        # For quantised steps: the usual type, and what each dequantised value was made from.
        self.code_type, self.codes = self.pick([np.uint8, np.int8]), {}
        rank = self.pick([2, 3, 4, 4, 4, 4, 5])
        first = [self.between(1, 2), *(self.between(1, 9 - rank) + 1 for _ in range(rank - 1))]
        dynamic = self.pick([[], [0], [0], [0, *range(2, rank)], [rank - 1]])
        second = [size + (axis in dynamic) * self.between(1, 2) for axis, size in enumerate(first)]
        self.values = [self.input([first, second])]
        length = self.between(3, 12)
        while len(self.values) < length:
            latest = self.chance(0.8)
            self._attempt(self.pick(steps), self.values[-1] if latest else self.pick(self.values))
        # What nothing reads is an output, and so is some of the rest.
        read = {name for node in self.nodes for name in node.input}
        *inner, last = dict.fromkeys(self.values[1:])
        self.outputs = [*(v for v in inner if v.name not in read or self.chance(0.1)), last]

    def _attempt(self, step, x):
        state = self.nodes, self.constants, self.inputs, self.values, self.codes
        before = [each.copy() for each in state]
        try:
            y = step(self, x)
            need(all(np.abs(array).max() < MAX_MAGNITUDE for array in y.arrays))
            self.values.append(y)
        except UnfitError:
            self.nodes, self.constants, self.inputs, self.values, self.codes = before

    def model(self, *more_outputs):
        inputs = [value.declaration() for value in self.inputs]
        outputs = [value.declaration() for value in (*self.outputs, *more_outputs)]
        return make_model(self.nodes, inputs, outputs, self.constants)

    def feeds(self, lane):
        return [value.arrays[lane] for value in self.inputs]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def each(self, count, low, high):
        return [self.between(low, high) for _ in range(count)]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def axes(self, x, count=None):
        """Distinct axes of x, some counted from the end."""
        need(x.rank > 0)
        chosen = self.rng.permutation(x.rank)[: count or self.between(1, x.rank)]
        return [int(axis) - x.rank * self.chance(0.3) for axis in chosen]

    def axis(self, x):
        return self.axes(x, 1)[0]

    def reals(self, shape, low=-1.0, high=1.0):
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def input(self, shapes):
        self.inputs.append(Value(next(self._names), [self.reals(shape) for shape in shapes]))
        return self.inputs[-1]

    def constant(self, array):
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return Value(self.constants[-1].name, [array, array])

    def add(self, op, *operands, outputs=1, **attributes):
        """Adds a node. An operand is a Value, None for one left out, or a constant."""
        values = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        names = [next(self._names) for _ in range(outputs)]
        node = helper.make_node(op, [v.name if v else "" for v in values], names, **attributes)
        first, second = evaluate(node, [value for value in values if value])
        for array in first + second:
            need(0 < array.size <= MAX_ELEMENTS)
        self.nodes.append(node)
        results = [Value(name, [a, b]) for name, a, b in zip(names, first, second, strict=True)]
        return results[0] if outputs == 1 else results

    def shared(self, x):
        """Now and then lets later steps read the inside of a pattern, or makes it an output."""
        if self.chance(0.08):
            self.values.append(x)
        return x
