"""Files that the released vitric wrote still open. tests/released/README.md says how they were made."""

import json
import pickle
import platform
import re

import harness
import numpy as np
import pytest
import vitric

SAMPLES = harness.ROOT / "tests/released"
FEEDS = {"x": np.float32([[1, 0], [0, 1], [2, -1]])}
PRODUCT = [[1, 2], [3, -4], [-1, 8]]
Y = [[1, 2], [4, 0], [3, 6]]


def unpickled(name):
    return pickle.loads((SAMPLES / name).read_bytes())


def results(session):
    return [output.tolist() for output in session.run(None, FEEDS)]


def test_a_pickled_session_runs_and_pickles_again():
    session = unpickled("from_bytes.pickle")
    assert [(it.name, it.type, it.shape) for it in session.get_inputs()] == [("x", "tensor(float)", ["n", 2])]
    assert results(session) == results(pickle.loads(pickle.dumps(session))) == [Y]


def test_a_pickled_session_keeps_its_external_data_and_settings():
    session = unpickled("from_files.pickle")
    assert results(session) == [Y, PRODUCT]
    options = session.get_session_options()
    assert (options.intra_op_num_threads, options.logid, options.has_providers()) == (3, "sample", False)
    assert options.get_session_config_entry("session.disable_prepacking") == "1"
    # It is symbolic, and limited to 1 MiB.
    session.run(None, {"x": np.ones((5, 2), np.float32)})
    assert session.stats()["session.compilations"] == 1
    with pytest.raises(vitric.OutOfMemory):
        session.run(None, {"x": np.ones((2**18, 2), np.float32)})


def test_a_library_shows_its_signature_on_any_machine():
    assert harness.vitric("inspect", SAMPLES / "model.so").stdout.startswith(
        "inputs\n  x: f32[n, 2]\noutputs\n  y: f32[n, 2]\n"
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the libraries hold x86-64 code")
def test_libraries_and_a_pickled_session_of_one_run(monkeypatch):
    monkeypatch.chdir(SAMPLES)
    assert results(vitric.InferenceSession("model.so")) == results(unpickled("from_library.pickle")) == [Y]
    for name in ["format_1.so", "format_1_apart.so"]:
        assert results(vitric.InferenceSession(f"../linking/{name}")) == [[[2, 0], [0, 3], [4, -3]]]


@pytest.mark.parametrize("statistic", ["perf", "simd", "par"])
def test_logs_give_the_released_report(statistic):
    logs = ["-r", "profile.log"] + ([] if statistic == "perf" else ["-c", "opt_report.log"])
    report = harness.vitric("report", *logs, "-uus", "-l3", "-s", statistic, cwd=SAMPLES).stdout
    # That release let the fields of a node's first line follow its name.
    assert report == re.sub(r", after, [\d.]+, [\d.]+$", "", (SAMPLES / f"{statistic}.txt").read_text(), flags=re.M)


def test_every_counter_of_the_statistics_is_read(tmp_path):
    (tmp_path / "none.json").write_text("{}")
    rows = harness.vitric("diff", SAMPLES / "stats.json", tmp_path / "none.json").stdout.splitlines()[1:]
    read = {key: int(before) for before, _, _, key in map(str.split, rows)}
    stored = json.loads((SAMPLES / "stats.json").read_text())
    assert read == {key: count for key, count in stored.items() if count}
    assert read["session.compilations"] == 1
