"""Ranks and axes that come from computed data, and loops that make no trip or change a rank, against onnxruntime."""

import numpy as np
import onnx
import pytest
from harness import Refusal, assert_same, parse, run, run_counting, save, vitric
from peer import answers_of_onnxruntime

RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "nought": np.float32(0),
    "zero": np.int64(0),
    "one": np.int64(1),
    "first": np.int64([0]),
    "single": np.int64([1]),
    "flat": np.int64([-1]),
    "yes": np.bool_(True),
}


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def with_positives(count):
    return abs(normal(100)) * np.where(np.arange(100) < count, 1, -1).astype(np.float32)


@pytest.fixture(params=["-O0", "-O2", "-O2 --symbolic"])
def check(request, tmp_path):
    def check(graph, *calls, cuts, **weights):
        model = graph if isinstance(graph, onnx.ModelProto) else parse(graph, **CONSTANTS, **weights)
        results, counters = run_counting(model, calls * 2, tmp_path, *request.param.split())
        assert_same(results, answers_of_onnxruntime(model, calls * 2), 1e-5, 1e-5)
        assert counters.get("session.cuts", 0) == cuts
        return counters

    return check


SQUEEZED = """(float[100] x) => (float[] y) {
    keep = Greater(x, nought)  kept = Compress(x, keep)  squeezed = Squeeze(kept)  y = Neg(squeezed) }"""


def test_a_rank_follows_a_count(check):
    counters = check(SQUEEZED, *([with_positives(count)] for count in (3, 1, 0, *range(4, 40))), cuts=1)
    assert counters["session.compilations"] == 4


def test_axes_come_from_data_twice(check):
    graph = """(float[n, 3, 4] x, float[100] scores) => (float[] y, float[] early) {
        early = Exp(x)
        best = ArgMax(scores)  sums = ReduceSum<keepdims = 0>(early, best)
        worst = ArgMin(scores)  y = Unsqueeze(sums, worst) }"""
    scores = lambda best, worst: np.float32(np.arange(100) == best) - np.float32(np.arange(100) == worst)  # noqa: E731
    check(graph, *([normal(n, 3, 4), scores(*axes)] for n, axes in [(2, (0, 1)), (2, (2, 0)), (5, (1, 2))]), cuts=2)


def test_weights_stay_constant_behind_a_cut(check):
    graph = """(float[100] x) => (float[] y) {
        turned = Transpose(w)  keep = Greater(x, nought)  rows = Compress<axis = 0>(table, keep)
        squeezed = Squeeze(rows)  y = MatMul(squeezed, turned) }"""
    weights = {"w": normal(50, 40), "table": normal(100, 40)}
    check(graph, [with_positives(1)], [with_positives(7)], cuts=1, **weights)


def test_only_what_is_needed_crosses_a_cut(tmp_path):
    graph = """(float[100] x) => (float[] y) {
        turned = Transpose(w)  keep = Greater(x, nought)  rows = Compress<axis = 0>(w, keep)
        squeezed = Squeeze(rows)  y = MatMul(squeezed, turned) }"""
    np.save(tmp_path / "x.npy", with_positives(2))
    model = save(parse(graph, w=normal(100, 40), **CONSTANTS), tmp_path)
    printed = vitric("run", model, f"--input=x={tmp_path}/x.npy", "--print-after=import").stderr
    [_, before, after] = printed.split("*** IR after import ***")
    assert "f32[40, 100]" not in before and "f32[40, 100]" in after and "f32[100]" not in after


def test_a_cut_may_lie_in_a_branch_that_only_data_selects(check):
    graph = """(float[100] x) => (float[] y, float[] z) {
        z = Abs(x)  best = ReduceMax<keepdims = 0>(x)  found = Greater(best, nought)
        inner = If(found) <
            then_branch = a() => (float[] t) {
                keep = Greater(x, nought)  kept = Compress(z, keep)  squeezed = Squeeze(kept)
                t = Add(squeezed, best) },
            else_branch = b() => (float[] e) { e = Unsqueeze(z, first) }>
        y = Mul(inner, best) }"""
    check(graph, *([with_positives(count)] for count in (2, 0, 1, 5)), cuts=2)


