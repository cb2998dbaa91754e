"""`vitric opt`. Each file in passes/ begins with its flags, and its result lies beside it.

After a deliberate change, run these tests with UPDATE=1 and read the difference.
"""

import os
import random
import re
from pathlib import Path

import pytest
from harness import ROOT, Refusal, vitric

CASES = sorted(path for path in (Path(__file__).parent / "passes").iterdir() if path.suffix != ".expected")
DIGITS = ROOT / "examples/digits/model.onnx"


def without_heading(text):
    heading, rest = text.split("\n", 1)
    assert heading.startswith("//") and "internal" in heading
    return rest


def opt(path, *flags):
    return without_heading(vitric("opt", path, *flags).stdout)


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    vitric("run", DIGITS, "--symbolic", "--shape=images=5x8x8", "--dump-dir", folder)
    return sorted(folder.glob("*.txt"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_passes(case):
    result, expected = opt(case, *case.read_text().splitlines()[0].split()[1:]), case.with_suffix(".expected")
    if os.environ.get("UPDATE"):
        expected.write_text(result)
    assert result == expected.read_text()


def test_dumps_read_back_as_they_are(dump):
    kernels = [path for path in dump if re.search("generate|kernel-contract|kernel-hoist", path.name)]
    plans = [path for path in dump if re.search("fuse|plan-memory|schedule-steps", path.name)]
    assert len(kernels) > 2 and len(plans) == 3
    for path in [dump[0], *plans, *kernels]:
        assert opt(path) == without_heading(path.read_text())


def test_a_pass_does_to_a_dump_what_it_did_in_the_compiler(dump):
    before, after = next(pair for pair in zip(dump, dump[1:], strict=False) if "kernel-hoist" in pair[1].name)
    renumbered = [re.sub(r"\bv\d+", "v", text) for text in (opt(before, "--passes=kernel-hoist"), opt(after))]
    assert renumbered[0] == renumbered[1] != re.sub(r"\bv\d+", "v", opt(before))


@pytest.mark.parametrize("name", ["hoist-constants", "merge-rows", "plan-memory", "schedule-steps"])
def test_a_pass_does_to_a_dumped_plan_what_it_did_in_the_compiler(dump, name):
    before, after = next(pair for pair in zip(dump, dump[1:], strict=False) if name in pair[1].name)
    assert opt(before, f"--passes={name}") == opt(after) != opt(before)


def test_a_graph_can_become_a_plan(tmp_path):
    (tmp_path / "ir").write_text("""%x: f32[1, 16, 6, 6] = param
        %w: f32[16, 16, 3, 3] = constant [1.0, ..]
        %a: f32[1, 16, 4, 4] = conv [1, 1] [1, 1] [1] %x, %w
        %y: f32[1, 16, 2, 2] = conv [1, 1] [1, 1] [1] %a, %w
        return %y""")
    fused, placed, cancelled = (
        opt(tmp_path / "ir", f"--passes=simplify,fuse{more}").count("Relayout")
        for more in ["", ",place-layouts", ",place-layouts,cancel-layouts"]
    )
    assert fused < placed == cancelled + 2


@pytest.mark.parametrize(
    ("text", "passes", "cause"),
    [
        ("", "simplify", "line 1: expected return"),
        ("// note\n%x: f32[2] = param\nreturn %y", "simplify", "line 3: %y is not defined"),
        ("%x: f32[2] = constant [1.0]\nreturn %x", "simplify", "has 2 elements, but there are 1"),
        ("%x: f32[9999999, 9999999] = constant [1.0, ..]\nreturn %x", "simplify", "too large"),
        ("%x: f32[s4000000000] = param\nreturn", "simplify", "symbols are numbered below"),
        ("%x: f32[" + "(" * 100_000, "simplify", "nested more than"),
        ("%x: f32[2] = param\n%y: f32[3] = exp %x\nreturn %y", "simplify", "types do not fit"),
        ('function "f" () task v0 worker v1 {\n  v2: f32 = frob v1\n}', "simplify", "line 2"),
        ("return", "kernel-hoist", "cannot run on a graph; these can: .*simplify-views"),
        ("return", "fuse,cancel-layouts", "`cancel-layouts` needs it"),
        ("return", "fuse,cancel-layouts,place-layouts", "in order"),
        ("body {\n}\nreturn b0", "merge-rows", "line 3: b0 is not defined"),
        ("body {\n}\nreturn", "simplify", "cannot run on a plan; these can: .*merge-rows"),
        ("workspace {\n}\nbody {\n}\nreturn", "merge-rows", "must run before memory is planned"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(tmp_path, text, passes, cause):
    (tmp_path / "ir").write_text(text)
    with pytest.raises(Refusal, match=cause):
        opt(tmp_path / "ir", "--passes", passes)


def test_damaged_text_is_read_or_refused(dump, tmp_path):
    draw = random.Random(0)
    refused = 0
    for _ in range(int(os.environ.get("DAMAGES", "100"))):
        words = re.split(r"(\W)", re.sub("//.*", "", draw.choice([dump[0], *CASES]).read_text()))
        places = [at for at, word in enumerate(words) if word.strip()]
        words[draw.choice(places)] = draw.choice(["", "0", "-1", str(2**63 - 1), words[draw.choice(places)]])
        (tmp_path / "ir").write_text("".join(words))
        try:
            opt(tmp_path / "ir", "--passes=simplify")
        except Refusal:
            refused += 1
    assert refused > 0
