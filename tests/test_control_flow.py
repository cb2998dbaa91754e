"""Branches, loops, sequences, optionals, functions and sizes from data, each against plain Python."""

import numpy as np
import onnx
import pytest
from harness import Refusal, assert_same, parse, run

ROWS = np.arange(1, 25, dtype=np.float32).reshape(6, 4)
CONSTANTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "axis_0": np.int64([0]),
    "axis_1": np.int64([1]),
    "nought": np.float32(0),
    "yes": np.bool_(True),
}


@pytest.fixture(params=["-O0", "-O2", "-O2 --symbolic"])
def check(request, tmp_path):
    def check(graph, answer, *calls):
        results = run(parse(graph, **CONSTANTS), calls * 2, tmp_path, *request.param.split())
        assert_same(results, [answer(*call) for call in calls * 2], rtol=1e-5, atol=1e-6)

    return check


def test_branches_on_data_may_differ_in_size(check):
    graph = """(float[n, 4] x) => (float[] y, float[] z) {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, nought)
        y = If(positive) <
            then_branch = a() => (float[] twice) { twice = Concat<axis = 0>(x, x) },
            else_branch = b() => (float[] turned) { turned = Transpose(x) }
        >
        z = ReduceMax(y, axis_0)
    }"""

    def answer(x):
        y = np.concatenate([x, x]) if x.sum() > 0 else x.T
        return [y, y.max(0, keepdims=True)]

    check(graph, answer, [ROWS], [-ROWS], [-ROWS[:1]], [ROWS[:3]])


def test_a_branch_on_sizes_may_change_the_rank(check):
    graph = """(float[n, 4] x) => (float[] y) {
        shape = Shape(x)
        rows = Gather(shape, zero)
        single = Equal(rows, one)
        y = If(single) <
            then_branch = a() => (float[] row) { row = Squeeze(x, axis_0) },
            else_branch = b() => (float[] all) { all = Identity(x) }
        >
    }"""
    check(graph, lambda x: [x.squeeze()], [ROWS], [ROWS[:1]], [ROWS[:3]])


def test_an_invalid_branch_fails_only_the_runs_that_take_it(tmp_path):
    graph = """(float[20, 4] x) => (float[] y) {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, nought)
        y = If(positive) <
            then_branch = a() => (float[] same) { same = Neg(x) },
            else_branch = b() => (float[] square) { square = MatMul(x, x) }
        >
    }"""
    model, x = parse(graph, **CONSTANTS), np.ones((20, 4), np.float32)
    assert_same(run(model, [[x]], tmp_path), [[-x]], rtol=0, atol=0)
    with pytest.raises(Refusal, match="square.*inner sizes"):
        run(model, [[-x]], tmp_path)


def test_a_loop_stops_on_data_while_its_state_grows(check):
    graph = """(float[n] x, float bound) => (float[] grown, float[] sums) {
        grown, sums = Loop("", yes, x) <
            body = trip(int64 i, bool go, float[] so_far) => (bool again, float[] longer, float sum) {
                last = ReduceSum(so_far)
                longer = Concat<axis = 0>(so_far, last)
                sum = Squeeze(last, axis_0)
                again = Less(sum, bound)
            }
        >
    }"""

    def answer(x, bound):
        grown = np.append(x, x.sum())
        while grown[-1] < bound:
            grown = np.append(grown, grown.sum())
        return [grown, grown[len(x) :]]

    check(graph, answer, [ROWS[0], np.float32(500)], [ROWS[1, :1], np.float32(0)], [ROWS[2], np.float32(1e9)])


def test_an_inner_loop_takes_its_trips_from_the_outer_one(check):
    graph = """(float[n, 4] x) => (float[] sums) {
        shape = Shape(x)
        rows = Gather(shape, zero)
        sums = Loop(rows, "") <
            body = outer(int64 i, bool go) => (bool go, float[] sum) {
                first = Gather(x, i)
                sum = Loop(i, yes, first) <
                    body = inner(int64 j, bool on, float[] so_far) => (bool on, float[] next) {
                        row = Gather(x, j)
                        next = Add(so_far, row)
                    }
                >
            }
        >
    }"""
    check(graph, lambda x: [x.cumsum(0)], [ROWS], [ROWS[:1]], [ROWS[:3]], [ROWS[:0]])


