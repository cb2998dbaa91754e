"""A device's arithmetic keeps the bounds of docs/numerics.md."""

import math
import re

import numpy as np
import pytest
from harness import ROOT, assert_same
from sessions import session

BOUNDS = dict(re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", (ROOT / "docs/numerics.md").read_text(), re.MULTILINE))
EXACT = {"sigmoid": lambda x: 1 / (1 + np.exp(-x)), "erf": np.vectorize(math.erf)}
# The others are reached only through other operators.
OPERATORS = [name for name in BOUNDS if name not in ("expm1", "log1p", "pow")]
SMALLEST_NORMAL = np.finfo(np.float32).tiny


def numbers(seed):
    """Of every size, and then more where functions bend. A device may take a denormal for 0."""
    random = np.random.default_rng(seed)
    anywhere = random.integers(0, 1 << 32, 1 << 15, np.uint32).view(np.float32)
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 0.5]
    near = [random.uniform(-reach, reach, 1 << 14) for reach in (1, 10, 100)]
    return np.float32(np.concatenate([np.where(abs(anywhere) < SMALLEST_NORMAL, 1, anywhere), special, *near]))


def assert_within(result, exact, ulps):
    rounded = np.float32(exact)
    is_plain = np.isfinite(rounded) & (abs(rounded) >= SMALLEST_NORMAL)
    np.testing.assert_allclose(result[~is_plain], rounded[~is_plain], rtol=0, atol=SMALLEST_NORMAL)
    assert (abs(result - exact)[is_plain] / abs(np.spacing(rounded[is_plain]))).max() <= ulps


def on_device(operator, *operands):
    names = dict(zip("xy", operands, strict=False))
    element = {"float32": "float"}.get(operands[0].dtype.name, operands[0].dtype.name)
    ports = ", ".join(f"{element}[n] {name}" for name in names)
    model = session(f"({ports}) => ({element}[n] z) {{ z = {operator}({', '.join(names)}) }}", target="vulkan")
    [result] = model.run(None, names)
    assert model.stats()["place-steps.kept"] == 0 or operator == "Pow"
    return result


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", OPERATORS)
def test_a_function_keeps_its_bound(name):
    x, exact = numbers(0), EXACT.get(name) or getattr(np, name)
    assert_within(on_device(name.capitalize(), x), exact(np.float64(x)), float(BOUNDS[name]))


def test_a_power_keeps_its_bound():
    x, y = numbers(0), numbers(1)[::-1].copy()
    assert_within(on_device("Pow", x, y), np.float64(x) ** np.float64(y), float(BOUNDS["pow"]))


def test_quotients_and_roots_are_within_one_place_and_whole_ones_are_exact():
    x, y = numbers(0), numbers(1)
    assert_within(on_device("Div", x, y), np.float64(x) / y, 1)
    assert_within(on_device("Sqrt", x), np.sqrt(np.float64(x)), 1)
    factor, other = (np.float32(it).ravel() for it in np.mgrid[1:400, 1:400])
    assert_same(on_device("Div", factor * other, other), factor, 0, 0)
    assert_same(on_device("Sqrt", factor * factor), factor, 0, 0)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_quotients_wrap(dtype):
    least = np.iinfo(dtype).min
    x, y = dtype([least, least, -7, 7, -7]), dtype([-1, 2, 2, -2, -1])
    assert_same(on_device("Div", x, y), dtype([least, least // 2, -3, -3, 7]), 0, 0)
