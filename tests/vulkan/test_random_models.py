"""A short round of the differential search."""

import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "tests/differential"))
from test_differential import agree  # noqa: E402


@pytest.mark.usefixtures("each_size_of_device")
@pytest.mark.parametrize(
    ("count", "flags"),
    [(25, []), (8, ["--published"]), (2, ["--large"]), (6, ["--trees"])],
    ids=["small", "published", "large", "trees"],
)
def test_random_models_agree(tmp_path, request, count, flags):
    first = 6 + count * ("many" in request.node.name)
    tally = agree(tmp_path, first, count, "", "", "--vulkan", *flags)
    assert tally["models"] == count
    assert tally["steps on a device"] > count