def test_a_cut_may_lie_in_a_function_that_is_called_twice(check):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        test (float[100] x) => (float[] y) { a = own.pick(x)  minus = Neg(x)  b = own.pick(minus)  y = Add(a, b) }
        <domain: "own", opset_import: ["" : 21]> pick(x) => (y) {
            zero = Constant<value_float = 0.0>()  keep = Greater(x, zero)  kept = Compress(x, keep)
            squeezed = Squeeze(kept)  total = ReduceSum<keepdims = 0>(x)  y = Mul(squeezed, total) }""")
    check(model, *([with_positives(count)] for count in (50, 1, 99)), cuts=2)


def test_sequences_and_defaults_cross_a_cut(check):
    graph = """(float[100] x, float[2] bias) => (float[] y, seq(float[]) parts) {
        keep = Greater(x, nought)  kept = Compress(x, keep)  parts = SplitToSequence(kept)
        ranks = SequenceConstruct(x, nought)  at = ArgMin<keepdims = 0>(kept)  chosen = SequenceAt(ranks, at)
        shift = ReduceSum<keepdims = 0>(bias)  y = Add(chosen, shift) }"""
    calls = [[np.float32(np.pad(start, (0, 100 - len(start))))] for start in ([1, 2, 3], [2, 1], [1])]
    check(graph, *calls, cuts=1, bias=normal(2))


def test_a_cut_does_not_round_sixteen_bit_floats(tmp_path):
    graph = """(float16[100] x) => (float16[] y) {
        squares = Mul(x, x)  keep = Greater(x, nought)  kept = Compress(squares, keep)
        squeezed = Squeeze(kept)  y = Sqrt(squeezed) }"""
    x = np.float16(np.arange(100) == 3) * np.float16(3000)
    assert_same(run(parse(graph, nought=np.float16(0)), [[x]], tmp_path), [[np.float16(3000)]], 0, 0)


def test_draws_are_made_once_and_differ_on_the_two_sides_of_a_cut(tmp_path):
    graph = """(float[100] x) => (float[] y, float[] before, float[] same, float[] after) {
        before = RandomUniform<shape = [9]>()  copy = Neg(before)
        keep = Greater(x, nought)  kept = Compress(x, keep)  y = Squeeze(kept)
        same = Neg(copy)  after = RandomUniform<shape = [9]>() }"""
    [[_, before, same, after]] = run(parse(graph, **CONSTANTS), [[with_positives(1)]], tmp_path)
    assert (before == same).all() and (before != after).all()


def test_the_log_the_profile_and_the_page_cover_each_program(tmp_path):
    model, x = save(parse(SQUEEZED, **CONSTANTS), tmp_path), tmp_path / "x.npy"
    np.save(x, with_positives(3))
    done = vitric("run", model, f"--input=x={x}", "--verbose", "--profile")
    assert 'the program ends early, and another will resume at node "squeezed" (Squeeze' in done.stderr
    assert 'compilation 2: the call resumes at node "squeezed"' in done.stderr
    log = done.stdout + done.stderr
    assert log.count("==START-REPORT==") == 1 and "Compress" in log and "Neg" in log
    vitric("explain", model, f"--input=x={x}", "-o", tmp_path / "page.html")
    assert all(operation in (tmp_path / "page.html").read_text() for operation in ("vitric.Neg", "Compress"))
    vitric("check", model, f"--input=x={x}")
    vitric("layout", model, f"--input=x={x}")
    vitric("inspect", model, "--check")


def test_a_fault_behind_a_cut_is_refused_with_its_node(tmp_path):
    graph = "(float[2, 3] x, float[100] scores) => (float[] y) { axis = ArgMax(scores)  y = ReduceSum(x, axis) }"
    with pytest.raises(Refusal, match='node "y".*has no axis 7'):
        run(parse(graph), [[normal(2, 3), np.float32(np.arange(100) == 7)]], tmp_path)
    with pytest.raises(Refusal, match='node "y".*the axes must be known when compiling, but depends on computed'):
        vitric("compile", tmp_path / "model.onnx", "-o", tmp_path / "model.so")


ALONG_EACH_AXIS = """(float[2, 3, 4] x, int64 trips) => (float[] y, float[] sums) {
    y, sums = Loop(trips, yes, x) <body = trip(int64 i, bool go, float[] s) => (bool on, float[] t, float sum) {
        on = Identity(go)  axis = Mod(i, rank)  t = CumSum(s, axis)  sum = ReduceSum <keepdims = 0> (t) }> }"""


def test_the_numbers_of_a_few_trips_may_be_axes(check):
    check(ALONG_EACH_AXIS, *([normal(2, 3, 4) / 100, np.int64(trips)] for trips in (3, 1, 0, 4)), cuts=0, rank=3)


def test_an_axis_that_changes_over_many_trips_is_refused(tmp_path):
    with pytest.raises(Refusal, match='node "t".*the axis must be known when compiling'):
        run(parse(ALONG_EACH_AXIS, **CONSTANTS, rank=3), [[normal(2, 3, 4), np.int64(9)]], tmp_path)


@pytest.mark.parametrize("trips", ["Sub(size, one)", "Sub(count, one)"])
def test_a_body_may_be_invalid_while_it_makes_no_trip(check, trips):
    graph = f"""(float[n] x, bool[100] mask) => (float[] y, float[] rows) {{
        size = Size(x)  marks = Cast<to = 7>(mask)  count = ReduceSum<keepdims = 0>(marks)  trips = {trips}
        y, rows = Loop(trips, yes, nought) <
            body = trip(int64 i, bool go, float s) => (bool on, float t, float[1] row) {{
                on = Identity(go)  j = Add(i, one)  item = Gather(x, j)  t = Add(s, item)
                row = Unsqueeze(t, first) }}> }}"""
    check(graph, *([normal(n), np.arange(100) < n] for n in (1, 4, 2, 1)), cuts=0)


def test_an_invalid_body_fails_the_runs_that_make_a_trip(tmp_path):
    graph = """(float[100] x) => (float[] y) {
        trips = ArgMax<keepdims = 0>(x)
        y = Loop(trips, yes, x) <body = trip(int64 i, bool go, float[] s) => (bool on, float[] t) {
            on = Identity(go)  t = MatMul(s, w) }> }"""
    model, x = parse(graph, w=normal(3, 3), **CONSTANTS), -np.arange(100, dtype=np.float32)
    assert_same(run(model, [[x]], tmp_path), [[x]], 0, 0)
    with pytest.raises(Refusal, match='node "t".*inner sizes'):
        run(model, [[-x]], tmp_path)


PLACEHOLDER = """y, rows = Loop(trips, yes, nought) <
    body = trip(int64 i, bool go, float[] last) => (bool on, float[] next, float[3] row) {
        on = Identity(go)  step = Cast<to = 1>(i)  row = Mul(x, step)  next = Add(last, row) }>"""


def test_a_state_may_start_as_a_placeholder(check):
    graph = f"(float[3] x, int64 trips) => (float[] y, float[] rows) {{ {PLACEHOLDER} }}"
    check(graph, *([normal(3), np.int64(trips)] for trips in (3, 0, 1, 5)), cuts=0)


def test_whether_a_placeholder_is_replaced_may_depend_on_data(check):
    graph = f"""(float[3] x, float[100] scores) => (float[] y, float[] rows) {{
        trips = ArgMax<keepdims = 0>(scores)  {PLACEHOLDER} }}"""
    check(graph, *([normal(3), np.float32(np.arange(100) == trips)] for trips in (3, 0, 1, 5)), cuts=1)


def test_a_state_may_gain_an_axis_on_each_of_a_few_trips(check):
    graph = """(float[3] x, int64 trips) => (float[] y) {
        y = Loop(trips, yes, x) <body = trip(int64 i, bool go, float[] s) => (bool on, float[] t) {
            on = Identity(go)  t = Unsqueeze(s, first) }> }"""
    check(graph, *([normal(3), np.int64(trips)] for trips in (2, 0, 4)), cuts=0)


@pytest.mark.parametrize("use", ["Squeeze(piece)", "Reshape(piece, flat)"])
def test_a_slice_in_a_loop_is_as_long_as_its_bounds_are_apart(check, use):
    graph = f"""(float[5, 2] x, int64[n] picks) => (float[] y) {{
        trips = Size(picks)
        y = Loop(trips, yes) <body = trip(int64[1] i, bool go) => (bool on, float[] row) {{
            on = Identity(go)  next = Add(i, single)  start = Slice(picks, i, next)  end = Add(start, single)
            piece = Slice(x, start, end, first)  row = {use} }}> }}"""
    check(graph, [normal(5, 2), np.int64([2, 0, 4])], [normal(5, 2), np.int64([3, 3, 1, 0])], cuts=0)