def test_a_scan_runs_along_any_axis_in_either_direction(check):
    graph = """(float[n] start, float[n, t] x) => (float[] last, float[] all) {
        last, all = Scan(start, x) <
            num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = trip(float[] sum, float[] column) => (float[] next, float[] next) { next = Add(sum, column) }
        >
    }"""

    def answer(start, x):
        return [start + x.sum(1), start[:, None] + x[:, ::-1].cumsum(1)[:, ::-1]]

    check(graph, answer, [ROWS[:, 0], ROWS], [ROWS[0], ROWS.T], [ROWS[0], ROWS.T[:, :1]])


def test_a_sequence_that_a_loop_builds_can_be_edited_and_joined(check):
    graph = """(float[n, 4] x, int64 count) => (seq(float[]) edited, float[] second, float[] joined, int64 length) {
        empty = SequenceEmpty()
        built = Loop(count, yes, empty) <
            body = trip(int64 i, bool go, seq(float[]) so_far) => (bool go, seq(float[]) longer) {
                end = Add(i, axis_1)
                columns = Slice(x, axis_0, end, axis_1)
                longer = SequenceInsert(so_far, columns)
            }
        >
        second = SequenceAt(built, one)
        joined = ConcatFromSequence<axis = 1>(built)
        shorter = SequenceErase(built, zero)
        edited = SequenceInsert(shorter, second, zero)
        length = SequenceLength(shorter)
    }"""

    def answer(x, count):
        built = [x[:, : i + 1] for i in range(count)]
        return [[built[1], *built[1:]], built[1], np.concatenate(built, 1), count - 1]

    check(graph, answer, [ROWS, np.int64(3)], [ROWS[:1], np.int64(2)], [ROWS[:3], np.int64(6)])


def test_a_sequence_may_be_as_long_as_an_open_size(check):
    graph = """(float[n, 4] x) => (seq(float[]) negated, float[] turned) {
        rows = SplitToSequence<keepdims = 0>(x)
        negated = SequenceMap(rows) <body = each(float[] row) => (float[] minus) { minus = Neg(row) }>
        turned = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
    }"""
    check(graph, lambda x: [list(-x), x.T], [ROWS], [ROWS[:1]], [ROWS[:3]])


def test_a_sequence_input_may_change_its_length(check):
    graph = "(seq(float[]) parts) => (float[] y) { y = ConcatFromSequence<axis = 0>(parts) }"
    check(graph, lambda parts: [np.concatenate(parts)], [[ROWS]], [[ROWS[:1], ROWS]], [[ROWS, ROWS[:2]]])


def test_whether_an_optional_is_empty_may_depend_on_data(check):
    graph = """(optional(float[]) given, float[n] x) => (optional(float[]) found, bool present) {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, nought)
        found = If(positive) <
            then_branch = a() => (optional(float[]) own) { own = Optional(x) },
            else_branch = b() => (optional(float[]) other) { other = Identity(given) }
        >
        present = OptionalHasElement(found)
    }"""

    def answer(given, x):
        found = x if x.sum() > 0 else given
        return [found, found is not None]

    check(graph, answer, [None, ROWS[0]], [None, -ROWS[0]], [ROWS[:, 0], -ROWS[0]], [ROWS[1], ROWS[2]])


def test_sizes_from_data_broadcast_reshape_and_may_be_zero(check):
    graph = """(float[n, 4] x) => (float[] kept, float[] ramp, float[] pairs) {
        positive = Greater(x, nought)
        columns = NonZero(positive)
        places = Transpose(columns)
        kept = GatherND(x, places)
        count = Size(kept)
        whole = Range(zero, count, one)
        steps = CastLike(whole, x)
        ramp = Mul(kept, steps)
        length = Shape(kept)
        two = Add(axis_1, axis_1)
        shape = Concat<axis = 0>(length, two)
        both = Concat<axis = 0>(kept, ramp)
        pairs = Reshape<allowzero = 1>(both, shape)
    }"""

    def answer(x):
        kept = x[x > 0]
        ramp = kept * np.arange(len(kept), dtype=np.float32)
        return [kept, ramp, np.concatenate([kept, ramp]).reshape(len(kept), 2)]

    check(graph, answer, [ROWS - 7], [-ROWS], [ROWS[:2] - 7], [ROWS])


