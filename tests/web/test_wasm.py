"""Models as WebAssembly under Node: what they compute, and how the loader treats its callers."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import test_aarch64
from harness import ROOT, Refusal, assert_same, parse, run, save, vitric
from node_caller import compiled, needs_node, script
from node_caller import run as run_under_node
from onnx import TensorProto, helper
from test_aarch64 import floats
from test_codes import DEPTH, low_bits, matrix_of

pytestmark = needs_node

SCALE = parse("(float[n,3] x) => (float[n,3] y) { y = Mul(x, w) }", w=np.float32([1, 2, 3]))
LARGE = parse("(float[64,300] x) => (float[64,200] y) { y = MatMul(x, w) }", w=floats(300, 200))
CASES = test_aarch64.CASES | {
    "long sums": (
        parse("(float[n,1300] x) => (float[n,19] y) { y = MatMul(x, w) }", w=floats(1300, 19) / 36),
        [floats(rows, 1300) for rows in (1, 23)],
    ),
    "sizes from data": (
        parse("(float[n] x) => (int64[1,m] y) { r = Relu(x)  y = NonZero(r) }"),
        [floats(size) for size in (1, 5, 70_000)],
    ),
    "a loop that grows": (
        parse(
            """(int64 x) => (float[m] y) {
                y = Loop(x, , seed) <body = g (int64 i, bool go, float[k] s) => (bool on, float[l] t) {
                    on = Identity(go)  half = Mul(s, c)  t = Concat<axis = 0>(s, half) }> }""",
            seed=floats(3),
            c=np.float32(0.5),
        ),
        [np.int64(trips) for trips in (0, 1, 15)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_module_gives_what_the_interpreter_gives(case, tmp_path):
    model, inputs = CASES[case]
    loader, calls = compiled(model, tmp_path), [[x] for x in inputs]
    expected = run(model, calls, tmp_path, "--target=interpreter", "-O0")
    plain, shared, relaxed = (
        run_under_node(loader, calls, [expected[0][0].dtype], threads=threads, relaxed=relaxed)
        for threads, relaxed in [(1, False), (3, False), (2, True)]
    )
    assert_same([plain, relaxed], [expected, expected], rtol=1e-4, atol=1e-4)
    assert_same(shared, plain, 0, 0)


@pytest.mark.parametrize("kind", [[], ["--published"], ["--trees"]])
def test_random_models_agree(kind, tmp_path):
    command = [sys.executable, ROOT / "tests/differential/search.py", "0", "8", tmp_path, "--web", *kind]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "8 models" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(("bits", "zeros"), [(4, "packed"), (8, None)])
def test_weights_stay_codes(bits, zeros, tmp_path):
    model = low_bits(bits, 32, zeros)
    loader, calls = compiled(model, tmp_path), [[floats(rows, DEPTH)] for rows in (1, 13)]
    expected = [[np.float32(x @ matrix_of(model))] for [x] in calls]
    assert_same(run_under_node(loader, calls, [np.float32]), expected, 2e-5, 2e-5)
    assert script(loader, "return api.inputs[0].shape") == ["n", DEPTH]
    vitric("compile", tmp_path / "model.onnx", "-o", tmp_path / "apart.wasm", "--weights", tmp_path / "weights")
    assert (tmp_path / "weights").stat().st_size < matrix_of(model).size * (bits + 3) / 8


def test_relaxed_simd_fuses_and_plain_simd_does_not(tmp_path):
    loader = compiled(parse("(float[8] a, float[8] c) => (float[8] y) { p = Mul(a, a)  y = Add(p, c) }"), tmp_path)
    call = [np.full(8, 1 + 2**-12, np.float32), np.full(8, -1 - 2**-11, np.float32)]
    [[plain]], [[fused]] = (run_under_node(loader, [call], [np.float32], relaxed=it) for it in (False, True))
    assert (set(plain), set(fused)) == ({0}, {2**-24})


@pytest.mark.parametrize("relaxed", [False, True])
def test_saturating_functions_reach_one(relaxed, tmp_path):
    model = parse("(float[9] x) => (float[9] a, float[9] b) { a = Erf(x)  b = Tanh(x) }")
    x = np.float32([-np.inf, -30, -9, 0, 9, 10, 30, 1e30, np.inf])
    [outputs] = run_under_node(compiled(model, tmp_path), [[x]], [np.float32] * 2, relaxed=relaxed)
    assert_same(outputs, [np.sign(x)] * 2, 0, 0)


def test_a_failed_run_says_why_and_the_next_succeeds(tmp_path):
    model = parse("(int64[n] i) => (float[n,64] y) { [lookup] y = Gather(table, i) }", table=floats(5, 64))
    good = np.arange(20_000) % 5
    failed, [y] = run_under_node(compiled(model, tmp_path), [[good + (good == 4)], [good]], [np.float32], threads=2)
    assert "lookup" in failed.args[1] and "range" in failed.args[1]
    assert_same(y, onnx.numpy_helper.to_array(model.graph.initializer[0])[good], 0, 0)


def test_a_run_past_the_memory_fails_and_the_next_succeeds(tmp_path):
    loader = compiled(parse("(int64[1] n) => (float[m] y) { y = ConstantOfShape(n) }"), tmp_path)
    *failed, [y] = run_under_node(loader, [[np.int64([size])] for size in (2**30, 2**32 + 1, 3)], [np.float32])
    assert [it.args[0] for it in failed] == [7, 7] and y.tolist() == [0, 0, 0]


def test_a_model_past_the_memory_is_refused(tmp_path):
    with pytest.raises(Refusal, match="32-bit memory holds 4096 MiB"):
        compiled(parse("(float[600000000] x) => (float[600000000] y) { y = Neg(x) }"), tmp_path)
    assert not list(tmp_path.glob("model.[wjd]*"))


def test_inputs_come_in_several_forms_and_outputs_outlive_the_next_run(tmp_path):
    text = """
        const model = await api.load(), x = new Float32Array([1, 1, 1, 2, 2, 2]);
        const first = model.run({ x }).y, second = model.run({ x: first }).y;
        const third = model.run({ x: { data: x.subarray(3), shape: [1, 3] } }).y;
        return [first, second, third].map((it) => [it.shape, [...it]]);"""
    expected = [[[2, 3], [1, 2, 3, 2, 4, 6]], [[2, 3], [1, 4, 9, 2, 8, 18]], [[1, 3], [2, 4, 6]]]
    assert script(compiled(SCALE, tmp_path), text) == expected


def test_wrong_calls_name_their_cause(tmp_path):
    text = """
        const model = await api.load(), x = new Float32Array(6);
        const feeds = [{}, { x, z: x }, { x: [1, 2, 3] }, { x: x.subarray(1) }, { x: { data: x, shape: [3, 2] } }];
        const acts = [...feeds.map((it) => () => model.run(it)), () => api.load({ threads: 0 })];
        return Promise.all([...acts, () => (model.close(), model.run({ x }))].map(fails));"""
    assert script(compiled(SCALE, tmp_path), text) == [
        'TypeError: input "x" is missing',
        'TypeError: there is no input "z"',
        'TypeError: input "x" must be a Float32Array',
        'TypeError: input "x" must have the shape ["n",3], but it has 5 elements',
        "Error: the inputs' sizes do not fit: the model takes x: f32[n, 3]",
        "RangeError: threads must be a whole number from 1 to 4096, not 0",
        "Error: the model is closed",
    ]


def test_files_come_from_anywhere_but_only_from_this_compilation(tmp_path):
    other = parse("(float[64,300] x) => (float[64,200] y) { y = MatMul(x, w) }", w=floats(300, 200))
    vitric("compile", save(other, tmp_path), "-o", tmp_path / "other.wasm", "--weights", tmp_path / "other")
    loader = compiled(LARGE, tmp_path, "--weights", tmp_path / "my #1 weights")
    text = """
        const [wasm, weights] = ["model.wasm", "my #1 weights"].map((it) => fs.readFileSync(it));
        const answer = async (it) => (await api.load(it)).run({ x: new Float32Array(64 * 300).fill(1) }).y[0];
        const good = [{}, { wasm, weights: new Response(weights).clone() }, { wasm: "model.wasm", threads: 2 }];
        const bad = [{ weights: "other" }, { weights: weights.subarray(0, 999) }, { wasm: "other.wasm" }];
        return [await Promise.all(good.map(answer)), await Promise.all(bad.map((it) => fails(() => answer(it))))];"""
    answers, errors = script(loader, text)
    assert answers == [pytest.approx(onnx.numpy_helper.to_array(LARGE.graph.initializer[0])[:, 0].sum(), 1e-4)] * 3
    assert all("is cut off, or comes from another compilation" in it for it in errors)


def test_large_weights_arrive_whole_or_not_at_all(tmp_path):
    table = np.arange(5_000_000, dtype=np.int32)
    loader = compiled(parse("(int64[n] i) => (int32[n] y) { y = Gather(table, i) }", table=table), tmp_path)
    places = np.r_[0 : len(table) : 1009, len(table) - 1]
    assert_same(run_under_node(loader, [[places]], [np.int32]), [[table[places]]], 0, 0)
    text = """
        const half = fs.readFileSync("model.wasm").subarray(0, 10e6);
        fs.writeFileSync("half.wasm", half);
        const download = { start: (it) => it.enqueue(half), pull: (it) => it.error(new Error("the line broke")) };
        const sources = ["half.wasm", new Response(new ReadableStream(download))];
        return Promise.all(sources.map((wasm) => fails(() => api.load({ wasm }))));"""
    cut, broken = script(loader, text)
    assert "is cut off" in cut and broken == "Error: the line broke"


def test_names_stay_text(tmp_path):
    names = ['"; throw 1; //', "</script>`${boom}`\u2028*/", "__proto__", "$model \\ naïve"]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [names[0]]) for name in names]
    nodes = [helper.make_node("Neg", [x], [y], name=x) for x, y in [names[::2], names[1::2]]]
    model = helper.make_model(helper.make_graph(nodes, "g", ports[:2], ports[2:]))
    loader = compiled(model, tmp_path)
    outputs = run_under_node(loader, [[np.float32([1]), np.float32([2])]], [np.float32] * 2)
    assert_same(outputs, [[np.float32([-1]), np.float32([-2])]], 0, 0)
    assert script(loader, "return [...api.inputs, ...api.outputs].map((it) => it.name)") == names
    declarations = (tmp_path / "model.d.ts").read_text()
    assert "</script" not in loader.read_text() + declarations
    assert f"  {json.dumps(names[0])}: Input<Float32Array, [number]>;" in declarations


def test_draws_follow_the_seed_as_in_a_session(tmp_path):
    model, calls = parse("(float[50] x) => (float[50] y) { y = RandomUniformLike(x) }"), [[floats(50)]] * 2
    draws = run_under_node(compiled(model, tmp_path), calls, [np.float32], seed=5)
    assert_same(draws, run(model, calls, tmp_path, "--seed=5"), 0, 0)


def test_strings_pass_as_strings(tmp_path):
    encoder = 'keys_strings = ["a", "é"], values_strings = ["one", "two"], default_string = "none"'
    model = parse(
        f"(string[n] x) => (string[n] y, string[n] z) {{ y = ai.onnx.ml.LabelEncoder<{encoder}>(x)  z = Identity(x) }}"
    )
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    [[y, z]] = run_under_node(compiled(model, tmp_path), [[np.array(["é", "new", "a"], object)]], [object] * 2)
    assert (y.tolist(), z.tolist()) == (["two", "none", "one"], ["é", "new", "a"])


def test_the_file_is_a_valid_module_and_little_more_than_its_weights(tmp_path):
    loader = compiled(LARGE, tmp_path)
    assert script(loader, 'return WebAssembly.validate(fs.readFileSync("model.wasm"))')
    assert loader.stat().st_size + loader.with_suffix(".wasm").stat().st_size < 4 * 300 * 200 + 24_000


@pytest.mark.parametrize(("flag", "why"), [("--abi=onnx-mlir", "one of C"), ("--carry=x=y", "carry no state")])
def test_what_only_a_library_offers_is_refused(flag, why, tmp_path):
    with pytest.raises(Refusal, match=why):
        compiled(SCALE, tmp_path, flag)
