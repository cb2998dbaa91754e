"""16-bit floats, which are rounded only as outputs, by the model's own casts, and where their bits are read."""

import json

import numpy as np
import pytest
from c_caller import Caller
from harness import assert_same, parse, run, save, vitric
from ml_dtypes import bfloat16

TYPES = {"float16": (np.float16, 10), "bfloat16": (bfloat16, 16)}
WAYS = ["-O0", "-O2", "-O2 --symbolic", "--disable-pass=fuse", "--target=interpreter"]
# Their squares are past float16's range, or have more digits than either type. They make `squares`.
X = np.float32([[255, 1000, -3, 129], [-1504, 7, 131, 2008]])

# Each takes `squares` to `moved`, of the same shape. `exact` holds zeros, and `yes` and `two` are inputs.
PATHS = {
    "views": "t = Transpose(squares)  moved = Transpose(t)",
    "concat": "t = Concat<axis = 0>(exact, squares)  unused, moved = Split<num_outputs = 2>(t)",
    "pad": "t = Pad(squares, border)  crop = Neg(border)  moved = Pad(t, crop)",
    "gather": "rows = Range(zero, two, one)  moved = Gather(squares, rows)",
    "scatter": "rows = Range(zero, two, one)  at = Unsqueeze(rows, last)  moved = ScatterND(exact, at, squares)",
    "select": "t = Where(yes, squares, exact)  u = Max(t, exact)  moved = Sum(u, exact)",
    "reductions": "t = Unsqueeze(squares, last)  u = CumSum(t, two)  moved = ReduceMax<keepdims = 0>(u, last)",
    "product": "moved = MatMul(squares, identity)",
    "expansions": 't = Einsum<equation = "ij->ij">(squares)  u = Mean(t, t)  v = Dropout(u)  moved = Clip(v)',
    "casts that change nothing": "t = CastLike(squares, x)  u = Cast<to = 1>(t)  moved = CastLike(u, x)",
    "operators that converters wrap in casts": """t = Cast<to = 1>(squares)  floor = Constant<value_float = 1e-12>()
        u = Max(t, floor)  v = Unsqueeze(u, last)  w = CumSum(v, two)  count = Abs(last)  top, at = TopK(w, count)
        flat = Squeeze(top, last)  moved = CastLike(flat, x)""",
    "branch": """moved = If(yes) <
        then_branch = a () => (T[] p) { p = Identity(squares) }, else_branch = b () => (T[] q) { q = Neg(exact) }
    >""",
    "loop state": """moved, unused = Loop(two, yes, exact, exact) <
        body = shift (int64 i, bool on, T[] a, T[] b) => (bool on, T[] b, T[] c) { c = Identity(squares) }
    >""",
    "stacked rows": """moved = Scan(squares) <
        num_scan_inputs = 1, body = copy (T[4] row) => (T[4] same) { same = Abs(row) }
    >""",
    "sequence": "t = SequenceConstruct(exact, exact)  u = SequenceInsert(t, squares, two)  moved = SequenceAt(u, two)",
}


def typed(graph, name, **weights):
    """`T` in the graph, and each float weight, takes the named type."""
    weights = {key: np.asarray(it) for key, it in weights.items()}
    weights = {key: it.astype(TYPES[name][0]) if it.dtype.kind == "f" else it for key, it in weights.items()}
    return parse(graph.replace("T[", f"{name}["), 23, **weights)


def round_trip(path, name):
    """Its output is 0 only if the squares come through unrounded."""
    graph = f"""(T[n, 4] x, bool yes, int64 two) => (T[?, ?] y) {{
        squares = Mul(x, x)
        {PATHS[path]}
        wide = Cast<to = 1>(x)
        truth = Mul(wide, wide)
        found = Cast<to = 1>(moved)
        error = Sub(found, truth)
        y = CastLike(error, x)
    }}"""
    weights = {"exact": 0 * X, "identity": np.eye(4), "border": [1, 0, 0, 2], "last": [-1], "zero": 0, "one": 1}
    return typed(graph, name, **weights), [X.astype(TYPES[name][0]), np.True_, np.int64(2)]


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("path", PATHS)
def test_a_computed_value_is_not_rounded_on_its_way(tmp_path, path, name):
    model, call = round_trip(path, name)
    for way in WAYS:
        assert_same(run(model, [call], tmp_path, *way.split()), [[0 * abs(call[0])]], 0, 0)


def test_nor_is_it_in_c(tmp_path):
    graph = """(T[2, 4] x) => (T[2, 4] y) {
        squares = Mul(x, x)  total = ReduceSum(squares)  length = Sqrt(total)  y = Div(squares, length)
    }"""
    vitric("compile", save(typed(graph, "float16"), tmp_path), "-o", tmp_path / "model.c")
    found = Caller(tmp_path / "model.c", "-lm").run([np.float16(X)], [np.float16], threads=1)
    assert_same(found, [np.float16(X**2 / np.linalg.norm(X))], 1e-3, 0)


