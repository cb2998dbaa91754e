"""Which node `vitric check` blames. The fault is a product whose rounding error only a multiply-add keeps."""

import numpy as np
import pytest
from harness import Refusal, parse, save, vitric

X = np.float32(10001 + 2 * np.arange(8))
# It is 0 unoptimised, and 1 or -1 otherwise.
FAULT = "product = Mul(x, x)  fault = Add(product, c)"


def blamed(folder, body, **weights):
    model = parse(f"(float[8] x, float[8] c, float16[8] h) => (float[8] y) {{ {body} }}", **weights)
    for name, array in {"x": X, "c": -(X * X), "h": np.float16(X)}.items():
        np.save(folder / f"{name}.npy", array)
    with pytest.raises(Refusal) as refusal:
        vitric("check", save(model, folder), *(f"--input={name}={folder / name}.npy" for name in "xch"))
    [line] = [line for line in str(refusal.value).splitlines() if "first part at" in line]
    return line.split('"')[1]


def chain(first, last, length):
    """Nodes that change nothing, and move the cuts that bisection tries."""
    names = [first, *(f"{last}_{number}" for number in range(length)), last]
    return " ".join(f"{to} = Identity({source})" for source, to in zip(names, names[1:], strict=False))


@pytest.mark.parametrize("harm", [1e-9, 0.005], ids=["none", "just past the tolerance"])
@pytest.mark.parametrize("length", [0, 3, 12])
def test_a_difference_that_does_little_harm_is_passed_over(tmp_path, length, harm):
    body = f"""minus = Neg(x)  early = Mul(minus, x)  harmless = Sub(early, c)  {chain("harmless", "carried", length)}
        {FAULT}  faint = Mul(carried, tiny)  y = Add(fault, faint)"""
    assert blamed(tmp_path, body, tiny=np.float32(harm)) == "fault"


@pytest.mark.parametrize("length", [0, 3, 12])
def test_a_cut_does_not_round_what_crosses_it(tmp_path, length):
    body = f"""squares = Mul(h, h)  list = SequenceConstruct(squares)  {chain("squares", "carried", length)}  {FAULT}
        again = SequenceAt(list, zero)  ratio = Div(carried, again)  one = Cast<to = 1>(ratio)  y = Add(fault, one)"""
    assert blamed(tmp_path, body, zero=np.int64(0)) == "fault"


def test_a_small_difference_is_blamed_for_the_jump_that_it_causes(tmp_path):
    body = f"""product = Mul(x, x)  fault = Add(product, c)  faint = Add(fault, x)  {chain("faint", "carried", 3)}
        same = Equal(carried, x)  y = Cast<to = 1>(same)"""
    assert blamed(tmp_path, body) == "fault"


def test_a_failure_is_traced_to_the_value_that_causes_it(tmp_path):
    body = f"""{FAULT}  size = Abs(fault)  twice = Add(size, size)  at = Cast<to = 7>(twice)
        {chain("at", "carried", 3)}  y = Gather(table, carried)"""
    assert blamed(tmp_path, body, table=np.float32([5, 6])) == "fault"
