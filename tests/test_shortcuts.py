"""Each way of doing less work than an operator's plain form, at the sizes that reach it and at its edges."""

import numpy as np
import pytest
from harness import Refusal, assert_same, parse, run, run_counting
from onnx import helper
from onnx.reference import ReferenceEvaluator
from peer import answers_of_onnxruntime
from test_compile import check as check_library
from test_compile import compiled

RANDOM = np.random.default_rng(0)
NAMES = {"float32": "float", "float64": "double"}


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def model_of(body, inputs, outputs="y", opset=21, **weights):
    """Every size is open. The outputs' types are left to be found."""
    port = lambda name, it: f"{NAMES.get(it.dtype.name, it.dtype.name)}[{', '.join('?' * it.ndim)}] {name}"  # noqa: E731
    ports = ", ".join(port(name, it) for name, it in inputs.items())
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    model = parse(f"({ports}) => ({results}) {{ {body} }}", opset, **weights)
    for output in model.graph.output:
        output.ClearField("type")
    return model


def by_the_standard(model, calls):
    names = [port.name for port in model.graph.input]
    return [ReferenceEvaluator(model).run(None, dict(zip(names, call, strict=True))) for call in calls]


@pytest.fixture(params=[[], ["--symbolic"]], ids=["exact", "symbolic"])
def check(request, tmp_path, monkeypatch):
    """Compares with onnxruntime, or with what is `expected`, under guard pages. Gives the counters."""
    monkeypatch.setenv("VITRIC_GUARD_PAGES", "after")

    def check(model, inputs, expected=None, tolerance=1e-4, oracle=answers_of_onnxruntime):
        calls = [list(inputs.values())]
        results, counters = run_counting(model, calls, tmp_path, *request.param)
        assert_same(results, [expected] if expected else oracle(model, calls), tolerance, tolerance)
        return counters

    check.is_exact = not request.param
    return check


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint64, np.int8])
@pytest.mark.parametrize("largest", [0, 1])
def test_the_first_few_are_those_of_a_stable_sort(check, dtype, largest):
    x = RANDOM.integers(-20, 20, (6, 203)).astype(dtype)
    x[1], x[2] = np.sort(x[1]), np.sort(x[2])[::-1]
    if x.dtype.kind == "f":
        x[3, ::50], x[4, 3:], x[5, 7::2] = np.nan, np.nan, [np.inf, -np.inf] * 49
    else:
        x[3, ::50], x[4] = np.iinfo(dtype).max, np.iinfo(dtype).min
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, kind="stable")
    counts = {f"k{k}": np.int64([k]) for k in (0, 1, 2, 9, 202)}
    body = "  ".join(f"v{k}, at{k} = TopK <largest = {largest}> (x, {k})" for k in counts)
    model = model_of(body, {"x": x}, " ".join(f"at{k}" for k in counts), **counts)
    check(model, {"x": x}, [order[:, :k] for [k] in counts.values()])


def test_a_count_from_data_along_a_leading_axis(tmp_path):
    x = floats(70, 5)
    model = model_of("y, at = TopK <axis = 0> (x, k)", {"x": x, "k": np.int64([1])}, "y at")
    calls = [[x, np.int64([k])] for k in (3, 70, 0, 1, 69)]
    assert_same(run(model, calls, tmp_path), answers_of_onnxruntime(model, calls), 0, 0)


def test_suppression_passes_over_scores_up_to_the_threshold(check):
    scores = np.round(RANDOM.random((2, 5, 300), np.float32) ** 20, 1)
    scores[0, 1], scores[1, 2, ::3] = 0, np.nan
    inputs = {"boxes": RANDOM.random((2, 300, 4), np.float32), "scores": scores}
    limits = {"most": np.int64([7]), "overlap": np.float32([0.4]), "least": np.float32([0.3])}
    check(model_of("y = NonMaxSuppression(boxes, scores, most, overlap, least)", inputs, **limits), inputs)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 9), (2, 1, 700), (3, 4, 130)])
