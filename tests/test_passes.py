"""Watching the passes, going without them, and looking inside a model."""

import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import ROOT, Refusal, parse, run, save, vitric

DIGITS = ROOT / "examples/digits/model.onnx"
PI = f"--input=images={ROOT / 'examples/digits/pi.npy'}"


def convolutions(folder):
    graph = """(float[1, 16, 6, 6] x) => (float[1, 16, 2, 2] y) { a = Conv(x, w) b = Relu(a) y = Conv(b, w) }"""
    return save(parse(graph, w=np.ones((16, 16, 3, 3), np.float32)), folder)


def counters(folder, *flags):
    vitric("run", DIGITS, "--stats-json", folder / "stats.json", *flags)
    return json.loads((folder / "stats.json").read_text())


def results(folder, *flags):
    done = vitric("run", DIGITS, PI, "--outputs", folder, *flags)
    return np.load(folder / "output_0.npy"), np.load(folder / "output_1.npy"), done.stderr


def assert_right(found, expected):
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-4)


def test_each_pass_can_be_left_out_or_says_why_not(tmp_path):
    expected = results(tmp_path, "-O0")
    rows = [line.split(maxsplit=1) for line in vitric("--list-passes").stdout.splitlines()]
    assert ["cancel-layouts", "optional"] in rows and ["form-unions", "required, needed by declare-types"] in rows
    for name, state in rows:
        if state == "optional":
            assert_right(results(tmp_path, "--disable-pass", name, "--stats-json", tmp_path / "stats.json"), expected)
            assert name == "fuse" or f"{name}.runs" not in json.loads((tmp_path / "stats.json").read_text())
        else:
            with pytest.raises(Refusal, match=f"`{name}` cannot be disabled: .* needs it"):
                vitric("run", DIGITS, "--disable-pass", name)
    assert_right(results(tmp_path, "--disable-pass=place-layouts,cancel-layouts"), expected)
    with pytest.raises(Refusal, match='no pass named "polish"; the passes are .*cancel-layouts'):
        vitric("run", DIGITS, "--disable-pass=polish")


