"""The operators of `com.microsoft` that are drawn, written out for ONNX's evaluator."""

import math

import numpy as np
from onnx.reference.op_run import OpRun

DOMAIN = "com.microsoft"


def unpacked(octets, bits):
    """The codes of each row, which start in a byte's lowest bits."""
    codes = octets[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return codes.reshape(len(octets), -1)


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf, [np.float64])(x / math.sqrt(2)))


def check_features(x, *vectors):
    """numpy would broadcast what these operators refuse."""
    if any(it is not None and it.shape != x.shape[-1:] for it in vectors):
        raise ValueError("a vector does not fit the features")


def biased(x, bias):
    check_features(x, bias)
    return x if bias is None else x + bias


def normalised(x, scale, epsilon):
    check_features(x, scale)
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + epsilon) * scale


def skipped(x, skip, bias):
    if skip.shape != x.shape:
        raise ValueError("the two sides differ in shape")
    return biased(x + skip, bias)


class Operator(OpRun):
    """`compute` gets floats in double precision."""

    op_domain = DOMAIN

    def _run(self, *inputs, **attributes):
        wide = [it.astype(np.float64) if it is not None and it.dtype.kind == "f" else it for it in inputs]
        return (np.asarray(self.compute(*wide, **attributes), inputs[0].dtype),)


class MatMulNBits(Operator):
    def compute(self, x, codes, scales, zeros=None, groups=None, bias=None, *, K, bits, block_size, **_):
        if zeros is None:
            zeros = np.full(scales.shape, 1 << (bits - 1))
        elif zeros.dtype == np.uint8:
            zeros = unpacked(zeros, bits)
        block = np.arange(K) // block_size
        return biased(x @ ((unpacked(codes, bits)[:, :K] - zeros[:, block]) * scales[:, block]).T, bias)


class FusedMatMul(Operator):
    def compute(self, x, y, *, alpha, transA, transB):
        return alpha * ((x.mT if transA else x) @ (y.mT if transB else y))


class Gelu(Operator):
    def compute(self, x):
        return gelu(x)


class BiasGelu(Operator):
    def compute(self, x, bias):
        return gelu(biased(x, bias))


class FastGelu(Operator):
    def compute(self, x, bias=None):
        x = biased(x, bias)
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


class QuickGelu(Operator):
    def compute(self, x, *, alpha):
        return x / (1 + np.exp(-alpha * x))


class SkipLayerNormalization(Operator):
    def compute(self, x, skip, scale, shift=None, bias=None, *, epsilon):
        x = skipped(x, skip, bias)
        return biased(normalised(x - x.mean(-1, keepdims=True), scale, epsilon), shift)


class SkipSimplifiedLayerNormalization(Operator):
    def compute(self, x, skip, scale, bias=None, *, epsilon):
        return normalised(skipped(x, skip, bias), scale, epsilon)


OPERATORS = Operator.__subclasses__()
