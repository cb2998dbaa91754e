"""What the command tells a person: findings, progress, tables and hints."""

import os
import pty
import re
import subprocess

import numpy as np
import pytest
from browser import data_of, explained
from harness import BINARY, Refusal, parse, save, vitric
from test_profile import attention, images

NEGATION = "(float[N] x) => (float[N] y) { y = Neg(x) }"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command = [BINARY, *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        # Linux ends a terminal's output with an error.
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n")


def findings(model, folder, *flags):
    data = data_of(explained(model, folder, *flags))
    assert [it["seconds"] for it in data["findings"]] == sorted(
        (it["seconds"] for it in data["findings"]), reverse=True
    )
    return {it["kind"]: (it["summary"], [data["steps"][at]["name"] for at in it["steps"]]) for it in data["findings"]}


def test_a_step_without_vectors_and_a_copy_are_found(tmp_path):
    graph = """(float[200000] x, float[2000000] past) => (float[200000] sums, float[2200000] present) {
        sums = CumSum(x, zero)  present = Concat <axis = 0> (past, x)
    }"""
    found = findings(parse(graph, zero=np.int64(0)), tmp_path)
    assert found["scalar"] == ("1 CumSum step is not vectorised: an element may depend on the one before", ["sums"])
    assert found["copy"] == ("2 Concat steps only copy data", ["present"] * 2)
    printed = vitric("explain", tmp_path / "model.onnx").stdout
    assert re.search(
        r'\d\. [\d.]+ .?s at stake: 2 Concat steps only copy data\.\n   At "present" and 1 more\.\n.*--carry', printed
    )


def test_a_recompilation_is_found_with_its_guard(tmp_path):
    for length in (3, 5):
        np.savez(tmp_path / f"{length}.npz", x=np.zeros(length, np.float32))
    calls = [f"--inputs={tmp_path}/{length}.npz" for length in (3, 3, 5)]
    summary, _ = findings(parse(NEGATION), tmp_path, *calls)["recompilation"]
    assert summary.startswith("Call 3 compiled the model again") and 'input "x"' in summary and "[5]" in summary
    assert findings(parse(NEGATION), tmp_path, *calls, "--symbolic").keys() & {"recompilation", "sizes"} == {"sizes"}


def test_progress_shows_on_a_terminal_and_never_in_a_pipe(tmp_path):
    command = ["bench", save(parse(NEGATION), tmp_path), "--seconds=1.5"]
    shown = on_a_terminal(*command)
    assert "Timing calls for 1.5 s... " in shown and re.search(r"\x1b\[2K\r?first result", shown)
    piped = vitric(*command)
    assert not re.search("Timing|\x1b", piped.stdout + piped.stderr)


def test_a_report_takes_a_bare_log_and_has_headings_on_a_terminal(tmp_path):
    log = tmp_path / "log"
    vitric("bench", save(images(), tmp_path), "--seconds=0", f"--profile={log}", f"--opt-report={log}")
    plain = vitric("report", "-r", log, "-l3").stdout
    assert vitric("report", log, "-l3").stdout == on_a_terminal("report", "-r", log, "-l3") == plain
    assert "%: one + sum + relu\n" in plain and "after" not in plain
    heading, first, *_, last = on_a_terminal("report", log).splitlines()
    assert heading.split() == ["Share", "Time", "Steps", "Each", "Operation"] and last.endswith("in all")
    assert re.fullmatch(r" +[\d.]+% +[\d.]+ [mµn]?s +\d+ +[\d.]+ [mµn]?s  \w[\w.]*", first)
    assert "-simd" in vitric("report", log, "-ssimd").stdout

    coloured = re.sub(r"(==[A-Z-]+==|vitric\.\w+|\d+$)", "\x1b[1;32m\\1\x1b[0m", log.read_text(), flags=re.M)
    log.write_text(coloured)
    assert vitric("report", log, "-l3").stdout == plain


@pytest.mark.parametrize(
    ("name", "flags", "sizes"),
    [
        ("past_sequence_length + sequence_length", [], [1, 1, 2]),
        ("past_sequence_length + sequence_length", ["--shape=past=7", "--shape=new=3"], [7, 3, 10]),
        ("past_sequence_length+sequence_length", ["--shape=mask=9"], [8, 1, 9]),
        ("total_sequence_length", ["--shape=past=0"], [0, 1, 1]),
        ("2*(past_sequence_length//2) + floor(sequence_length/2 - 1/2) + 1", ["--shape=past=5"], [5, 1, 5]),
        ("batch-size", [], [1, 1, 1]),
        ("(" * 5000, [], [1, 1, 1]),
    ],
    ids=lambda it: str(it)[:40],
)
def test_made_up_sizes_honour_a_formula(tmp_path, name, flags, sizes):
    inputs = "float[past_sequence_length] past, float[sequence_length] new, float[M] mask"
    model = parse(f"({inputs}) => (float[?] y) {{ y = Neg(mask) }}")
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = name
    assert re.findall(r"f32\[(\d+)\]", vitric("run", save(model, tmp_path), *flags).stderr) == list(map(str, sizes))


def test_a_refusal_says_what_to_try(tmp_path):
    pool = save(parse("(float[1, 1, N] x) => (float[1, 1, ?] y) { y = MaxPool <kernel_shape = [9]> (x) }"), tmp_path)
    np.save(tmp_path / "x.npy", np.zeros(3, np.float32))
    for arguments, hint in [
        (["run", pool], "made up.*--shape"),
        (["explain", pool], "made up.*--shape"),
        (["run", pool, f"--input=x={tmp_path / 'x.npy'}"], "vitric inspect"),
        (["run", pool, "--shape=x=1x1x9999999", "--max-memory=1M"], "--max-memory"),
        (["run", pool, "--disable-pass=nothing"], "--list-passes"),
        (["run", __file__], "export the model again"),
        (["report", __file__], "--profile=LOG"),
    ]:
        with pytest.raises(Refusal, match=f"(?s)error: .*\nhint: .*{hint}"):
            vitric(*arguments)


def test_compile_says_which_sizes_fit_and_why_its_file_is_larger(tmp_path):
    graph = """(float[1, 128, height, 24] x) => (float[1, 128, ?, ?] y) {
        t = Tanh(x)  y = Conv(t, w, b)
    }"""
    random = np.random.default_rng(0)
    model = parse(graph, w=random.standard_normal((128, 128, 3, 3), np.float32), b=np.ones(128, np.float32))
    said = vitric("compile", save(model, tmp_path), "-o", tmp_path / "model.so").stderr
    assert re.search("accepts any sizes where.*height is at least 2", said, re.S)
    assert re.search(r"where the model takes 577 KiB:\n +1\.7 MiB  filters are kept as Winograd's transform", said)
    assert (
        vitric(
            "compile", tmp_path / "model.onnx", "-o", tmp_path / "model.so", "--no-winograd", "--shape=x=1x128x9x24"
        ).stderr
        == ""
    )


@pytest.mark.parametrize("model", [attention, images])
def test_no_debug_text_of_rusts_shows_in_a_dump_or_on_the_page(tmp_path, model):
    page = explained(model(), tmp_path, f"--dump-dir={tmp_path / 'dump'}")
    shown = [str(data_of(page)["kernels"]), *(path.read_text() for path in (tmp_path / "dump").iterdir())]
    assert [it for text in shown for it in re.findall(r"[A-Z]\w+ \{ \w+:|\b(?:Some|Blocks|Var)\(", text)] == []
