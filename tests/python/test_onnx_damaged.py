"""A model with a wrong attribute, shape, type or wire is refused or runs: it never crashes."""

import contextlib
import random

import numpy as np
from driver import RefusedError, seeds, tenon_fixture  # noqa: F401
from onnx import AttributeProto, ModelProto, helper, numpy_helper
from test_onnx_conformance import TYPES, as_array, debian_cases, graphs_in

NUMBERS = [0, 1, 2, 3, -1, -2, 5, 33, -33, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]


def damage_list(rng, items, make):
    if len(items) > 0 and rng.random() < 0.7:
        items[rng.randrange(len(items))] = make()
    elif len(items) > 0 and rng.random() < 0.5:
        del items[rng.randrange(len(items))]
    else:
        items.append(make())


def damage_node(rng, graph):
    node = rng.choice(graph.node)
    attribute = rng.choice([*node.attribute, *node.attribute, None])
    if attribute is None:
        damage_list(rng, node.input, lambda: rng.choice(["", *node.input]))
    elif attribute.type == AttributeProto.INT:
        attribute.i = rng.choice(NUMBERS)
    elif attribute.type == AttributeProto.INTS:
        damage_list(rng, attribute.ints, lambda: rng.choice(NUMBERS))
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = rng.choice([0, -1, 1e30, np.inf, np.nan])
    else:
        node.attribute.remove(attribute)


def damage_array(rng, array):
    kind = rng.randrange(3)
    if kind == 0:
        damage_list(rng, shape := list(array.shape), lambda: rng.randrange(4))
        return np.resize(array, shape)
    if kind == 1:
        return array.astype(helper.tensor_dtype_to_np_dtype(rng.choice(sorted(TYPES))))
    array = array.copy()
    if array.size:
        choices = NUMBERS + ([np.nan, np.inf] if array.dtype.kind == "f" else [])
        array.flat[rng.randrange(array.size)] = np.array(rng.choice(choices)).astype(array.dtype)
    return array


def damaged(rng, original, inputs):
    """A model and its inputs, which become constants or are declared more or less closely."""
    model, arrays = ModelProto(), list(inputs)
    model.CopyFrom(original)
    for _ in range(rng.randint(1, 2)):
        if rng.random() < 0.5 or not arrays:
            damage_node(rng, rng.choice([each for each in graphs_in(model.graph) if each.node]))
        else:
            position = rng.randrange(len(arrays))
            arrays[position] = damage_array(rng, arrays[position])
    feeds = []
    for value, array in zip(model.graph.input, arrays, strict=True):
        if rng.random() < 0.3:
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            continue
        shape = rng.choice([array.shape, array.shape, [None] * array.ndim, None])
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        value.CopyFrom(helper.make_tensor_value_info(value.name, code, shape))
        feeds.append(array)
    return model, feeds


def sound_models():
    """By their first operator, so that each is tried as often."""
    models = {}
    for case in debian_cases("node"):
        graph = case.model.graph
        if all(
            value.type.tensor_type.elem_type in TYPES for value in [*graph.input, *graph.output]
        ):
            inputs = list(map(as_array, next(iter(case.data))[0], graph.input))
            models.setdefault(graph.node[0].op_type, []).append((case.model, inputs))
    return list(models.values())


def test_damaged_models(tenon):
    families = sound_models()
    ran = 0
    for seed in seeds(1500):
        rng = random.Random(seed)
        with np.errstate(all="ignore"):
            model, feeds = damaged(rng, *rng.choice(rng.choice(families)))
        print(f"seed {seed}")  # Shown after a crash.
        with contextlib.suppress(RefusedError):
            tenon.load(model).run(*feeds)
            ran += 1
    assert ran > 0
