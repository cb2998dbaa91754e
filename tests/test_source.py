"""Models as C source, and `vitric layout`."""

import json
import os
import re
import shutil

import numpy as np
import onnx
import pytest
from c_caller import Caller, Status, cc
from harness import ROOT, Refusal, assert_same, parse, save, vitric
from onnx.reference import ReferenceEvaluator

SANITIZED = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-lm"]
CLANG = os.environ.get("CLANG") or shutil.which("clang")
RANDOM = np.random.default_rng(0)

either_compiler = pytest.mark.parametrize(
    "compiler",
    [None, pytest.param(CLANG, marks=pytest.mark.skipif(not CLANG, reason="clang is not on the PATH"))],
    ids=["cc", "clang"],
)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def source(model, folder, *flags):
    """The C file, and the compiler's counters."""
    vitric("compile", save(model, folder), "-o", folder / "model.c", "--stats-json", folder / "stats.json", *flags)
    return folder / "model.c", json.loads((folder / "stats.json").read_text())


def check(model, path, calls, compiler=None):
    caller = Caller(path, *SANITIZED, compiler=compiler)
    for inputs in calls:
        expected = ReferenceEvaluator(model).run(
            None, dict(zip((it.name for it in model.graph.input), inputs, strict=True))
        )
        assert_same(caller.run(inputs, [it.dtype for it in expected], threads=1), expected, 1e-4, 1e-3)
    return caller


def convolutions():
    graph = """(float[1, 3, 20, 20] image) => (float[1, 10] scores) {
        [conv1] a = Conv <pads = [1, 1, 1, 1]> (image, first, bias)
        b = Relu(a)
        [pool] c = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (b)
        [conv2] d = Conv <pads = [1, 1, 1, 1]> (c, second)
        e = GlobalAveragePool(d)
        f = Flatten(e)
        scores = MatMul(f, last)
    }"""
    weights = {"first": normal(32, 3, 3, 3), "bias": normal(32), "second": normal(24, 32, 3, 3) / 9}
    return parse(graph, last=normal(24, 10), **weights)


@either_compiler
def test_convolutions_read_as_arrays_and_are_proved(tmp_path, compiler):
    model = convolutions()
    path, counters = source(model, tmp_path)
    check(model, path, [[normal(1, 3, 20, 20)]], compiler)
    text = path.read_text()
    assert "float conv1[20][20][32];" in text and "static void step3_conv1(struct work *work)" in text
    assert re.search(r"work->(reused\d\.)?pool\[y \+ 1\]\[x \+ 1\]\[c\] = ", text)
    assert "allocate" not in text
    assert counters["source.plain_percent"] >= 95 and counters["source.typed_accesses"] == counters["source.accesses"]
    assert counters["check-memory.proved"] > 0
    assert counters["check-memory.unproved"] + counters["check-memory.unproved_open"] == 0


@pytest.mark.parametrize(
    "flag",
    [
        "--step-limit=0",
        "--disable-pass=drop-idle-launches",
        "--disable-pass=count-loops",
    ],
)
def test_source_is_right_without_its_optional_passes(tmp_path, flag):
    graph = """(float[n, 3] x, int64 trips) => (float[n, 3] y) {
        y = Loop(trips, , x) <body = step (int64 i, bool going, float[n, 3] a) => (bool still, float[n, 3] b) {
            still = Identity(going)
            b = Softmax(a)
        }>
    }"""
    model = parse(graph)
    path, counters = source(model, tmp_path, flag)
    caller = Caller(path, *SANITIZED)
    x = normal(2, 3)
    once = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    twice = np.exp(once) / np.exp(once).sum(axis=1, keepdims=True)
    assert_same(caller.run([x, np.array(2, np.int64)], [np.float32], threads=1), [twice], 1e-4, 1e-6)
    name = flag.split("=")[1]
    assert counters.get("pass-manager.steps" if name == "0" else f"{name}.runs", 0) == 0


def test_an_open_batch_is_proved_too(tmp_path):
    model = convolutions()
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    path, counters = source(model, tmp_path)
    assert re.search(r"pool\[n\]\[y \+ 1\]\[x \+ 1\]\[c\] = ", path.read_text())
    assert counters["check-memory.unproved"] + counters["check-memory.unproved_open"] == 0


def test_a_recurrent_model_needs_no_heap_and_takes_its_weights_from_a_file(tmp_path):
    graph = "(float[5, 3, 9] x) => (float[5, 1, 3, 12] y) { y = LSTM <hidden_size = 12> (x, w, r) }"
    model = parse(graph, w=normal(1, 48, 9), r=normal(1, 48, 12))
    path, counters = source(model, tmp_path, "--weights", tmp_path / "model.weights")
    check(model, path, [[normal(5, 3, 9)]])
    assert "allocate" not in path.read_text() and "struct weights {" in path.read_text()
    assert counters["check-memory.unproved"] == 0


@either_compiler
def test_open_sizes_and_indices_from_data(tmp_path, compiler):
    graph = """(int64[batch, length] ids) => (float[batch, length, 24] y) {
        x = Gather(table, ids)
        t = Transpose <perm = [0, 2, 1]> (x)
        scores = MatMul(x, t)
        shares = Softmax(scores)
        mixed = MatMul(shares, x)
        y = Erf(mixed)
    }"""
    model = parse(graph, table=normal(11, 24) / 3)
    path, counters = source(model, tmp_path)
    assert counters["check-memory.guarded"] > 0
    caller = check(model, path, [[RANDOM.integers(-11, 11, shape)] for shape in [(1, 1), (2, 5), (3, 37)]], compiler)
    with pytest.raises(Status, match="an index is out of range"):
        caller.run([np.array([[3, 11]])], [])


