"""A short round of the search, and a check that a search reports and shrinks what it finds."""

import collections
import os
import subprocess
import sys

import compare
import onnx
import pytest
import search

MODELS, LARGE_MODELS, PUBLISHED_MODELS, TREE_MODELS = 100, 6, 40, 60


def agree(folder, first, count, guard_pages, small_caches, *flags):
    """Gives the search's tally."""
    settings = {"VITRIC_GUARD_PAGES": guard_pages, "VITRIC_SMALL_CACHES": small_caches}
    command = [sys.executable, search.__file__, str(first), str(count), folder, *flags]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, f"last seed {(folder / 'seed').read_text()}{done.stdout}{done.stderr}"
    return {what: int(number) for number, what in (it.split(" ", 1) for it in done.stdout.strip().split(", "))}


@pytest.mark.parametrize(
    ("first", "guard_pages", "small_caches"),
    [(0, "", ""), (MODELS, "", "1"), (0, "after", "1"), (MODELS, "before", "")],
)
def test_random_models_agree(tmp_path, first, guard_pages, small_caches):
    tally = agree(tmp_path, first, MODELS, guard_pages, small_caches)
    assert tally["models"] == MODELS
    assert tally["in float16"] > 0


@pytest.mark.parametrize(
    ("first", "guard_pages", "small_caches"), [(2 * LARGE_MODELS, "", ""), (LARGE_MODELS, "after", "1")]
)
def test_large_random_models_agree(tmp_path, first, guard_pages, small_caches):
    tally = agree(tmp_path, first, LARGE_MODELS, guard_pages, small_caches, "--large")
    assert tally["models"] == LARGE_MODELS
    assert tally["transformed convolutions"] > 0


def test_random_quantised_and_fused_models_agree(tmp_path):
    tally = agree(tmp_path, 0, PUBLISHED_MODELS, "after", "1", "--published")
    assert tally["models"] == PUBLISHED_MODELS
    assert tally["weights kept as codes"] > 0


@pytest.mark.parametrize(("first", "guard_pages", "small_caches"), [(0, "after", "1"), (TREE_MODELS, "before", "")])
def test_random_ensembles_agree(tmp_path, first, guard_pages, small_caches):
    tally = agree(tmp_path, first, TREE_MODELS, guard_pages, small_caches, "--trees")
    assert tally["models"] == TREE_MODELS
    assert tally["ensembles"] > TREE_MODELS / 2


def test_a_wrong_operator_is_found_and_saved_alone(tmp_path, monkeypatch):
    honest = compare.Way.open

    def subtracting(way, model):
        proto = onnx.load_from_string(model)
        for node in proto.graph.node:
            node.op_type = "Sub" if node.op_type == "Add" else node.op_type
        return honest(way, proto.SerializeToString())

    monkeypatch.setattr(compare.Way, "open", subtracting)
    assert next(search.search(range(MODELS), tmp_path, collections.Counter()))
    [saved] = tmp_path.glob("*/model.onnx")
    assert [node.op_type for node in onnx.load(saved).graph.node] == ["Add"]
    assert (saved.parent / "test_data_set_0/output_0.pb").exists()
