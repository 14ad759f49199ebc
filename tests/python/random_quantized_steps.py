"""Quantised steps of a random graph: QDQ, QLinear and dynamic quantisation.

Scales are chosen so that no value falls within float32's errors of the middle of two codes. So
engines find the same codes, but for a rare one in fixed-point arithmetic.
"""

import numpy as np
import random_steps as steps
from onnx import TensorProto
from random_graph import UnfitError, need

TIE_MARGIN = 1e-3


def is_clear_of_ties(x, scales):
    fractions = (
        a.astype(np.float64) / scale % 1 for a, scale in zip(x.arrays, scales, strict=True)
    )
    return all(np.abs(each - 0.5).min() > TIE_MARGIN for each in fractions)


def affine_for(g, x, dtype=None):
    """A scale and a zero point, which may cut off x's extremes."""
    dtype = dtype or g.code_type
    zero = dtype(np.iinfo(dtype).min + g.pick([0, 128, 128, g.between(60, 200)]))
    reach = max(0.1, *(np.abs(array).max() for array in x.arrays))
    for _ in range(50):
        scale = np.float32(reach / g.rng.uniform(40, 140))
        if is_clear_of_ties(x, [scale, scale]):
            return scale, zero
    raise UnfitError


def quantize(g, x):
    """Codes, their scale and their zero point: x's own, if it was made from any."""
    if x in g.codes and g.chance(0.9):
        return g.codes[x]
    scale, zero = affine_for(g, x, g.pick([None] * 9 + [np.int8, np.uint8]))
    return g.add("QuantizeLinear", x, scale, zero), scale, zero


def dequantize(g, codes, scale, zero):
    absent = zero == 0 and g.chance()
    x = g.add("DequantizeLinear", codes, scale, None if absent else zero)
    g.codes[x] = codes, scale, zero
    return x


def rounded(g, x):
    return dequantize(g, *quantize(g, x))


def weight_codes(g, weights, axis):
    """int8 or uint8 codes, a scale and a zero point: single, or one for each index of the axis."""
    others = tuple(i for i in range(weights.ndim) if i != axis) if g.chance() else None
    # Seven bits keep ONNX Runtime's sums from saturating.
    scale = np.abs(weights).max(others, keepdims=True) / 60 + np.float32(1e-4)
    dtype = g.pick([np.int8, np.int8, np.uint8])
    zero = np.full(scale.shape, g.pick([0, 0, 3]) + (128 if dtype is np.uint8 else 0))
    codes = (np.rint(weights / scale) + zero).astype(dtype)
    shape = [] if others is None else [-1]
    return codes, scale.reshape(shape), zero.reshape(shape).astype(dtype)


def bias_codes(bias, scale):
    return None if bias is None else np.rint(bias / scale).astype(np.int32)


def qdq_operands(g, x, weights, bias, axis):
    x_codes = quantize(g, x)
    codes = weight_codes(g, weights, axis)
    if bias is not None:
        scale = x_codes[1] * codes[1]
        bias = g.add("DequantizeLinear", bias_codes(bias, scale), scale, axis=0)
    return dequantize(g, *x_codes), g.add("DequantizeLinear", *codes, axis=axis), bias


def finished(g, y):
    return rounded(g, g.shared(steps.activation(g, g.shared(y)) if g.chance(0.4) else y))


def qdq_conv(g, x):
    if g.chance(0.3):
        x = steps.spatial_pad(g, rounded(g, x))
    weights, bias, attributes = steps.conv_operands(g, x)
    return finished(g, g.add("Conv", *qdq_operands(g, x, weights, bias, 0), **attributes))


def qdq_dense(g, x):
    weights = steps.dense_weights(g, x)
    if x.rank == 2:
        operands = qdq_operands(g, x, weights.T, g.reals(weights.shape[1]), 0)
        return finished(g, g.add("Gemm", *operands, transB=1))
    return finished(g, g.add("MatMul", *qdq_operands(g, x, weights, None, 1)[:2]))


def qdq_pair(g, x):
    a, b = rounded(g, x), rounded(g, steps.partner(g, x))
    if g.chance(0.3):
        return finished(g, g.add("Concat", a, b, axis=g.axis(x)))
    return finished(g, g.add(g.pick(["Add", "Add", "Sub", "Mul"]), a, b))


