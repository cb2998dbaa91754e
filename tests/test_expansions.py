"""Operators with long expansions, over more attributes and sizes than the standard's node tests try."""

import itertools
import json

import ml_dtypes
import numpy as np
import pytest
from harness import Refusal, assert_same, parse, run
from onnx import helper
from test_reference import compare

NARROW_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]


@pytest.fixture
def noise():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape).astype(np.float32)


def nodes(inputs, calls, opset=21, **weights):
    """A model with an output for each call of an operator."""
    outputs = ", ".join(f"float[] y{number}" for number in range(len(calls)))
    body = "\n".join(f"y{number} = {call}" for number, call in enumerate(calls))
    return parse(f"({inputs}) => ({outputs}) {{ {body} }}", opset, **weights)


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_round_at_every_boundary(tmp_path, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    numbers = np.unique(codes.astype(np.float32))
    halves = (numbers[1:] + numbers[:-1]) / 2
    x = np.float32([*numbers, *halves, *np.nextafter(halves, 0), *np.nextafter(halves, 2 * halves), 1e9, -np.inf])
    x = x[~np.isnan(x)] if name == "float4_e2m1fn" else x
    to = helper.np_dtype_to_tensor_dtype(dtype)
    calls = [f"Cast<to = {to}>(x)", f"Cast<to = {to}, saturate = 0>(x)", "Cast<to = 1>(codes)"]
    compare(nodes("float[n] x", calls, opset=24, codes=codes), [[x]], tmp_path)


def transposed_convolution(x, weights, group, strides, dilations, pads, output_padding):
    taps, (channels, filters) = weights.shape[2:], weights.shape[:2]
    reach = (np.array(x.shape[2:]) - 1) * strides + 1
    y = np.zeros((len(x), group * filters, *(reach + (np.array(taps) - 1) * dilations + output_padding)), np.float32)
    for channel, tap in itertools.product(range(channels), np.ndindex(*taps)):
        first, start = channel // (channels // group) * filters, np.array(tap) * dilations
        places = (slice(None), slice(first, first + filters), *map(slice, start, start + reach, strides))
        y[places] += np.einsum("n...,f->nf...", x[:, channel], weights[(channel, slice(None), *tap)])
    return y[(..., *map(slice, pads[: len(taps)], np.array(y.shape[2:]) - pads[len(taps) :]))]


@pytest.mark.parametrize("seed", range(16))
def test_transposed_convolutions(tmp_path, noise, seed):
    draw, axes = np.random.default_rng(seed).integers, 1 + seed % 2
    ranges = {"strides": (1, 5, axes), "dilations": (1, 4, axes), "pads": (0, 3, 2 * axes)}
    attributes = {name: draw(*limits).tolist() for name, limits in ranges.items()}
    attributes |= {"group": int(draw(1, 3)), "output_padding": draw(0, attributes["strides"]).tolist()}
    weights, written = noise(4, 3, *draw(1, 7, axes)), ", ".join(f"{key} = {it}" for key, it in attributes.items())
    model = nodes(f"float[n, 4, {'h, w' if axes == 2 else 'h'}] x", [f"ConvTranspose<{written}>(x, k)"], k=weights)
    calls = [[noise(batch, 4, *draw(5, 20, axes))] for batch in (1, 2, 2)]
    answers = [[transposed_convolution(x, weights, **attributes)] for (x,) in calls]
    assert_same(run(model, calls, tmp_path), answers, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("mapping", ["half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("scales", [(2, 3), (0.5, 1.25)])
def test_resizing_images_of_changing_size(tmp_path, noise, mapping, scales):
    methods = [f'nearest_mode = "{rounding}"' for rounding in ("floor", "ceil", "round_prefer_ceil")]
    methods += ['mode = "linear"', 'mode = "cubic", exclude_outside = 1', 'mode = "linear", antialias = 1']
    calls = [f'Resize<coordinate_transformation_mode = "{mapping}", {method}>(x, "", scales)' for method in methods]
    model = nodes("float[1, 2, h, w] x", calls, scales=np.float32([1, 1, *scales]))
    compare(model, [[noise(1, 2, *size)] for size in [(4, 5), (7, 8), (2, 19)]], tmp_path)


@pytest.mark.parametrize("scale", [0.5, 1.25])
def test_symmetric_resizing_keeps_the_centre(tmp_path, noise, scale):
    """The reference evaluator is no judge here: it reads the wrong pixel a rounding error below a whole coordinate."""
    call = 'Resize<coordinate_transformation_mode = "half_pixel_symmetric", mode = "linear">(x, "", scales)'

    def answer(x):
        from_centre = np.arange(int(len(x) * scale)) - (int(len(x) * scale) - 1) / 2
        return [np.float32(np.interp((len(x) - 1) / 2 + from_centre / scale, np.arange(len(x)), x))]

    calls = [[noise(size)] for size in (4, 5, 7, 19)]
    results = run(nodes("float[n] x", [call], scales=np.float32([scale])), calls, tmp_path)
    assert_same(results, [answer(x) for (x,) in calls], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
def test_sampling_far_outside_the_image(tmp_path, noise, border):
    modes = itertools.product(["nearest", "linear"], [0, 1])
    calls = [f'GridSample<mode = "{m}", align_corners = {c}, padding_mode = "{border}">(x, grid)' for m, c in modes]
    model = nodes("float[2, 2, h, w] x, float[2, p, 3, 2] grid", calls)
    compare(model, [[noise(2, 2, size, size + 1), 3 * noise(2, size, 3, 2)] for size in (3, 5)], tmp_path)


@pytest.mark.parametrize("length", [1, 2, 17, 34, 400, 1024, 19 * 19])
def test_fourier_transforms(tmp_path, noise, length):
    calls = ["DFT(z)", "DFT<inverse = 1>(z)", "DFT<onesided = 1>(x, n)", "DFT<inverse = 1, onesided = 1>(z, n)"]
    model = nodes("float[2, m, 2] z, float[2, 30, 1] x", calls, n=np.int64(length))
    compare(model, [[noise(2, length, 2), noise(2, 30, 1)]], tmp_path)


def test_determinants(tmp_path, noise):
    singular, exchanged = np.ones((3, 3), np.float32), np.eye(3, dtype=np.float32)[[1, 0, 2]]
    calls = [[np.stack([singular, exchanged])], [noise(3, 1, 1)], [noise(5, 9, 9)], [noise(2, 0, 0)]]
    compare(nodes("float[b, n, n] x", ["Det(x)"]), calls, tmp_path)


@pytest.mark.parametrize("equation", ["ab,bc,cd", "aab,cb->ca", "...a,b...->ab...", "ab,ab->", "Ba,c", "ab,cd,bd->ca"])
def test_einsum(tmp_path, noise, equation):
    sizes = {"a": [2], "b": [3], "c": [4], "d": [5], "B": [6], ".": [2, 3]}
    terms = equation.split("->")[0].replace("...", ".").split(",")
    inputs = {f"x{at}": noise(*(size for label in term for size in sizes[label])) for at, term in enumerate(terms)}
    ports = ", ".join(f"float{list(x.shape)} {name}" for name, x in inputs.items())
    compare(nodes(ports, [f'Einsum<equation = "{equation}">({", ".join(inputs)})']), [[*inputs.values()]], tmp_path)


def test_suppression_down_to_no_boxes(tmp_path, noise):
    calls = [f"NonMaxSuppression<center_point_box = {it}>(boxes, scores, most, overlap, least)" for it in (0, 1)]
    model = nodes(
        "float[2, n, 4] boxes, float[2, 3, n] scores, int64[1] most, float[1] least", calls, overlap=[np.float32(0.2)]
    )
    cases = [(40, 5, 0), (25, 2**63 - 1, -9), (9, 3, 9), (9, 0, 0), (0, 3, 0)]
    calls = [[noise(2, n, 4), noise(2, 3, n), np.int64([most]), np.float32([least])] for n, most, least in cases]
    compare(model, calls, tmp_path)


@pytest.mark.parametrize("attributes", ["sorted = 0", "sorted = 1, axis = 0", "sorted = 0, axis = 1"])
def test_unique(tmp_path, noise, attributes):
    outputs = "float[] y, int64[] firsts, int64[] inverse, int64[] counts"
    model = parse(f"(float[n, m] x) => ({outputs}) {{ y, firsts, inverse, counts = Unique<{attributes}>(x) }}")
    compare(model, [[np.sign(noise(*shape))] for shape in [(20, 2), (3, 30), (1, 1)]], tmp_path)


def test_regions_of_different_sizes(tmp_path, noise):
    calls = [
        f'RoiAlign<output_height = 2, output_width = 3, mode = "{it}">(x, regions, images)' for it in ("avg", "max")
    ]
    model = nodes("float[2, 2, 9, 11] x, float[n, 4] regions, int64[n] images", calls)
    regions = np.float32([[0, 0, 10, 8], [2.2, 1.4, 3.1, 7.7], [-4, -3, 14, 5], [4, 4, 4, 4]])
    compare(model, [[noise(2, 2, 9, 11), regions[:n], np.arange(n) % 2] for n in (4, 2, 0)], tmp_path)


def test_max_region_pooling(tmp_path, noise):
    model = nodes("float[2, 1, 6, 6] x, float[2, 5] regions", ["MaxRoiPool<pooled_shape = [2, 2]>(x, regions)"])
    x, regions = noise(2, 1, 6, 6), np.float32([[1, 0.5, 0, 3, 3], [0, 9, 9, 12, 12]])
    inside = [[x[1, 0, row : row + 2, column : column + 2].max() for column in (1, 2)] for row in (0, 2)]
    assert_same(run(model, [[x, regions]], tmp_path), [[np.float32([[inside], [np.zeros((2, 2))]])]], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("product", "shape", "axis", "in_integers"),
    [
        ("Conv<pads = [1, 1, 1, 1]>", (5, 4, 3, 3), 0, 1),
        ("Conv<group = 4>", (4, 1, 3, 3), 0, 1),
        ("Conv", (5, 4, 3, 3), 1, 0),
        ("MatMul", (7, 19), 1, 1),
        ("MatMul", (7, 19), 0, 0),
    ],
)
def test_products_of_dequantised_operands(tmp_path, noise, product, shape, axis, in_integers):
    graph = f"""(float[2, 4, 6, 7] x) => (float[] y) {{
        q = QuantizeLinear(x, scale, zero)
        rounded = DequantizeLinear(q, scale, zero)
        weights = DequantizeLinear<axis = {axis}>(codes, scales)
        y = {product}(rounded, weights)
    }}"""
    codes, scales = np.int8(np.clip(60 * noise(*shape), -128, 127)), abs(noise(shape[axis])) / 100
    model = parse(graph, scale=np.float32(0.02), zero=np.uint8(110), codes=codes, scales=scales)
    compare(model, [[noise(2, 4, 6, 7)]], tmp_path, "--stats-json", tmp_path / "counts.json")
    assert json.loads((tmp_path / "counts.json").read_text()).get("graph.integer_products", 0) == in_integers


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('Einsum<equation = "abc">(x)', "do not fit a tensor of rank 4"),
        ('Einsum<equation = "abcd->aa">(x)', "distinct subscripts"),
        ('Einsum<equation = "abac->abc">(x)', "equally long"),
        ('Resize(x, "", zeros)', "a scale must be from"),
        ("Resize(x)", "either scales or sizes"),
        ("ConvTranspose<pads = [9, 9, 9, 9]>(x, x)", "must not exceed the output"),
        ("DFT(x)", "must have size 1 or 2"),
        ("Det(x)", "must be square"),
        ("QuantizeLinear(x, zeros)", "one for each position"),
    ],
)
def test_refusals(tmp_path, noise, call, cause):
    with pytest.raises(Refusal, match=cause):
        run(nodes("float[2, 2, 3, 4] x", [call], zeros=np.zeros(4, np.float32)), [[noise(2, 2, 3, 4)]], tmp_path)
