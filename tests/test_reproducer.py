"""A bug in the compiler leaves one file, which `vitric opt` replays. VITRIC_CRASH_IN stands in for the bug."""

import os
import re
import subprocess

import pytest
from harness import BINARY, ROOT, vitric

DIGITS = ROOT / "examples/digits/model.onnx"


def crash(folder, in_pass, *arguments):
    environment = os.environ | {"VITRIC_CRASH_IN": in_pass, "TMPDIR": str(folder)}
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, env=environment)
    assert done.returncode == 101 and f"internal error in {in_pass}: a crash was asked for" in done.stderr, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("in_pass", "first"),
    [
        ("simplify-views", None),
        ("fuse", "fuse"),
        ("merge-rows", "fuse"),
        ("kernel-contract", "fuse"),
        ("encode", "fuse"),
    ],
)
def test_a_crash_leaves_one_file_that_replays_it(tmp_path, in_pass, first):
    for _ in range(2):
        message = crash(tmp_path, in_pass, "run", DIGITS, "--symbolic", "--shape=images=3x8x8")
    [file] = tmp_path.iterdir()
    assert str(file) in message
    pipeline = re.search("^// pipeline: (.*)", file.read_text(), re.MULTILINE)[1].split(",")
    assert in_pass in pipeline and first in (None, pipeline[0])

    crash(tmp_path, in_pass, "opt", file)
    assert "without a fault" in vitric("opt", file).stdout


def test_a_replay_is_the_compilation_that_failed(tmp_path):
    flags = ["--symbolic", "--shape=images=3x8x8", "-O1", "--disable-pass=merge-rows"]
    crash(tmp_path, "encode", "run", DIGITS, *flags)
    [file] = tmp_path.iterdir()
    original, replayed = (vitric(*it, "--print-after=encode").stderr for it in (["run", DIGITS, *flags], ["opt", file]))
    assert original[original.index("*** IR") :] == replayed[replayed.index("*** IR") :]


def test_a_reproducer_that_cannot_be_saved_is_said_so(tmp_path):
    assert "cannot be saved" in crash(tmp_path / "absent", "fuse", "run", DIGITS)


def test_compiling_ahead_of_time_leaves_one_too(tmp_path):
    crash(tmp_path, "merge-rows", "compile", DIGITS, "-o", tmp_path / "model.so")
    [file] = tmp_path.iterdir()
    crash(tmp_path, "merge-rows", "opt", file)