@pytest.mark.parametrize("most", [0, 1, 20, 2**62])
@pytest.mark.parametrize("least", ["", ", least"])
def test_suppression_of_few_and_of_many(check, shape, most, least):
    batch, _, count = shape
    boxes = RANDOM.random((batch, count, 4), np.float32) * np.float32([1, 1, 0.2, 0.2])
    inputs = {"boxes": boxes, "scores": np.round(floats(*shape), 1)}
    limits = {"most": np.int64([most]), "overlap": np.float32([0.3]), "least": np.float32([-0.5])}
    node = f"y = NonMaxSuppression <center_point_box = {count % 2}> (boxes, scores, most, overlap{least})"
    check(model_of(node, inputs, **limits), inputs)


def test_a_softmax_gives_no_denormals_from_scores_far_below_the_largest(check):
    x = np.float32([[0, -80, -89, -100, -1e30, -np.inf]])
    check(model_of("p = Softmax(x) y = Log(p)", {"x": x}), {"x": x}, [np.float32([[0, -80, *[-np.inf] * 4]])])


@pytest.mark.parametrize("node", ["MaxPool <", "AveragePool <", "AveragePool <count_include_pad = 1,"])
@pytest.mark.parametrize("window", ["pads = [4, 3, 4, 5]", "strides = [2, 3], ceil_mode = 1", "dilations = [2, 1]"])
def test_wide_pools(check, node, window):
    inputs = {"x": floats(2, 3, 30, 41)}
    check(model_of(f"y = {node} kernel_shape = [9, 11], {window}> (x)", inputs), inputs)


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_borders(check, mode):
    x, pads = floats(3, 9, 20), [(1, 0), (11, 2), (3, 45)]
    model = model_of(f'y = Pad <mode = "{mode}"> (x, pads)', {"x": x}, pads=np.int64(pads).T.ravel())
    check(model, {"x": x}, [np.pad(x, pads, mode)], 0)


def test_n_grams_that_collide_in_the_table(check):
    words = RANDOM.integers(-(2**63), 2**63, 300)
    words[0] = 0
    pairs = np.unique(RANDOM.choice(words[:12], (80, 2)), axis=0)
    inputs = {"x": RANDOM.choice([*words[:14], 5], (4, 90))}
    model = model_of("y = TfIdfVectorizer(x)", inputs)
    pool, places = [*words, *pairs.ravel()], RANDOM.permutation(len(words) + len(pairs))
    attributes = {"pool_int64s": pool, "ngram_indexes": places.tolist(), "ngram_counts": [0, len(words)], "mode": "TF"}
    attributes |= {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 2}
    model.graph.node[0].attribute.extend(helper.make_attribute(*it) for it in attributes.items())
    check(model, inputs, tolerance=0)


@pytest.mark.parametrize("lengths", [[3, 0, 7], [0, 0, 0], [20, 1, 20]])
def test_a_recurrent_layer_ends_with_its_longest_sequence(check, lengths):
    inputs = {"x": floats(20, 3, 6), "lengths": np.int32(lengths)}
    body = 'y, h = GRU <direction = "bidirectional", hidden_size = 5> (x, w, r, , lengths)'
    check(model_of(body, inputs, "y h", w=floats(2, 15, 6), r=floats(2, 15, 5)), inputs)


@pytest.mark.parametrize("window", ["pads = [8, 12, 8, 12]", "pads = [20, 12, 1, 14], strides = [2, 3], group = 2"])
def test_taps_that_mostly_fall_on_the_border(check, window):
    inputs, channels = {"x": floats(2, 64, 11, 12)}, 32 if "group" in window else 64
    body = f"y = Conv <dilations = [8, 12], {window}> (x, w, bias)"
    check(model_of(body, inputs, w=floats(10, channels, 3, 3) / 8, bias=floats(10)), inputs)


