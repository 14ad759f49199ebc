"""The steps of a random graph. Each takes the graph and a float32 value, and gives another."""

import numpy as np
from onnx import TensorProto
from random_graph import need


def broadcasting_constant(g, x, low=-1.0, high=1.0):
    """A scalar, a vector along one axis, or any other shape that broadcasts to x."""
    along = g.pick([[], [1], [x.rank - 1], g.each(2, 0, x.rank)])
    shape = [size if size and axis in along else 1 for axis, size in enumerate(x.shape)]
    while shape and shape[0] == 1 and g.chance(0.7):
        shape.pop(0)
    return g.reals(shape, low, high)


def partner(g, x, free_axis=None):
    """An earlier value or a new input, with x's shape but for one axis."""

    def sizes(value):
        return [
            [*a.shape[:free_axis], *a.shape[free_axis:][1:]] if free_axis is not None else a.shape
            for a in value.arrays
        ]

    alike = [v for v in g.values if v.rank == x.rank and sizes(v) == sizes(x)]
    return g.pick(alike) if alike and g.chance(0.8) else g.input([a.shape for a in x.arrays])


def activation(g, x):
    if g.chance(0.3):
        low, high = sorted(g.reals(2, -2, 2))
        return g.add("Clip", x, g.pick([low, None]), g.pick([high, None]))
    names = ["Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "HardSigmoid", "Neg", "Abs", "Elu"]
    return g.add("Relu" if g.chance() else g.pick(names), x)


def with_constant(g, x):
    op = g.pick(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "PRelu"])
    if op in ("Div", "PRelu"):
        return g.add(op, x, broadcasting_constant(g, x, 0.5, 2))
    operands = [x, broadcasting_constant(g, x)]
    return g.add(op, *(operands if g.chance(0.7) else operands[::-1]))


def with_value(g, x):
    other = partner(g, x)
    if g.chance(0.3):
        other = g.add("ReduceMean", other, g.axes(x))
    return g.add(g.pick(["Add", "Add", "Sub", "Mul", "Min"]), *g.pick([(x, other), (other, x)]))


def where(g, x):
    return g.add("Where", broadcasting_constant(g, x) > 0, x, partner(g, x))


def transpose(g, x):
    need(x.rank > 1)
    last, first = [0, *range(2, x.rank), 1], [0, x.rank - 1, *range(1, x.rank - 1)]
    return g.add("Transpose", x, perm=g.pick([last, first, g.rng.permutation(x.rank).tolist()]))


def concat(g, x):
    axis = g.axis(x)
    return g.add("Concat", *(x, partner(g, x, axis), x)[: g.between(2, 3)], axis=axis)


def split(g, x):
    first, second = g.add("Split", x, axis=g.axis(x), num_outputs=2, outputs=2)
    g.values.append(first)
    return second


def pad(g, x):
    mode = g.pick(["constant", "constant", "edge", "reflect"])
    value = g.pick([None, 0.0, 0.5])
    if g.chance():
        return g.add("Pad", x, g.each(2 * x.rank, 0, 1), value, mode=mode)
    axes = g.axes(x)
    return g.add("Pad", x, g.each(2 * len(axes), 0, 1), value, axes, mode=mode)


def slice_(g, x):
    axes = g.axes(x)
    starts, ends, steps = zip(
        *(g.pick([(1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1), (-2, 99, 1)]) for _ in axes),
        strict=True,
    )
    return g.add("Slice", x, starts, ends, g.pick([axes, None]), steps)


def gather(g, x):
    return g.add("Gather", x, g.pick([0, -1, [1, 0], [[0, -1]]]), axis=g.axis(x))


def reduce(g, x):
    op = g.pick(["ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2"])
    return g.add(op, x, g.axes(x, g.between(1, 2)), keepdims=g.between(0, 1))


