"""Makers of elementwise operators, and of those that work along axes."""

import numpy as np
from tflite_case import BYTES, CODES, FLOAT, INTEGERS, QUANTIZED, makes
from tflite_model import Scale, options

SIGNED = ["q_int8", "q_int16"]


def unary(names, forms, domain=(-3, 3), image=(-3, 3), approximated=()):
    @makes(names, forms)
    def make(c):
        table = {
            "GELU": options("Gelu", approximate=c.chance()),
            "LEAKY_RELU": options("LeakyRelu", alpha=c.pick(0.01, 0.2, 0.9)),
        }.get(c.name)
        c.is_approximated = c.form in approximated
        c.emit([c.data(c.shape(0, 5), *domain)], c.result(*image), table)


unary("CEIL COS FLOOR ROUND SIN SQUARE", FLOAT)
unary("NEG", FLOAT + INTEGERS)
unary("SIGN", [*FLOAT, "int32"])
unary("LOGICAL_NOT", ["bool"])
unary("ABS", [*FLOAT, *SIGNED, "int32"])
unary("ELU", [*FLOAT, "q_int8"], image=(-1, 3))
unary("GELU HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1", FLOAT + BYTES)
unary("LEAKY_RELU RELU RELU6", FLOAT + QUANTIZED, (-4, 8), (-3, 7))
unary("EXP", FLOAT + SIGNED, (-3, 2), (0, 8), ["q_int16"])
unary("LOG", FLOAT + SIGNED, (0.1, 9), (-3, 3), ["q_int16"])
unary("SQRT", FLOAT + SIGNED, (0, 9), (0, 3))
unary("RSQRT", FLOAT + SIGNED, (0.2, 9), (0, 3), ["q_int16"])


def fixed_scale(c, step, middle):
    """What the format prescribes for an output: an 8-bit step, and the int8 zero point."""
    if c.form == "q_int16":
        return Scale(1 / 32768)
    return Scale(step, middle + 128 * (c.form == "q_uint8")) if c.is_quantized else None


@makes("LOGISTIC TANH", FLOAT + QUANTIZED)
def squash(c):
    c.is_approximated = c.form == "q_int16"
    scale = fixed_scale(c, 1 / 128, 0) if c.name == "TANH" else fixed_scale(c, 1 / 256, -128)
    c.emit([c.data(c.shape(), -7, 7)], c.result(scale=scale))


def broadcast_pair(c, most_rank=4):
    shape = c.shape(1, most_rank)

    def thinned():
        if c.chance():
            return shape
        return [c.pick(size, 1) for size in shape[c.between(0, len(shape)) :]]

    return thinned(), thinned()


def binary(names, forms, first=(-3, 3), second=(-3, 3), image=(-6, 6), approximated=()):
    @makes(names, forms)
    def make(c):
        a, b = broadcast_pair(c)
        table = None
        if c.name in ("ADD", "SUB", "MUL", "DIV"):
            table = options(c.name.title(), fusedActivationFunction=c.activation())
        if c.name in ("ADD", "SUB"):
            table.potScaleInt16 = False
        bounds = second if second[0] < 0 or c.name == "POW" or c.chance() else (-3, -0.5)
        c.is_approximated = c.form in approximated
        inputs = [c.data(a, *first), c.data(b, *bounds, constant=c.chance(0.3))]
        c.emit(inputs, c.result(*image), table)


binary("ADD SUB MUL", FLOAT + QUANTIZED + INTEGERS)
# LiteRT's quantised division overflows for a dividend within a few codes of zero.
binary("DIV", [*FLOAT, *BYTES, "int32"], (0.3, 3), (0.5, 3))
binary("FLOOR_DIV", [*FLOAT, "int8", "int16", "int32"], second=(0.5, 3))
binary("FLOOR_MOD", [*FLOAT, "int8", "int16", *INTEGERS], second=(0.5, 3))
binary("POW", [*FLOAT, "int32"], (0.1, 2), (0, 1.5))
binary("SQUARED_DIFFERENCE", [*FLOAT, "q_int8", "int32"], image=(0, 20))
binary("LOGICAL_AND LOGICAL_OR", ["bool"])


@makes("PRELU", FLOAT + BYTES)
def prelu(c):
    shape = c.shape(2, 4)
    slopes = c.data([c.pick(size, 1) for size in shape[1:]], -1, 1, constant=True)
    c.emit([c.data(shape), slopes], c.result())


@makes("MAXIMUM MINIMUM", FLOAT + QUANTIZED + INTEGERS)
def extreme(c):
    a, b = broadcast_pair(c, 5)
    x = c.data(a)
    c.emit([x, c.data(b, scale=x.scale, constant=c.chance(0.3))], c.like(x))


@makes("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", FLOAT + BYTES + INTEGERS)
def compare(c):
    a, b = broadcast_pair(c)
    x = c.data(a, -0.3, 0.3, c.scale(-9, 9))
    c.emit([x, c.data(b, -0.3, 0.3, x.scale)], c.tensor(bool))


@makes("ADD_N", [*FLOAT, "int32"])
def add_many(c):
    shape = c.shape()
    c.emit([c.data(shape) for _ in range(c.between(2, 5))], c.result())


