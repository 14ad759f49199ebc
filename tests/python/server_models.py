"""Small ONNX models for the server's tests. Each function writes one to `path` and returns it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
node = helper.make_node
value = helper.make_tensor_value_info


def save(path, nodes, inputs, outputs, **constants):
    initializers = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def scale(path, factor=2.0, shape=("N", 4)):
    """y = factor * x, and z = -x."""
    return save(
        path,
        [node("Mul", ["x", "factor"], ["y"]), node("Neg", ["x"], ["z"])],
        [value("x", FLOAT, shape)],
        [value("y", FLOAT, shape), value("z", FLOAT, shape)],
        factor=np.float32(factor),
    )


def echo(path, dtype=np.uint8):
    """y = x, a vector of any length."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [node("Identity", ["x"], ["y"])]
    return save(path, nodes, [value("x", element, ["N"])], [value("y", element, ["N"])])


def fill(path):
    """y is x[0] float ones; total is the sum of x[1] of them."""
    nodes = [
        node("Split", ["x"], ["sent", "kept"]),
        node("Expand", ["one", "sent"], ["y"]),
        node("Expand", ["one", "kept"], ["ones"]),
        node("ReduceSum", ["ones"], ["total"]),
    ]
    outputs = [value("y", FLOAT, ["N"]), value("total", FLOAT, [1])]
    return save(path, nodes, [value("x", INT64, [2])], outputs, one=np.ones(1, np.float32))


def spin(path, rounds=None):
    """Counts to x, one operator at a time; or to `rounds`, whatever x is."""
    body = helper.make_graph(
        [node("Add", ["sum", "one"], ["next"]), node("Identity", ["go"], ["again"])],
        "body",
        [value("i", INT64, []), value("go", BOOL, []), value("sum", INT64, [])],
        [value("again", BOOL, []), value("next", INT64, [])],
    )
    nodes = [
        node("Add", ["x", "extra"], ["rounds"]),
        node("Loop", ["rounds", "true", "zero"], ["y"], body=body),
    ]
    constants = {
        "true": True,
        "zero": np.int64(0),
        "one": np.int64(1),
        "extra": np.int64(rounds or 0),
    }
    return save(path, nodes, [value("x", INT64, [])], [value("y", INT64, [])], **constants)


def lookup(path, axis=1):
    """y is the softmax of x along `axis`, and z is 10 * index, for an index below 8.

    The output `slow` makes a large x take many seconds, so that other requests pile up behind it.
    """
    nodes = [node("Softmax", ["x"], ["y"], axis=axis), node("Gather", ["table", "index"], ["z"])]
    last = "y"
    for i in range(600):
        nodes.append(node("Add", [last, "x"], [f"sum{i}"]))
        nodes.append(node("Softmax", [f"sum{i}"], [last := f"soft{i}"], axis=1))
    nodes.append(node("Neg", [last], ["slow"]))
    inputs = [value("x", FLOAT, ["N", "L"]), value("index", INT64, ["N", 1])]
    outputs = [value(name, FLOAT, ["N", "L"]) for name in ("y", "slow")]
    outputs.append(value("z", FLOAT, ["N", 1]))
    return save(path, nodes, inputs, outputs, table=10 * np.arange(8, dtype=np.float32))


def heavy(path, fill_value=1.0, width=1024):
    """y = x @ weights, which take 4 * width * width bytes and all equal `fill_value`."""
    weights = np.full((width, width), fill_value, np.float32)
    vector = ["N", width]
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    return save(path, nodes, [value("x", FLOAT, vector)], [value("y", FLOAT, vector)], w=weights)
