"""Probes, their logs and traces, and the reports made from them."""

import json
import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from harness import Refusal, parse, run, save, vitric

HOSTILE = 'a,b%20\n"</script><img src=x onerror=document.title=1>\x1b[31m\u2028é'
# As onnx-mlir's readers have it.
LINE = re.compile(r"==PERF-REPORT==, ([0-9a-zA-Z.\-]+), ([^,]*), (before|after), (\d+\.\d{9}), (\d+\.\d{9})")


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32) / 8


def images():
    graph = """(float[1, 32, 24, 24] x) => (float[1, 32, 576] y) {
        one = Conv(x, w1)
        sum = Add(one, x)
        relu = Relu(sum)
        wide = Conv<pads = [1, 1, 1, 1]>(relu, w3)
        two = Conv(wide, w1)
        flat = Reshape(two, shape)
        y = Softmax(flat)
    }"""
    return parse(graph, w1=weights(32, 32, 1, 1), w3=weights(32, 32, 3, 3), shape=[1, 32, 576])


def attention():
    graph = """(float[4, 160, 32] q, float[4, 32, 160] k, float[4, 160, 32] v) => (float[4, 160, 64] y) {
        scores = MatMul(q, k)
        shares = Softmax(scores)
        mixed = MatMul(shares, v)
        y = Concat<axis = 2>(mixed, q)
    }"""
    return parse(graph)


def loop():
    graph = """(float[8] x, int64 n) => (float[8] y) {
        y = Loop(n, "", x) <body = trip (int64 i, bool go, float[8] s) => (bool on, float[8] next) {
            on = Identity(go)
            early = Less(i, three)
            next = If(early) <then_branch = a () => (float[8] sine) { sine = Sin(s) },
                              else_branch = b () => (float[8] cosine) { cosine = Cos(s) }>
        }>
    }"""
    return parse(graph, three=np.int64(3))


