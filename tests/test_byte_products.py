"""Integer products are done on bytes where the processor can, and every sum stays exact.

onnxruntime is no witness here: with AVX2 its sums of two products saturate.
"""

import numpy as np
import pytest
from harness import assert_same, parse, run_counting
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)
# It has the shape of AVX2 on any machine.
AS_AVX2 = "--target=interpreter"


@pytest.fixture(autouse=True)
def _same_draws_in_any_order(request):
    RANDOM.bit_generator.state = np.random.default_rng(list(request.node.name.encode())).bit_generator.state


def as_type(signed, dtype):
    """Numbers from -128 to 127, counted from the middle of the type's range."""
    return np.asarray(np.asarray(signed) + 128 * (dtype == np.uint8)).astype(dtype)


def activations(dtype, *shape):
    """Most are at an end of their range."""
    ends = RANDOM.choice([-128, 127, 127], shape)
    return as_type(np.where(RANDOM.random(shape) < 0.8, ends, RANDOM.integers(-128, 128, shape)), dtype)


def weights(dtype, reach, *shape):
    """Most are as far from the middle as `reach` allows."""
    return as_type(RANDOM.integers(-3 * reach, 3 * reach, shape).clip(-reach, min(reach, 127)), dtype)


def run_exactly(folder, graph, inputs, constants, *flags):
    """Gives the number of products that AVX2 does on bytes."""
    model, calls = parse(graph, **constants), [[x] for x in inputs]
    expected = [ReferenceEvaluator(model).run(None, {"x": x}) for x in inputs]
    for target in ("--target=native", AS_AVX2):
        results, counters = run_counting(model, calls, folder, target, *flags)
        assert_same(results, expected, 0, 0)
    return counters.get("graph.byte_products", 0) // counters["session.compilations"]


def element(array):
    return array.dtype.name


@pytest.mark.parametrize(
    ("pair", "fits"),
    [((64, 64), True), ((-64, -64), True), ((127, 1), True), ((-128, 0), True), ((127, -128), True)]
    + [((64, 65), False), ((-65, -64), False), ((127, 2), False), ((-1, -128), False), ((-128, -128), False)],
    ids=str,
)
def test_neighbours_are_summed_in_16_bits_only_if_that_cannot_saturate(tmp_path, pair, fits):
    signed = RANDOM.integers(-9, 10, (40, 19))
    signed[-2:, -1] = pair
    x = np.full((5, 40), 255, np.uint8)
    x[1:] = activations(np.uint8, 4, 40)
    graph = """(uint8[5, 40] x) => (int32[] y, int32[] z) {
        y = MatMulInteger(x, signed)  z = MatMulInteger(x, unsigned, , middle) }"""
    constants = {"signed": np.int8(signed), "unsigned": as_type(signed, np.uint8), "middle": np.uint8(128)}
    assert run_exactly(tmp_path, graph, [x], constants) == 2 * fits


@pytest.mark.parametrize(("axis", "fits"), [(1, True), (3, False)])
def test_a_filters_neighbours_lie_along_its_channels(tmp_path, axis, fits):
    w = np.moveaxis(np.resize(np.int8([127, -128]), (9, 6, 6, 6)), 3, axis)
    graph = "(uint8[1, 6, 7, 8] x) => (int32[] y) { y = ConvInteger(x, w) }"
    assert run_exactly(tmp_path, graph, [activations(np.uint8, 1, 6, 7, 8)], {"w": w}) == fits


@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((19, 40), "Transpose(stored)"),
        ((10, 76), "Reshape(stored, shape)"),
        ((41, 19), "Slice(stored, one, end)"),
        ((1, 19), "Expand(stored, shape)"),
    ],
    ids=str,
)
def test_a_view_changes_which_weights_are_neighbours(tmp_path, shape, view):
    """As they are stored, the neighbours along the first axis cancel."""
    stored = np.zeros(shape, np.int8)
    stored[0::2], stored[1::2] = 100, -100
    if "Slice" in view:
        stored[2::4], stored[3::4] = -100, 100
    graph = f"(uint8[3, 40] x) => (int32[] y) {{ w = {view}  y = MatMulInteger(x, w) }}"
    constants = {"stored": stored, "shape": np.int64([40, 19]), "one": np.int64([1]), "end": np.int64([41])}
    assert not run_exactly(tmp_path, graph, [activations(np.uint8, 3, 40)], constants)