@pytest.fixture(params=WAYS)
def check(request, tmp_path):
    def check(model, call, expected, rtol=0):
        assert_same(run(model, [call], tmp_path, *request.param.split()), [expected], rtol, 0)

    return check


def test_a_norm_with_outliers_keeps_its_squares(check):
    graph = """(T[n, 4] x) => (T[n, 4] y) {
        squares = Pow(x, two)  variance = ReduceMean(squares, last)  deviation = Sqrt(variance)  y = Div(x, deviation)
    }"""
    expected = np.float16(X / np.sqrt((X**2).mean(1, keepdims=True)))
    check(typed(graph, "float16", two=2.0, last=[-1]), [np.float16(X)], [expected], rtol=1e-3)


@pytest.mark.parametrize("count", [1, 5000])
def test_folded_constants_are_not_rounded(check, count):
    graph = "(T[1] x) => (T[?] y) { squares = Mul(w, w)  turned = Transpose(squares)  y = Div(turned, x) }"
    model = typed(graph, "float16", w=np.full(count, 1000.0))
    check(model, [np.float16([2000])], [np.full(count, 500, np.float16)])


def test_an_output_is_rounded_though_its_readers_see_all_of_it(check):
    graph = "(T[2, 4] x) => (T[2, 4] squares, T[2, 4] y) { squares = Mul(x, x)  y = Sqrt(squares) }"
    with np.errstate(over="ignore"):
        check(typed(graph, "float16"), [np.float16(X)], [np.float16(X**2), np.float16(abs(X))])


def test_a_bit_cast_reads_the_rounded_value(check):
    graph = "(float16[2, 4] x) => (uint16[2, 4] y) { squares = Mul(x, x)  y = BitCast<to = 4>(squares) }"
    with np.errstate(over="ignore"):
        check(parse(graph, 26), [np.float16(X)], [np.float16(X**2).view(np.uint16)])


@pytest.mark.parametrize("name", TYPES)
def test_a_cast_from_another_type_rounds(check, name):
    dtype, code = TYPES[name]
    graph = f"""(float[4] x) => (float[4] y) {{
        half = Cast<to = {code}>(x)  twice = Add(half, half)  y = Cast<to = 1>(twice)
    }}"""
    x = np.float32([1.0004, -2049, 1e5, 1e-9])
    with np.errstate(over="ignore"):
        check(parse(graph), [x], [2 * x.astype(dtype).astype(np.float32)])


def test_arithmetic_reads_a_cast_of_positions_unrounded(check):
    graph = """(int64[2, 1] at) => (T[2, 1] offset, T[2, 1] scaled, T[2, 1] half, float[2, 1] back) {
        half = Cast<to = 10>(at)  offset = Sub(half, origin)  back = Cast<to = 1>(half)
        angles = MatMul(half, unit)  scaled = Sub(angles, origin)
    }"""
    model = typed(graph, "float16", origin=5000.0, unit=[[1.0]])
    exact, rounded = np.float16([[1], [3]]), np.float16([[5000], [5004]])
    check(model, [np.int64([[5001], [5003]])], [exact, exact, rounded, np.float32(rounded)])


def test_a_cast_back_from_wider_arithmetic_rounds(check):
    graph = """(T[2, 4] x) => (float[2, 4] y) {
        wide = Cast<to = 1>(x)  squares = Mul(wide, wide)  half = Cast<to = 10>(squares)  y = Cast<to = 1>(half)
    }"""
    with np.errstate(over="ignore"):
        check(typed(graph, "float16"), [np.float16(X)], [np.float32(np.float16(X**2))])


def test_an_operator_does_not_round_its_own_steps(check):
    """The count of a mean, the ratio of a quantisation, and a dequantised value are each out of float16's reach."""
    graph = """(T[70000] x, int16[1] q) => (T[1] mean, int16[1] levels, T[1] back) {
        mean = ReduceMean(x)
        levels = QuantizeLinear(mean, fine, zero)
        large = DequantizeLinear(q, coarse)
        back = Div(large, coarse)
    }"""
    model = typed(graph, "float16", fine=3 / 4096, coarse=100.0, zero=np.int16(0))
    expected = [np.float16([5]), np.int16([6827]), np.float16([2000])]
    check(model, [np.full(70000, 5, np.float16), np.int16([2000])], expected)


@pytest.mark.parametrize("reader", ["Gather(rows, at)", "Concat<axis = 0>(twice, rows)"])
def test_a_table_stays_in_16_bits(tmp_path, reader):
    graph = f"""(int64[3] at, T[1, 64] x) => (T[?, 64] y) {{
        rows = Reshape(table, shape)  twice = Add(x, x)  found = {reader}  y = Mul(found, twice)
    }}"""
    model = typed(graph, "float16", table=np.ones(64_000), shape=[1000, 64])
    vitric("compile", save(model, tmp_path), "-o", tmp_path / "model.so", "--stats-json", tmp_path / "stats.json")
    assert 128_000 <= json.loads((tmp_path / "stats.json").read_text())["ahead.weight_bytes"] < 130_000
