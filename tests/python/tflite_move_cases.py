"""Makers of the operators that move elements about or deal in shapes. All must be exact."""

import math

import numpy as np
from tflite_case import BYTES, FLOAT, INTEGERS, QUANTIZED, makes
from tflite_model import Scale, options, schema

NUMBERS = FLOAT + QUANTIZED + INTEGERS
ANY = [*NUMBERS, "bool"]


def move(c, x, operands, table=None):
    c.emit([x, *operands], c.like(x), table)


@makes("RESHAPE", ANY)
def reshape(c):
    x = c.data(c.shape(0))
    shape = [int(size) for size in c.rng.permutation([*x.shape, 1])]
    if len(shape) > 1:
        shape[:2] = [shape[0] * shape[1]]
    if c.chance():
        shape[c.axis(len(shape))] = -1
    if c.chance():
        move(c, x, [c.operand(shape)])
    else:
        move(c, x, [], options("Reshape", newShape=shape))


@makes("SQUEEZE", ANY)
def squeeze(c):
    shape = [c.pick(size, 1) for size in c.shape(1, 5)]
    axes = [i - c.pick(0, len(shape)) for i, size in enumerate(shape) if size == 1 and c.chance()]
    move(c, c.data(shape), [], options("Squeeze", squeezeDims=axes))


@makes("EXPAND_DIMS", ANY)
def expand_dims(c):
    x = c.data(c.shape(0))
    axis = c.axis(len(x.shape) + 1)
    move(c, x, [c.operand(c.pick(axis, [axis]))])


@makes("SHAPE RANK", [*FLOAT, "q_uint8"])
def shape_of(c):
    output = c.tensor(c.pick(*INTEGERS) if c.name == "SHAPE" else "int32")
    table = options("Shape", outType=output.table.type) if c.name == "SHAPE" else None
    c.emit([c.data(c.shape(0, 5))], output, table)


@makes("ZEROS_LIKE", FLOAT + INTEGERS)
def zeros_like(c):
    move(c, c.data(c.shape(0)), [])


@makes("FILL", [*FLOAT, "q_int8", "q_int16", *INTEGERS, "bool"])
def fill(c):
    value = c.data([])
    c.emit([c.operand(c.shape(), c.pick(*INTEGERS)), value], c.like(value))


@makes("RANGE", FLOAT + INTEGERS)
def count_up(c):
    start, step = c.between(-9, 9), c.pick(1, 3, -2) * (0.3 if c.form == "float32" else 1)
    bounds = (start, start + step * c.rng.uniform(1, 20), step)
    c.emit([c.operand(bound, c.dtype) for bound in bounds], c.result())


@makes("BROADCAST_TO", ANY)
def broadcast_to(c):
    shape = c.shape(1, 6)
    x = c.data([c.pick(size, 1) for size in shape[c.between(0, len(shape)) :]])
    move(c, x, [c.operand(shape, c.pick(*INTEGERS))])


@makes("TILE", [*FLOAT, *BYTES, *INTEGERS, "bool"])
def tile(c):
    x = c.data(c.shape())
    move(c, x, [c.operand([c.between(1, 3) for _ in x.shape], c.pick(*INTEGERS))])


@makes("TRANSPOSE", ANY)
def transpose(c):
    x = c.data(c.shape(1, 6))
    rank = len(x.shape)
    move(c, x, [c.operand([axis - c.pick(0, 0, rank) for axis in c.rng.permutation(rank)])])


@makes("REVERSE_V2", ANY)
def reverse(c):
    x = c.data(c.shape())
    first = c.between(0, len(x.shape) - 1)
    axes = range(first, c.between(first + 1, len(x.shape)))
    move(c, x, [c.operand([axis - c.pick(0, len(x.shape)) for axis in axes])])


@makes("CONCATENATION", ANY)
def concatenation(c):
    shape, scale, parts = c.shape(), c.scale(-3, 3), []
    axis = c.axis(len(shape))
    c.rounds = c.form == "q_uint8" and c.chance()  # Only that form may rescale.
    for i in range(c.between(1, 4)):
        shape[axis] = c.between(1, 9)
        constant = i > 0 and c.chance(0.2)
        parts.append(c.data(shape, scale=None if c.rounds else scale, constant=constant))
    c.emit(parts, c.tensor(c.dtype, scale=scale), options("Concatenation", axis=axis))


