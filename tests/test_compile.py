"""Models compiled ahead of time: what they compute and refuse, from C and from vitric."""

import json
import os
import re

import numpy as np
import pytest
from c_caller import Caller, Status
from harness import Refusal, assert_same, parse, run, save, vitric
from onnx.reference import ReferenceEvaluator

WRONG_SHAPE, WRONG_VALUE, WRONG_WEIGHTS, NO_MEMORY, FIRST_CHECK = 3, 4, 6, 7, 16
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def compiled(model, folder, *flags, name="model.so"):
    folder.mkdir(exist_ok=True)
    vitric("compile", save(model, folder), "-o", folder / name, *flags)
    return folder / name


def run_library(library, inputs):
    """Through `vitric run`."""
    folder = library.parent / "call"
    folder.mkdir(exist_ok=True)
    for number, array in enumerate(inputs):
        np.save(folder / f"input_{number}.npy", array)
    vitric("run", library, "--inputs", folder, "--outputs", folder)
    return [np.load(path) for path in sorted(folder.glob("output_*.npy"))]


def check(model, library, calls, threads=(0, 2)):
    caller = Caller(library)
    for inputs in calls:
        feeds = {port.name: array for port, array in zip(model.graph.input, inputs, strict=True)}
        expected = ReferenceEvaluator(model).run(None, feeds)
        assert_same(run_library(library, inputs), expected, 1e-4, 1e-3)
        for count in threads:
            assert_same(caller.run(inputs, [it.dtype for it in expected], count), expected, 1e-4, 1e-3)
    return caller


def refusal(caller, inputs, threads=2):
    with pytest.raises(Status) as caught:
        caller.run(inputs, [], threads)
    return caught.value.args


def perceptron(seed=0):
    random = np.random.default_rng(seed)
    return parse(
        "(float[batch, 200] x) => (float[batch, 70] y) { a = MatMul(x, w)  b = Add(a, c)  y = Softmax(b) }",
        w=random.standard_normal((200, 70)).astype(np.float32),
        c=random.standard_normal(70).astype(np.float32),
    )


