"""What exporters write and onnxruntime runs, though the standard forbids it, has dropped it or says otherwise."""

import itertools

import numpy as np
import pytest
from harness import Refusal, assert_same, parse, run
from peer import answers_of_onnxruntime

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.fixture(params=["-O0", "-O2 --symbolic"])
def check(request, tmp_path):
    def check(model, *calls):
        assert_same(
            run(model, calls, tmp_path, *request.param.split()), answers_of_onnxruntime(model, calls), 1e-4, 1e-5
        )

    return check


def test_what_a_window_overhangs_is_no_padding(check):
    settings = list(itertools.product([2, 3], [2, 3], ["0, 0, 0, 0", "1, 0, 1, 1"], [0, 1]))
    outputs = ", ".join(f"float[] y{number}" for number in range(len(settings)))
    body = "\n".join(
        f"y{number} = AveragePool<kernel_shape = [{taps}, 2], strides = [{stride}, 2], pads = [{pads}], ceil_mode = 1,"
        f" count_include_pad = {counts}>(x)"
        for number, (taps, stride, pads, counts) in enumerate(settings)
    )
    check(parse(f"(float[1, 2, h, w] x) => ({outputs}) {{ {body} }}"), [normal(1, 2, 7, 7)], [normal(1, 2, 8, 4)])


def test_a_window_that_misses_the_image_averages_to_zero(check):
    graph = """(float[1, 1, n] x) => (float[] y) {
        y = AveragePool<kernel_shape = [2], dilations = [2], pads = [1, 1]>(x) }"""
    check(parse(graph), [normal(1, 1, 1)], [normal(1, 1, 3)])


def test_the_corner_of_an_average_of_ones_is_one(tmp_path):
    graph = """(float[1, 1, 7, 7] x) => (float[] y) {
        y = AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, count_include_pad = 1>(x) }"""
    assert_same(
        run(parse(graph), [[np.ones((1, 1, 7, 7), np.float32)]], tmp_path), [[np.ones((1, 1, 4, 4), "f")]], 0, 0
    )


@pytest.mark.parametrize(
    ("call", "opset"),
    [
        ("Affine<alpha = 2.0, beta = 1.0>(x)", 8),
        ("Scale<scale = 2.0>(x)", 8),
        ("ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)", 8),
        ("ScaledTanh<alpha = 2.0, beta = 0.5>(x)", 8),
        ("ThresholdedRelu<alpha = 0.5>(x)", 8),
        ("ImageScaler<scale = 0.5, bias = [1.0, -1.0]>(x)", 7),
        ("Crop<border = [1, 0, 1, 1]>(x)", 8),
        ("Crop<border = [1, 0, 0, 0], scale = [2, 1]>(x)", 8),
        ("DynamicSlice(x, one, three, three)", 9),
        ("MeanVarianceNormalization(x)", 8),
        ("MeanVarianceNormalization<across_channels = 1>(x)", 8),
        ("MeanVarianceNormalization<normalize_variance = 0>(x)", 8),
        ("LayerNormalization(x, row, row)", 12),
        ("LayerNormalization<stash_type = 0>(x, row)", 17),
        ("PRelu(row, x)", 16),
    ],
)
def test_an_operator_outside_its_opsets(check, call, opset):
    model = parse(
        f"(float[n, 2, h, 4] x) => (float[] y) {{ y = {call} }}",
        opset,
        row=normal(4),
        one=np.int64([1]),
        three=np.int64([3]),
    )
    check(model, [normal(2, 2, 3, 4)], [normal(1, 2, 5, 4)])


def test_a_crop_must_lie_within_its_image(tmp_path):
    model = parse("(float[1, 1, 3, 3] x) => (float[] y) { y = Crop<border = [1, 1, 0, 0], scale = [3, 1]>(x) }", 8)
    with pytest.raises(Refusal, match="within its image"):
        run(model, [[normal(1, 1, 3, 3)]], tmp_path)


def test_a_batch_norm_with_five_outputs_trains(check):
    graph = """(float[n, 2, 3] x) => (float[] y, float[] a, float[] b, float[] c, float[] d) {
        y, a, b, c, d = BatchNormalization(x, scale, scale, scale, variance) }"""
    check(parse(graph, 9, scale=normal(2), variance=abs(normal(2))), [normal(1, 2, 3)], [normal(4, 2, 3)])


def test_a_real_signal_may_lack_its_last_axis(check):
    graph = "(float[b, n] x) => (float[] y) { y = STFT(x, step, window) }"
    check(parse(graph, 17, step=np.int64(5), window=normal(16)), [normal(1, 40)], [normal(3, 16)])


