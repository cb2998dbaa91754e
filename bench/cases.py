"""Reads, writes and compares cases in ONNX's test layout.

NAME/model.onnx
NAME/data.json                    {"rtol": ..., "atol": ...}, if not ONNX's defaults
NAME/test_data_set_K/input_I.pb   I follows the graph's inputs, initializers left out
NAME/test_data_set_K/output_I.pb
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]
Feeds = dict[str, Array]

HOME = Path(os.environ["VITRIC_BENCH"])
MODELS = HOME / "models"
PUBLISHED = HOME / "published"
TIMED = "test_data_set_0"
DEFAULT_TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}


def find(name: str) -> Path:
    for suite in (MODELS, PUBLISHED):
        if (suite / name / "model.onnx").exists():
            return suite / name
    raise SystemExit(f"there is no model {name!r} in {MODELS}; `bench/run setup` fetches the usual ones")


def input_names(case: Path) -> list[str]:
    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    return [value.name for value in graph.input if value.name not in constants]


def read(folder: Path, prefix: str) -> list[Array]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{index}.pb")) for index in range(count)]


def feeds(case: Path) -> list[Feeds]:
    names = input_names(case)
    return [dict(zip(names, read(folder, "input"), strict=True)) for folder in sorted(case.glob("test_data_set_*"))]


def write(folder: Path, prefix: str, values: Iterable[Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, value in enumerate(values):
        onnx.save_tensor(numpy_helper.from_array(value), folder / f"{prefix}_{index}.pb")


def mismatch(data_set: Path, outputs: list[Array]) -> str | None:
    """Why these are not the data set's outputs, or None where they are."""
    own = data_set.parent / "data.json"
    tolerance = DEFAULT_TOLERANCE | (json.loads(own.read_text()) if own.exists() else {})
    expected = read(data_set, "output")
    if len(outputs) != len(expected):
        return f"{data_set.name}: {len(outputs)} outputs, expected {len(expected)}"
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        if why := _difference(got, want, tolerance["rtol"], tolerance["atol"]):
            return f"{data_set.name}, output {index}: {why}"
    return None


def _difference(got: Array, want: Array, rtol: float, atol: float) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    if "float" in want.dtype.name:
        same = np.isclose(got.astype(np.float64), want.astype(np.float64), rtol, atol, equal_nan=True)
    else:
        same = got == want
    return None if same.all() else f"{np.count_nonzero(~same)} of {same.size} values differ"