def test_a_computed_shape_keeps_the_meaning_of_zero_and_minus_one(check):
    graph = """(float[n, 4] x, float[100] noise) => (float[] y, float[] part) {
        three = Constant<value_ints = [3]>()
        first = Slice(noise, axis_0, three)
        shape = Cast<to = 7>(first)
        y = Reshape(x, shape)
        start, end, unused = Split<num_outputs = 3>(shape)
        part = Slice(x, start, end)
    }"""

    def answer(x, noise):
        shape = np.int64(noise[:3])
        return [x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)]), x[shape[0] : shape[1]]]

    shapes = [(0, -1, 2), (-1, 0, 3), (2, 3, 4), (-1, 12, 1)]
    check(graph, answer, *([ROWS, np.resize(np.float32(shape), 100)] for shape in shapes))


def with_functions(graph, *functions):
    header = '<domain: "own", opset_import: ["" : 21, "own" : 1]>'
    text = "\n".join(
        [f'<ir_version: 10, opset_import: ["" : 21, "own" : 1]> test {graph}', *(header + f for f in functions)]
    )
    return onnx.parser.parse_model(text)


def test_attributes_that_begin_with_two_underscores_are_passed_over(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        test (float[2] x) => (float[2] y) { y = own.Leak<__note = "on a call", __slope = 0.5>(x) }
        <domain: "own", opset_import: ["" : 21]>
        Leak <__slope> (x) => (y) { y = LeakyRelu<__note = [1, 2], alpha: float = @__slope>(x) }
    """)
    [[y]] = run(model, [[np.float32([-4, 3])]], tmp_path)
    assert y.tolist() == [-2, 3]


def test_functions_pass_on_attributes_defaults_and_missing_inputs(tmp_path):
    model = with_functions(
        """(float[6, 4] x, float top) => (float[] y, float[] z, float[] w) {
            y = own.outer<slope = 0.5>(x, top)
            z = own.outer(x)
            w = own.inner(x)
        }""",
        "outer<slope>(x, top) => (y) { t = own.inner<alpha: float = @slope>(x) y = Clip(t, , top) }",
        "inner<alpha: float = 0.25>(t) => (x) { x = LeakyRelu<alpha: float = @alpha>(t) }",
    )
    x = ROWS - 12
    expected = [np.minimum(np.maximum(x, x / 2), 3), np.maximum(x, x / 4), np.maximum(x, x / 4)]
    assert_same(run(model, [[x, np.float32(3)]], tmp_path), [expected], rtol=0, atol=0)


def test_a_function_that_calls_itself_is_refused(tmp_path):
    model = with_functions("(float[6, 4] x) => (float[] y) { y = own.f(x) }", "f(x) => (y) { y = own.f(x) }")
    with pytest.raises(Refusal, match="nested more than"):
        run(model, [[ROWS]], tmp_path)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu<slope = 2>(x)", 'node "y" .Relu, opset 21.: attribute "slope" is not supported'),
        ("y = Relu(x, x)", "it has 2 inputs, but takes 1"),
        ("y = Add(x)", "input 1 is missing"),
        ("y, z = Relu(x)", "it names 2 outputs, but gives 1"),
        ("y = Softmax<axis = 1.5>(x)", 'attribute "axis": expected an integer, found the float 1.5'),
        ("y = Softmax<axis = 2>(x)", "has no axis 2"),
        ('y = Gelu<approximate = "fast">(x)', 'but it is "fast"'),
        ("y = Not(x)", "input 0 is f32, but it takes only bool"),
        ("y = Add(x, nowhere)", '"nowhere" is no input'),
        ("y = Add(x, z) z = Neg(y)", "depends on its own output"),
        ("y = Neg(x) y = Abs(x)", "already defined"),
    ],
)
def test_a_malformed_node_is_refused_with_its_fault(tmp_path, nodes, message):
    with pytest.raises(Refusal, match=message):
        run(parse(f"(float[6, 4] x) => (float[] y) {{ {nodes} }}"), [[ROWS]], tmp_path)
