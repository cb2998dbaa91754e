"""What the Python package needs from its system. These run on each wheel."""

import concurrent.futures
import tomllib

import numpy as np
import pytest
import vitric
from harness import ROOT

DIGITS = ROOT / "examples/digits"
PI = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]


def test_threads_share_a_session_of_generated_code():
    session, feeds = vitric.InferenceSession(DIGITS / "model.onnx"), {"images": np.load(DIGITS / "pi.npy")}
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: session.run(["digits"], feeds)[0].tolist(), range(9))) == [PI] * 9
    assert session.stats()["encode.bytes"] > 0
    assert vitric.get_available_providers()[0] == "CPUExecutionProvider"


def test_an_address_is_bound_only_if_it_has_memory():
    session, images = vitric.InferenceSession(DIGITS / "model.onnx"), np.load(DIGITS / "pi.npy")
    binding = session.io_binding()
    with pytest.raises(vitric.InvalidArgument, match="no memory"):
        binding.bind_input("images", "cpu", 0, np.uint8, images.shape, 64)
    binding.bind_input("images", "cpu", 0, np.uint8, images.shape, images.ctypes.data)
    binding.bind_output("digits")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == PI


def test_the_wheels_tag_is_the_oldest_python_that_it_takes():
    project, crate = (
        tomllib.loads((ROOT / it).read_text()) for it in ("pyproject.toml", "crates/vitric-python/Cargo.toml")
    )
    oldest = project["project"]["requires-python"].removeprefix(">=").replace(".", "")
    assert f"abi3-py{oldest}" in crate["dependencies"]["pyo3"]["features"]