@makes("SELECT SELECT_V2", [*FLOAT, *QUANTIZED, *INTEGERS, "bool"])
def select(c):
    a, b = broadcast_pair(c)
    condition = c.pick(a, b, [])
    if c.name == "SELECT":
        b, condition = a, c.pick(a, a[:1], [])
    x = c.data(a)
    choice = c.input(np.asarray(c.rng.random(condition) < 0.5))
    output = c.tensor(x.dtype, np.broadcast_shapes(a, b), x.scale)
    c.emit([choice, x, c.data(b, scale=x.scale)], output)


@makes("CAST", [*FLOAT, *INTEGERS, "bool", "uint8", "int8", "int16", "uint32", "float64"])
def cast(c):
    to = c.pick("float32", "int32", "int64", "bool", "uint8", "int16", "float16")
    signed = c.dtype.kind != "u" and (to != "uint8" or c.dtype.kind != "f")
    c.emit([c.data(c.shape(0), -9 * signed, 9)], c.tensor(to))


def scale_per_axis(c, shape):
    axis = c.between(0, len(shape) - 1)
    steps = c.rng.uniform(0.02, 0.04, shape[axis]).astype(np.float32)
    return Scale(steps, c.rng.integers(-9, 9, shape[axis]), axis)


@makes("DEQUANTIZE", [*QUANTIZED, "float16", "per_axis"])
def dequantize(c):
    shape, scale = c.shape(), None
    if c.form == "per_axis":
        c.form, scale = "q_int8", scale_per_axis(c, shape)
    c.rounds = c.is_quantized
    c.emit([c.data(shape, scale=scale, fixed=[scale.axis] if scale else [])], c.tensor("float32"))


@makes("QUANTIZE", [*FLOAT, *QUANTIZED, "per_axis"])
def quantize(c):
    shape = c.shape()
    if c.form == "per_axis":
        c.form, scale = "float32", scale_per_axis(c, shape)
        x, c.form = c.data(shape, fixed=[scale.axis]), "q_int8"
        c.rounds = True
        c.emit([x], c.tensor(c.dtype, shape, scale))
    else:
        x = c.data(shape)
        c.form = c.pick(*(SIGNED if c.form == "q_int16" else CODES))
        c.emit([x], c.result(-2, 3))


def reduction(names, forms, domain=(-3, 3), approximated=()):
    @makes(names, forms)
    def make(c):
        shape = [c.between(1, 2) for _ in range(3)] if c.name == "REDUCE_PROD" else c.shape()
        axes = [c.axis(len(shape)) for _ in range(c.between(1, len(shape)))]
        if len(shape) == 4 and c.chance():
            axes = [1, 2]
        x = c.data(shape, *domain)
        reach = {"MEAN": 2, "SUM": 12, "REDUCE_PROD": 3}.get(c.name)
        output = c.result(-reach, reach) if reach else c.like(x)
        c.is_approximated = c.form in approximated
        listed = c.operand(axes[0] if c.chance(0.2) else axes)
        c.emit([x, listed], output, options("Reducer", keepDims=c.chance()))


reduction("MEAN SUM REDUCE_MAX REDUCE_MIN", FLOAT + QUANTIZED + INTEGERS)
reduction("REDUCE_PROD", FLOAT + SIGNED + INTEGERS, (-1.5, 1.5), SIGNED)
reduction("REDUCE_ALL REDUCE_ANY", ["bool"])


@makes("ARG_MAX ARG_MIN", [*FLOAT, *BYTES, "int32", "bool"])
def arg_reduce(c):
    shape, output = c.shape(), c.tensor(c.pick(*INTEGERS))
    table = options(c.name.title().replace("_", ""), outputType=output.table.type)
    c.emit([c.data(shape), c.fixed([c.axis(len(shape))], c.pick(*INTEGERS))], output, table)


@makes("CUMSUM", FLOAT + INTEGERS)
def cumulative_sum(c):
    shape = c.shape()
    table = options("Cumsum", exclusive=c.chance(), reverse=c.chance())
    c.emit([c.data(shape), c.operand(c.axis(len(shape)))], c.result(), table)


@makes("TOPK_V2", FLOAT + QUANTIZED + INTEGERS)
def top_k(c):
    x = c.data(c.shape())
    k = c.pick(1, c.between(1, x.shape[-1]))
    c.emit([x, c.operand(k)], [c.like(x), c.tensor(c.pick("int32", "int16"))])


@makes("SOFTMAX", FLOAT + QUANTIZED)
def softmax(c):
    c.is_approximated = c.form == "q_int16"
    output = c.result(scale=fixed_scale(c, 1 / 256, -128))
    c.emit([c.data(c.shape())], output, options("Softmax", beta=c.pick(1, 1, 0.5, 1.7)))


@makes("LOG_SOFTMAX", FLOAT + BYTES)
def log_softmax(c):
    c.emit([c.data(c.shape())], c.result(scale=fixed_scale(c, 1 / 16, 127)))


@makes("L2_NORMALIZATION", FLOAT + BYTES)
def l2_normalization(c):
    c.emit([c.data(c.shape())], c.result(scale=fixed_scale(c, 1 / 128, 0)), options("L2Norm"))


@makes("LOCAL_RESPONSE_NORMALIZATION", FLOAT)
def local_response_norm(c):
    table = options("LocalResponseNormalization", radius=c.between(0, 5), bias=c.pick(1, 2.5))
    table.alpha, table.beta = c.pick(1e-3, 0.3), c.pick(0.5, 0.75, 1)
    c.emit([c.data(c.shape(4, 4))], c.result(), table)
