"""Makers of products, pools, resizes, LSTMs, detection and control flow."""

import math

import numpy as np
from flatbuffers import flexbuffers
from tflite_case import BYTES, FLOAT, QUANTIZED, makes
from tflite_model import Graph, Scale, options, schema

PER_CHANNEL = ["q_int8_per_channel", "q_int16_per_channel"]
DYNAMIC = ["dynamic", "dynamic_per_channel"]


class Product:
    """The operands of a product in the case's scheme, which it reduces to the input's form."""

    def __init__(self, c):
        self.c, self.per_channel = c, c.form.endswith("_per_channel")
        c.form = c.form.removesuffix("_per_channel")
        self.is_dynamic = c.form == "dynamic"
        if self.is_dynamic:
            c.form = "float32"

    def weights(self, shape, axis):
        c = self.c
        reach = 1.5 / math.sqrt(math.prod(shape) / shape[axis])
        if c.form == "q_uint8" or not (c.is_quantized or self.is_dynamic):
            return c.data(shape, -reach, reach, fixed=range(5), constant=c.chance(0.85))
        steps = c.rng.uniform(0.5, 1, shape[axis] if self.per_channel else 1) * reach / 127
        codes = c.rng.integers(-127, 128, shape, np.int8)
        return c.constant(codes, Scale(steps.astype(np.float32), axis=axis * self.per_channel))

    def bias(self, x, weights, count):
        real = self.c.rng.uniform(-1, 1, count)
        if not x.scale:
            return self.c.constant(real.astype(np.float32))
        scale = Scale(x.scale.scale * weights.scale.scale)
        dtype = np.int64 if x.dtype == np.int16 else np.int32
        return self.c.constant(scale.encode(real, dtype), scale)


def window(c, kind, axes="HW", dilates=True):
    """Options, the kernel's sizes, and spatial sizes that it fits."""
    table = options(kind, padding=c.between(0, 1), fusedActivationFunction=c.activation())
    kernel = c.pick([1] * len(axes), [3] * len(axes), [c.between(1, 5) for _ in axes])
    sizes = []
    for axis, size in zip(axes, kernel, strict=True):
        dilation = c.pick(1, 1, 1, 2, 3) if dilates else 1
        setattr(table, f"stride{axis}", c.pick(1, 1, 2, 3))
        if dilates:
            setattr(table, f"dilation{axis}Factor", dilation)
        least = (size - 1) * dilation + 1 if table.padding == schema.Padding.VALID else 1
        sizes.append(least + c.between(0, 9 if len(axes) == 2 else 3))
    return table, kernel, sizes


def channels(c):
    return c.pick(c.between(1, 4), c.between(5, 40))


@makes("CONV_2D", FLOAT + QUANTIZED + PER_CHANNEL + DYNAMIC)
def conv(c):
    product, (table, kernel, sizes) = Product(c), window(c, "Conv2D")
    groups = 1 if product.is_dynamic else c.pick(1, 1, 1, 2, 3)
    depth, count = channels(c), (channels(c) + 1) * groups
    x = c.data([c.between(1, 3), *sizes, depth * groups], fixed=[3])
    weights = product.weights([count, *kernel, depth], 0)
    c.emit([x, weights, product.bias(x, weights, count)], c.result(), table)


@makes("DEPTHWISE_CONV_2D", [*FLOAT, *QUANTIZED, *PER_CHANNEL, "dynamic_per_channel"])
def depthwise_conv(c):
    product, (table, kernel, sizes) = Product(c), window(c, "DepthwiseConv2D")
    depth, table.depthMultiplier = channels(c), c.pick(1, 1, 2, 3)
    count = depth * table.depthMultiplier
    x = c.data([c.between(1, 3), *sizes, depth], fixed=[3])
    weights = product.weights([1, *kernel, count], 3)
    c.emit([x, weights, product.bias(x, weights, count)], c.result(), table)


@makes("CONV_3D", FLOAT)
def conv_3d(c):
    product, (table, kernel, sizes) = Product(c), window(c, "Conv3D", "DHW")
    x, count = c.data([c.between(1, 2), *sizes, c.between(1, 9)]), channels(c)
    weights = product.weights([*kernel, x.shape[-1], count], 4)
    c.emit([x, weights, product.bias(x, weights, count)][: c.between(2, 3)], c.result(), table)


