"""Weights of 2 to 8 bits in blocks, and mixtures of experts."""

import ml_dtypes
import numpy as np
import pytest
from harness import Refusal, assert_same, run
from single_node import RANDOM, Fed, agree, floats, integers, scales, single

GROUPS = RANDOM.permutation(np.arange(48, dtype=np.int32) // 16)


def packed(*shape):
    return integers(np.uint8, *shape)


def up(dividend, divisor):
    return -(-dividend // divisor)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("rows", "depth", "block"), [(1, 64, 32), (7, 75, 16)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_product(tmp_path, bits, rows, depth, block, has_zeros):
    blocks = up(depth, block)
    zeros = packed(19, up(blocks * bits, 8)) if has_zeros else None
    weights = [packed(19, blocks, block * bits // 8), scales(19, blocks), zeros, None, floats(19)]
    case = single("MatMulNBits", [Fed(floats(2, rows, depth)), *weights], K=depth, N=19, bits=bits, block_size=block)
    agree(tmp_path, case, 1e-4)


@pytest.mark.parametrize(
    "rest",
    [
        [scales(5 * 3), packed(5 * 2)],
        [scales(5, 3), 8 + floats(5, 3)],
        [scales(5, 3), None, GROUPS],
    ],
    ids=["flat", "float zero points", "groups in another order"],
)
def test_older_forms_of_a_product(tmp_path, rest):
    agree(tmp_path, single("MatMulNBits", [Fed(floats(3, 48)), packed(5, 3, 8), *rest], K=48, N=5, block_size=16))


def test_groups_in_another_order_keep_their_zero_points(tmp_path):
    """onnxruntime forgets them."""
    codes, factors, zeros = packed(5, 3, 8), scales(5, 3), packed(5, 2)
    inputs = [Fed(np.eye(48, dtype=np.float32)), codes, factors, zeros, GROUPS]
    model, call = single("MatMulNBits", inputs, K=48, N=5, block_size=16)
    codes, zeros = (np.float32(np.stack([it & 15, it >> 4], -1).reshape(5, -1)) for it in (codes, zeros))
    assert_same(run(model, [call], tmp_path), [[((codes - zeros[:, GROUPS]) * factors[:, GROUPS]).T]], 1e-6, 0)


def test_a_product_in_float16(tmp_path):
    inputs = [Fed(floats(3, 64, dtype=np.float16)), packed(9, 2, 16), scales(9, 2).astype(np.float16)]
    agree(tmp_path, single("MatMulNBits", inputs, K=64, N=9, block_size=32), 2e-3)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes(tmp_path, quant_type):
    weights = [packed(up(13 * 21, 2)), 30 * scales(up(13 * 21, 16))]
    attributes = {"K": 21, "N": 13, "block_size": 16, "quant_type": quant_type}
    agree(tmp_path, single("MatMulBnb4", [Fed(floats(2, 3, 21)), *weights], **attributes))

    # onnxruntime does not heed `transB = 0`.
    forward = single("MatMulBnb4", [Fed(np.eye(21, dtype=np.float32)), *weights], **attributes)
    backward = single("MatMulBnb4", [Fed(np.eye(13, dtype=np.float32)), *weights], transB=0, **attributes)
    [[[one]], [[other]]] = (run(model, [call], tmp_path) for model, call in (forward, backward))
    assert_same(other, one.T, 0, 0)


INDICES = Fed(np.int64([[0, -1, 3], [19, 17, -20]]))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_rows_of_a_packed_table(tmp_path, bits, has_zeros):
    inputs = [packed(20, 48 * bits // 8), INDICES, scales(20, 3), *[packed(20, up(3 * bits, 8))] * has_zeros]
    agree(tmp_path, single("GatherBlockQuantized", inputs, bits=bits, block_size=16))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 2), (1, 1), (2, 0)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_any_axes_of_a_table_of_4_bit_integers(tmp_path, dtype, gathered, blocked, has_zeros):
    blocks = [2 if axis == blocked else 20 for axis in range(3)]
    data, zeros = (packed(*shape).astype(dtype) for shape in [(20, 20, 20), blocks])
    inputs = [data, INDICES, scales(*blocks), *[zeros] * has_zeros]
    agree(tmp_path, single("GatherBlockQuantized", inputs, gather_axis=gathered, quantize_axis=blocked, block_size=16))


def test_a_table_of_8_bit_floats_with_one_scale_and_rows_that_are_not_there(tmp_path):
    inputs = [floats(20, 6).astype(ml_dtypes.float8_e4m3fn), Fed(np.int32([3, 20, -21])), scales(1, 1)]
    agree(tmp_path, single("GatherBlockQuantized", inputs, block_size=0))


SWIGLU = {"swiglu_fusion": 1, "swiglu_limit": 1.5, "activation_alpha": 1.702, "activation_beta": 1.0}
ACTIVATIONS = [("relu", {}), ("gelu", {}), ("silu", {}), ("identity", {}), ("swiglu", SWIGLU)]


@pytest.mark.parametrize(("activation", "attributes"), ACTIVATIONS)
@pytest.mark.parametrize("normalizes", [0, 1])
def test_experts(tmp_path, activation, attributes, normalizes):
    inner = 24 if activation == "swiglu" else 12
    inputs = [
        Fed(floats(2, 3, 8)),
        Fed(floats(6, 5)),
        floats(5, inner, 8),
        floats(5, inner),
        floats(5, 8, 12),
        floats(5, 8),
    ]
    attributes = {"activation_type": activation, "normalize_routing_weights": normalizes, **attributes}
    agree(tmp_path, single("MoE", inputs, k=2, **attributes))


def quantised_experts(bits, block, has_zeros, router_weights=None, **attributes):
    def layer(outputs, inputs):
        shape = (5, outputs, inputs // block) if block else (5, outputs)
        zeros = packed(*shape[:-1], up(shape[-1] * bits, 8)) if has_zeros else None
        return [packed(5, outputs, inputs * bits // 8), scales(*shape) * 16 / 2**bits, floats(5, outputs)], zeros

    (first, first_zeros), (second, second_zeros) = layer(128, 32), layer(32, 64)
    inputs = [Fed(floats(6, 32)), Fed(floats(6, 5)), *first, *second, None, None, None]
    inputs += [first_zeros, second_zeros, None, router_weights]
    attributes |= {"expert_weight_bits": bits, "block_size": block, "activation_type": "swiglu", **SWIGLU}
    return single("QMoE", inputs, k=2, **attributes)


@pytest.mark.parametrize(("bits", "block"), [(2, 16), (4, None), (4, 16), (8, None)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_quantised_experts(tmp_path, bits, block, has_zeros):
    agree(tmp_path, quantised_experts(bits, block, has_zeros, normalize_routing_weights=1))


@pytest.mark.parametrize("router_weights", [None, Fed(30 * scales(6, 5))])
@pytest.mark.parametrize("normalizes", [0, 1])
def test_the_shares_of_quantised_experts(tmp_path, router_weights, normalizes):
    agree(tmp_path, quantised_experts(4, 16, False, router_weights, normalize_routing_weights=normalizes))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"bits": 3}, "3 bits are not supported"),
        ({"weight_prepacked": 1}, "weight_prepacked = 1 is not supported"),
        ({"N": 6}, "B must fit K, N, bits and block_size"),
        ({"block_size": 0}, "block_size must be positive"),
    ],
)
def test_refusals(tmp_path, attributes, cause):
    inputs = [Fed(floats(3, 48)), packed(5, 3, 8), scales(5, 3)]
    model, call = single("MatMulNBits", inputs, **{"K": 48, "N": 5, "block_size": 16} | attributes)
    with pytest.raises(Refusal, match=cause):
        run(model, [call], tmp_path)