def qdq_any(g, x):
    others = [steps.pool, steps.pool, steps.reduce, steps.resize, steps.softmax, steps.activation]
    others += [steps.swish, steps.with_constant, steps.similarity, steps.arg_max]
    codes, scale, zero = quantize(g, x)
    y = g.pick(steps.COPIES + others)(g, dequantize(g, codes, scale, zero))
    if g.chance() and is_clear_of_ties(y, [scale, scale]):
        return dequantize(g, g.add("QuantizeLinear", y, scale, zero), scale, zero)
    return rounded(g, y)


def result_of(g, real, make):
    """Adds an operator from codes to codes. `real` is the same in floats, and is left unread."""
    scale, zero = affine_for(g, real)
    return dequantize(g, make(scale, zero), scale, zero)


def qlinear_product(g, x):
    x_codes = quantize(g, x)
    x = dequantize(g, *x_codes)
    if g.chance():
        codes = weight_codes(g, steps.dense_weights(g, x), 1)
        real = g.add("MatMul", x, g.add("DequantizeLinear", *codes, axis=1))
        return result_of(g, real, lambda *y: g.add("QLinearMatMul", *x_codes, *codes, *y))
    weights, bias, attributes = steps.conv_operands(g, x)
    codes = weight_codes(g, weights, 0)
    bias = bias_codes(bias, x_codes[1] * codes[1])
    real_bias = None if bias is None else bias * x_codes[1] * codes[1]
    real = g.add("Conv", x, g.add("DequantizeLinear", *codes, axis=0), real_bias, **attributes)
    return result_of(
        g, real, lambda *y: g.add("QLinearConv", *x_codes, *codes, *y, bias, **attributes)
    )


def qlinear_private(g, x):
    """The operators that ONNX Runtime's quantiser writes in its own domain."""
    op = g.pick(
        ["Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "GlobalAveragePool", "AveragePool", "Gemm"]
    )
    operands = [quantize(g, x)]
    attributes = {}
    if op in ("Add", "Mul", "Concat"):
        operands.append(quantize(g, steps.partner(g, x)))
        attributes = {"axis": g.axis(x)} if op == "Concat" else {}
    elif op == "Gemm":
        need(x.rank == 2)
        operands.append(weight_codes(g, steps.dense_weights(g, x), 1))
    elif op.endswith("Pool"):
        steps.channels_of(x)
        kernel = g.each(x.rank - 2, 1, 2)
        attributes = (
            {"kernel_shape": kernel} | steps.window(g, x, kernel) if op == "AveragePool" else {}
        )
    real = g.add(op, *(g.add("DequantizeLinear", *each) for each in operands), **attributes)
    flat = [part for each in operands for part in each]

    def make(*y):
        inputs = {"Concat": [*y, *flat], "Gemm": [*flat, None, *y]}.get(op, [*flat, *y])
        name = "QGemm" if op == "Gemm" else "QLinear" + op
        return g.add(name, *inputs, domain="com.microsoft", **attributes)

    return result_of(g, real, make)


def dynamic_product(g, x):
    codes, scale, zero = g.add("DynamicQuantizeLinear", x, outputs=3)
    need(all(each > 1e-3 for each in scale.arrays) and is_clear_of_ties(x, scale.arrays))
    if g.chance(0.7):
        weights, weight_scale, weight_zero = weight_codes(g, steps.dense_weights(g, x), 1)
        sums = g.add("MatMulInteger", codes, weights, zero, weight_zero)
    else:
        real_weights, _, attributes = steps.conv_operands(g, x)
        weights, weight_scale, weight_zero = weight_codes(g, real_weights, 0)
        need(weight_scale.ndim == 0)
        sums = g.add("ConvInteger", codes, weights, zero, weight_zero, **attributes)
    y = g.add("Mul", g.add("Cast", sums, to=TensorProto.FLOAT), g.add("Mul", scale, weight_scale))
    return steps.with_tail(g, y)


QUANTIZED_STEPS = [
    *(qdq_conv, qdq_conv, qdq_conv, qdq_dense, qdq_pair, qdq_pair, qdq_any, qdq_any, qdq_any),
    *(qdq_any, qlinear_product, qlinear_private, dynamic_product, steps.transpose, steps.conv),
]
