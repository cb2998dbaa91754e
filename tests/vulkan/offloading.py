"""What the tests of the Vulkan target share."""

import os

import numpy as np
import pytest
from harness import assert_same, run_counting
from onnx.reference import ReferenceEvaluator

VULKAN = "--target=vulkan"
KEPT = "place-steps.kept"


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def expected(model, calls):
    evaluator = ReferenceEvaluator(model)
    names = [port.name for port in model.graph.input]
    return [evaluator.run(None, dict(zip(names, call, strict=True))) for call in calls]


def check(model, calls, folder, *flags, tolerance=1e-4, kept=0):
    """Compares with the standard's evaluator, and gives the counters. So many steps must stay on the CPU."""
    results, counters = run_counting(model, calls, folder, VULKAN, *flags)
    assert_same(results, expected(model, calls), tolerance, tolerance)
    assert counters["place-steps.offloaded"] > 0
    assert kept is None or counters[KEPT] == kept
    return counters


def need(is_there, what):
    if not is_there:
        assert not os.environ.get("VITRIC_REQUIRE_VULKAN"), f"there is no {what}"
        pytest.skip(f"there is no {what}")