@pytest.mark.parametrize("length", [257, 2 * 1009, 263 * 269])
def test_lengths_with_a_large_prime_factor(tmp_path, length):
    x = floats(2, length, 2)
    [[y]] = run(model_of("y = DFT(x)", {"x": x}), [[x]], tmp_path, "--max-memory=200M")
    spectrum = np.fft.fft(np.float64(x) @ [1, 1j])
    assert_same(y, np.float32(np.stack([spectrum.real, spectrum.imag], -1)), 1e-6, 1e-6)


@pytest.mark.parametrize(("shape", "axes"), [((1001, 333), [0]), ((3, 70, 61, 40), [1, 2]), ((500, 30, 35), [0])])
def test_long_reductions_across_rows(check, shape, axes):
    inputs = {"x": np.round(floats(*shape) * 4)}
    body = "y = ReduceSum(x, axes)  most = ReduceMax(x, axes)  norm = ReduceL2(x, axes)"
    counters = check(model_of(body, inputs, "y most norm", axes=np.int64(axes)), inputs)
    assert not check.is_exact or counters["split-reductions.split"] >= 3


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_scans_and_scatters_of_whole_rows(check, dtype):
    x = RANDOM.integers(-9, 9, (3, 7, 1100)).astype(dtype)
    inputs = {"x": x, "at": np.int64([[2], [0], [2]])}
    body = 'y = CumSum(x, one)  back = CumSum <reverse = 1> (x, zero)  z = ScatterND <reduction = "add"> (x, at, x)'
    model = model_of(body, inputs, "y back z", one=np.int64(1), zero=np.int64(0))
    check(model, inputs, tolerance=0, oracle=by_the_standard)


def test_columns_overlap_in_their_image(check):
    inputs = {"x": floats(2, 3 * 6, 9 * 21)}
    body = "y = Col2Im <pads = [1, 1, 0, 1]> (x, image, block)"
    check(model_of(body, inputs, image=np.int64([9, 21]), block=np.int64([2, 3])), inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float64])
@pytest.mark.parametrize(("shape", "order"), [((700, 131), [1, 0]), ((3, 70, 19, 33), [0, 2, 3, 1])])
def test_transposes_in_tiles(check, dtype, shape, order):
    x = RANDOM.integers(0, 256, shape).astype(dtype)
    check(model_of(f"y = Transpose <perm = {order}> (x)", {"x": x}), {"x": x}, [x.transpose(order)], 0)


def test_a_warp_of_many_channels(check):
    inputs = {"x": floats(2, 19, 9, 11), "grid": floats(2, 10, 13, 2)}
    counters = check(model_of("y = GridSample(x, grid)", inputs), inputs)
    assert not check.is_exact or counters["place-layouts.placed"] == 2


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 70, 50), (13, 1500, 21), (40, 3, 8)])
def test_products_of_doubles(check, rows, depth, columns):
    inputs = {"x": RANDOM.standard_normal((rows, depth)), "fed": RANDOM.standard_normal((depth, columns))}
    model = model_of("a = MatMul(x, w)  y = Tanh(a)  z = MatMul(x, fed)", inputs, "y z", w=inputs["fed"] / 9)
    check(model, inputs, tolerance=1e-12, oracle=by_the_standard)


def test_large_integers_convert_as_scalars_do(check):
    ties = [(1 << 60) + (1 << 36) + step for step in (-1, 0, 1)] + [-(2**63), 2**63 - 1]
    x = np.concatenate([RANDOM.integers(-(2**63), 2**63, 500) >> RANDOM.integers(0, 64, 500), ties, np.arange(40)])
    inputs = {"x": x, "real": x * 0.37}
    body = "y = Cast <to = 1> (x)  wide = Cast <to = 11> (x)  whole = Cast <to = 7> (real)  square = Mul(x, x)"
    expected = [np.float32(x), np.float64(x), np.int64(inputs["real"]), x * x]
    check(model_of(body, inputs, "y wide whole square"), inputs, expected, 0)