def arg_max(g, x):
    axis = g.axis(x)
    need(all((np.diff(np.sort(a, axis), axis=axis) > 1e-3).all() for a in x.arrays))
    best = g.add(g.pick(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=g.between(0, 1))
    return g.add("Cast", best, to=TensorProto.FLOAT)


def softmax(g, x):
    return g.add(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.axis(x))


def resize(g, x):
    need(x.rank == 4)
    return g.add(
        "Resize",
        *(x, None, [1.0, 1.0, g.pick([1.0, 2.0]), g.pick([0.5, 2.0, 4.0])]),
        mode=g.pick(["nearest", "linear"]),
        coordinate_transformation_mode=g.pick(["half_pixel", "asymmetric"]),
        nearest_mode="floor",
    )


def view(g, x):
    axis = g.axis(x) % x.rank
    kind = g.between(0, 4)
    if kind == 0:
        need(x.rank < 5)
        return g.add("Unsqueeze", x, [g.between(0, x.rank)])
    if kind == 1:
        return g.add("Squeeze", x, [axis])
    if kind == 2:
        return g.add("Flatten", x, axis=axis)
    # Joins two axes or splits one, by arithmetic on the shape.
    middle, rest = ([-1], axis + 2) if kind == 3 else ([g.between(1, 3), -1], axis + 1)
    sizes = [g.add("Shape", x, end=axis)] if axis else []
    sizes += [middle, g.add("Shape", x, start=rest)] if rest < x.rank else [middle]
    return g.add("Reshape", x, g.add("Concat", *sizes, axis=0))


def channel_shuffle(g, x):
    need(x.rank == 4 and None not in x.shape[1:] and x.shape[1] % 2 == 0)
    grouped = g.add("Reshape", x, [0, 2, -1, *x.shape[2:]])
    return g.add("Reshape", g.add("Transpose", grouped, perm=[0, 2, 1, 3, 4]), [0, *x.shape[1:]])


def depth_to_space(g, x):
    if g.chance():
        return g.add("SpaceToDepth", x, blocksize=2)
    return g.add("DepthToSpace", x, blocksize=2, mode=g.pick(["DCR", "CRD"]))


def channels_of(x):
    need(3 <= x.rank <= 5 and x.shape[1])
    return x.shape[1]


def window(g, x, kernel):
    """Attributes under which the kernel fits x."""
    need(all(k <= size for a in x.arrays for k, size in zip(kernel, a.shape[2:], strict=True)))
    attributes = {"strides": g.each(len(kernel), 1, 2) if g.chance(0.3) else [1] * len(kernel)}
    if g.chance(0.2) and min(kernel) > 1:
        return attributes | {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER"])}
    return attributes | {"pads": [g.between(0, size // 2) for size in kernel * 2]}


def conv_operands(g, x):
    """Weights, a bias or None, and attributes."""
    channels = channels_of(x)
    groups = g.pick([1, 1, channels, 2 - channels % 2])
    kernel = g.pick([[1] * (x.rank - 2), [3] * (x.rank - 2), g.each(x.rank - 2, 1, 3)])
    shape = [groups * g.between(1, 8 if groups == 1 else 2), channels // groups, *kernel]
    weights = g.reals(shape) * np.float32(np.sqrt(3 / np.prod(shape[1:])))
    return weights, g.pick([g.reals(shape[0]), None]), window(g, x, kernel) | {"group": groups}


def batch_norm(g, x):
    need(x.rank > 1 and x.shape[1])
    scale, bias, mean = (g.reals(x.shape[1]) for _ in range(3))
    return g.add("BatchNormalization", x, scale, bias, mean, g.reals(x.shape[1], 0.5, 2))


def with_tail(g, y):
    """What tends to follow a product, in any order."""
    for _ in range(g.between(0, 3)):
        y = g.pick([with_constant, activation, batch_norm, with_value])(g, g.shared(y))
    return y


def spatial_pad(g, x):
    sides = [[0, 0, *g.each(max(x.rank - 2, 0), 0, 2)] for _ in range(2)]
    return g.shared(g.add("Pad", x, sides[0] + sides[1], g.pick([None, 0.0, 0.0, 0.25])))


def conv(g, x):
    x = spatial_pad(g, x) if g.chance(0.3) else x
    weights, bias, attributes = conv_operands(g, x)
    return with_tail(g, g.add("Conv", x, weights, bias, **attributes))


def conv_transpose(g, x):
    channels = channels_of(x)
    groups = g.pick([1, channels])
    weights = g.reals([channels, g.between(1, 3), *g.each(x.rank - 2, 2, 3)])
    y = g.add(
        "ConvTranspose",
        *(x, weights, g.pick([g.reals(groups * weights.shape[1]), None])),
        group=groups,
        strides=g.each(x.rank - 2, 1, 2),
        pads=g.each(2 * x.rank - 4, 0, 1),
    )
    return with_tail(g, y)


def pool(g, x):
    channels_of(x)
    if g.chance(0.2):
        return g.add(g.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)
    kernel = g.each(x.rank - 2, 1, 3)
    attributes = window(g, x, kernel) | {"kernel_shape": kernel, "ceil_mode": g.between(0, 1)}
    if g.chance():
        return g.add("MaxPool", x, **attributes)
    return g.add("AveragePool", x, count_include_pad=g.between(0, 1), **attributes)


def dense_weights(g, x):
    need(x.rank > 0 and x.shape[-1])
    return g.reals([x.shape[-1], g.between(1, 9)]) * np.float32(np.sqrt(3 / x.shape[-1]))


def dense(g, x):
    weights = dense_weights(g, x)
    if x.rank != 2:
        return with_tail(g, g.add("MatMul", x, weights))
    scales = {"alpha": g.pick([1.0, 0.5]), "beta": g.pick([1.0, 2.0])}
    bias = g.pick([None, g.reals(weights.shape[1]), g.reals([1, weights.shape[1]]), g.reals([])])
    return with_tail(g, g.add("Gemm", x, weights.T, bias, transB=1, **scales))


def similarity(g, x):
    need(x.rank > 1)
    swapped = g.add("Transpose", partner(g, x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return with_tail(g, g.add("MatMul", *g.pick([(x, swapped), (swapped, x)])))


def spelled_layer_norm(g, x):
    """Some are near misses, which must be left as they are."""
    axes = [g.pick([-1, -1, -1, g.axis(x)])]
    centered = g.shared(g.add("Sub", x, g.add("ReduceMean", x, axes))) if g.chance(0.8) else x
    squares = g.add("Pow", centered, 2.0) if g.chance() else g.add("Mul", centered, centered)
    variance = g.add("ReduceMean", squares, g.pick([axes, axes, axes, [-1]]))
    y = g.add("Div", centered, g.shared(g.add("Sqrt", g.add("Add", variance, 0.05))))
    for op in g.pick([[], ["Mul"], ["Mul", "Add"], ["Add", "Mul"]]):
        y = g.add(op, g.shared(y), broadcasting_constant(g, y))
    return y


def normalization(g, x):
    if g.chance():
        scale, bias = (g.reals(channels_of(x)) for _ in range(2))
        return g.add("InstanceNormalization", x, scale, bias, epsilon=0.05)
    need(x.rank > 0 and x.shape[-1])
    bias = g.pick([g.reals(x.shape[-1]), None])
    return with_tail(g, g.add("LayerNormalization", x, g.reals(x.shape[-1]), bias, epsilon=0.05))


def spelled_gelu(g, x):
    root, one, half = (value * g.pick([1.0] * 9 + [1.1]) for value in (2**0.5, 1, 0.5))
    scaled = g.add("Div", x, root) if g.chance() else g.add("Mul", x, 1 / root)
    factors = [x, g.shared(g.add("Add", g.add("Erf", scaled), one)), half]
    a, b, c = (factors[i] for i in g.rng.permutation(3))
    return g.add("Mul", g.add("Mul", a, b), c)


def spelled_softmax(g, x):
    axes = [g.axis(x)]
    shifted = g.shared(g.add("Sub", x, g.add("ReduceMax", x, axes)))
    powers = g.shared(g.add("Exp", shifted))
    total = g.add("ReduceSum", powers, g.pick([axes, axes, [g.axis(x)]]))
    need(all(array.min() > 1e-3 for array in total.arrays))
    return g.add("Div", powers, total) if g.chance() else g.add("Sub", shifted, g.add("Log", total))


def swish(g, x):
    return g.add("Mul", x, g.shared(g.add("Sigmoid", g.pick([x, x, partner(g, x)]))))


COPIES = [transpose, concat, split, pad, slice_, gather, view, channel_shuffle, depth_to_space]
FLOAT_STEPS = [
    *COPIES,
    *(transpose, transpose, view, activation, with_constant, with_value, where, reduce, arg_max),
    *(softmax, resize, conv, conv, conv, conv, conv_transpose, pool, pool, dense, dense),
    *(similarity, batch_norm, spelled_layer_norm, normalization, spelled_gelu, swish),
    spelled_softmax,
]
