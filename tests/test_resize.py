"""Resize: its sizes and pixels against onnxruntime's, and where the two part on purpose."""

import numpy as np
import pytest
from c_caller import Caller
from harness import Refusal, assert_same, parse, run, run_counting
from peer import answers_of_onnxruntime
from test_compile import compiled, run_library

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
METHODS = [
    *(f'nearest_mode = "{rounding}"' for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")),
    'mode = "linear"',
    'mode = "cubic", exclude_outside = 1',
    'mode = "linear", antialias = 1',
    'mode = "cubic", antialias = 1',
]


def each_method(inputs, mapping, arguments):
    outputs = ", ".join(f"float[] y{number}" for number in range(len(METHODS)))
    attributes = f'coordinate_transformation_mode = "{mapping}", extrapolation_value = 9.0'
    body = "\n".join(f"y{number} = Resize<{attributes}, {it}>({arguments})" for number, it in enumerate(METHODS))
    return parse(f"(float[1, 2, h, w] x, {inputs}) => ({outputs}) {{ {body} }}", 19)


def image(random):
    return random.standard_normal((1, 2, *random.integers(4, 30, 2))).astype(np.float32)


def ramp(size):
    return np.arange(size, dtype=np.float32)


@pytest.mark.parametrize("flags", [[], ["--symbolic"], ["--target=interpreter", "--symbolic"]])
@pytest.mark.parametrize(
    ("scale", "lengths"),
    [(32 / 47, {47: 31, 94: 63, 3: 2}), (1.3, {90: 116, 10: 13, 50: 65}), (0.7, {10: 7, 20: 14, 90: 63, 1: 0})],
)
def test_a_size_is_the_float32_product_rounded_down(tmp_path, flags, scale, lengths):
    model = parse('(float[n] x) => (float[] y) { y = Resize(x, "", scales) }', scales=np.float32([scale]))
    calls = [[ramp(length)] for length in lengths]
    results = run(model, calls, tmp_path, *flags)
    assert [len(y) for (y,) in results] == list(lengths.values())
    assert_same(results, answers_of_onnxruntime(model, calls), 0, 0)


def test_a_compiled_model_needs_no_allocator_for_such_a_size(tmp_path):
    model = parse('(float[n] x) => (float[] y) { y = Resize(x, "", scales) }', scales=np.float32([1.3]))
    library = compiled(model, tmp_path)
    assert [len(run_library(library, [ramp(length)])[0]) for length in (90, 10, 3)] == [116, 13, 3]
    assert "#define MODEL_NEEDS_ALLOCATOR 0" in (tmp_path / "model.h").read_text()
    caller = Caller(compiled(model, tmp_path, name="model.c"), "-lm")
    assert [len(caller.run([ramp(length)], [np.float32], threads=0)[0]) for length in (90, 10, 3)] == [116, 13, 3]


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_scales_from_an_input_give_the_pixels_of_onnxruntime(tmp_path, mapping):
    random, model = np.random.default_rng(0), each_method("float[4] scales", mapping, 'x, "", scales')
    calls = [[image(random), np.float32([1, 1, *random.integers(3, 26, 2) / 10])] for _ in range(40)]
    # An image that keeps its size is copied.
    calls.append([ramp(40).reshape(1, 2, 4, 5), np.float32([1, 1, 1.2, 1.1])])
    results, counters = run_counting(model, calls, tmp_path)
    assert_same(results, answers_of_onnxruntime(model, calls), 0, 2e-5)
    assert counters["session.compilations"] <= 4


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_sizes_from_an_input_give_the_pixels_of_onnxruntime(tmp_path, mapping):
    random, model = np.random.default_rng(1), each_method("int64[4] sizes", mapping, 'x, "", "", sizes')
    calls = [[image(random), np.int64([1, 2, *random.integers(1, 40, 2)])] for _ in range(40)]
    assert_same(run(model, calls, tmp_path), answers_of_onnxruntime(model, calls), 0, 2e-5)


def test_scales_from_an_input_may_change_the_batch_and_the_channels(tmp_path):
    model = parse('(float[2, 3, 4, 5] x, float[4] scales) => (float[] y) { y = Resize(x, "", scales) }')
    scales = [[1, 1, 2, 2], [1, 1, 1.5, 1], [2, 1, 1, 1], [1, 0.7, 2, 1], [1, 1.2, 2, 1], [1, 1, 1, 1]]
    calls = [[ramp(120).reshape(2, 3, 4, 5), np.float32(it)] for it in scales]
    assert_same(run(model, calls, tmp_path), answers_of_onnxruntime(model, calls), 0, 0)
    with pytest.raises(Refusal, match="a scale must be from"):
        run(model, [*calls, [calls[0][0], np.float32([1, 1, np.nan, 1])]], tmp_path)


def test_scales_from_shapes_settle_and_keep_the_channels_known(tmp_path):
    model = parse(
        """(float[1, 2, h, w] x) => (float[] y) {
            shape = Shape<start = 2>(x)  sides = Cast<to = 1>(shape)  longest = ReduceMax(sides)
            scale = Div(wanted, longest)  scales = Concat<axis = 0>(ones, scale, scale)
            y = Resize<mode = "linear">(x, "", scales) }""",
        wanted=np.float32([32]),
        ones=np.float32([1, 1]),
    )
    random = np.random.default_rng(2)
    calls = [[image(random)] for _ in range(40)]
    results, counters = run_counting(model, calls, tmp_path)
    assert_same(results, answers_of_onnxruntime(model, calls), 0, 2e-5)
    assert counters["session.compilations"] <= 3
    assert "y: f32[1, 2, ?, ?]" in compiled(model, tmp_path).with_suffix(".h").read_text()


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_the_aspect_ratio_is_kept_for_sizes_from_data(tmp_path, policy):
    model = parse(f"""(float[1, 2, h, w] x, int64[100] table) => (float[] y) {{
        ends = Constant<value_ints = [0, 99]>()  sizes = Gather(table, ends)
        y = Resize<mode = "linear", axes = [2, 3], keep_aspect_ratio_policy = "{policy}">(x, "", "", sizes) }}""")
    random = np.random.default_rng(3)
    calls = [[image(random), random.integers(8, 40, 100)] for _ in range(12)]
    assert_same(run(model, calls, tmp_path), answers_of_onnxruntime(model, calls), 0, 2e-5)


def test_crops_give_the_pixels_of_onnxruntime(tmp_path):
    random = np.random.default_rng(4)
    model = each_method("float[8] region, int64[4] sizes", "tf_crop_and_resize", 'x, region, "", sizes')
    region = lambda: np.float32([0, 0, *random.uniform(-0.2, 0.5, 2), 1, 1, *random.uniform(0.5, 1.2, 2)])  # noqa: E731
    images = [image(random) for _ in range(30)]
    # The next test has axes that keep their size.
    calls = [[x, region(), x.shape + np.int64([0, 0, *random.choice([-3, -2, 1, 9], 2)])] for x in images]
    assert_same(run(model, calls, tmp_path), answers_of_onnxruntime(model, calls), 0, 1e-4)


@pytest.mark.parametrize(("length", "start", "size"), [(23, 0.4, 18), (22, 0.4, 44), (9, 0.25, 9)])
def test_a_crop_ends_on_the_edge_and_applies_at_any_size(tmp_path, length, start, size):
    """onnxruntime rounds the first two off the image, and ignores the region of the third."""
    model = parse("""(float[n] x, float[2] region, int64[1] sizes) => (float[] y) {
        y = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">(x, region, "", sizes) }""")
    [[y]] = run(model, [[ramp(length), np.float32([start, 1]), [size]]], tmp_path)
    np.testing.assert_allclose(y, np.linspace(start * (length - 1), length - 1, size), rtol=1e-6)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiased_bytes_are_rounded_after_each_axis(tmp_path, mode):
    graph = f"""(uint8[1, 3, h, w] x, int64[4] sizes) => (uint8[] y) {{
        y = Resize<mode = "{mode}", antialias = 1>(x, "", "", sizes) }}"""
    random = np.random.default_rng(5)
    calls = [[random.integers(0, 256, (1, 3, 32, 48), np.uint8), np.int64([1, 3, *it])] for it in [(16, 12), (64, 24)]]
    assert_same(run(parse(graph), calls, tmp_path), answers_of_onnxruntime(parse(graph), calls), 0, 0)