@pytest.mark.parametrize("flags", [[], ["-O0"], ["--weights=packed.bin"]])
def test_an_open_size_takes_any_value_from_one_up(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    model = perceptron()
    caller = check(model, compiled(model, tmp_path, *flags), [[normal(batch, 200)] for batch in (1, 2, 7, 300)])
    for shape in [(0, 200), (3, 199)]:
        message = "the inputs' sizes do not fit: the model takes x: f32[batch, 200]"
        assert refusal(caller, [normal(*shape)]) == (WRONG_SHAPE, message)
    with pytest.raises(Refusal, match=r"must be f32\[batch, 200\], but it is f32\[3, 199\]"):
        run_library(tmp_path / "model.so", [normal(3, 199)])


def test_results_have_the_bits_of_those_compiled_in_memory(tmp_path):
    model = parse(
        """(float[1, 32, 40, 40] x) => (float[] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w)  b = Relu(a)  y = Conv <pads = [1, 1, 1, 1]> (b, w) }""",
        w=normal(32, 32, 3, 3),
    )
    inputs = [normal(1, 32, 40, 40)]
    assert_same(run_library(compiled(model, tmp_path), inputs), run(model, [inputs], tmp_path)[0], 0, 0)


def test_loops_and_branches_of_known_sizes_need_no_allocator(tmp_path):
    model = parse(
        """(float[steps, 2, 8] x, int64 rate) => (float[] y, float[] h, float[] z) {
            y, h = LSTM <hidden_size = 4> (x, w, r)
            fast = Greater(rate, limit)
            z = If (fast) <then_branch = a () => (float[] t) { t = Neg(h) },
                           else_branch = b () => (float[] e) { e = Exp(h) }> }""",
        w=normal(1, 16, 8),
        r=normal(1, 16, 4),
        limit=np.int64(8000),
    )
    calls = [[normal(steps, 2, 8), np.int64(rate)] for steps, rate in [(1, 8000), (2, 16000), (5, 8000)]]
    check(model, compiled(model, tmp_path), calls)
    assert "#define MODEL_NEEDS_ALLOCATOR 0" in (tmp_path / "model.h").read_text()


def test_a_branch_that_is_invalid_for_the_sizes_fails_only_when_taken(tmp_path):
    model = parse(
        """(float[2, 3] x, bool wide) => (float[] y) {
            y = If (wide) <then_branch = a () => (float[] t) { t = MatMul(x, w) },
                           else_branch = b () => (float[] e) { e = Neg(x) }> }""",
        w=normal(4, 3),
    )
    caller = check(model, compiled(model, tmp_path), [[normal(2, 3), np.bool_(False)]])
    status, message = refusal(caller, [normal(2, 3), np.bool_(True)])
    assert status >= FIRST_CHECK and 'node "t" (MatMul' in message


def test_sizes_from_data_use_the_allocator_and_a_failure_frees_them(tmp_path):
    model = parse(
        """(float[n] x, int64[1] at) => (int64[1, ?] places, int64[1, 1] chosen) {
            places = NonZero(x)  chosen = Gather <axis = 1> (places, at) }"""
    )
    library, x = compiled(model, tmp_path), np.float32([0, 3, 0, 5])
    caller = check(model, library, [[x, np.int64([1])], [np.ones(5000, np.float32), np.int64([-1])]], threads=[1, 2])
    assert refusal(caller, [x, np.int64([1])], threads=0)[0] == NO_MEMORY
    # The caller ends with a complaint if a block is still held.
    status, message = refusal(caller, [x, np.int64([2])])
    assert status >= FIRST_CHECK and message == 'node "chosen" (Gather, opset 21): an index is out of range'


def test_related_sizes_are_found_and_a_cache_may_be_empty(tmp_path):
    model = parse(
        """(float[past, 4] cache, float[new, 4] rows, float[total, 1] mask) => (float[] y) {
            all = Concat <axis = 0> (cache, rows)  y = Mul(all, mask) }"""
    )
    calls = [[normal(past, 4), normal(new, 4), normal(past + new, 1)] for past, new in [(0, 1), (0, 3), (1, 1), (9, 2)]]
    caller = check(model, compiled(model, tmp_path), calls)
    status, message = refusal(caller, [normal(2, 4), normal(2, 4), normal(5, 1)])
    assert status == WRONG_SHAPE and "past + new == total" in message


def test_sizes_that_the_model_treats_differently_get_programs_that_share_weights(tmp_path):
    model = parse(
        """(float[rows, 64] x) => (float[] y) {
            head = Slice(x, zero, hundred)  count = Shape <end = 1> (x)  single = Equal(count, one)
            z = If (single) <then_branch = a () => (float[] t) { t = Neg(head) },
                             else_branch = b () => (float[] e) { e = Abs(head) }>
            y = MatMul(z, w) }""",
        **{name: np.int64([value]) for name, value in [("zero", 0), ("one", 1), ("hundred", 100)]},
        w=normal(64, 64),
    )
    library = compiled(model, tmp_path, "--stats-json", tmp_path / "stats.json")
    check(model, library, [[normal(rows, 64)] for rows in (1, 2, 100, 101, 333)])
    statistics = json.loads((tmp_path / "stats.json").read_text())
    assert (statistics["ahead.programs"], statistics["ahead.weight_bytes"]) == (3, 64 + 4 * 64 * 64)


def test_a_size_that_the_model_tests_for_is_accepted(tmp_path):
    model = parse(
        """(float[n] x) => (float[] y) {
            count = Shape(x)  special = Equal(count, k)
            y = If (special) <then_branch = a () => (float[] t) { t = Neg(x) },
                              else_branch = b () => (float[] e) { e = Abs(x) }> }""",
        k=np.int64([300]),
    )
    check(model, compiled(model, tmp_path), [[normal(n)] for n in (1, 299, 300, 301)], threads=[0])


def test_a_given_size_holds_for_the_other_inputs_of_its_name(tmp_path):
    model = parse("(float[n, m] a, float[n, m] b, float[k] c) => (float[] y, float[] z) { y = Add(a, b)  z = Neg(c) }")
    listed = vitric("inspect", compiled(model, tmp_path, "--shape=a=3,max_width", "--shape=c=extent")).stdout
    assert "b: f32[3, max_width]\n  c: f32[extent]\noutputs\n  y: f32[3, max_width]" in listed


def test_an_input_that_decides_a_rank_must_be_fixed(tmp_path):
    model = parse("(float[1, 3, 1] x, int64[1] axes) => (float[] y) { y = Squeeze(x, axes) }")
    with pytest.raises(Refusal, match='input "axes" decides it; fix its value with --value axes='):
        compiled(model, tmp_path)
    assert os.listdir(tmp_path) == ["model.onnx"]
    caller = check(model, compiled(model, tmp_path, "--value=axes=-1"), [[normal(1, 3, 1), np.int64([-1])]])
    status, message = refusal(caller, [normal(1, 3, 1), np.int64([0])])
    assert status == WRONG_VALUE and message.endswith("axes = [-1]")


BRANCHES = "<then_branch = a () => (float[] t) { t = %s }, else_branch = b () => (float[] e) { e = Neg(x) }>"


@pytest.mark.parametrize(
    ("graph", "flags", "message"),
    [
        (f"(float[2] x, bool c) => (float[] y) {{ y = If (c) {BRANCHES % 'Flatten(x)'} }}", [], "--value c="),
        (
            f"(float[2] x, bool c, int64[1] k) => (float[] y) {{ y = If (c) {BRANCHES % 'ReduceSum(x, k)'} }}",
            [],
            "--value k=",
        ),
        ("(float[6] x, int64[rank] s) => (float[] y) { y = Reshape(x, s) }", [], "axis 0 of input .s. .* --shape s="),
        ("(float[2, 3] x, int64 axis) => (float[] y) { y = CumSum(x, axis) }", [], "--value axis="),
        ("(float[] x) => (float[] y) { y = Neg(x) }", [], "no declared rank; give it with --shape x="),
        ("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", [], 'input "x" is a sequence'),
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", [], 'output "y" is no tensor'),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--shape=x=3"], r"must be f32\[2\], not \[3\]"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--shape=z=2"], 'no input "z"'),
        ("(float[n] x) => (float[] y) { y = Neg(x) }", ["--shape=x=-2"], '"-2" is neither a size nor a name'),
        ("(int8[1] x) => (int8[] y) { y = Neg(x) }", ["--value=x=128"], '"128" is no i8'),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--name=a;b"], "must start with a letter"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--weights=model.h"], "two of the files"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--weights=model.onnx"], "is the model itself"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--weights=missing/w"], "cannot write"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--weights=."], "cannot write"),
        ("(float[2] x) => (float[] y) { y = Neg(x) }", ["--target=interpreter"], "no back end"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, graph, flags, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refusal, match=message):
        compiled(parse(graph), tmp_path, *flags)
    assert os.listdir(tmp_path) == ["model.onnx"]


