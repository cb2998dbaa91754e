"""A session stops compiling, whatever it is fed, and its answers stay those of onnxruntime."""

import numpy as np
import pytest
from harness import assert_same, parse, run_counting
from peer import answers_of_onnxruntime

MOST_COMPILATIONS = 8
CONSTANTS = {
    "table": np.random.default_rng(0).standard_normal((50, 4)).astype(np.float32),
    "first": np.int64([0]),
    "second": np.int64([1]),
    "three": np.int64([3]),
    "zero": np.int64(0),
    "rows_of_four": np.int64([-1, 4]),
    "nothing": np.zeros(4, np.float32),
}


@pytest.fixture(params=["-O2", "-O0 --symbolic"])
def settles(request, tmp_path):
    def settles(graph, draw_call, calls=60):
        random, model = np.random.default_rng(0), parse(graph, **CONSTANTS)
        calls = [draw_call(random) for _ in range(calls)]
        results, counters = run_counting(model, calls, tmp_path, *request.param.split())
        assert_same(results, answers_of_onnxruntime(model, calls), 1e-4, 1e-4)
        assert counters["session.compilations"] <= MOST_COMPILATIONS

    return settles


def length(random):
    return random.choice([0, 0, 1, 1, 2, 3, 7])


def normal(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


BAGS = {
    "sum": "rows# = Gather(table, ids#)  bag# = ReduceSum<keepdims = 0>(rows#, first)",
    "truncated": """short# = Slice(ids#, first, three)  rows# = Gather(table, short#)
        flat# = Reshape(rows#, rows_of_four)  bag# = ReduceSum<keepdims = 0>(flat#, first)""",
    "branch": """size# = Size(ids#)  empty# = Equal(size#, zero)
        bag# = If(empty#) <then_branch = a() => (float[] t#) { t# = Identity(nothing) },
            else_branch = b() => (float[] e#) { id# = Gather(ids#, zero)  e# = Gather(table, id#) }>""",
}


@pytest.mark.parametrize("name", ["n#", "n"])
@pytest.mark.parametrize("bag", BAGS)
def test_eight_lists_that_are_often_empty_or_single(settles, bag, name):
    each = lambda text, link: link.join(text.replace("#", str(number)) for number in range(8))  # noqa: E731
    body = f"{each(BAGS[bag], '  ')}  y = Concat<axis = 0>({each('bag#', ', ')})"
    graph = f"({each(f'int64[{name}] ids#', ', ')}) => (float[] y) {{ {body} }}"
    settles(graph, lambda random: [random.integers(0, 50, length(random)) for _ in range(8)])


def test_pairs_that_broadcast_in_ever_other_ways(settles):
    inputs = ", ".join(f"float[?, ?] a{number}, float[?, ?] b{number}" for number in range(3))
    body = "  ".join(f"y{number} = Add(a{number}, b{number})" for number in range(3))

    def draw_call(random):
        shapes = [np.array([length(random), length(random)]) for _ in range(3)]
        return [normal(random, *np.where(random.random(2) < 0.3, 1, shape)) for shape in shapes for _ in "ab"]

    settles(f"({inputs}) => (float[] y0, float[] y1, float[] y2) {{ {body} }}", draw_call)


@pytest.mark.parametrize("width", [[4], [2, 3, 4]])
def test_a_sequence_of_any_length(settles, width):
    graph = """(seq(float[]) parts) => (seq(float[]) negated, int64 count, float[] joined) {
        negated = SequenceMap(parts) <body = each(float[] part) => (float[] minus) { minus = Neg(part) }>
        count = SequenceLength(parts)  joined = ConcatFromSequence<axis = 0>(parts) }"""

    def draw_call(random):
        columns = random.choice(width)
        return [[normal(random, 1 + length(random), columns) for _ in range(random.integers(1, 30))]]

    settles(graph, draw_call)


def test_a_sequence_that_is_often_empty(settles):
    graph = """(seq(float[]) parts, float[n] x) => (seq(float[]) longer) { longer = SequenceInsert(parts, x) }"""
    settles(graph, lambda random: [[normal(random, length(random)) for _ in range(length(random))], normal(random, 2)])


def test_a_sequence_stays_a_list_where_its_sizes_decide_ranks(tmp_path):
    graph = """(seq(float[]) parts) => (seq(float[]) squeezed) {
        squeezed = SequenceMap(parts) <body = each(float[] part) => (float[] less) { less = Squeeze(part) }> }"""
    random = np.random.default_rng(0)
    calls = [[[normal(random, size, 2) for size in sizes]] for sizes in [(1,), (2, 1), (1, 3, 1)]]
    expected = [[[part.squeeze() for part in parts]] for (parts,) in calls]
    assert_same(run_counting(parse(graph), calls, tmp_path)[0], expected, 0, 0)


def test_a_position_in_a_list(settles):
    graph = "(float[30, 4] x, int64 at) => (float[] y) { rows = SplitToSequence(x)  y = SequenceAt(rows, at) }"
    settles(graph, lambda random: [normal(random, 30, 4), random.integers(-30, 30)])


def test_transforms_of_any_length(tmp_path):
    graph = "(float[2, n, 2] z) => (float[] y, float[] back) { y = DFT(z)  back = DFT<inverse = 1>(y) }"
    random = np.random.default_rng(0)
    signals = [normal(random, 2, size, 2) for size in (5, 6, 7, 8, 9, 1, 2, 3, 4, 16, 17, 100, 1009, 4096, 5000)]
    results, counters = run_counting(parse(graph), [[z] for z in signals], tmp_path)
    spectra = [np.fft.fft(np.float64(z) @ [1, 1j]) for z in signals]
    expected = [[np.float32(np.stack([y.real, y.imag], -1)), z] for y, z in zip(spectra, signals, strict=True)]
    assert_same(results, expected, 1e-5, 1e-5)
    assert counters["session.compilations"] <= MOST_COMPILATIONS


def test_a_branch_on_a_size_may_still_change_a_rank(settles):
    graph = """(float[a, 4] x, float[b] p, float[c] q, float[d] r) => (float[] y, float[] z) {
        y = Squeeze(x)  z = Concat<axis = 0>(p, q, r) }"""
    settles(
        graph, lambda random: [normal(random, 1 + length(random), 4), *(normal(random, length(random)) for _ in "pqr")]
    )


def test_a_scale_that_is_often_single(settles):
    graph = """(float[n, m] x, float[k] scale, float[a] p, float[b] q) => (float[] y, float[] z) {
        bytes = Cast<to = 3>(x)  y = DequantizeLinear(bytes, scale)  z = Concat<axis = 0>(p, q) }"""

    def draw_call(random):
        x = 9 * normal(random, 1 + length(random), 2 + length(random))
        return [x, normal(random, random.choice([1, x.shape[1]])), *(normal(random, length(random)) for _ in "pq")]

    settles(graph, draw_call)


@pytest.mark.parametrize("step", ["Identity(given)", "Cast <to = 7> (largest)"])
def test_a_slice_with_any_step(settles, step):
    graph = f"""(float[2, n] x, int64[1] start, int64[1] end, int64[1] given, float[100, 1] data) => (float[] y) {{
        largest = ReduceMax <keepdims = 0> (data, first)  step = {step}  y = Slice(x, start, end, second, step) }}"""

    def draw_call(random):
        start, end = random.integers(-50, 50, (2, 1))
        step = random.choice([-1, 1], 1) * random.choice([*range(1, 20), 2**50])
        return [normal(random, 2, random.integers(1, 40)), start, end, step, np.full((100, 1), step, np.float32)]

    settles(graph, draw_call)


def test_frames_at_any_step(settles):
    graph = "(float[1, n, 1] x, int64 step, int64 length) => (float[] y) { y = STFT(x, step, , length) }"
    settles(graph, lambda it: [normal(it, 1, it.integers(30, 90), 1), it.integers(1, 40), it.integers(2, 30)])


@pytest.mark.parametrize("condition", ["", "go"])
def test_what_a_loop_hands_on_unchanged_leaves_its_state(tmp_path, condition):
    """Two states that trade places do change, though each result is one of the body's inputs."""
    graph = f"""(int64 trips, bool go, float[2, 50] x, float[2, 4] p, float[2, 4] q)
        => (float[] w, float[] sum, float[] same, float[] first, float[] second, float[] all) {{
        w, sum, same, first, second, all = Loop(trips, "{condition}", table, p, x, p, q) <body = body
            (int64 trip, bool going, float[50, 4] w0, float[2, 4] sum0, float[2, 50] x0, float[2, 4] a, float[2, 4] b)
            => (bool again, float[] w1, float[] sum1, float[] x1, float[] a1, float[] b1, float[] each) {{
                again = Identity(going)  w1 = Identity(w0)  x1 = Identity(x0)  a1 = Identity(b)  b1 = Identity(a)
                product = MatMul(x0, w0)  each = Mul(product, a)  sum1 = Add(sum0, each) }}> }}"""
    random, model = np.random.default_rng(0), parse(graph, table=CONSTANTS["table"])
    calls = [[np.int64(trips), np.True_, normal(random, 2, 50), *normal(random, 2, 2, 4)] for trips in (3, 1, 4)]
    results, counters = run_counting(model, calls, tmp_path)
    assert_same(results, answers_of_onnxruntime(model, calls), 1e-4, 1e-4)
    assert counters["graph.invariants_dropped"] == 2 * counters["session.compilations"]

    _, _, x, p, q = calls[0]
    [unmoved], _ = run_counting(model, [[np.int64(0), np.True_, x, p, q]], tmp_path)
    assert_same(unmoved[:5], [CONSTANTS["table"], p, x, p, q], 0, 0)