def runs(log):
    """The operation and nodes of each step in each run. It checks the form and the times as it goes."""
    first, *texts = log.split("==START-REPORT==\n")
    assert first == ""
    result = []
    for text in texts:
        lines = [LINE.fullmatch(line).groups() for line in text.splitlines()]
        assert [line[2] for line in lines] == ["before", "after"] * (len(lines) // 2)
        assert [line[:2] for line in lines[::2]] == [line[:2] for line in lines[1::2]]
        clock = [0] + [int(line[4].replace(".", "")) for line in lines]
        assert [b - a for a, b in pairwise(clock)] == [int(line[3].replace(".", "")) for line in lines]
        result.append([line[:2] for line in lines[::2]])
    return result


def steps(model, folder, *flags):
    printed = vitric("run", save(model, folder), "--profile", *flags).stderr
    return runs(printed[printed.index("==START") :])[0]


@pytest.mark.parametrize("model", [images, attention, loop])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_probes_change_neither_kernels_nor_their_order_nor_memory(tmp_path, model, level):
    def compiled(*flags):
        done = vitric("run", save(model(), tmp_path), level, "--print-after=plan-memory", *flags)
        return done.stdout, done.stderr.splitlines()

    (plain_results, plain), (results, probed) = compiled(), compiled(f"--profile={tmp_path / 'log'}")
    assert [line for line in probed if not line.lstrip().startswith("probe ")] == plain != probed
    assert results == plain_results


def test_only_what_ran_is_listed_under_all_of_its_nodes(tmp_path):
    listed = steps(images(), tmp_path, f"--stats-json={tmp_path / 'stats'}")
    assert len(listed) == json.loads((tmp_path / "stats").read_text())["codegen.offloaded_tasks"]
    assert any(op.startswith("vitric.Conv.Add.Relu") and nodes.startswith("one + sum + relu") for op, nodes in listed)
    assert [op for op, _ in listed].count("vitric.Relayout") <= 2


def test_removed_steps_come_back_without_the_passes_that_remove_them(tmp_path):
    def conversions(*flags):
        return [op for op, _ in steps(images(), tmp_path, *flags)].count("vitric.Relayout")

    assert conversions() < conversions("--disable-pass=cancel-layouts") <= conversions("--disable-pass=probe-cleanup")


def test_a_run_begins_even_if_no_step_is_timed(tmp_path):
    assert steps(images(), tmp_path, "--profile-ops=Nothing") == []
    chosen = steps(images(), tmp_path, "--profile-ops=Add.Relu")
    assert chosen == [it for it in steps(images(), tmp_path) if "Add.Relu" in it[0]] != []


@pytest.mark.parametrize("target", ["native", "interpreter"])
def test_each_trip_and_only_the_taken_branch_is_timed(tmp_path, target):
    trips = [2, 0, 700, 4]
    calls = [[np.ones(8, np.float32), np.int64(it)] for it in trips]
    run(loop(), calls, tmp_path, f"--profile={tmp_path / 'log'}", f"--target={target}")
    for count, listed in zip(trips, runs((tmp_path / "log").read_text()), strict=True):
        names = [nodes for _, nodes in listed]
        assert (names.count("sine"), names.count("cosine")) == (min(count, 3), max(count - 3, 0))


def test_names_stay_text_in_logs_traces_and_maps(tmp_path):
    model = parse("(float[64] x) => (float[64] y) { y = Relu(x) }")
    model.graph.node[0].name = HOSTILE
    flags = ["--profile=log", "--opt-report=log", "--trace=trace", "--perf-map"]
    written = Path(vitric("run", save(model, tmp_path), *flags, cwd=tmp_path).stderr.split()[-1])
    symbols = [line.split(" ", 3) for line in written.read_text().splitlines()]
    written.unlink()
    assert all(int(it[0], 16) > 0 and int(it[1], 16) > 0 for it in symbols)
    assert [unquote(it[3]) for it in symbols if len(it) > 3] == [HOSTILE]
    lines = [line.split(", ") for line in (tmp_path / "log").read_text().splitlines()]
    assert [unquote(fields[2]) for fields in lines if len(fields) > 1] == [HOSTILE] * 4
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    assert [it["args"]["nodes"] for it in events if it.get("cat") == "step"] == [[HOSTILE]]
    assert lines[0][2] in vitric("report", "-r", "log", "-c", "log", "-l3", cwd=tmp_path).stdout


def test_a_trace_has_a_lane_for_each_thread_and_tasks_within_their_steps(tmp_path):
    vitric("bench", save(attention(), tmp_path), "--seconds=0", "--threads=3", f"--trace={tmp_path / 'trace'}")
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    assert [it["tid"] for it in events if it["ph"] == "M"] == [0, 1, 2]
    spans = {kind: [it for it in events if it.get("cat") == kind] for kind in ["run", "step", "tasks"]}
    assert len(spans["run"]) == 5
    assert spans["tasks"]
    for part in spans["tasks"]:
        [step] = [it for it in spans["step"] if it["ts"] <= part["ts"] < it["ts"] + it["dur"]]
        assert step["name"] == part["name"]
        assert part["ts"] + part["dur"] <= step["ts"] + step["dur"] + 1e-3


def test_a_benchmarks_log_becomes_a_report(tmp_path):
    vitric("bench", save(images(), tmp_path), "--seconds=0", "--profile=log", cwd=tmp_path)
    first, *rows, last = vitric("report", "-w", "2", "-uus", "-r", "log", cwd=tmp_path).stdout.splitlines()
    assert first.startswith("Statistics start all ops ordered_by time, tot_time,  ")
    assert last == first.replace("start", "end")
    assert sum(int(row.split(", ")[1]) for row in rows) == len(runs((tmp_path / "log").read_text())[0])
    assert sum(float(row.split(", ")[3]) for row in rows) == pytest.approx(float(first.split()[-1]))

    lines = (tmp_path / "log").read_text().splitlines()
    (tmp_path / "log").write_text("\n".join([*lines[:6], lines[6][:-20]]))
    with pytest.raises(Refusal, match="line 7 is damaged"):
        vitric("report", "-r", "log", cwd=tmp_path)


def test_the_opt_report_gives_reasons(tmp_path):
    graph = """(float[512, 512] x, int64[64] n, float[9] s) => (float[512, 512] big, int64[64] wide, float[9] sums) {
        big = Exp(x)
        wide = Div(n, seven)
        sums = CumSum(s, zero)
    }"""
    log = vitric("run", save(parse(graph, zero=np.int64(0), seven=7), tmp_path), "--opt-report").stderr
    assert re.search(r"^==SIMD-REPORT==, vitric.Exp-simd, big, along the cheapest axis, (8|16), \d+$", log, re.M)
    assert re.search(r"^==PAR-REPORT==, vitric.Exp-par, big, the work repays sharing, 0, \d+$", log, re.M)
    assert "==SIMD-REPORT==, vitric.Div, wide, scalars are cheaper here, 0, 64\n" in log
    assert "==SIMD-REPORT==, vitric.CumSum, sums, an element may depend on the one before, 0, 9\n" in log
    assert "==PAR-REPORT==, vitric.CumSum, sums, its one row must go in order, 0, 1\n" in log
    (tmp_path / "log").write_text(log)
    assert "  vitric.Exp-par, 1\n" in vitric("report", "-c", tmp_path / "log", "-s", "par").stdout
