"""Files for AArch64, built here and run under qemu, and a processor that has no back end."""

import json
import os
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from c_caller import Caller, Status
from harness import BINARY, ROOT, Refusal, assert_same, parse, run, save, vitric
from test_codes import DEPTH, assert_within_half_steps, low_bits, matrix_of

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
DIGITS = ROOT / "examples/digits"
RNG = np.random.default_rng(0)


def needs(*tools):
    missing = [tool for tool in tools if not shutil.which(tool) and "VITRIC_REQUIRE_CROSS" not in os.environ]
    return pytest.mark.skipif(missing != [], reason=f"not installed: {', '.join(missing)}")


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def octets(dtype, *shape):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


CONVOLUTIONS = parse(
    """(float[1,16,13,13] x) => (float[1,24,6,6] y) {
        a = Conv<pads=[1,1,1,1]>(x, dense)  b = Relu(a)
        c = Conv<group=24, strides=[2,2]>(b, depthwise)  y = Tanh(c) }""",
    dense=floats(24, 16, 3, 3) / 12,
    depthwise=floats(24, 1, 3, 3),
)
ATTENTION = parse(
    """(float[n,32] x) => (float[n,32] y) {
        q = MatMul(x, w)  t = Transpose(x)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, x) }""",
    w=floats(32, 32) / 32,
)
BYTES = parse(
    "(uint8[12,64] x) => (int32[12,35] y) { y = MatMulInteger(x, w, zero) }",
    w=octets(np.int8, 64, 35),
    zero=np.uint8(3),
)
HALVES = parse(
    "(float[n,200] x) => (float[n,90] y) { wide = Cast<to = 1>(w)  y = MatMul(x, wide) }",
    w=floats(200, 90).astype(np.float16),
)
ASYMMETRIC = parse(
    """(uint8[1,3,9,9] x) => (int32[1,14,9,9] y) {
        a = ConvInteger<pads=[1,1,1,1]>(x, first, zero, first_zero)  b = Cast<to = 2>(a)
        c = ConvInteger<group=10, pads=[1,1,1,1]>(b, depthwise, zero)  d = Cast<to = 2>(c)
        y = ConvInteger(d, last, zero, last_zero) }""",
    zero=np.uint8(3),
    first=octets(np.uint8, 10, 3, 3, 3),
    first_zero=np.uint8(200),
    depthwise=octets(np.int8, 10, 1, 3, 3),
    last=octets(np.int8, 14, 10, 1, 1),
    last_zero=np.int8(-7),
)
DOUBLES = parse("(double[n,21] x) => (double[n,13] y) { y = MatMul(x, w) }", w=np.float64(floats(21, 13)))
CASES = {
    "doubles": (DOUBLES, [np.float64(floats(rows, 21)) for rows in (1, 9)]),
    "asymmetric": (ASYMMETRIC, [octets(np.uint8, 1, 3, 9, 9)]),
    "halves": (HALVES, [floats(rows, 200) for rows in (1, 40)]),
    "convolutions": (CONVOLUTIONS, [floats(1, 16, 13, 13)]),
    "attention": (ATTENTION, [floats(rows, 32) for rows in (1, 7, 30)]),
    "bytes": (BYTES, [octets(np.uint8, 12, 64)]),
}