def test_weights_of_another_compilation_are_refused(tmp_path):
    library = compiled(perceptron(0), tmp_path, "--weights", tmp_path / "w.bin")
    compiled(perceptron(1), tmp_path / "other", "--weights", tmp_path / "w.bin")
    assert refusal(Caller(library), [normal(1, 200)])[0] == WRONG_WEIGHTS
    with pytest.raises(Refusal, match="come from another compilation"):
        run_library(library, [normal(1, 200)])
    (tmp_path / "w.bin").write_bytes(b"short")
    with pytest.raises(Refusal, match="their file has 5"):
        run_library(library, [normal(1, 200)])
    (tmp_path / "w.bin").unlink()
    assert refusal(Caller(library), [normal(1, 200)])[0] == WRONG_WEIGHTS


@pytest.mark.parametrize("name", ["model.so", "model.o"])
def test_the_bytes_depend_on_neither_threads_nor_paths_nor_leftover_memory(tmp_path, monkeypatch, name):
    model = parse(
        """(float[n, 17, 20, 20] x) => (float[] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w)  b = Flatten <axis = 3> (a)  y = MatMul(b, v) }""",
        w=normal(35, 17, 3, 3),
        v=normal(20, 3),
    )
    contents = []
    for threads in (1, 3):
        monkeypatch.setenv("MALLOC_PERTURB_", str(threads))
        path = compiled(model, tmp_path / str(threads), f"--threads={threads}", name=f"{threads}{name}")
        contents.append((path.read_bytes(), path.with_suffix(".h").read_bytes()))
    assert contents[0] == contents[1]


