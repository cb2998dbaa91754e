"""Moves that make what published models hold: weights of a few bits, and fused operators."""

import math

import ml_dtypes
import numpy as np
from contrib import DOMAIN
from drafts import require
from maps import is_whole
from products import gain

# Sums of this many products of a tame value and a scaled byte stay exact.
DEEPEST = 400


def deepened(d, x):
    """Mostly repeats the last axis until it holds whole blocks, since other weights do not stay codes."""
    require(x.is_single and x.rank > 0 and x.array.size > 0)
    repeats = 1 if d.one_in(5) else 16 // math.gcd(x.shape[-1], 16)
    require(x.shape[-1] * repeats <= DEEPEST)
    return x if repeats == 1 else d.node("Tile", x, d.integers([1] * (x.rank - 1) + [repeats]))


def drawn(d, shape, dtype, limits=None):
    """A weight with any values of its type, or between the limits."""
    least, most = limits or (ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max)
    return d.constant(d.numbers.integers(least, most, shape, endpoint=True).astype(dtype))


def maybe_vector(d, size):
    return None if d.one_in(2) else d.operand([size], wanted=is_whole)


def low_bits(d, x):
    x = deepened(d, x)
    bits, block, depth = d.rng.choice([2, 4, 4, 8]), d.rng.choice([16, 32, 64, 128]), x.shape[-1]
    columns, blocks = d.rng.choice([max(d.size(), 1), d.rng.randint(30, 140)]), -(-depth // block)
    codes = drawn(d, [columns, blocks, block * bits // 8], np.uint8)
    scales = drawn(d, [columns, blocks], np.float32, (-1, 2))
    match d.rng.randrange(3):
        case 0:
            zeros = None
        case 1:
            zeros = drawn(d, [columns, -(-blocks * bits // 8)], np.uint8)
        case _:
            zeros = drawn(d, [columns, blocks], np.float32, (0, 2**bits - 1))
    options = {"K": depth, "N": columns, "bits": bits, "block_size": block, "gain": gain(depth, x) * 2**bits}
    if x.is_whole and d.one_in(2):
        # Rounding to bytes loses nothing of signs, but their scale is no whole number.
        x, options = d.node("Sign", x), options | {"accuracy_level": 4, "error": 4}
    return d.node("MatMulNBits", x, codes, scales, zeros, None, maybe_vector(d, columns), domain=DOMAIN, **options)


def blocked(d, x):
    """The standard's way to write the same."""
    x = deepened(d, x)
    dtype = d.rng.choice([ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
    block, depth, columns, axis = d.rng.choice([8, 16, 32]), x.shape[-1], max(d.size(), 1), d.rng.randrange(2)
    shape, blocks = ([columns, size] if axis else [size, columns] for size in (depth, -(-depth // block)))
    parameters = drawn(d, blocks, np.float32, (-1, 2)), None if d.one_in(2) else drawn(d, blocks, dtype)
    weights = d.node("DequantizeLinear", drawn(d, shape, dtype), *parameters, axis=axis, block_size=block)
    return d.node("MatMul", x, d.node("Transpose", weights) if axis else weights, gain=gain(depth, x, weights))


def fused_matmul(d, x):
    require(x.is_single and x.rank > 1)
    turn_x, turn_y, columns = d.rng.randrange(2), d.rng.randrange(2), d.size()
    depth, batch = x.shape[-1 - turn_x], x.shape[:-2] if d.one_in(2) else []
    y = d.operand([*batch, columns, depth] if turn_y else [*batch, depth, columns])
    attributes = {"transA": turn_x, "transB": turn_y, "alpha": d.rng.choice([1.0, -1.0, 2.0])}
    return d.node("FusedMatMul", x, y, domain=DOMAIN, gain=2 * gain(depth, x, y), **attributes)


def gelu(d, x):
    require(x.is_single and x.finite and x.rank > 0)
    op = d.rng.choice(["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
    has_bias = op == "BiasGelu" or (op == "FastGelu" and d.one_in(2))
    bias = [d.operand(x.shape[-1:], wanted=is_whole)] if has_bias else []
    attributes = {"alpha": d.rng.choice([1.0, 1.702])} if op == "QuickGelu" else {}
    return d.node(op, x, *bias, domain=DOMAIN, gain=2, error=2, **attributes)


def skip_norm(d, x):
    require(x.is_single and x.finite and x.rank in (2, 3) and x.array.size > 0)
    op, count = d.rng.choice([("SkipLayerNormalization", 2), ("SkipSimplifiedLayerNormalization", 1)])
    skip, scale = (d.operand(shape, wanted=is_whole) for shape in (x.shape, x.shape[-1:]))
    vectors = [maybe_vector(d, x.shape[-1]) for _ in range(count)]
    bounds = {"gain": 8 * scale.magnitude, "error": 4 * (x.magnitude + skip.magnitude)}
    return d.node(op, x, skip, scale, *vectors, domain=DOMAIN, epsilon=1.0, **bounds)


WEIGHTS = {low_bits: 5, blocked: 3, fused_matmul: 2, gelu: 2, skip_norm: 2}