@makes("PACK", NUMBERS)
def pack(c):
    x = c.data(c.shape(0))
    others = [c.data(x.shape, scale=x.scale) for _ in range(c.between(0, 3))]
    move(c, x, others, options("Pack", valuesCount=len(others) + 1, axis=c.axis(len(x.shape) + 1)))


@makes("UNPACK", [*FLOAT, *QUANTIZED, "int32", "bool"])
def unpack(c):
    shape = c.shape()
    axis = c.axis(len(shape))
    shape[axis] = count = c.between(1, 4)
    x = c.data(shape)
    c.emit([x], [c.like(x) for _ in range(count)], options("Unpack", num=count, axis=axis))


@makes("SPLIT SPLIT_V", NUMBERS)
def split(c):
    shape, count = c.shape(), c.between(1, 4)
    axis = c.axis(len(shape))
    sizes = [c.between(1, 5) for _ in range(count)]
    shape[axis] = sum(sizes) if c.name == "SPLIT_V" else sizes[0] * count
    x = c.data(shape)
    outputs = [c.like(x) for _ in range(count)]
    if c.name == "SPLIT":
        c.emit([c.fixed(axis), x], outputs, options("Split", numSplits=count))
        return
    if c.chance():
        sizes[c.axis(count)] = -1
    c.emit([x, c.operand(sizes), c.fixed(axis)], outputs, options("SplitV", numSplits=count))


@makes("PAD PADV2", NUMBERS)
def pad(c):
    x = c.data(c.shape(1, 5))
    operands = [c.operand(c.rng.integers(0, 3, (len(x.shape), 2)), c.pick(*INTEGERS))]
    if c.name == "PADV2":
        operands.append(c.data(c.pick([], [1]), scale=x.scale, constant=c.chance(0.7)))
    move(c, x, operands)


@makes("MIRROR_PAD", NUMBERS)
def mirror_pad(c):
    x, mode = c.data(c.shape()), c.between(0, 1)
    counts = [[c.between(0, min(size - 1 + mode, 4)) for _ in range(2)] for size in x.shape]
    move(c, x, [c.operand(counts, c.pick(*INTEGERS))], options("MirrorPad", mode=mode))


@makes("SPACE_TO_DEPTH DEPTH_TO_SPACE", FLOAT + BYTES + INTEGERS)
def space_and_depth(c):
    block = c.between(1, 3)
    factors = [1, block, block, 1] if c.name == "SPACE_TO_DEPTH" else [1, 1, 1, block * block]
    x = c.data(np.multiply(c.shape(4, 4), factors).tolist())
    move(c, x, [], options(c.name.title().replace("_", ""), blockSize=block))


@makes("SPACE_TO_BATCH_ND", NUMBERS)
def space_to_batch(c):
    x = c.data(c.shape(3, 4))
    blocks, pads = [c.between(1, 3) for _ in x.shape[2:]], []
    for size, block in zip(x.shape[1:-1], blocks, strict=True):
        before = c.between(0, 3)
        pads.append([before, -(size + before) % block + c.pick(0, block)])
    move(c, x, [c.fixed(blocks), c.operand(pads)])