def test_every_step_limit_gives_right_results_and_names_its_step(tmp_path):
    expected, steps = results(tmp_path, "-O0"), counters(tmp_path, PI)["pass-manager.steps"]
    assert_right(results(tmp_path, "--step-limit=0"), expected)
    for limit in [*range(1, 20), steps // 2, steps]:
        found = results(tmp_path, "--step-limit", limit, "--stats-json", tmp_path / "stats.json")
        assert_right(found, expected)
        assert f"step {limit}, the last allowed, is " in found[2]
        assert json.loads((tmp_path / "stats.json").read_text())["pass-manager.steps"] == limit
    assert len({results(tmp_path, "--step-limit", steps // 2, "--threads", count)[2] for count in [1, 4]}) == 1
    assert f"the compilation took {steps}\n" in results(tmp_path, "--step-limit", steps + 1)[2]


def test_one_rewrite_is_one_step(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { a = Exp(x) b = Exp(x) c = Exp(x) y = Sum(a, b, c) }")
    for limit, node in [(1, "b"), (2, "c")]:
        remarks = vitric("run", save(model, tmp_path), "--step-limit", limit).stderr
        assert f'is share-subexpressions, rule subexpressions_shared, at node "{node}" (Exp' in remarks


def test_diff_shows_what_a_flag_changed(tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file, flags in zip(files, [[], ["--disable-pass=cancel-layouts"]], strict=True):
        vitric("run", convolutions(tmp_path), "--stats-json", file, *flags)
    before, after = (json.loads(file.read_text()) for file in files)
    kinds = ["kernel", "accessor", "evaluator"]
    assert before["codegen.statements"] == sum(before[f"codegen.{kind}_statements"] for kind in kinds)
    text, (old, new) = vitric("diff", *files).stdout, (it["codegen.offloaded_tasks"] for it in (before, after))
    assert re.search(rf" {old} +{new} +\+{new - old}  codegen.offloaded_tasks\n", text)
    assert re.search(r" 1 +0 +-1  cancel-layouts.runs\n", text)
    assert "session.compilations" not in text
    assert vitric("diff", files[0], files[0]).stdout == "no counter differs\n"
    for damaged in ['{\n"a": -1}', '{\n"a": 1', "\n[]"]:
        files[1].write_text(damaged)
        with pytest.raises(Refusal, match=r"b.json.* does not hold counters.* line 2"):
            vitric("diff", *files)


def test_verbose_names_the_guard_behind_each_compilation(tmp_path):
    model = parse("(float[n, 3] x, int64[1] axes) => (float[a] y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    run(model, [[np.zeros((n, 3), np.float32), np.int64([axis])] for n, axis in [(2, 0), (4, 0), (4, 1)]], tmp_path)
    folders = [f"--inputs={tmp_path}/call_{number}" for number in [0, 1, 0, 2]]
    assert vitric("run", tmp_path / "model.onnx", *folders).stderr == ""
    assert vitric("run", tmp_path / "model.onnx", *folders, "--verbose").stderr.splitlines() == [
        "note: compilation 1: this is the first call",
        'note: compilation 2: the last program assumes that axis 0 of input "x" has size 2, but it is f32[4, 3]',
        'note: compilation 3: the last program assumes that input "axes" holds [0], but it is i64[1] = [1]',
    ]


def test_verbose_says_what_a_guard_s_symbols_stand_for(tmp_path):
    model = parse("(float[a] x, float[b] w) => (float[c] y) { y = Add(x, w) }")
    run(model, [[np.zeros(3, np.float32), np.zeros(size, np.float32)] for size in [3, 1]], tmp_path)
    folders = [f"--inputs={tmp_path}/call_{number}" for number in [0, 1]]
    remarks = vitric("run", tmp_path / "model.onnx", *folders, "--symbolic", "--verbose").stderr
    assert re.search(r'compilation 2: .* assumes that .*s1.*, but .*s1 \(axis 0 of input "w"\) is 1', remarks)


def test_a_dump_is_numbered_repeatable_and_never_mixed(tmp_path):
    for name, threads in [("a", 1), ("b", 4)]:
        vitric("run", convolutions(tmp_path), "--dump-dir", tmp_path / name, "--threads", threads)
    one, other = ({path.name: path.read_text() for path in (tmp_path / name).iterdir()} for name in "ab")
    assert one == other
    texts = sorted(name for name in one if name.endswith(".txt"))
    assert [int(name[:5]) for name in texts] == list(range(len(texts)))
    assert {"import.dot", "fuse.dot", "cancel-layouts.dot", "generate.txt"} <= {name[6:] for name in one}
    assert all("internal" in text.splitlines()[0] for text in one.values())
    with pytest.raises(Refusal, match="already holds a dump"):
        vitric("run", DIGITS, "--dump-dir", tmp_path / "a", "-O0")
    assert {path.name: path.read_text() for path in (tmp_path / "a").iterdir()} == one
    with pytest.raises(Refusal, match="cannot create the folder"):
        vitric("run", DIGITS, "--dump-dir", tmp_path / "a" / texts[0])


@pytest.mark.parametrize("picture", ["import", "fuse"])
def test_names_stay_text_in_pictures(tmp_path, picture):
    model = parse("(float[2] x) => (float[2] y) { y = Exp(x) }")
    model.graph.node[0].name = 'é"]; a -> b <i>&amp; \\N\n\\'
    vitric("run", save(model, tmp_path), "--dump-dir", tmp_path)
    [file] = tmp_path.glob(f"*-{picture}.dot")
    assert r'\lé\"]; a -> b <i>&amp;amp; \\N\\n\\\l"]' in file.read_text()
    if shutil.which("dot"):
        drawn = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", file]))
        assert r'é"]; a -> b <i>&amp; \N\n' + "\\" in list(drawn.itertext())


def test_keep_adds_values_by_name_node_or_pattern(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { t1 = Neg(x) t10 = Abs(t1) u = Add(t10, t10) y = Mul(u, t1) }")
    model.graph.node[2].name = "double("
    np.save(tmp_path / "x.npy", np.float32([1, -2]))

    def kept(*patterns):
        flags = [f"--keep={pattern}" for pattern in patterns]
        return vitric("run", save(model, tmp_path), f"--input=x={tmp_path}/x.npy", *flags).stdout.splitlines()

    y, t1, t10 = "y: f32[2] = [-2.0, 8.0]", "t1: f32[2] = [-1.0, 2.0]", "t10: f32[2] = [1.0, 2.0]"
    assert kept("t1") == [y, t1]
    assert kept("^t", "t1", "y") == [y, t1, t10]
    assert kept("double(", "x") == [y, "u: f32[2] = [2.0, 4.0]", "x: f32[2] = [1.0, -2.0]"]
    for pattern, cause in [("t2", "matches no value"), ("t(", "is no regex")]:
        with pytest.raises(Refusal, match=cause):
            kept(pattern)


def test_keep_refuses_a_value_inside_a_branch(tmp_path):
    graph = """(bool c, float x) => (float y) {
        y = If<then_branch = a () => (float p) { p = Neg(x) }, else_branch = b () => (float q) { q = Abs(x) }>(c)
    }"""
    with pytest.raises(Refusal, match=r'lies inside node "y" \(If'):
        vitric("run", save(parse(graph), tmp_path), "--keep=q")


def test_check_finds_a_difference_that_keeping_values_would_hide(tmp_path):
    """A fused multiply-add keeps the rounding error of a product, which is all that is left of this difference."""
    graph = """(float[8] x, float[8] c) => (float[8] y) {
        first = Abs(x)
        side = Sqrt(first)
        product = Mul(first, first)
        error = Add(product, c)
        more = Add(error, side)
        y = Neg(more)
    }"""
    x = np.float32(10001 + 2 * np.arange(8))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "c.npy", -(x * x))
    command = ["check", save(parse(graph), tmp_path), f"--input=x={tmp_path}/x.npy", f"--input=c={tmp_path}/c.npy"]
    with pytest.raises(Refusal) as refusal:
        vitric(*command)
    report = str(refusal.value)
    assert 'first part at node "error" (Add, opset 21): "error" differs in 8 of 8 elements' in report
    assert "[0] is 1.0 instead of 0.0" in report
    step = int(re.search(r"until step (\d+): kernel-contract, in kernel", report)[1])
    with pytest.raises(Refusal, match="results differ"):
        vitric(*command, "--step-limit", step)
    for cure in [f"--step-limit={step - 1}", "--disable-pass=kernel-contract", "--keep=product", "--tolerance=0.1"]:
        assert "agree" in vitric(*command, cure).stdout


def test_check_accepts_rounding_and_refuses_nonsense():
    assert vitric("check", DIGITS, PI).stdout == "the optimised and unoptimised results agree\n"
    for flag, cause in [("-O0", "higher level"), ("--tolerance=-1", "not negative"), ("--tolerance=nan", "finite")]:
        with pytest.raises(Refusal, match=cause):
            vitric("check", DIGITS, flag)
