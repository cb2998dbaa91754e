"""Products, activations and norms that onnxruntime's optimiser has fused."""

import numpy as np
import pytest
from harness import Refusal, run
from single_node import RANDOM, Fed, agree, floats, integers, scales, single


@pytest.mark.parametrize(
    ("operator", "has_bias", "attributes"),
    [
        ("Gelu", False, {}),
        ("BiasGelu", True, {}),
        ("FastGelu", False, {}),
        ("FastGelu", True, {}),
        ("QuickGelu", False, {}),
        ("QuickGelu", False, {"alpha": 1.0}),
    ],
)
def test_gelus(tmp_path, operator, has_bias, attributes):
    agree(tmp_path, single(operator, [Fed(3 * floats(2, 5, 19)), *[floats(19)] * has_bias], **attributes))


@pytest.mark.parametrize(
    ("left", "right", "attributes"),
    [
        ((2, 3, 4), (4, 5), {"alpha": 0.25}),
        ((2, 4, 3), (2, 5, 4), {"transA": 1, "transB": 1}),
        ((4,), (5, 4), {"transA": 1, "transB": 1}),
        ((3, 2, 6, 4), (2, 6, 4, 5), {"transBatchA": 1}),
        ((4, 2, 6, 3), (5, 2, 6, 4), {"transBatchA": 1, "transA": 1, "transBatchB": 1, "transB": 1}),
    ],
)
def test_fused_matmul(tmp_path, left, right, attributes):
    agree(tmp_path, single("FusedMatMul", [Fed(floats(*left)), Fed(floats(*right))], **attributes))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.3]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.1, 0.4]),
    ],
)
@pytest.mark.parametrize("has_addend", [False, True])
def test_fused_conv(tmp_path, activation, parameters, has_addend):
    inputs = [Fed(floats(2, 4, 7, 6)), floats(6, 2, 3, 3), floats(6), *[Fed(floats(2, 6, 7, 6))] * has_addend]
    attributes = {"activation": activation, "activation_params": parameters or None}
    agree(tmp_path, single("FusedConv", inputs, group=2, pads=[1, 1, 1, 1], **attributes))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", {}),
        ("Softplus", {}),
        ("Softsign", {}),
        ("Elu", {"alpha": 0.5}),
        ("ThresholdedRelu", {"alpha": 0.5}),
        ("Selu", {"alpha": 1.5, "gamma": 2.0}),
        ("HardSigmoid", {"alpha": 0.1, "beta": 0.3}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.3}),
    ],
)
def test_fused_gemm(tmp_path, activation, parameters):
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    inputs = [Fed(floats(3, 7)), floats(9, 7), floats(9)]
    agree(tmp_path, single("FusedGemm", inputs, transB=1, alpha=0.5, beta=2.0, activation=activation, **attributes))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 4e-3)])
@pytest.mark.parametrize("skip", [(2, 3, 20), (1, 3, 20), (3, 20)])
@pytest.mark.parametrize(
    ("operator", "vectors"),
    [
        ("SkipLayerNormalization", 1),
        ("SkipLayerNormalization", 3),
        ("SkipSimplifiedLayerNormalization", 1),
        ("SkipSimplifiedLayerNormalization", 2),
    ],
)
def test_skip_norms(tmp_path, operator, vectors, skip, dtype, tolerance):
    inputs = [Fed(floats(2, 3, 20, dtype=dtype)), Fed(floats(*skip, dtype=dtype)), *floats(vectors, 20, dtype=dtype)]
    agree(tmp_path, single(operator, inputs, 4, epsilon=0.1), tolerance)


@pytest.mark.parametrize("axis", [-1, 1])
def test_the_simplified_norm_stands_in_the_default_domain(tmp_path, axis):
    inputs = [Fed(floats(2, 3, 20)), floats(*(2, 3, 20)[axis:])]
    agree(tmp_path, single("SimplifiedLayerNormalization", inputs, 2, domain="", axis=axis, epsilon=0.1))


def ids(count, batch=2):
    return Fed(RANDOM.integers(0, count, (batch, 5), np.int32))


MASK = np.int32([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]])


@pytest.mark.parametrize("has_segments", [False, True])
@pytest.mark.parametrize(("mask", "positions"), [(None, None), (Fed(MASK), ids(9)), (Fed(MASK), ids(9, 1))])
def test_embed_norm(tmp_path, has_segments, mask, positions):
    segments, table = (ids(2), floats(2, 12)) if has_segments else (None, None)
    inputs = [ids(30), segments, floats(30, 12), floats(9, 12), table, floats(12), floats(12), mask, positions]
    agree(tmp_path, single("EmbedLayerNormalization", inputs, 3))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantised_embed_norm(tmp_path, dtype):
    weights = [integers(dtype, *shape) for shape in [(30, 12), (9, 12), (2, 12), (12,), (12,)]]
    inputs = [ids(30), ids(2), *weights, Fed(MASK), *scales(5), *integers(dtype, 5)]
    agree(tmp_path, single("QEmbedLayerNormalization", inputs, 2))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (single("Gelu", [Fed(floats(2))], approximate="tanh"), 'attribute "approximate" is not supported'),
        (single("FusedGemm", [Fed(floats(2, 2)), floats(2, 2)], activation="Erf"), 'activation "Erf" is not supported'),
        (single("BiasGelu", [Fed(floats(2, 3)), floats(4)]), "one element for each feature"),
        (single("BeamSearch", [Fed(floats(2))]), "com.microsoft.BeamSearch.*not implemented"),
        (single("EmbedLayerNormalization", [ids(30), None, *floats(2, 5, 4), None, *floats(2, 4)]), "out of range"),
    ],
)
def test_refusals(tmp_path, case, cause):
    with pytest.raises(Refusal, match=cause):
        run(case[0], [case[1]], tmp_path)


def test_each_domain_has_its_own_opsets(tmp_path):
    model, call = single("Gelu", [Fed(floats(2))])
    model.opset_import[1].version = 2
    with pytest.raises(Refusal, match="implemented for opset 1, not 2"):
        run(model, [call], tmp_path)


def test_a_model_need_not_import_a_domain_that_has_one_opset(tmp_path):
    model, call = single("Gelu", [Fed(floats(2, 5))])
    del model.opset_import[1]
    agree(tmp_path, (model, call))
