"""Checks and measures engines, each in a process of its own, so that no other engine's threads are spinning."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from functools import lru_cache
from importlib import metadata
from pathlib import Path

import cases
from results import OURS, PEERS, Sample

BINARY = os.environ["VITRIC"]
CORES = len(os.sched_getaffinity(0))


class Failure(Exception):
    """An engine refused a model, crashed or gave a wrong output."""


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    vectors = "AVX-512" if "avx512f" in facts["flags"].split() else "AVX2"
    # A virtual machine often hides the part number, but not the family and model.
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}, {vectors})"


def versions() -> dict[str, str]:
    return {OURS: _call(BINARY, "--version").split()[-1]} | {peer: metadata.version(peer) for peer in PEERS}


def check(case: Path, threads: int) -> None:
    """Feeds one vitric session every data set twice, so that reused programs and buffers are checked too."""
    data_sets = sorted(case.glob("test_data_set_*")) * 2
    if not data_sets:
        raise Failure(f"there is no {cases.TIMED}")
    with tempfile.TemporaryDirectory() as scratch:
        runs = [(data_set, Path(scratch, str(index))) for index, data_set in enumerate(data_sets)]
        folders = [word for data_set, outputs in runs for word in ("--inputs", data_set, "--outputs", outputs)]
        _call(BINARY, "run", case / "model.onnx", "--threads", threads, *folders)
        for data_set, outputs in runs:
            if why := cases.mismatch(data_set, cases.read(outputs, "output")):
                raise Failure(why)


def measure(engine: str, case: Path, threads: int, seconds: float) -> Sample:
    if engine == OURS:
        return bench(case / "model.onnx", seconds, "--inputs", case / cases.TIMED, "--threads", threads)
    command = [sys.executable, Path(__file__).with_name("peers.py"), engine, case / "model.onnx", threads, seconds]
    return dict(json.loads(_call(*command, feed=_pickled_inputs(case))))


def bench(model: Path, seconds: float, *flags: object) -> Sample:
    return dict(json.loads(_call(BINARY, "bench", model, "--seconds", seconds, "--json", *flags)))


@lru_cache(maxsize=1)
def _pickled_inputs(case: Path) -> bytes:
    return pickle.dumps(dict(zip(cases.input_names(case), cases.read(case / cases.TIMED, "input"), strict=True)))


def _call(*command: object, feed: bytes = b"") -> str:
    done = subprocess.run([str(word) for word in command], input=feed, capture_output=True)
    if done.returncode != 0:
        raise Failure(f"exit status {done.returncode}: {' '.join(done.stderr.decode(errors='replace').split())[-300:]}")
    return done.stdout.decode()