@pytest.mark.parametrize("length", [16, 20, 400])
def test_an_exported_phase_at_frequency_zero_is_that_of_onnxruntime(check, length):
    graph = f"""(float[b, {length}, 1] x) => (float[] phase) {{
        spectrum = DFT<onesided = 1>(x)  first = Gather<axis = 1>(spectrum, zero)
        real, imaginary = Split<axis = 1>(first)  slope = Div(imaginary, real)  angle = Atan(slope)
        above = Greater(imaginary, nought)  more = Add(angle, pi)  less = Sub(angle, pi)
        turned = Where(above, more, less)  left = Less(real, nought)  phase = Where(left, turned, angle) }}"""
    model = parse(graph, 17, zero=np.int64(0), nought=np.float32(0), pi=np.float32(np.pi))
    check(model, [normal(6, length, 1) + np.float32([3, -3] * 3)[:, None, None]])


def test_an_axis_may_be_squeezed_twice(check):
    check(parse("(float[1, n, 1] x) => (float[] y) { y = Squeeze<axes = [2, 0, 2]>(x) }", 9), [normal(1, 3, 1)])


def test_the_last_definition_of_a_constant_holds(check):
    graph = """(float[3] x) => (float[] y) {
        a = Constant<value_float = 2.0>()  b = Constant<value_float = 5.0>()  a = Constant<value_float = 3.0>()
        scaled = Mul(x, a)  y = Add(scaled, b) }"""
    check(parse(graph, b=np.float32(7)), [normal(3)])


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrence_of_length_zero_ends_in_zeros(check, operator, gates):
    cell = ("", "") if operator != "LSTM" else (", float[] c", ", c")
    graph = f"""(float[2, 3, 2] x, int32[3] lengths, float[2, 3, 2] start) => (float[] y, float[] h{cell[0]}) {{
        y, h{cell[1]} = {operator}<hidden_size = 2, direction = "bidirectional">(x, w, w, "", lengths, start) }}"""
    check(parse(graph, w=normal(2, 2 * gates, 2)), [normal(2, 3, 2), np.int32([0, 2, 1]), normal(2, 3, 2)])


def test_an_empty_tensor_need_not_fit_what_it_is_joined_to(check):
    model = parse("(float[a, b] start, float[n, 3] x) => (float[] y) { y = Concat<axis = 0>(start, x) }")
    shapes = [((0, 0), 2), ((2, 3), 1), ((0, 7), 4), ((1, 3), 0), ((3, 3), 3), ((0, 1), 1), ((0, 2), 5), ((0, 3), 0)]
    check(model, *([normal(*start), normal(rows, 3)] for start, rows in shapes))


def test_a_loop_may_append_to_an_empty_placeholder(check):
    graph = """(float[n, 3] x, int64 trips) => (float[] y) {
        y = Loop(trips, yes, nothing) <body = trip(int64 i, bool go, float[] so_far) => (bool on, float[] longer) {
            on = Identity(go)  longer = Concat<axis = 0>(so_far, x) }> }"""
    model = parse(graph, yes=np.bool_(True), nothing=np.zeros((0, 0), np.float32))
    check(model, *([normal(rows, 3), np.int64(trips)] for rows, trips in [(2, 3), (1, 0), (3, 1)]))


def test_tensors_that_are_not_empty_must_fit(tmp_path):
    graph = """(float[100] x, float[2, 3] y) => (float[] z) {
        places = NonZero(x)  floats = Cast<to = 1>(places)  rows = Transpose(floats)  z = Concat<axis = 0>(rows, y) }"""
    y = normal(2, 3)
    assert_same(run(parse(graph), [[np.zeros(100, np.float32), y]], tmp_path), [[y]], 0, 0)
    with pytest.raises(Refusal, match="may differ only along that axis"):
        run(parse(graph), [[np.ones(100, np.float32), y]], tmp_path)


@pytest.mark.parametrize("shape", ["rest, count", "count, count, rest", "four, count, rest"])
def test_a_computed_zero_in_a_reshape_copies(check, shape):
    graph = f"""(bool[100] keep) => (float[] y) {{
        rows = Compress<axis = 0>(table, keep)  count = Shape<end = 1>(rows)
        shape = Concat<axis = 0>({shape})  y = Reshape(rows, shape) }}"""
    model = parse(graph, table=normal(100, 4), rest=np.int64([-1]), four=np.int64([4]))
    counts = [2] if shape.startswith("count") else [2, 0]
    check(model, *([np.arange(100) < count] for count in counts))
