"""`vitric inspect --check`, as the gate of a build."""

import numpy as np
import pytest
from harness import Refusal, parse, save, vitric

COMPILES = "check\n  the model compiles\n"
INPUTS_AT_FAULT = "the made-up inputs are at fault, not the model"
CONVOLUTION = parse("(float[n, 1, h, w] x) => (y) { y = Conv(x, k) }", k=np.ones((1, 1, 5, 5), np.float32))
MISMATCH = parse("(float[n, 3] x) => (y) { [layer] y = MatMul(x, w) }", w=np.ones((4, 2), np.float32))
DIVISION = parse("(int32[100] a, int32[100] b) => (y) { [share] y = Div(a, b) }")


def check(model, folder, *flags):
    return vitric("inspect", save(model, folder), "--check", *flags, cwd=folder)


@pytest.mark.parametrize(
    ("model", "message"),
    [(MISMATCH, r'(?s)node "layer".*do not help'), (parse("(float[2] x) => (y) { y = Unheard(x) }"), "Unheard")],
)
def test_only_a_check_fails_for_a_model_that_is_refused(tmp_path, model, message):
    assert "check" not in vitric("inspect", save(model, tmp_path)).stdout
    with pytest.raises(Refusal, match=message) as caught:
        check(model, tmp_path)
    assert INPUTS_AT_FAULT not in str(caught.value)


def test_made_up_sizes_take_the_blame_that_is_theirs(tmp_path):
    for flags in [[], ["--shape=x=1x2x8x8"]]:
        with pytest.raises(Refusal, match=INPUTS_AT_FAULT):
            check(CONVOLUTION, tmp_path, *flags)
    assert check(CONVOLUTION, tmp_path, "--shape=x=1x1x8x8").stdout.endswith(COMPILES)


def test_made_up_values_take_the_blame_that_is_theirs(tmp_path):
    model = parse("(int64 step) => (y) { y = Range(zero, ten, step) }", zero=np.int64(0), ten=np.int64(10))
    with pytest.raises(Refusal, match=f"{INPUTS_AT_FAULT}.* integers 1"):
        check(model, tmp_path)
    np.save(tmp_path / "step.npy", np.int64(2))
    assert check(model, tmp_path, "--input=step=step.npy").stdout.endswith(COMPILES)


def test_a_failed_check_in_the_run_counts_only_with_real_inputs(tmp_path):
    done = check(DIVISION, tmp_path)
    assert done.stdout.endswith(COMPILES) and 'no refusal: node "share"' in done.stderr
    np.savez(tmp_path / "zeros.npz", a=np.zeros(100, np.int32), b=np.zeros(100, np.int32))
    with pytest.raises(Refusal, match='node "share"'):
        check(DIVISION, tmp_path, "--inputs=zeros.npz")


def test_a_loop_that_made_up_values_never_end_is_no_refusal(tmp_path):
    model = parse(
        """(bool go, float[2] x) => (float[2] y) {
            y = Loop ("", go, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
                d = Identity(c)  t = Neg(s) }> }"""
    )
    done = check(model, tmp_path, "--timeout=0")
    assert done.stdout.endswith(COMPILES) and "ended at the --timeout" in done.stderr