def emulated(model, folder, target, processor, name="model.so", flags=()):
    vitric("compile", save(model, folder), "--target", target, "-o", folder / name, *flags)
    launcher = [EMULATOR, "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
    return Caller(folder / name, compiler=COMPILER, launcher=launcher)


@needs(COMPILER, EMULATOR)
@pytest.mark.parametrize(
    ("case", "target", "processor", "name"),
    [
        ("convolutions", "aarch64", "cortex-a53", "model.so"),
        ("attention", "aarch64", "neoverse-n1", "model.o"),
        ("halves", "aarch64-baseline", "cortex-a53", "model.so"),
        ("doubles", "aarch64", "cortex-a53", "model.so"),
        ("bytes", "aarch64", "neoverse-n1", "model.so"),
        ("bytes", "aarch64-baseline", "cortex-a53", "model.o"),
        ("asymmetric", "aarch64", "neoverse-n1", "model.so"),
        ("asymmetric", "aarch64-baseline", "cortex-a53", "model.so"),
    ],
)
def test_files_give_what_the_interpreter_gives(case, target, processor, name, tmp_path, monkeypatch):
    # This machine's vectors pack the weights, and may be wider than the target's.
    monkeypatch.setenv("VITRIC_GUARD_PAGES", "after")
    model, inputs = CASES[case]
    caller = emulated(model, tmp_path, target, processor, name)
    expected = run(model, [[x] for x in inputs], tmp_path, "--target=interpreter", "-O0")
    for x, [y] in zip(inputs, expected, strict=True):
        for threads in (0, 2):
            assert_same(caller.run([x], [y.dtype], threads), [y], rtol=1e-4, atol=1e-4)


@needs(COMPILER, EMULATOR)
@pytest.mark.parametrize(
    ("bits", "zeros", "level", "target", "processor"),
    [
        (4, "packed", 0, "aarch64", "cortex-a53"),
        (2, None, 4, "aarch64-baseline", "cortex-a53"),
        (2, "packed", 4, "aarch64", "neoverse-n1"),
        (4, None, 4, "aarch64", "neoverse-n1"),
        (8, "packed", 4, "aarch64", "neoverse-n1"),
    ],
)
def test_weights_stay_codes_and_only_sdot_rounds_activations(bits, zeros, level, target, processor, tmp_path):
    model, stats = low_bits(bits, 32, zeros, level), tmp_path / "stats.json"
    caller = emulated(model, tmp_path, target, processor, flags=["--stats-json", stats])
    counters, rounds = json.loads(stats.read_text()), processor == "neoverse-n1"
    assert counters["keep-codes.kept"] and bool(counters.get("quantize-activations.products")) == rounds
    for x, threads in ((floats(1, DEPTH), 0), (floats(13, DEPTH), 2)):
        [y] = caller.run([x], [np.float32], threads)
        if rounds:
            assert_within_half_steps(y, x, matrix_of(model), 32)
        else:
            assert_same(y, np.float32(x @ matrix_of(model)), rtol=2e-5, atol=2e-5)


@needs(COMPILER, EMULATOR)
def test_a_file_with_sdot_refuses_a_processor_without_it(tmp_path):
    with pytest.raises(Status, match="processor") as refusal:
        emulated(BYTES, tmp_path, "aarch64", "cortex-a72").run(CASES["bytes"][1], [np.int32])
    assert refusal.value.args[0] == 1


@pytest.mark.parametrize(("case", "instruction"), [("convolutions", "fmla"), ("attention", "fmla"), ("bytes", "sdot")])
def test_tiles_fill_the_registers_and_spill_none(case, instruction, tmp_path):
    flags = ["--target=aarch64", "--print-after=schedule-after-allocation", "-o", tmp_path / "model.so"]
    listing = vitric("compile", save(CASES[case][0], tmp_path), *flags).stderr
    loops = re.findall(r"^block\d+:  ; innermost loop\n((?:    .*\n)*)", listing, re.MULTILINE)
    tiles = [loop for loop in loops if len(re.findall(rf"{instruction} .*\[\d\]", loop)) >= 16]
    assert not [tile for tile in tiles if re.search("spill|reload|copy", tile)]
    registers = max(len(set(re.findall(r"\bv\d+", tile))) for tile in tiles)
    assert registers == 32


@pytest.mark.skipif(platform.machine() == "aarch64", reason="this processor runs it")
def test_a_session_refuses_a_target_that_does_not_run_here():
    with pytest.raises(Refusal, match="cannot run the target aarch64"):
        vitric("run", DIGITS / "model.onnx", "--target=aarch64")


@needs("qemu-x86_64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the binary is not for x86-64")
def test_without_a_back_end_vitric_says_that_it_interprets(tmp_path):
    arguments = ["run", save(parse("(float[3] x) => (float[3] y) { y = Neg(x) }"), tmp_path), "--input", "x=x.npy"]
    np.save(tmp_path / "x.npy", floats(3))
    command = ["qemu-x86_64", "-cpu", "Nehalem", BINARY, *arguments]
    old = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    asked = vitric(*arguments, "--target=interpreter", cwd=tmp_path)
    assert old.stdout == asked.stdout
    assert "vitric is interpreting" in old.stderr
    assert "interpreting" not in asked.stderr
