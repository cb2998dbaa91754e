"""What runs where, what is transferred, and what the reports say of it."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import vitric
from browser import explained, needs_chromium, opened, texts
from harness import Refusal, assert_same, parse, run, save
from harness import vitric as command
from offloading import VULKAN, check, expected, floats, need
from sessions import COUNT, ENDLESS, session

UNCANCELLED = ["--disable-pass", "cancel-transfers"]
LAYERS = parse(
    """(float[n, 4, 6, 6] x, float[n, 10] bias) => (float[] y, float[] hidden) {
        [conv] a = Conv <pads = [1, 1, 1, 1]> (x, filters)  b = Relu(a)  c = Concat <axis = 1> (b, x)
        hidden = Flatten(c)  [dense] d = MatMul(hidden, weights)  e = Add(d, bias)  [softmax] y = Softmax(e) }""",
    filters=floats(8, 4, 3, 3) / 6,
    weights=floats(432, 10) / 20,
)


def layers_call(batch):
    return [floats(batch, 4, 6, 6), floats(batch, 10)]


def steps(model, call, folder, *flags):
    """The operations of the profile's rows."""
    run(model, [call], folder, VULKAN, f"--profile={folder / 'log'}", *flags)
    lines = [line.split(", ") for line in (folder / "log").read_text().splitlines()[1:]]
    assert all(float(fields[4]) >= 0 for fields in lines)
    return [fields[1].removeprefix("vitric.") for fields in lines if fields[3] == "after"]


def test_each_input_and_output_is_transferred_once_in_one_submission(tmp_path):
    calls = [layers_call(2)] * 4
    counters = check(LAYERS, calls, tmp_path)
    assert counters["device.uploaded_bytes"] == sum(it.nbytes for call in calls for it in call)
    assert counters["device.downloaded_bytes"] == sum(it.nbytes for call in expected(LAYERS, calls) for it in call)
    assert (counters["device.submissions"], counters["device.recordings"]) == (4, 1)
    operations = steps(LAYERS, calls[0], tmp_path)
    assert (operations.count("Upload"), operations.count("Download")) == (2, 2)


def test_each_size_is_recorded_once_and_weights_go_up_once(tmp_path):
    once = check(LAYERS, [layers_call(3)], tmp_path)["weights.device_bytes"]
    counters = check(LAYERS, [layers_call(batch) for batch in (3, 2) * 4], tmp_path)
    assert (counters["session.compilations"], counters["weights.device_bytes"]) == (2, once)
    assert counters["device.recordings"] <= 4 < counters["device.submissions"]


@pytest.mark.parametrize("flags", [UNCANCELLED, ["-O0"]], ids=["uncancelled", "-O0"])
def test_without_cancelling_the_transfers_return_and_results_stay(tmp_path, flags):
    assert check(LAYERS, [layers_call(2)], tmp_path, *flags)["device.submissions"] > 3
    operations = steps(LAYERS, layers_call(2), tmp_path, *flags)
    others = len(operations) - operations.count("Upload") - operations.count("Download")
    assert operations.count("Download") >= others


def test_a_cancelled_transfer_leaves_no_probe(tmp_path):
    with_empty = steps(LAYERS, layers_call(2), tmp_path, "--disable-pass=probe-cleanup")
    assert (with_empty.count("Upload"), with_empty.count("Download")) == (2, 2)


LOOP = """(float[3, 8] x, float[8, 8] w, int64 trips) => (float[] last, float[] all) {
    last, all = Loop(trips, , x)
        <body = step (int64 i, bool go, float[3, 8] old) => (bool on, float[3, 8] new, float[3, 8] row) {
        on = Identity(go)  a = MatMul(old, w)  new = Tanh(a)  row = Neg(new) }> }"""
UNTIL = """(float[5] x) => (float[] y) { go = Constant<value = bool {1}>()
    y = Loop(, go, x) <body = step (int64 i, bool was, float[n] old) => (bool on, float[m] new) {
        new = Concat <axis = 0> (old, old)  size = Abs(new)  sum = ReduceSum <keepdims = 0> (size)
        limit = Constant<value_float = 9000.0>()  on = Less(sum, limit) }> }"""
BRANCH = """(float[70, 70] x) => (float[] y) {
    a = MatMul(x, x)  sum = ReduceSum <keepdims = 0> (x)  zero = Constant<value_float = 0.0>()
    up = Greater(sum, zero)  b = If(up) <then_branch = one () => (float[] c) { c = Sigmoid(a) },
                                          else_branch = other () => (float[] d) { d = Mul(a, x) }>  y = Add(b, x) }"""
MIXED = """(float[6, 40] x) => (float[] y, int64[] places) {
    a = Exp(x)  b, at = TopK(a, three)  wide = Cast <to = 11> (x)  c = Erf(wide)
    d = Cast <to = 1> (c)  e = Concat <axis = 1> (a, d, b)
    y = Softmax(e)  up = Greater(y, small)  places = NonZero(up) }"""
CONSTANTS = {"three": np.int64([3]), "four": np.int64(4), "yes": True, "small": np.float32(0.05)}
STACK = LOOP.replace("Loop(trips, , x)", "Loop(trips, yes, x)").replace("on = Identity(go)", "on = Less(i, four)")
CONTROL = {
    "a loop that stacks until it stops": (STACK, [[floats(3, 8), floats(8, 8), np.int64(9)]]),
    "a loop": (LOOP, [[floats(3, 8), floats(8, 8), np.int64(trips)] for trips in (5, 1, 40)]),
    "a loop that grows": (UNTIL, [[floats(5)]]),
    "a branch": (BRANCH, [[floats(70, 70) + shift] for shift in (1, -1)]),
    "steps on both sides": (MIXED, [[floats(6, 40)]]),
}


