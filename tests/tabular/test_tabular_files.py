"""Trees and strings in compiled files, and in the tools."""

import json
import random
import subprocess

import numpy as np
import pytest
import vitric as package
from c_caller import Caller, cc
from ensembles import Ensemble
from harness import Refusal, assert_same, save, vitric
from nodes import ML, answers, assert_alike, model_of, single, strings
from onnx import helper
from peer import answers_of_onnxruntime
from test_aarch64 import COMPILER, EMULATOR, needs
from test_source import SANITIZED

LAUNCHER = [EMULATOR, "-L", "/usr/aarch64-linux-gnu"]
HOSTILE = ["*/ #error", 'é"\\\n??/', "\0a"]


def forest(dtype):
    """With an open batch, and calls for it."""
    ensemble = Ensemble(random.Random(7), 4, np.arange(-4, 5) / 2, 3, dtype)
    ensemble.roots *= 3
    calls = [
        [np.random.default_rng(0).choice([-1, 0, 0.5, 2, np.nan], (rows, 4)).astype(dtype)] for rows in (1, 23, 900)
    ]
    model = single("TreeEnsembleRegressor", *calls[0], **ensemble.regressor())
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 4
    return model, calls


def check_forest(folder, dtype, name, flags=(), c_flags=(), **caller):
    model, calls = forest(dtype)
    vitric("compile", save(model, folder), "-o", folder / name, *flags)
    caller = Caller(folder / name, *c_flags, **caller)
    for call, expected in zip(calls, answers_of_onnxruntime(model, calls), strict=True):
        assert_same(caller.run(call, [np.float32]), expected, 0, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "c_flags"), [("model.so", []), ("model.c", SANITIZED)])
def test_trees_work_from_a_library_and_as_source(tmp_path, dtype, name, c_flags):
    check_forest(tmp_path, dtype, name, c_flags=c_flags)


@needs(COMPILER, EMULATOR)
def test_trees_work_on_arm(tmp_path):
    check_forest(tmp_path, np.float32, "model.o", ["--target=aarch64"], compiler=COMPILER, launcher=LAUNCHER)


def classifier():
    nodes = [
        helper.make_node("OneHotEncoder", ["x"], ["hot"], domain=ML, cats_strings=HOSTILE),
        helper.make_node("Identity", ["x"], ["same"]),
        helper.make_node(
            "LinearClassifier",
            ["hot"],
            ["label", "scores"],
            domain=ML,
            coefficients=np.eye(3)[[1, 2, 0]].ravel().tolist(),
            intercepts=[0.0] * 3,
            classlabels_strings=HOSTILE,
        ),
        helper.make_node("ZipMap", ["scores"], ["chances"], domain=ML, classlabels_strings=HOSTILE),
    ]
    return model_of(nodes, {"x": strings("")}, ["label", "same", "chances"])


def test_a_library_takes_and_gives_strings_and_maps(tmp_path):
    model, x = classifier(), strings(*HOSTILE, "unknown", "")
    vitric("compile", save(model, tmp_path), "-o", tmp_path / "model.so")
    loaded = package.InferenceSession(tmp_path / "model.so")
    assert_alike([loaded.run(None, {"x": x})], answers(model, [[x]]), 0)
    assert [it.type for it in loaded.get_outputs()] == [*["tensor(string)"] * 2, "seq(map(string,tensor(float)))"]


MAIN = r"""
#include <stdio.h>
#include "model.h"

int main(void) {
    uint32_t x[] = {model_string_number("\0a", 2), model_string_number("*/ #error", 9), model_string_number("?", 1)};
    model_inputs inputs = {{x, {3}}};
    model_outputs outputs;
    static char workspace[1 << 16];
    if (x[2] != MODEL_STRING_COUNT || model_run(&inputs, &outputs, workspace, sizeof workspace, NULL, NULL)) return 1;
    for (int row = 0; row < 2; row++) {
        uint32_t label = outputs.label.data[row];
        fwrite(model_strings[label].bytes, 1, model_strings[label].length, stdout);
    }
    return 0;
}
"""


@pytest.mark.parametrize("name", ["model.o", "model.c"])
def test_the_header_turns_strings_into_numbers_and_back(tmp_path, name):
    vitric("compile", save(classifier(), tmp_path), "-o", tmp_path / name)
    (tmp_path / "main.c").write_text(MAIN)
    cc("-std=c99", "main.c", name, "-lm", "-o", "main", cwd=tmp_path)
    assert subprocess.check_output([tmp_path / "main"]).decode() == HOSTILE[1] + HOSTILE[2]


def matcher():
    return single("RegexFullMatch", strings(""), domain="", pattern="a+")


@pytest.mark.parametrize("name", ["model.so", "model.c"])
def test_what_only_a_session_can_do_is_refused_when_compiling(tmp_path, name):
    with pytest.raises(Refusal, match='"node".*matches a regular expression, which a compiled file cannot do'):
        vitric("compile", save(matcher(), tmp_path), "-o", tmp_path / name)
    with pytest.raises(Refusal, match='input "x0" is a map'):
        vitric("compile", save(single("CastMap", {1: np.float32(0)}), tmp_path), "-o", tmp_path / name)
    assert [it.name for it in tmp_path.iterdir()] == ["model.onnx"]


def tokenizer():
    nodes = [
        helper.make_node("StringSplit", ["x"], ["words", "counts"], name="node"),
        helper.make_node("LabelEncoder", ["words"], ["y"], domain=ML, keys_strings=["a"], values_floats=[1.0]),
    ]
    return model_of(nodes, {"x": strings("")}, ["y"])


@pytest.mark.parametrize(
    ("model", "label"), [(forest(np.float32)[0], "Trees"), (tokenizer(), "Text")], ids=["trees", "text"]
)
def test_the_tools_know_the_new_steps(tmp_path, model, label):
    path = save(model, tmp_path)
    vitric("run", path, f"--profile={tmp_path}/log", "--dump-dir", tmp_path / "dump")
    assert f"{model.graph.node[0].op_type}, node" in (tmp_path / "log").read_text()
    for name in ("*-import.txt", "*-schedule-steps.txt"):
        [dump] = (tmp_path / "dump").glob(name)
        assert vitric("opt", dump).stdout.split("\n", 1)[1] == dump.read_text().split("\n", 1)[1]
    vitric("explain", path, "-o", tmp_path / "page.html")
    assert json.dumps(label) in (tmp_path / "page.html").read_text()
    vitric("check", path)
    vitric("bench", path)


def test_a_library_of_numbers_alone_keeps_its_format(tmp_path):
    for model, number in ((forest(np.float32)[0], 1), (classifier(), 3)):
        vitric("compile", save(model, tmp_path), "-o", tmp_path / "model.so")
        assert f'"format":{number}'.encode() in (tmp_path / "model.so").read_bytes()
