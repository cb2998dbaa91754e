"""The ONNX standard's own node tests, as the `onnx` package ships them."""

import re
import warnings
from pathlib import Path

import pytest
from harness import Refusal, assert_same, run
from onnx.backend.test.loader import load_model_tests


def listed(file):
    lines = (Path(__file__).parent / "standard" / file).read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


with warnings.catch_warnings():
    # The cases overflow on purpose while they work out their answers.
    warnings.simplefilter("ignore")
    CASES = {case.name: case for case in load_model_tests(kind="node")}
REFUSED, IRREPRODUCIBLE = listed("refused.txt"), listed("irreproducible.txt")


def test_the_lists_name_only_cases_that_exist():
    assert (REFUSED | IRREPRODUCIBLE) - CASES.keys() == set()


@pytest.mark.parametrize("name", sorted(CASES))
def test_case(tmp_path, monkeypatch, name):
    case = CASES[name]
    # The second round meets memory that the first has used.
    calls, answers = zip(*list(case.data_sets) * 2, strict=True)
    if name in REFUSED:
        with pytest.raises(Refusal, match=re.escape("not supported")):
            run(case.model, calls, tmp_path)
        return
    results = run(case.model, calls, tmp_path)
    # Any values will do for an irreproducible case, but only in the right shapes.
    if name in IRREPRODUCIBLE:
        shapes = [tuple(answer.dims) if hasattr(answer, "dims") else answer.shape for answer in answers[0]]
        assert [result.shape for result in results[0]] == shapes
    else:
        assert_same(results, answers, case.rtol, case.atol)
        for side in ("after", "before"):
            monkeypatch.setenv("VITRIC_GUARD_PAGES", side)
            assert_same(run(case.model, calls[:1], tmp_path), answers[:1], case.rtol, case.atol)
