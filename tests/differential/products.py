"""Moves that make matrix products, convolutions and pools."""

import math

import numpy as np
from drafts import ROUNDING, require
from maps import is_whole, is_wide

# With fewer channels or filters, Winograd's transform does not pay.
WIDE_LAYER = 32
ZERO_POINTS = [(np.uint8, 131), (np.uint8, 128), (np.uint8, 250), (np.int8, -3), (np.int8, 0)]


def gain(depth, *operands):
    return 2 * math.sqrt(depth + 1) * max(it.magnitude for it in operands)


def matmul(d, x):
    require(is_wide(x) and x.rank > 0)
    batch = [size if d.one_in(2) else 1 for size in x.shape[:-2]] if d.one_in(2) else []
    if x.rank > 1 and d.one_in(4):
        y = d.operand([*batch, d.size(), x.shape[-2]], x.dtype)
        return d.node("MatMul", y, x, gain=gain(x.shape[-2], x, y))
    y = d.operand([x.shape[-1]] if d.one_in(10) else [*batch, x.shape[-1], d.size()], x.dtype)
    return d.node("MatMul", x, y, gain=gain(x.shape[-1], x, y))


def gemm(d, x):
    require(x.is_single and x.rank == 2)
    turn_x, turn_y, columns = d.rng.randrange(2), d.rng.randrange(2), d.size()
    depth = x.shape[1 - turn_x]
    y, bias = d.operand([columns, depth] if turn_y else [depth, columns]), d.operand([columns], wanted=is_whole)
    factors = {"alpha": d.rng.choice([1.0, 1.0, -1.0]), "beta": d.rng.choice([1.0, 2.0])}
    return d.node("Gemm", x, y, bias, transA=turn_x, transB=turn_y, gain=gain(depth, x, y), **factors)


def attention(d, x):
    require(x.is_single and x.is_whole and x.rank in (3, 4) and x.array.size > 0)
    *batch, _, width = x.shape
    tokens = max(d.size(), 1)
    keys, values = (d.operand([*batch, tokens, width], wanted=is_whole) for _ in range(2))
    turned = d.node("Transpose", keys, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = d.node("Mul", d.node("MatMul", x, turned), d.constant(0.125, np.float32))
    return d.node("MatMul", d.node("Softmax", scores, error=4), values, gain=gain(tokens, values))


def window(d, x):
    """Taps, and attributes with which they fit."""
    space = x.shape[2:]
    plain = d.one_in(2)
    taps = [3 if plain else d.rng.randint(1, 3) for _ in space]
    strides, dilations = ([1 if plain else d.rng.choice([1, 1, 2]) for _ in space] for _ in range(2))
    pads = [d.rng.randrange(count) for count in taps * 2]
    for axis, size in enumerate(space):
        require(size + pads[axis] + pads[axis + len(space)] > (taps[axis] - 1) * dilations[axis])
    return taps, {"strides": strides, "dilations": dilations, "pads": pads}


def filters(d, x):
    """The shape of a convolution's weights, and its attributes."""
    require(x.rank in (3, 4, 5) and x.array.size > 0)
    channels = x.shape[1]
    groups = d.rng.choice([1, 1, 1, channels, 2 - channels % 2])
    taps, attributes = window(d, x)
    count = groups * (d.rng.randint(1, 2) if groups == channels > 1 else max(d.size(), 1))
    return [count, channels // groups, *taps], {"group": groups, **attributes}


def conv(d, x):
    require(x.is_single)
    shape, attributes = filters(d, x)
    weights, bias = d.operand(shape, wanted=is_whole), None if d.one_in(3) else d.operand(shape[:1])
    factor = gain(math.prod(shape[1:]), x, weights)
    return d.node("Conv", x, weights, bias, gain=factor, **attributes)


def trained_conv(d, x):
    """A layer that may get Winograd's transform: its image is bounded, and its weights are no whole numbers."""
    require(x.is_single and x.finite and x.rank in (3, 4) and x.array.size > 0)
    require(WIDE_LAYER <= x.shape[1] <= 100 and x.shape[1] not in d.open_sizes)
    taps = [3, 3] if x.rank == 4 else [d.rng.choice([3, 5, 7])]
    shape, depth = [d.rng.randint(WIDE_LAYER, 66), x.shape[1], *taps], x.shape[1] * math.prod(taps)
    weights = d.constant(np.float16(d.numbers.normal(0, depth**-0.5, shape)), np.float32)
    # So that no later move takes them for whole numbers.
    weights.slack = ROUNDING
    attributes = {"pads": [d.rng.randrange(it) for it in taps * 2], "dilations": [1 + d.one_in(5) for _ in taps]}
    require(min(x.shape[2:]) > 2 * max(taps))
    bias = None if d.one_in(3) else d.operand(shape[:1], wanted=is_whole)
    return d.node("Conv", d.node("Tanh", x, error=2), weights, bias, gain=4, error=20, **attributes)


def conv_transpose(d, x):
    require(x.is_single and x.finite and x.rank in (3, 4) and 0 < x.array.size < 400)
    taps, strides = ([d.rng.randint(1, 3) for _ in x.shape[2:]] for _ in range(2))
    weights = d.operand([x.shape[1], d.rng.randint(1, 9), *taps], wanted=is_whole)
    return d.node("ConvTranspose", x, weights, strides=strides, gain=gain(x.shape[1] * math.prod(taps), x, weights))


def batch_norm(d, x):
    require(x.is_single and x.rank > 2 and x.finite)
    scale, bias, mean = (d.constant(d.noise(x.shape[1:2], np.float32)) for _ in range(3))
    variance = d.constant(d.noise(x.shape[1:2], np.uint8) + 1, np.float32)
    return d.node("BatchNormalization", x, scale, bias, mean, variance, gain=3, error=3 * x.magnitude)


def pool(d, x):
    require(x.is_single and x.finite and x.rank in (3, 4) and x.array.size > 0)
    # The reference takes long over each window.
    if x.array.size > 400 or d.one_in(4):
        return d.node("GlobalAveragePool", x, error=x.magnitude)
    taps, attributes = window(d, x)
    # The evaluator mixes up uneven pads.
    attributes = {"strides": attributes["strides"], "pads": [min(taps) // 2] * 2 * len(taps)}
    require(all(size + min(taps) // 2 * 2 >= count for size, count in zip(x.shape[2:], taps, strict=True)))
    if d.one_in(2):
        return d.node("MaxPool", x, kernel_shape=taps, **attributes)
    counts_border = d.rng.randrange(2)
    return d.node("AveragePool", x, kernel_shape=taps, count_include_pad=counts_border, error=x.magnitude, **attributes)


def quantised(d, x):
    """A product of 8-bit operands, in one of the two ways that models write it."""
    require(x.is_single and x.is_whole and x.rank > 1)
    is_conv = x.rank > 2 and d.one_in(2)
    shape, attributes = filters(d, x) if is_conv else ([x.shape[-1], d.size()], {})
    (x_type, x_zero), (y_type, y_zero) = (d.rng.choice(ZERO_POINTS) for _ in "xy")
    one, x_zero, y_zero = d.constant(1, np.float32), d.constant(x_zero, x_type), d.constant(y_zero, y_type)
    # AVX2 multiplies weights within 64 of their type's middle as bytes.
    middle, reach = 128 * (y_type == np.uint8), d.rng.choice([64, 64, 65, 128])
    require(math.prod(shape) <= d.most_elements)
    y = d.constant(d.numbers.integers(-reach, min(reach, 127), shape, endpoint=True) + middle, y_type)
    x = d.node("QuantizeLinear", x, one, x_zero)
    # A cast of these sums to float16 would round.
    if d.one_in(2) and not d.is_half:
        return d.cast(d.node("ConvInteger" if is_conv else "MatMulInteger", x, y, x_zero, y_zero, **attributes), "f4")
    sides = [d.node("DequantizeLinear", it, one, zero) for it, zero in ((x, x_zero), (y, y_zero))]
    return d.node("Conv" if is_conv else "MatMul", *sides, **attributes)


WEIGHTS = {
    matmul: 8, gemm: 4, attention: 2, conv: 14, trained_conv: 12, conv_transpose: 2, batch_norm: 1, pool: 4,
    quantised: 6,
}  # fmt: skip