@makes("BATCH_TO_SPACE_ND", NUMBERS)
def batch_to_space(c):
    shape = c.shape(3, 4)
    blocks, crops = [c.between(1, 3) for _ in shape[2:]], []
    shape[0] *= math.prod(blocks)
    for size, block in zip(shape[1:-1], blocks, strict=True):
        crops.append([c.between(0, (size * block - 1) // 2) for _ in range(2)])
    move(c, c.data(shape), [c.fixed(blocks), c.operand(crops)])


@makes("SLICE", ANY)
def plain_slice(c):
    x, dtype = c.data(c.shape(1, 5)), c.pick(*INTEGERS)
    begin = [c.pick(0, c.between(0, size - 1)) for size in x.shape]
    sizes = [c.pick(-1, c.between(1, size - at)) for size, at in zip(x.shape, begin, strict=True)]
    output = c.like(x)
    output.table.shapeSignature = [-1] * len(sizes)  # LiteRT holds SLICE to a declared shape.
    output.table.shape = [1] * len(sizes)
    c.emit([x, c.operand(begin, dtype), c.operand(sizes, dtype)], output)


@makes("STRIDED_SLICE", ANY)
def strided_slice(c):
    x, table = c.data(c.shape(1, 4)), options("StridedSlice")
    entries, sizes = [], list(x.shape)
    table.offset = c.chance(0.15)
    while sizes:
        bit = 1 << len(entries)
        if table.offset:  # LiteRT needs constant ends within range, and no masks.
            begin = c.between(0, sizes[0] - 1)
            entries.append((begin, c.between(1, sizes.pop(0) - begin), 1))
        elif not table.newAxisMask and c.chance(0.1):
            table.newAxisMask = bit
            entries.append((0, 0, 1))
        elif not table.ellipsisMask and c.chance(0.15):
            table.ellipsisMask, sizes = bit, sizes[c.between(1, len(sizes)) :]
            entries.append((0, 0, 1))
        elif c.chance(0.25):
            table.shrinkAxisMask |= bit
            index = c.axis(sizes.pop(0))
            entries.append((index, index + 1, 1))
        else:
            size, step = sizes.pop(0), c.pick(1, 1, 2, 3, -1, -2)
            low = c.between(0, size - 1)
            high = c.between(low + 1, size + 2)
            bounds = [low, high] if step > 0 else [high, low]
            bounds = [at - size if at < size and c.chance(0.3) else at for at in bounds]
            table.beginMask |= bit * c.chance(0.3)
            table.endMask |= bit * c.chance(0.3)
            entries.append((*bounds, step))
    begin, end, steps = zip(*entries, strict=True)
    ends = c.fixed(end) if table.offset else c.operand(end)
    move(c, x, [c.operand(begin), ends, c.operand(steps)], table)


@makes("GATHER", ANY)
def gather(c):
    x = c.data(c.shape())
    axis = c.between(0, len(x.shape) - 1)
    paired = c.pick(0, c.between(0, axis))
    indices = c.rng.integers(0, x.shape[axis], [*x.shape[:paired], *c.shape(0, 2)])
    table = options("Gather", axis=axis - c.pick(0, len(x.shape)), batchDims=paired)
    move(c, x, [c.operand(indices, c.pick("int16", *INTEGERS))], table)


@makes("GATHER_ND", ANY)
def gather_nd(c):
    x = c.data(c.shape())
    depth = c.between(1, len(x.shape))
    indices = c.rng.integers(0, x.shape[:depth], [*c.shape(0, 2), depth])
    move(c, x, [c.operand(indices, c.pick(*INTEGERS))])


@makes("EMBEDDING_LOOKUP", [*FLOAT, "q_int8", "dynamic", "dynamic_per_row", "dynamic_int4"])
def embedding_lookup(c):
    shape = [c.between(2, 30), 2 * c.between(1, 20)]
    ids = c.input(c.rng.integers(0, shape[0], c.between(1, 9), np.int32), dynamic=[0])
    if not c.form.startswith("dynamic"):
        table = c.data(shape, constant=True)
        c.emit([ids, table], c.like(table))
        return
    codes = c.rng.integers(-7, 8, shape, np.int8)
    table = c.constant(codes, Scale(c.rng.uniform(0.1, 1, 1 if c.form == "dynamic" else shape[0])))
    if c.form == "dynamic_int4":
        nibbles = codes.view(np.uint8).reshape(-1, 2) & 15
        c.model.buffers[-1].data = nibbles[:, 0] | nibbles[:, 1] << 4
        table.table.type = schema.TensorType.INT4
    c.rounds = True
    c.emit([ids, table], c.tensor("float32"))


@makes("ONE_HOT", [*FLOAT, *INTEGERS, "int8", "bool"])
def one_hot(c):
    depth, shape = c.between(1, 9), c.shape(0, 3)
    indices = c.input(np.asarray(c.rng.integers(-1, depth + 1, shape), c.pick(*INTEGERS)))
    values = [c.data([], *bounds, constant=c.chance()) for bounds in ((1, 3), (-3, 0))]
    table = options("OneHot", axis=c.between(-1, len(shape)))
    c.emit([indices, c.operand(depth), *values], c.tensor(c.dtype), table)


@makes("WHERE", [*FLOAT, *INTEGERS, "bool"])
def where(c):
    c.emit([c.data(c.shape(), -0.2, 0.2)], c.tensor("int64"))