def test_names_stay_harmless_in_the_header(tmp_path):
    names = ["int", "a.b", "a_b", "*/ oops /*", 'q"\\\n??/', "名", "0", "EOF", "$model", "int64_t"]
    ports = ", ".join(f"float[n] x{number}" for number in range(len(names)))
    model = parse(f"({ports}) => (float[n] y) {{ y = Sum({', '.join(re.findall(r'x[0-9]+', ports))}) }}")
    for number, name in enumerate(names):
        model.graph.input[number].name = model.graph.node[0].input[number] = name
        model.graph.input[number].type.tensor_type.shape.dim[0].dim_param = "n */\\"
    check(model, compiled(model, tmp_path), [[normal(3) for _ in names]])


@pytest.mark.parametrize("name", ["None", "rows"])
def test_one_declared_name_may_stand_for_unrelated_sizes(tmp_path, name):
    model = parse(f"(float[{name}, 3] a, float[{name}, 3] b) => (float[] y) {{ y = Gemm <transB = 1> (a, b) }}")
    calls = [[normal(m, 3), normal(n, 3)] for m, n in [(2, 2), (4, 2), (1, 5)]]
    check(model, compiled(model, tmp_path), calls)
    # What the caller names is meant.
    library = compiled(model, tmp_path, "--shape=a=n,3", "--shape=b=n,3")
    assert refusal(check(model, library, calls[:1]), calls[1])[0] == WRONG_SHAPE


def test_one_declared_name_may_stand_for_sizes_that_cannot_be_equal(tmp_path):
    model = parse(
        """(float[n, 4] cache, float[n, 4] rows, float[n, 4] mask) => (float[] y) {
            all = Concat <axis = 0> (cache, rows)  y = Mul(all, mask) }"""
    )
    check(model, compiled(model, tmp_path), [[normal(past, 4), normal(2, 4), normal(past + 2, 4)] for past in (3, 0)])


@pytest.mark.parametrize("name", ["model.so", "model.c"])
def test_an_input_that_a_flag_leaves_unread_may_be_any_dummy(tmp_path, name):
    model = parse(
        """(float[batch, new, 4] x, float[batch, past, 4] cache, bool[1] cached) => (float[] y) {
            y = If (cached) <then_branch = a () => (float[] t) { t = Concat <axis = 1> (cache, x) },
                             else_branch = b () => (float[] e) { e = Neg(x) }> }"""
    )
    caller = Caller(compiled(model, tmp_path, name=name), "-lm")
    for new, past, cached in [((2, 3), (1, 0), 0), ((2, 1), (2, 3), 1), ((3, 2), (1, 1), 0), ((2, 2), (2, 0), 1)]:
        x, cache = normal(*new, 4), normal(*past, 4)
        expected = np.concatenate([cache, x], 1) if cached else -x
        assert_same(caller.run([x, cache, np.bool_([cached])], [np.float32]), [expected], 0, 0)
    assert refusal(caller, [normal(2, 1, 4), normal(3, 1, 4), np.bool_([1])])[0] == WRONG_SHAPE
    assert "cache has any sizes and cached is 0" in (tmp_path / "model.h").read_text()
