"""What onnxruntime lacks."""

import html
import itertools
import os
import pickle
import subprocess
import sys
import threading

import harness
import numpy as np
import onnx
import pandas as pd
import pytest
import vitric
from sessions import COUNT, DIGITS, ENDLESS, NEGATE, PI, PI_DIGITS, script, session

TWO_STEPS = "(float[N] x) => (float[N] y) { hidden = Neg(x) \n y = Relu(hidden) }"


def compilations(model):
    return model.stats()["session.compilations"]


def test_a_profile_is_rows_for_pandas():
    model = vitric.InferenceSession(DIGITS)
    table = pd.DataFrame(model.profile(PI, runs=3))
    assert list(table.columns) == ["operation", "nodes", "calls", "microseconds", "share"]
    assert table.operation.str.contains("Gemm").any()
    assert table.share.sum() == pytest.approx(1)
    assert max(row["calls"] for row in session(COUNT).profile(ENDLESS | {"trips": 7})) == 7


def test_an_explanation_shows_in_a_notebook(tmp_path):
    page = vitric.InferenceSession(DIGITS).explain(PI)
    page.save(tmp_path / "page.html")
    assert "Gemm" in page.html == (tmp_path / "page.html").read_text()
    assert html.escape(page.html) in page._repr_html_()


def test_an_explanation_has_findings_and_each_nodes_time():
    [(name, images)] = PI.items()
    explanation = vitric.InferenceSession(DIGITS).explain(PI, {name: images[:2]})
    [finding] = [it for it in explanation.findings if it["kind"] == "recompilation"]
    assert finding["microseconds"] > 0 and finding["summary"] in str(explanation) and finding["advice"]
    assert all(it["microseconds"] > 0 for it in explanation.nodes if it["operator"] == "Gemm")
    assert "digits/model.onnx" in explanation.html


def test_kept_values_are_further_outputs():
    model = session(TWO_STEPS, keep=["hid.*"])
    assert [it.name for it in model.get_outputs()] == ["y", "hidden"]
    assert [it.item() for it in pickle.loads(pickle.dumps(model)).run(None, {"x": [2]})] == [0, -2]
    with pytest.raises(vitric.InvalidArgument, match="cannot keep"):
        session(TWO_STEPS, keep="absent")


def test_a_target_is_named_as_on_the_command_line():
    assert vitric.InferenceSession(DIGITS, target="interpreter", opt_level=1).run(None, PI)[0].tolist() == PI_DIGITS
    with pytest.raises(vitric.InvalidArgument, match='there is no target "z80"'):
        session(NEGATE, target="z80")


@pytest.mark.parametrize("allowed", [True, False])
def test_winograds_transform_can_be_turned_off(allowed):
    graph = "(float[1, 48, 16, 16] x) => (float[] y) { t = Tanh(x)  y = Conv<pads = [1, 1, 1, 1]>(t, w) }"
    filters = np.random.default_rng(0).standard_normal((48, 48, 3, 3), np.float32)
    model = session(graph, weights={"w": filters}, winograd=allowed)
    model.prepare()
    assert model.stats().get("use-winograd.transformed", 0) == allowed


def test_winograds_transform_can_be_turned_off_for_other_packages():
    printed = script("""
        graph = "(float[1, 48, 16, 16] x) => (float[] y) { t = Tanh(x)  y = Conv<pads = [1, 1, 1, 1]>(t, w) }"
        filters = np.random.default_rng(0).standard_normal((48, 48, 3, 3), np.float32)
        for allowed in None, False:
            vitric.replace_onnxruntime(winograd=allowed)
            model = session(graph, weights={"w": filters})
            model.prepare()
            print(model.stats().get("use-winograd.transformed", 0))
    """)
    assert printed.split() == ["1", "0"]


def test_memory_can_be_limited():
    model = session(NEGATE, max_memory=1 << 20)
    with pytest.raises(MemoryError) as refusal:
        model.run(None, {"x": np.zeros((1000, 1000), np.float32)})
    assert isinstance(refusal.value, vitric.Error)
    assert model.run(None, {"x": [[1]]})[0].item() == -1


def test_a_huge_calls_memory_is_given_back():
    printed = script("""
        import resource
        graph = "(float[N] x) => (float[N] y) { sums = CumSum(x, axis)  y = CumSum(sums, axis) }"
        model = session(graph, weights={"axis": np.int64(0)}, symbolic=True)
        for size, calls in (9, 1), (1 << 24, 1), (9, 100):
            for _ in range(calls):
                model.run(None, {"x": np.ones(size, np.float32)})
            print(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20)
    """)
    before, huge, after = map(int, printed.split())
    assert huge > before + 60 and after < before + 16


def test_a_compiler_bug_is_an_exception(tmp_path):
    script(f"""
        import os
        os.environ.update(VITRIC_CRASH_IN="plan-memory", TMPDIR={str(tmp_path)!r})
        try:
            session(NEGATE).run(None, {{"x": [[1]]}})
        except vitric.InternalError:
            sys.exit()
        sys.exit("no error")
    """)


def test_a_prepared_session_does_not_compile_again():
    model = vitric.InferenceSession(DIGITS)
    model.prepare({"images": (10, 8, 8)})
    assert compilations(model) == 1
    assert model.run(None, PI)[0].tolist() == PI_DIGITS
    assert compilations(model) == 1


@pytest.mark.parametrize("shapes", [None, {"x": [None, None]}])
def test_open_sizes_are_prepared_for_any_value(shapes):
    model = session(NEGATE)
    model.prepare(shapes)
    before = compilations(model)
    for shape in (1, 9), (5, 2), (300, 300):
        model.run(None, {"x": np.zeros(shape, np.float32)})
    assert compilations(model) == before