@makes("TRANSPOSE_CONV", [*FLOAT, *QUANTIZED, *PER_CHANNEL, "dynamic_per_channel"])
def transpose_conv(c):
    product, (table, kernel, sizes) = Product(c), window(c, "TransposeConv", dilates=False)
    hidden = [size - 1 if table.padding == schema.Padding.VALID else 0 for size in kernel]
    source = -(-np.subtract(sizes, hidden) // [table.strideH, table.strideW])
    x, count = c.data([c.between(1, 2), *source.tolist(), channels(c)]), channels(c) + 1
    weights = product.weights([count, *kernel, x.shape[-1]], 0)
    inputs = [c.operand([x.shape[0], *sizes, count]), weights, x, product.bias(x, weights, count)]
    c.emit(inputs[: c.between(3, 4)], c.result(), table)


@makes("FULLY_CONNECTED", FLOAT + QUANTIZED + PER_CHANNEL + DYNAMIC)
def fully_connected(c):
    product, shape, count = Product(c), c.shape(), channels(c)
    table = options("FullyConnected", fusedActivationFunction=c.activation())
    table.keepNumDims, table.asymmetricQuantizeInputs = c.chance(), c.chance()
    x = c.data(shape)
    depth = shape[-1] if table.keepNumDims else math.prod(shape[c.axis(len(shape)) :])
    weights = product.weights([count, depth], 0)
    bias = product.bias(x, weights, count) if c.chance(0.7) else None
    c.emit([x, weights, bias], c.result(), table)


@makes("BATCH_MATMUL", [*FLOAT, "q_int8", "q_int16", "dynamic"])
def batch_matmul(c):
    product, batch = Product(c), [c.between(1, 3) for _ in range(c.between(0, 3))]
    table = options("BatchMatMul", adjX=c.chance(), adjY=c.chance())
    table.asymmetricQuantizeInputs = c.chance()
    rows, depth, columns = channels(c), channels(c), channels(c)

    def operand(matrix, is_adjoint):
        own = [c.pick(size, 1) for size in batch[c.between(0, len(batch)) :]]
        return own + (matrix[::-1] if is_adjoint else matrix)

    a, shape = c.data(operand([rows, depth], table.adjX)), operand([depth, columns], table.adjY)
    reach = 1.5 / math.sqrt(depth)
    if product.is_dynamic:
        b = product.weights(shape, -1)
    else:
        b = c.data(shape, -reach, reach, constant=c.chance())
    c.emit([a, b], c.result(), table)


@makes("L2_POOL_2D", FLOAT)
@makes("AVERAGE_POOL_2D MAX_POOL_2D", FLOAT + QUANTIZED)
def pool(c):
    table, (table.filterHeight, table.filterWidth), sizes = window(c, "Pool2D", dilates=False)
    x = c.data([c.between(1, 3), *sizes, channels(c)])
    c.rounds = c.name != "MAX_POOL_2D"
    c.emit([x], c.like(x), table)


@makes("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", FLOAT + QUANTIZED)
def resize(c):
    table = options(c.name.title().replace("_", ""))
    table.alignCorners, table.halfPixelCenters = c.pick((0, 0), (0, 1), (1, 0))
    x = c.data([c.between(1, 2), c.between(1, 14), c.between(1, 14), channels(c)])
    sizes = c.pick([2 * size for size in x.shape[1:3]], [c.between(1, 30) for _ in range(2)])
    c.rounds = c.name == "RESIZE_BILINEAR"
    c.is_approximated = c.rounds and c.form in ("q_int8", "q_int16")
    c.emit([x, c.operand(sizes)], c.like(x), table)


@makes("UNIDIRECTIONAL_SEQUENCE_LSTM", [*FLOAT, "dynamic", "q_int8"])
def lstm(c):
    product, is_integer = Product(c), c.is_quantized
    table = options("UnidirectionalSequenceLSTM", timeMajor=c.chance())
    table.fusedActivationFunction = 4 if is_integer else c.pick(4, 4, 4, 1, 3)
    table.cellClip, table.projClip = c.pick(0, 0.7, 10), c.pick(0, 0.4)
    table.asymmetricQuantizeInputs = c.chance()
    rows, steps, depth, units = c.between(1, 3), c.between(1, 6), channels(c), c.pick(8, 16, 32)
    has_input_gate, has_peepholes, projects, normalizes = (
        c.chance(p) for p in (0.7, 0.4, 0.4, 0.3)
    )
    if not (is_integer and normalizes):  # LiteRT's integer variance holds only for powers of 2.
        units += c.between(-4, 7)
    # Its integer peepholes go wrong if a projection changes the size.
    size = c.between(1, 20) if projects and not (is_integer and has_peepholes) else units
    x = c.data([steps, rows, depth] if table.timeMajor else [rows, steps, depth], fixed=[2])
    state_scale = c.scale(-1, 1)
    hidden_scale = c.scale(-1, 1) if projects or c.chance() else state_scale

    def each_gate(make, count=4):
        return [make(gate) if gate or has_input_gate else None for gate in range(count)]

    def vector(count, low, high, step=None, dtype=np.int32):
        real = c.rng.uniform(low, high, count)
        scale = Scale(step) if step else None
        return c.constant(scale.encode(real, dtype) if scale else real.astype(np.float32), scale)

    def step_of(tensor, factor):
        return float(np.ravel(tensor.scale.scale)[0] * factor) if is_integer else None

    def peephole(_):
        if product.is_dynamic:
            return vector(units, -0.5, 0.5, 0.004, np.int8)
        return vector(units, -0.5, 0.5, is_integer and 2**-15, np.int16)

    from_input = each_gate(lambda _: product.weights([units, depth], 0))
    from_state = each_gate(lambda _: product.weights([units, size], 0))
    peepholes = each_gate(peephole, 3) if has_peepholes else [None] * 3
    norms = [None] * 4
    if normalizes:
        norms = each_gate(lambda _: vector(units, 0.5, 1.5, is_integer and 2**-13, np.int16))
    sources, factor = (norms, 1 / 1024) if normalizes else (from_input, x.scale and x.scale.scale)
    biases = each_gate(lambda gate: vector(units, -1, 1, step_of(sources[gate], factor)))
    projection = [product.weights([size, units], 0) if projects else None, None]
    if projects and c.chance():
        step = step_of(projection[0], hidden_scale and hidden_scale.scale)
        projection[1] = vector(size, -0.3, 0.3, step)
    cell = (np.int16, Scale(2**-11)) if is_integer else (np.float32, None)
    states = [
        c.tensor(c.dtype, [rows, size], state_scale),
        c.tensor(cell[0], [rows, units], cell[1]),
    ]
    for state in states:
        state.table.isVariable = True

    inputs = [x, *from_input, *from_state, *peepholes, *biases, *projection, *states, *norms]
    count = 24 if normalizes else c.pick(20, 24)
    operator = c.emit(inputs[:count], c.result(scale=state_scale), table)
    if is_integer:
        listed = [c.tensor(np.int16, [0], Scale(2**-12)) for _ in range(4)]
        operator.intermediates = [t.index for t in [*listed, c.tensor(np.int8, [0], hidden_scale)]]


@makes("TFLite_Detection_PostProcess", [*FLOAT, BYTES[0]])
def detection(c):
    boxes, classes, per_class = c.between(1, 200), c.between(1, 9), c.chance()
    # LiteRT leaves open the order of equal scores among several classes of one box.
    labels = 1 if per_class or c.is_quantized else c.between(1, classes)
    settings = {"num_classes": classes, "max_detections": c.between(1, 20)}
    settings |= {"max_classes_per_detection": labels, "use_regular_nms": per_class}
    settings |= {
        "nms_score_threshold": c.pick(0.0, 0.6, 0.95),
        "nms_iou_threshold": c.pick(0.2, 0.6),
    }
    settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    if c.chance():
        settings["detections_per_class"] = c.between(1, 5)
    inputs = [
        c.data([1, boxes, c.pick(4, 4, 10)]),
        c.data([1, boxes, classes + c.between(0, 1)], 0, 1),
        c.data([boxes, 4], 0.1, 1, constant=True),
    ]
    operator = c.emit(inputs, [c.tensor("float32") for _ in range(4)])
    operator.customOptions = list(flexbuffers.Dumps(settings))
    c.rounds = True
    c.trim = lambda out: [*(each[:, : int(out[3][0]) * labels] for each in out[:3]), out[3]]


def subgraph(c, parameters):
    graph = Graph(c.model)
    return graph, [graph.input(np.zeros(each.shape, each.dtype)) for each in parameters]


@makes("IF", [*FLOAT, "int32"])
def branch(c):
    shape = c.shape()
    arguments = [c.data(shape), c.data(shape, constant=c.chance())]
    then, inside = subgraph(c, arguments)
    then.finish("ADD", inside, [then.tensor(c.dtype)])
    otherwise, inside = subgraph(c, arguments)
    joins = ("CONCATENATION", options("Concatenation")) if c.chance() else ("MUL", None)
    otherwise.finish(joins[0], inside, [otherwise.tensor(c.dtype)], joins[1])
    table = options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    c.emit([c.operand(c.pick([c.chance()], c.chance()), bool), *arguments], c.result(), table)


@makes("WHILE", [*FLOAT, "int32"])
def loop(c):
    shape = c.shape(1, 3)
    state = [c.operand(0), c.operand(c.between(0, 4)), c.data(shape)]
    state.append(c.data(shape, constant=c.chance()))
    condition, inside = subgraph(c, state)
    condition.finish("LESS", inside[:2], [condition.tensor(bool)])
    body, (count, limit, value, step) = subgraph(c, state)
    after = [body.tensor("int32", ()), limit, body.tensor(c.dtype), step]
    body.add("ADD", [count, body.constant(np.asarray(1, np.int32))], [after[0]])
    grows = ("CONCATENATION", options("Concatenation")) if c.chance() else ("ADD", None)
    body.add(grows[0], [value, step], [after[2]], grows[1])
    body.give(after)
    table = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    c.emit(state, [c.like(each) for each in state], table)


@makes("STABLEHLO_COMPOSITE", FLOAT)
def composite(c):
    x = c.data(c.shape())
    inner, inside = subgraph(c, [x])
    inner.finish("TANH", inside, [inner.tensor(c.dtype, x.shape)])
    operator = c.emit([x], c.result())
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = options(
        "StableHLOComposite",
        name="example.tanh",
        decompositionSubgraphIndex=inner.index,
        compositeAttributes=list(flexbuffers.Dumps({})),
    )