def test_logic_on_bytes(check):
    numbers = RANDOM.integers(-3, 3, (3, 5, 101)).astype(np.int8)
    inputs = {"a": numbers[0] > 0, "b": numbers[1, :, :1] > 0, "x": numbers[2] * np.int8(64)}
    body = """some = Cast <to = 9> (x)  none = Not(some)  either = Or(a, b)  y = Xor(either, none)
        flipped = BitwiseNot(x)  z = Where(a, x, flipped)  same = Equal(x, least)"""
    check(model_of(body, inputs, "y z same", least=np.int8(-128)), inputs, oracle=by_the_standard)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_every_pair_of_bytes(check, dtype):
    a, b = (it.astype(dtype) for it in np.mgrid[:256, :256])
    functions = {"Add": np.add, "Sub": np.subtract, "Min": np.minimum, "Max": np.maximum, "Less": np.less}
    functions |= {"LessOrEqual": np.less_equal, "Equal": np.equal}
    inputs, body = {"a": a, "b": b}, "  ".join(f"y{name} = {name}(a, b)" for name in functions)
    check(
        model_of(body, inputs, " ".join(f"y{it}" for it in functions)), inputs, [it(a, b) for it in functions.values()]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_are_exact(check, dtype):
    b = RANDOM.standard_normal(9001).astype(dtype)
    near_multiples = np.nextafter(
        b * RANDOM.integers(0, 1 << 22, b.size).astype(dtype), RANDOM.choice(dtype([0, np.inf]), b.size)
    )
    a = np.concatenate([near_multiples, b * np.exp(RANDOM.uniform(-3, 60, b.size)).astype(dtype)])
    inputs = {"a": a, "b": np.tile(b, 2)}
    check(model_of("y = Mod <fmod = 1> (a, b)", inputs), inputs, [np.fmod(*inputs.values())], 0)


def test_only_a_divisor_that_is_there_can_be_zero(check):
    a, b = RANDOM.integers(-(2**31), 2**31, (2, 1003)) >> RANDOM.integers(0, 30, (2, 1003))
    a[0], b[0], b[b == 0] = -(2**31), -1, 1
    inputs = {"a": np.int32(a), "b": np.int32(b)}
    model = model_of("y = Div(a, b)  z = Mod(a, b)", inputs, "y z")
    check(model, inputs, [(np.sign(a * b) * (abs(a) // abs(b))).astype(np.int32), np.int32(a % b)])
    inputs["b"][-1] = 0
    with pytest.raises(Refusal, match="divided by zero"):
        check(model, inputs)


@pytest.mark.parametrize("step", [-1, 2, 3, 7])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
def test_a_short_stride_reads_nothing_past_its_last_element(check, step, dtype):
    x = RANDOM.integers(0, 256, 63 * abs(step) + 1).astype(dtype)
    ends = {"start": np.int64([min(step, 0)]), "end": np.int64([step * 999]), "step": np.int64([step])}
    check(model_of("y = Slice(x, start, end, , step)", {"x": x}, **ends), {"x": x}, [x[::step]], 0)


GROWING = """y = Loop(trips, , x) <body = step (int64 i, bool go, float[n, 9] old) => (bool on, float[m, 9] new) {
    on = Identity(go)  row = ReduceMean(old, first)  more = Add(row, x)  new = Concat <axis = 0> (old, more) }>"""


@pytest.mark.parametrize("trips", [0, 1, 300])
def test_a_state_grows_in_place(check, trips):
    inputs = {"x": floats(2, 9), "trips": np.array(trips)}
    counters = check(model_of(GROWING, inputs, first=np.int64([0])), inputs)
    assert counters["grow-in-place.states"] == 1 or trips < 2


def test_a_state_grows_in_a_library_too(tmp_path):
    graph = f"(float[2, 9] x, int64 trips, bool yes) => (float[k, 9] y) {{ {GROWING.replace(', , ', ', yes, ')} }}"
    model = parse(graph, first=np.int64([0]))
    calls = [[floats(2, 9), np.array(trips), np.array(True)] for trips in (40, 1)]
    check_library(model, compiled(model, tmp_path), calls, threads=[2])


def test_many_threads_get_more_tasks_and_the_same_bits(tmp_path):
    x, log = floats(1, 16, 48, 50), tmp_path / "log"
    body = """a = Conv <pads = [1, 1, 1, 1], group = 16> (x, depthwise)  b = Conv(a, pointwise)
        rows = Reshape(b, shape)  c = MatMul(rows, w)  y = Softmax(c)"""
    weights = {"depthwise": floats(16, 1, 3, 3), "pointwise": floats(64, 16, 1, 1), "w": floats(1200, 96) / 99}
    model = model_of(body, {"x": x}, shape=np.int64([128, 1200]), **weights)

    def with_threads(count):
        results = run(model, [[x]], tmp_path, f"--threads={count}", f"--opt-report={log}")
        [line] = [it for it in log.read_text().splitlines() if it.startswith("==PAR") and "MatMul" in it]
        return results, int(line.split(",")[-1])

    (alone, few), (shared, many) = with_threads(1), with_threads(64)
    assert_same(shared, alone, 0, 0)
    assert many >= 64 > 4 * few


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8])
@pytest.mark.parametrize("length", [127, 128, 5000])
def test_whole_sorts_on_either_side_of_the_radix_threshold(check, dtype, length):
    x = (floats(4, length) * 40).astype(np.int64).astype(dtype)
    x[1] = x[1, 0]
    if x.dtype.kind == "f":
        x[2] = floats(length)
        x[3, :5] = np.nan, np.inf, -np.inf, -0.0, 0.0
    else:
        x[3, :2] = np.iinfo(dtype).max, np.iinfo(dtype).min
    model = model_of("y, at = TopK <largest = 0> (x, k)", {"x": x}, "at", k=np.int64([length]))
    check(model, {"x": x}, [np.argsort(x, kind="stable")], 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int32])
@pytest.mark.parametrize("shape", [(1, 203, 171), (3, 7, 2000), (40, 33, 32)])
def test_transposes_in_squares(check, dtype, shape):
    x = (floats(*shape) * 30).astype(dtype)
    model = model_of("t = Transpose <perm = [0, 2, 1]> (x) y = Abs(t)", {"x": x})
    check(model, {"x": x}, [np.abs(x.swapaxes(1, 2))], 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_transposed_right_side_is_packed_in_squares(check, dtype):
    inputs = {"a": floats(50, 203).astype(dtype), "b": floats(171, 203).astype(dtype)}
    check(model_of("y = Gemm <transB = 1> (a, b)", inputs), inputs)


ONE_HOT = [
    "hot = OneHot(at, depth, values)",
    "column = Unsqueeze(at, last) same = Equal(counting, column) hot = Cast <to = 1> (same)",
]


@pytest.mark.parametrize("one_hot", ONE_HOT)
@pytest.mark.parametrize("corner", [-0.0, np.inf])
def test_a_product_by_one_hot_rows_is_a_gather_unless_the_table_spreads_a_nan(check, one_hot, corner):
    inputs, table = {"at": np.int64([[0, 36, 37, -1, -99], [2**40, 5, 5, 1, 0]])}, floats(37, 19)
    table[0, 0] = corner
    weights = {"depth": np.int64(37), "values": np.float32([0, 1]), "last": np.int64([-1]), "counting": np.arange(37)}
    counters = check(model_of(f"{one_hot} y = MatMul(hot, table)", inputs, table=table, **weights), inputs, tolerance=0)
    assert counters.get("graph.one_hot_products", 0) == np.isfinite(corner)


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_from_each_of_many_short_rows(check, k, axis):
    x = RANDOM.integers(-3, 3, (70, 13)).astype(np.float32)
    x[0], x[1, 1:], x[2, ::5], x[3, 9], x[4, 3:5] = -np.inf, -np.inf, np.nan, np.nan, np.inf
    order = np.argsort(-np.unique(x, return_inverse=True)[1].reshape(x.shape), kind="stable")[:, :k]
    x, order = (x, order) if axis else (x.T.copy(), order.T)
    check(model_of(f"y, at = TopK <axis = {axis}> (x, k)", {"x": x}, "at", k=np.int64([k])), {"x": x}, [order], 0)