DECODER = """(float[batch, new, 4] x, float[batch, past, 4] cache, float[batch, total, 1] mask, bool[1] cached)
    => (float[] y, float[] present) {
    present = If(cached) <
        then_branch = a() => (float[] t) { t = Concat<axis = 1>(cache, x) },
        else_branch = b() => (float[] e) { e = Identity(x) }>
    masked = Mul(present, mask)  turned = Transpose<perm = [0, 2, 1]>(masked)  y = MatMul(x, turned) }"""


def test_no_call_of_a_prepared_decoder_compiles():
    model = session(DECODER)
    model.prepare({})
    before = compilations(model)
    model.prepare({})
    for batch, new, past, cached in itertools.product([1, 3], [1, 5], [0, 1, 9], [False, True]):
        x, cache = np.ones((batch, new, 4), np.float32), np.ones((batch if cached else 1, past, 4), np.float32)
        total = new + past * cached
        feeds = {"x": x, "cache": cache, "mask": np.ones((batch, total, 1), np.float32), "cached": [cached]}
        np.testing.assert_array_equal(model.run(["y"], feeds)[0], np.full((batch, new, total), 4))
    assert compilations(model) == before


def test_a_model_whose_rank_follows_a_value_is_prepared_by_calls():
    model = session("(float[n, m] x, int64[1] axes) => (float[] y) { y = Unsqueeze(x, axes) }")
    model.prepare()
    before = compilations(model)
    assert model.run(None, {"x": np.ones((7, 5), np.float32), "axes": [1]})[0].shape == (7, 1, 5)
    assert compilations(model) == before


def test_preparing_refuses_what_the_model_does_not_take():
    for shapes, message in [({"z": [1]}, 'no input "z"'), ({"x": [1]}, "must be"), ({"x": [-1, 2]}, "cannot have")]:
        with pytest.raises(vitric.InvalidArgument, match=message):
            session(NEGATE).prepare(shapes)


def test_sessions_and_forked_children_draw_their_own_numbers():
    printed = script("""
        import os
        graph = "() => (float[1] y) { y = RandomUniform<shape = [1]>() }"
        draw = lambda model: print(model.run(None, {})[0].item(), flush=True)
        model = session(graph)
        draw(model), draw(session(graph))
        for _ in range(2):
            if os.fork() == 0:
                draw(model), os._exit(0)
            os.wait()
        vitric.set_seed(5)
        draw(session(graph)), draw(session(graph, seed=5))
    """).split()
    assert len(set(printed)) == 5 and printed[4] == printed[5]


def test_preparing_runs_nothing():
    model = session(COUNT)
    model.prepare(ENDLESS)
    assert compilations(model) == 1


def save_lookup(folder, rows, value, external):
    graph = "(int64[K] i) => (float[K] y) { y = Gather(table, i) }"
    model, path = harness.parse(graph, table=np.full(rows, value, np.float32)), folder / "model.onnx"
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


@pytest.mark.parametrize("rows", [1000, 9_000_000])
def test_a_pickle_holds_the_model_and_its_external_data(tmp_path, rows):
    model = vitric.InferenceSession(save_lookup(tmp_path, rows, 5, external=True))
    for file in tmp_path.iterdir():
        file.unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert compilations(copy) == 0
    assert copy.run(None, {"i": [rows - 1]})[0].tolist() == [5]


def test_a_small_model_outlives_a_change_to_its_file(tmp_path):
    model = vitric.InferenceSession(save_lookup(tmp_path, 100_000, 5, external=False))
    save_lookup(tmp_path, 1, 6, external=False)
    assert model.run(None, {"i": [99_999]})[0].tolist() == [5]


def test_a_large_model_notices_a_change_to_its_file(tmp_path):
    model = vitric.InferenceSession(save_lookup(tmp_path, 9_000_000, 5, external=True))
    assert model.run(None, {"i": [8_999_999]})[0].tolist() == [5]
    os.truncate(tmp_path / "weights", 0)
    with pytest.raises(vitric.Fail, match="has been written to"):
        model.run(None, {"i": [8_999_999]})


def test_the_dask_example_scores_a_data_set(tmp_path):
    pixels = pd.DataFrame(PI["images"].reshape(10, 64)).add_prefix("pixel_").assign(number=range(10))
    (tmp_path / "images").mkdir()
    for start, end in (0, 3), (3, 4), (4, 10):
        pixels[start:end].to_parquet(tmp_path / f"images/{start}.parquet")
    command = [sys.executable, harness.ROOT / "examples/dask/score.py", tmp_path / "images", tmp_path / "scores"]
    subprocess.run(command, check=True, timeout=300)
    assert pd.read_parquet(tmp_path / "scores").sort_values("number").digit.tolist() == PI_DIGITS


def test_a_compiled_library_opens_pickles_and_can_be_stopped(tmp_path):
    harness.vitric("compile", harness.save(harness.parse(COUNT), tmp_path), "-o", tmp_path / "count.so")
    model = pickle.loads(pickle.dumps(vitric.InferenceSession(tmp_path / "count.so")))
    assert [(it.name, it.shape) for it in model.get_inputs()] == [("trips", []), ("x", ["N"])]
    assert model.run(None, {"trips": np.array(3), "x": np.ones(2, np.float32)})[0].tolist() == [4, 4]
    options = vitric.RunOptions()
    threading.Timer(0.01, setattr, [options, "terminate", True]).start()
    with pytest.raises(vitric.Cancelled):
        model.run(None, ENDLESS, options)