@pytest.mark.parametrize("flags", [[], UNCANCELLED, ["-O0"]], ids=["cancelled", "uncancelled", "-O0"])
@pytest.mark.parametrize("name", CONTROL)
def test_control_flow(tmp_path, name, flags):
    graph, calls = CONTROL[name]
    model = parse(graph, **CONSTANTS)
    assert_same(run(model, calls, tmp_path, VULKAN, *flags), run(model, calls, tmp_path), 1e-3, 1e-3)


def test_a_loops_state_and_what_it_only_reads_stay_on_the_device():
    model, feeds = session(LOOP, target="vulkan"), {"x": floats(3, 8), "w": floats(8, 8), "trips": np.array(30)}
    model.run(None, feeds)
    assert model.stats()["device.uploaded_bytes"] == feeds["x"].nbytes + feeds["w"].nbytes
    assert model.stats()["device.submissions"] == 1


def test_an_endless_loop_can_be_cancelled():
    model, options = session(COUNT, target="vulkan"), vitric.RunOptions()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(model.run, None, ENDLESS, options)
        while not (running.done() or model.stats()["device.submissions"]):
            pass
        options.terminate = True
        with pytest.raises(vitric.Cancelled):
            running.result()
    assert model.run(None, ENDLESS | {"trips": np.array(5000)})[0].tolist() == [5000] * 3


def test_threads_share_a_session():
    model = vitric.InferenceSession(LAYERS.SerializeToString(), target="vulkan", symbolic=True)
    calls = [layers_call(1 + number % 5) for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda call: model.run(None, {"x": call[0], "bias": call[1]}), calls))
    assert_same(results, expected(LAYERS, calls), 1e-4, 1e-4)


def test_the_report_says_why_a_step_stays(tmp_path):
    graph, [call] = CONTROL["steps on both sides"]
    model, log = parse(graph, **CONSTANTS), tmp_path / "decisions"
    run(model, [call], tmp_path, VULKAN, f"--opt-report={log}", f"--profile={tmp_path / 'log'}")
    verdicts = [line.split(", ") for line in log.read_text().splitlines() if line.startswith("==DEVICE-REPORT==")]
    reasons = {(fields[1].endswith("-device"), fields[3]) for fields in verdicts}
    assert reasons >= {
        (True, "the device can run it"),
        (False, "sorting has no form for the device"),
        (False, "it needs 64-bit floats"),
        (False, "it only works out a size or a condition"),
    }
    assert "it needs 64-bit floats" in command("report", "-c", log, "-r", tmp_path / "log", "-sdevice", "-l1").stdout


@pytest.mark.parametrize("index", [7, -8, 2**40])
def test_a_failed_check_names_its_node_and_the_session_goes_on(index):
    graph = """(int64[n] fine, int64[n] at) => (float[] y) {
        [first] a = Gather(table, fine)  b = MatMul(a, square)
        [second] c = Gather(table, at)  d = Mul(b, c)  y = Softmax(d) }"""
    weights = {"table": floats(7, 96), "square": floats(96, 96)}
    model, fine = session(graph, weights=weights, target="vulkan"), np.arange(5)
    with pytest.raises(vitric.RuntimeException, match='"second".*an index is out of range') as failure:
        model.run(None, {"fine": fine, "at": np.int64([0, 1, index, 2, 3])})
    assert "first" not in str(failure.value)
    feeds = {"fine": fine, "at": -fine}
    assert_same(model.run(None, feeds), session(graph, weights=weights).run(None, feeds), 1e-3, 1e-4)


def test_a_division_by_zero_is_an_error(tmp_path):
    model = parse("(int32[3] x, int32[3] y) => (int32[3] z) { [quotient] z = Div(x, y) }")
    with pytest.raises(Refusal, match='"quotient".*divided by zero'):
        run(model, [[np.int32([1, 2, 3]), np.int32([1, 0, 1])]], tmp_path, VULKAN)


def test_dumps_hold_valid_spirv(tmp_path):
    command(
        "run",
        save(LAYERS, tmp_path),
        VULKAN,
        "--symbolic",
        "--profile=" + str(tmp_path / "log"),
        "--dump-dir",
        tmp_path / "dump",
    )
    modules = list((tmp_path / "dump").glob("*.spv"))
    assert modules and all("OpEntryPoint GLCompute" in it.with_suffix(".txt").read_text() for it in modules)
    need(shutil.which("spirv-val"), "spirv-val")
    for module in modules:
        subprocess.run(["spirv-val", "--target-env", "vulkan1.3", module], check=True)


@needs_chromium
def test_the_explain_page_shows_transfers_and_spirv(tmp_path):
    shown = []
    with opened(explained(LAYERS, tmp_path, VULKAN)) as tab:
        for row in tab.locator("#steps tbody tr").all():
            row.click()
            shown.append(",".join([row.text_content(), *texts(tab, "#step h3"), texts(tab, "#step pre")[-1][:40]]))
    assert sum("Upload" in it and "The driver copies" in it for it in shown) == 2
    assert all("SPIR-V" in it for it in shown if "load" not in it) and any(
        "conv" in it and "; SPIR-V" in it for it in shown
    )