@pytest.mark.parametrize(
    ("left", "right", "depth", "zeros", "reach"),
    [
        (np.uint8, np.int8, 64, (), 64),
        (np.uint8, np.uint8, 37, (21,), 64),
        (np.int8, np.int8, 6, (21,), 64),
        (np.int8, np.uint8, 67, (21,), 128),
    ],
)
def test_a_product_with_zero_points_on_both_sides(tmp_path, left, right, depth, zeros, reach):
    inputs = [activations(left, 2, rows, depth) for rows in (1, 7)]
    graph = f"({element(inputs[0])}[2, n, {depth}] x) => (int32[] y) {{ y = MatMulInteger(x, w, x_zero, w_zero) }}"
    w, w_zero = weights(right, reach, depth, 21), weights(right, 128, *zeros)
    constants = {"w": w, "x_zero": as_type(-101, left), "w_zero": w_zero}
    assert run_exactly(tmp_path, graph, inputs, constants, "--symbolic") == (reach == 64)


LAYERS = {
    "three channels": (3, (10, 3, 3, 3), "pads = [1, 1, 1, 1], strides = [2, 2]"),
    "one channel": (1, (13, 1, 3, 2), "pads = [2, 0, 0, 1]"),
    "pointwise": (18, (21, 18, 1, 1), "group = 1"),
    "dilated": (8, (9, 8, 2, 3), "dilations = [2, 2], pads = [1, 2, 0, 1]"),
    "groups": (8, (6, 4, 3, 3), "group = 2, pads = [1, 1, 1, 1]"),
    "odd groups": (6, (4, 3, 3, 3), "group = 2, pads = [1, 1, 1, 1]"),
    "depthwise": (19, (19, 1, 3, 3), "group = 19, pads = [1, 1, 1, 1]"),
    "depthwise, twice": (8, (16, 1, 3, 3), "group = 8, strides = [2, 2], pads = [0, 1, 1, 0]"),
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("left", "right", "reach", "zero"),
    [(np.uint8, np.int8, 64, 0), (np.int8, np.uint8, 64, -37), (np.int8, np.int8, 128, 0)],
)
def test_a_convolution(tmp_path, layer, left, right, reach, zero):
    channels, shape, attributes = LAYERS[layer]
    x = activations(left, 2, channels, 6, 7)
    graph = f"""({element(x)}[2, {channels}, 6, 7] x) => (int32[] y) {{
        y = ConvInteger<{attributes}>(x, w, x_zero, w_zero) }}"""
    constants = {"w": weights(right, reach, *shape), "x_zero": as_type(90, left), "w_zero": as_type(zero, right)}
    on_bytes = run_exactly(tmp_path, graph, [x], constants)
    if layer.startswith("depthwise"):
        assert on_bytes == (zero == 0)
    else:
        # The neighbour of a lone channel is a zero.
        assert on_bytes == (layer == "one channel" or (reach == 64 and layer != "odd groups"))


@pytest.mark.parametrize("layer", ["three channels", "groups", "depthwise"])
@pytest.mark.parametrize(("reach", "zeros"), [(65, 0), (64, 20)])
def test_a_quantised_layer_with_a_zero_point_for_each_filter(tmp_path, layer, reach, zeros):
    """The scales are powers of two, so even the rounding of the result is exact."""
    channels, shape, attributes = LAYERS[layer]
    graph = f"""(uint8[1, {channels}, 6, 7] x) => (uint8[] y) {{
        y = QLinearConv<{attributes}>(x, one, x_zero, w, scales, zeros, one, y_zero, bias) }}"""
    constants = {
        "one": np.float32(1),
        "x_zero": np.uint8(140),
        "w": weights(np.int8, reach, *shape),
        "scales": np.float32(2.0 ** RANDOM.integers(-11, -8, shape[0])),
        "zeros": RANDOM.integers(-zeros, zeros, shape[0], np.int8, endpoint=True),
        "y_zero": np.uint8(120),
        "bias": RANDOM.integers(-999, 999, shape[0], np.int32),
    }
    run_exactly(tmp_path, graph, [activations(np.uint8, 1, channels, 6, 7)], constants)


@pytest.mark.parametrize(("left", "right"), [(np.uint8, np.int8), (np.int8, np.uint8)])
def test_a_single_row_takes_any_weights_as_bytes(tmp_path, left, right):
    x = activations(left, 1, 67)
    graph = f"({element(x)}[1, 67] x) => (int32[] y) {{ y = MatMulInteger(x, w, x_zero, w_zero) }}"
    constants = {"w": weights(right, 128, 67, 77), "x_zero": as_type(-101, left), "w_zero": as_type(5, right)}
    assert run_exactly(tmp_path, graph, [x, np.full_like(x, np.iinfo(left).max)], constants) == 1
