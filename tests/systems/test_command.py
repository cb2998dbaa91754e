"""What the command needs from its system. These run on each one, and under Wine."""

import json
import os
import sys

import numpy as np
import onnx
import pytest
from harness import ROOT, Refusal, assert_same, parse, run, run_counting, save, vitric
from test_aarch64 import CASES, floats

LOADS_LIBRARIES = sys.platform == "linux" and os.environ.get("VITRIC_LOADS_LIBRARIES") != "no"
DIGITS = ROOT / "examples/digits"


@pytest.mark.parametrize("case", CASES)
def test_generated_code_gives_what_the_interpreter_gives(case, tmp_path):
    model, calls = CASES[case][0], [[x] for x in CASES[case][1]]
    actual, counters = run_counting(model, calls, tmp_path, "--threads=3")
    assert counters["encode.bytes"] > 0
    assert_same(actual, run(model, calls, tmp_path, "--target=interpreter", "-O0"), rtol=1e-4, atol=1e-4)


def test_workers_run_kernels_whose_frames_span_pages(tmp_path):
    """Each decodes its panels into 16 KiB of stack or more."""
    x, w = floats(120, 1024), floats(1024, 128).astype(np.float16)
    model = parse("(float[120,1024] x) => (float[120,128] y) { wide = Cast<to = 1>(w)  y = MatMul(x, wide) }", w=w)
    assert_same(run(model, [[x]], tmp_path, "--threads=3"), [[x @ np.float32(w)]], 1e-3, 1e-3)


def test_generated_code_allocates_and_fails_through_its_host(tmp_path):
    model = parse("(int64[n] i) => (int64[1,m] y) { [lookup] g = Gather(table, i)  y = NonZero(g) }", table=[0, 7])
    assert_same(run(model, [[np.int64([1, 0, 1])]], tmp_path), [[np.int64([[0, 2]])]], 0, 0)
    with pytest.raises(Refusal, match="lookup"):
        run(model, [[np.int64([1, 0, 2])]], tmp_path)


def test_external_data_is_mapped_and_no_name_of_it_is_overwritten(tmp_path):
    x, w, path = floats(2, 700), floats(700, 900), tmp_path / "naïve model.onnx"
    onnx.save(
        parse("(float[2,700] x) => (y) { y = MatMul(x, w) }", w=w), path, save_as_external_data=True, location="w"
    )
    np.save(tmp_path / "x.npy", x)
    arguments = ["run", path.name, "--input", "x=x.npy"]
    vitric(*arguments, "--outputs", "out", cwd=tmp_path)
    assert_same(np.load(tmp_path / "out/output_0.npy"), x @ w, 1e-3, 1e-3)
    os.link(tmp_path / "w", tmp_path / "twin")
    with pytest.raises(Refusal, match="a file of the model's weights"):
        vitric(*arguments, "--stats-json", "twin", cwd=tmp_path)


def test_the_machines_memory_and_the_processs_are_known(tmp_path):
    model = parse("(int64[1] n) => (float[m] y) { y = ConstantOfShape<value = float[1] {1}>(n) }")
    with pytest.raises(Refusal, match=r"not enough memory.* the limit is \d{9,13}\b"):
        run(model, [[np.int64([2**44])]], tmp_path)
    np.save(tmp_path / "n.npy", np.int64([2**24]))
    figures = vitric("bench", "model.onnx", "--input", "n=n.npy", "--seconds=0", "--json", cwd=tmp_path).stdout
    assert 64 <= json.loads(figures)["peak_memory_mb"] < 400


def test_a_library_is_for_linux_wherever_it_is_written(tmp_path):
    flags = ["--target=x86-64-v3", "--print-after=encode", "-o", "x86.so"]
    listing = vitric("compile", save(CASES["attention"][0], tmp_path), *flags, cwd=tmp_path).stderr
    assert "call qword ptr [rdi" in listing and "call qword ptr [rcx" not in listing
    vitric("compile", DIGITS / "model.onnx", "-o", tmp_path / "digits.so")
    arguments = ["run", tmp_path / "digits.so", "--input", f"images={DIGITS / 'pi.npy'}"]
    if LOADS_LIBRARIES:
        assert "[3, 1, 4, 1, 5" in vitric(*arguments).stdout
    else:
        with pytest.raises(Refusal, match="a compiled library is for Linux"):
            vitric(*arguments)
