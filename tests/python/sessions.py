"""Sessions of small models."""

import subprocess
import sys
import textwrap

import numpy as np
import vitric
from harness import ROOT, parse

DIGITS = ROOT / "examples/digits/model.onnx"
PI = {"images": np.load(ROOT / "examples/digits/pi.npy")}
PI_DIGITS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]

NEGATE = "(float[N, M] x) => (float[N, M] y) { y = Neg(x) }"
COUNT = """(int64 trips, float[N] x) => (float[N] y) {
    y = Loop(trips, , x) <body = step (int64 trip, bool go, float[N] old) => (bool again, float[N] new) {
        again = Identity(go)
        one = Constant<value_float = 1.0>()
        new = Add(old, one)
    }>
}"""
ENDLESS = {"trips": np.array(2**40), "x": np.zeros(3, np.float32)}


def session(graph, options=None, weights=None, **keywords):
    return vitric.InferenceSession(parse(graph, **weights or {}).SerializeToString(), options, **keywords)


def script(text):
    """Runs Python in a process of its own, with this module's names, and returns what it prints."""
    prelude = f"import sys; sys.path += {[str(ROOT / 'tests'), str(ROOT / 'tests/python')]}; from sessions import *\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(text)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout
