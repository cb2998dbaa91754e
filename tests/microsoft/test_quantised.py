"""The operators that onnxruntime's 8-bit quantisers write. Weights have 7 bits, so that its sums cannot saturate."""

import numpy as np
import pytest
from single_node import Fed, agree, floats, integers, scales, single

BYTES = [np.uint8, np.int8]


def middle(dtype):
    return dtype(np.iinfo(dtype).min + 125)


def quantised(dtype, *shape):
    return [Fed(integers(dtype, *shape)), scales(), middle(dtype)]


def weights(dtype, shape, parameters):
    return [integers(dtype, *shape, most=63), scales(*parameters), integers(dtype, *parameters, most=30)]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("operator", ["QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize("has_zero", [False, True])
def test_sums_and_products(tmp_path, operator, dtype, has_zero):
    inputs = [*quantised(dtype, 2, 9, 40), *quantised(dtype, 9, 1), np.float32(0.047), *[middle(dtype)] * has_zero]
    agree(tmp_path, single(operator, inputs))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("operator", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 256, {}),
        ("QLinearLeakyRelu", 0.02, {"alpha": 0.2}),
        ("QLinearSoftmax", 1 / 256, {"opset": 13, "axis": 1}),
        ("QLinearSoftmax", 1 / 256, {"opset": 11, "axis": 2}),
        ("QLinearGlobalAveragePool", 0.005, {}),
        ("QLinearGlobalAveragePool", 0.005, {"channels_last": 1}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1], "strides": [2, 1]}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("QLinearAveragePool", 0.013, {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
    ],
)
def test_functions_of_one_tensor(tmp_path, operator, scale, attributes, dtype):
    zero = dtype(np.iinfo(dtype).min) if scale == 1 / 256 else middle(dtype)
    agree(tmp_path, single(operator, [*quantised(dtype, 12, 6, 5, 7), np.float32(scale), zero], **attributes))


@pytest.mark.parametrize("dtype", BYTES)
class TestMovingBytes:
    def test_concat(self, tmp_path, dtype):
        inputs = [np.float32(0.025), middle(dtype), *quantised(dtype, 30, 4), *quantised(dtype, 30, 9)]
        agree(tmp_path, single("QLinearConcat", inputs, axis=-1))

    def test_where(self, tmp_path, dtype):
        inputs = [Fed(floats(30, 9) > 0), *quantised(dtype, 30, 9), *quantised(dtype, 9)]
        agree(tmp_path, single("QLinearWhere", [*inputs, np.float32(0.025), middle(dtype)]))

    def test_max_pool(self, tmp_path, dtype):
        image = Fed(integers(dtype, 2, 7, 6, 5))
        agree(tmp_path, single("NhwcMaxPool", [image], kernel_shape=[2, 3], pads=[1, 0, 0, 1]))


@pytest.mark.parametrize("channels_last", [0, 1])
def test_a_convolution(tmp_path, channels_last):
    filters = [integers(np.int8, 8, 6, 3, 3, most=63), scales(8), np.zeros(8, np.int8)]
    inputs = [
        *quantised(np.uint8, 2, 6, 9, 6),
        *filters,
        np.float32(0.2),
        np.uint8(120),
        integers(np.int32, 8, most=999),
    ]
    agree(tmp_path, single("QLinearConv", inputs, pads=[1] * 4, channels_last=channels_last))


@pytest.mark.parametrize(("left", "right"), [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)])
@pytest.mark.parametrize("parameters", [(), (21,)])
class TestProducts:
    @pytest.mark.parametrize("is_quantised", [False, True])
    def test_gemm(self, tmp_path, left, right, parameters, is_quantised):
        inputs = [*quantised(left, 33, 10), *weights(right, (21, 33), parameters), integers(np.int32, 21, most=999)]
        result = [np.float32(0.1), middle(left)] * is_quantised
        agree(tmp_path, single("QGemm", inputs + result, transA=1, transB=1, alpha=0.5))

    def test_to_float(self, tmp_path, left, right, parameters):
        (a, a_scale, a_zero), (b, b_scale, b_zero) = quantised(left, 2, 5, 33), weights(right, (33, 21), parameters)
        agree(tmp_path, single("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, floats(21)]))
        agree(tmp_path, single("MatMulIntegerToFloat", [a, b, a_scale, b_scale]))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("parameters", [(), (21,)])
def test_a_product_that_quantises_its_input(tmp_path, dtype, parameters):
    inputs = [Fed(floats(2, 5, 33)), *weights(dtype, (33, 21), parameters), floats(21)]
    agree(tmp_path, single("DynamicQuantizeMatMul", inputs))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("direction", "count"), [("forward", 1), ("bidirectional", 2)])
@pytest.mark.parametrize("by_channel", [False, True])
def test_an_lstm_that_quantises_its_inputs(tmp_path, dtype, direction, count, by_channel):
    parameters = (count, 24) if by_channel else (count,)
    # onnxruntime asks for one zero point in each direction, which is 0 for signed weights.
    zeros = np.full(parameters, 32 if dtype == np.uint8 else 0, dtype)
    w, r = (integers(dtype, count, inputs, 24, most=63) for inputs in (7, 6))
    states = [Fed(floats(count, 2, 6)) for _ in range(2)]
    inputs = [Fed(floats(4, 2, 7)), w, r, floats(count, 48), None, *states, None]
    inputs += [scales(*parameters), zeros, scales(*parameters), zeros]
    agree(tmp_path, single("DynamicQuantizeLSTM", inputs, 3, hidden_size=6, direction=direction))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("parameters", [(), (6,)])
def test_its_own_conversions(tmp_path, dtype, parameters):
    given, axis = [scales(*parameters), integers(dtype, *parameters, most=100)], {"axis": 0} if parameters else {}
    agree(tmp_path, single("QuantizeLinear", [Fed(floats(6, 30)), *given], **axis))
    agree(tmp_path, single("DequantizeLinear", [Fed(integers(dtype, 6, 30)), *given], **axis))