def test_a_sort_may_keep_nothing(tmp_path):
    model = parse("(float[40] x, int64[1] k) => (float[] top) { top, order = TopK(x, k) }")
    caller, x = Caller(source(model, tmp_path)[0], *SANITIZED), normal(40)
    for k in (0, 3, 30):
        assert_same(caller.run([x, np.array([k])], [x.dtype], threads=1), [np.sort(x)[::-1][:k]], 0, 0)


def test_control_flow_sorting_and_sizes_from_data(tmp_path):
    graph = """(float[6] x, bool flag, int64 trips) => (float[] chosen, int64[] places, float[] top, float[] rows) {
        chosen = If(flag) <
            then_branch = yes () => (float[] a) { a = Neg(x) },
            else_branch = no () => (float[] b) { b = Relu(x) }>
        places = NonZero(chosen)
        top, order = TopK(x, three)
        last, rows = Loop(trips, always, x) <body = step (int64 i, bool go, float[6] v)
            => (bool on, float[] w, float[] r) {
            on = Identity(go)  w = Add(v, x)  r = Mul(w, w) }>
    }"""
    model = parse(graph, three=np.array([3]), always=np.array(True))
    path, _ = source(model, tmp_path)
    caller = Caller(path, *SANITIZED)
    for flag, trips in [(True, 1), (False, 4)]:
        x = normal(6)
        chosen, rows = -x if flag else np.maximum(x, 0), (np.arange(2, trips + 2, dtype=np.float32)[:, None] * x) ** 2
        expected = [chosen, np.array(np.nonzero(chosen)), np.sort(x)[:2:-1], rows]
        found = caller.run([x, np.array(flag), np.array(trips)], [it.dtype for it in expected], threads=1)
        assert_same(found, expected, 1e-5, 1e-5)


@either_compiler
def test_integers_wrap_and_narrow_types_round_without_undefined_behaviour(tmp_path, compiler):
    graph = """(int32[4] a, int64[4] b, float[4] f) => (int32[] sum, int64[] square, float16[] half, uint8[] small) {
        sum = Add(a, a)  square = Mul(b, b)  half = Cast <to = 10> (f)
        bytes = Cast <to = 2> (a)  small = Abs(bytes)
    }"""
    model = parse(graph)
    a, b = np.array([2**31 - 1, -(2**31), -1, 7], np.int32), np.array([2**62, -(2**63), -3, 2**32], np.int64)
    with np.errstate(over="ignore"):
        check(model, source(model, tmp_path)[0], [[a, b, np.array([1e30, 6e-8, -2049, np.nan], np.float32)]], compiler)


@either_compiler
def test_names_stay_harmless(tmp_path, compiler):
    names = ["int", "*/ x /*", "a??/", "back\\", "名", "", "a.b", "a_b", "NAN", "expf", "work", "status", "x" * 300]
    names += ["model_inputs", "max_f32", "true", "i", "line\nbreak", "sum"]
    helper, ports = onnx.helper, [name or "empty" for name in names]
    nodes = [helper.make_node("Softmax", [port], [f"{port} "], name) for name, port in zip(names, ports, strict=True)]
    tensors = [[helper.make_tensor_value_info(port + end, 1, ["for", 2]) for port in ports] for end in ("", " ")]
    model = helper.make_model(helper.make_graph(nodes, "names", *tensors), opset_imports=[helper.make_opsetid("", 21)])
    path, _ = source(model, tmp_path)
    assert path.read_bytes().isascii()
    cc("-std=c99", "-c", path, cwd=tmp_path, compiler=compiler)


def test_a_long_sum_stays_accurate(tmp_path):
    path, _ = source(parse("(float[count] x) => (float[1] y) { y = ReduceSum(x) }"), tmp_path)
    x = np.full(1 << 20, 0.1, np.float32)
    assert_same(Caller(path, "-lm").run([x], [x.dtype]), [np.float32([x.sum(dtype=np.float64)])], 1e-6, 1e-6)


def test_the_same_model_gives_the_same_text(tmp_path):
    model = convolutions()
    first = source(model, tmp_path)[0].read_text()
    assert source(model, tmp_path, "--threads=1")[0].read_text() == first


def test_a_header_that_c_cannot_include_is_refused(tmp_path):
    with pytest.raises(Refusal, match="choose a plainer name"):
        vitric("compile", save(convolutions(), tmp_path), "-o", tmp_path / 'a"b.c')
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_layout_proves_the_tiled_code_and_dumps_its_steps():
    done = vitric("layout", ROOT / "examples/digits/model.onnx", "--print-after", "merge-arrays")
    assert "struct workspace {" in done.stdout
    assert re.search(r"\n(\d+) accesses: \1 proved .*, 0 unproved\nno two buffers overlap", done.stdout)
    assert "*** IR after merge-arrays ***" in done.stderr and "holds buffer" in done.stderr


def test_layout_tells_guarded_accesses_from_proved_ones(tmp_path):
    model = parse("(int64[5] ids) => (float[5, 3] y) { y = Gather(table, ids) }", table=normal(11, 3))
    assert re.search(r"[1-9]\d* guarded at run time, 0 unproved", vitric("layout", save(model, tmp_path)).stdout)


def test_layout_proves_a_sort_in_its_scratch(tmp_path):
    model = parse("(float[3, 2, 2] x) => (float[3] y) { y = Det(x) }")
    assert ", 0 unproved\nno two buffers overlap" in vitric("layout", save(model, tmp_path), "--threads=2").stdout
