"""Compiled models that write an output over an input, with `--carry`."""

import os
import re
import subprocess

import numpy as np
import pytest
from c_caller import Caller, Status, cc
from chat.tiny_model import caches, decoder, feeds, outputs_of_onnxruntime
from harness import Refusal, assert_same, parse
from test_compile import compiled, run_library
from vitric import InferenceSession, State

COUNT = """(float[n] past, int64[1] at, float[1] step) => (float[n] present, float[n] other) {
    present = ScatterElements <reduction = "add"> (past, at, step)  other = %s }"""
APPEND = "(float[n] past, float[m] new) => (float[k] present) { present = Concat <axis = 0> (past, new) }"
CALL = [np.float32([1, 2, 3]), np.int64([1]), np.float32([10])]
# A `Caller` runs the model so often on the same inputs.
RUNS = 3

STEPS = """#include <assert.h>
#include "model.h"

int main(void) {
    static char workspace[1 << 16];
    float cache[3] = {1, 2, 3}, step = 10;
    int64_t at = 2;
    model_inputs inputs = {{cache, {3}}, {&at, {1}}, {&step, {1}}};
    model_outputs outputs;
    assert(model_run(&inputs, &outputs, workspace, sizeof workspace, NULL, NULL) == VITRIC_OK);
    assert(outputs.present.data == cache && outputs.present.shape[0] == 3);
    assert(cache[0] == 1 && cache[1] == 2 && cache[2] == 13 && outputs.other.data[2] == -13);
    return 0;
}
"""


def counter(folder, *flags, name="model.so"):
    return compiled(parse(COUNT % "Neg(present)"), folder, *flags, name=name)


@pytest.mark.parametrize("name", ["model.so", "model.c"])
def test_the_output_is_the_callers_own_buffer(tmp_path, name):
    library = counter(tmp_path, "--carry=past=present", name=name)
    (tmp_path / "steps.c").write_text(STEPS)
    cc("-std=c99", "steps.c", library, "-lm", "-o", "steps", cwd=tmp_path)
    assert subprocess.run(tmp_path / "steps", timeout=60).returncode == 0


def test_the_header_says_where_the_output_lies(tmp_path):
    header = counter(tmp_path, "--carry=past=present").with_suffix(".h").read_text()
    assert "past: f32[n], which a run overwrites with present" in header
    assert re.search(r"present: f32\[n\], .*past", header)


def test_each_run_goes_on_from_the_last(tmp_path):
    present = np.float32([1, 2 + 10 * RUNS, 3])
    caller = Caller(counter(tmp_path, "--carry=past=present"))
    assert_same(caller.run(CALL, [np.float32] * 2), [present, -present], 0, 0)
    with pytest.raises(Status, match="an index is out of range"):
        caller.run([CALL[0], np.int64([3]), CALL[2]], [])


def test_vitric_runs_such_a_library_and_leaves_the_inputs_alone(tmp_path):
    library, expected = counter(tmp_path, "--carry=past=present"), [np.float32([1, 12, 3]), np.float32([-1, -12, -3])]
    assert_same(run_library(library, CALL), expected, 0, 0)
    assert_same(np.load(tmp_path / "call/input_0.npy"), CALL[0], 0, 0)

    model, inputs = InferenceSession(library), dict(zip(["past", "at", "step"], map(np.copy, CALL), strict=True))
    for _ in range(2):
        assert_same(model.run(None, inputs), expected, 0, 0)
    state = State(model)
    state.carry("past", "present", inputs.pop("past"))
    assert [state.run(None, inputs)[0][1] for _ in range(3)] == [-12, -22, -32]


@pytest.mark.parametrize("name", ["model.so", "model.c"])
def test_a_star_carries_each_cache_of_a_decoder(tmp_path, name):
    tokens, buffers = np.arange(65, 77), list(caches(12).values())
    library = compiled(decoder("genai"), tmp_path, "--carry=past_key_values.*=present.*", name=name)
    assert (tmp_path / "model.h").read_text().count("which a run overwrites with present.") == len(buffers)
    caller, (logits, *presents) = Caller(library, "-lm"), outputs_of_onnxruntime("genai", tokens)
    for start, end in (0, 5), (5, 6), (6, 12):
        inputs = [*feeds("genai", tokens[start:end], start).values(), *buffers]
        actual, *buffers = caller.run(inputs, [np.float32] * (1 + len(buffers)))
        assert_same(actual, logits[:, start:end], 1e-4, 1e-4)
    assert_same(buffers, presents, 1e-4, 1e-4)
    with pytest.raises(Status, match="no room left"):
        caller.run([*feeds("genai", [65], 12).values(), *buffers], [])


def test_an_output_that_always_outgrows_its_input_is_refused(tmp_path):
    with pytest.raises(Refusal, match='"present" cannot be written over "past"'):
        compiled(parse(APPEND), tmp_path, "--carry=past=present", "--shape=past=4", "--shape=new=1")


@pytest.mark.parametrize(
    ("other", "flags", "message"),
    [
        ("Neg(present)", ["--carry=absent=present"], "matches no input"),
        ("Neg(present)", ["--carry=cache.*=present.*"], "matches no input"),
        ("Neg(present)", ["--carry=past=absent"], 'no output "absent"'),
        ("Neg(present)", ["--carry=pa*=new_*"], 'no output "new_st"'),
        ("Neg(present)", ["--carry=past=present", "--carry=past=other"], "carried twice"),
        ("Neg(present)", ["--carry=*t=present"], "carried twice"),
        ("Neg(present)", ["--carry=past=other"], '"other" cannot be written over "past"'),
        ("Neg(present)", ["--carry=at=present"], '"present" cannot be written over "at"'),
        ("Neg(present)", ["--carry=past=present", "-O0"], "that takes optimisation"),
        ("Neg(present)", ["--carry=past=present", "--abi=onnx-mlir"], "can carry no state"),
        ("Sub(present, past)", ["--carry=past=present"], '"present" cannot be written over "past"'),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, other, flags, message):
    with pytest.raises(Refusal, match=message):
        compiled(parse(COUNT % other), tmp_path, *flags)
    assert os.listdir(tmp_path) == ["model.onnx"]
