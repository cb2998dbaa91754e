"""Skips these tests where there is no device, unless VITRIC_REQUIRE_VULKAN is set."""

import os
import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("", "python")]


@pytest.fixture(scope="session", autouse=True)
def device():
    """Its line in `vitric devices`."""
    from harness import Refusal, vitric

    try:
        return vitric("devices").stdout.splitlines()[0]
    except Refusal as refusal:
        if os.environ.get("VITRIC_REQUIRE_VULKAN"):
            raise
        pytest.skip(f"see docs/internals/testing.md for a device to test on: {refusal}")


@pytest.fixture(params=["1", "132"], ids=["few cores", "many cores"])
def each_size_of_device(request, monkeypatch):
    """For the processes that a test starts. The cores change every schedule."""
    monkeypatch.setenv("VITRIC_GPU_CORES", request.param)


@pytest.fixture
def subgroups_to_match(each_size_of_device, monkeypatch):
    """With many cores, lavapipe gets subgroups of 16 in place of 8.

    That is only for reductions: other shaders can crash its compiler there, and at 32 its shuffles are wrong.
    """
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "256" if os.environ["VITRIC_GPU_CORES"] == "1" else "512")
