"""The onnxruntime that is installed beside vitric, if any. Only its own tools ever have it loaded."""

import functools
import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from vitric._errors import Unsupported
from vitric._options import SessionOptions


def folders() -> list[str]:
    spec = PathFinder.find_spec("onnxruntime")
    return list(spec.submodule_search_locations or []) if spec else []


def has_code_of(frame: FrameType) -> bool:
    return any(Path(frame.f_code.co_filename).is_relative_to(folder) for folder in folders())


def take_modules() -> dict[str, ModuleType]:
    """Removes whatever goes by onnxruntime's name from `sys.modules`."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "onnxruntime"}


@functools.cache
def _package() -> Any:
    # It imports its parts by their full names, so it needs those back for a moment.
    standing_in = take_modules()
    try:
        return importlib.import_module("onnxruntime")
    finally:
        take_modules()
        sys.modules.update(standing_in)


def call_extension(name: str, *arguments: Any) -> Any:
    if not folders():
        raise Unsupported(f"{name} belongs to onnxruntime's tools; install onnxruntime to use it")
    return getattr(_package().capi._pybind_state, name)(*arguments)


def write_optimized(model: object, options: SessionOptions, providers: object, keywords: dict[str, Any]) -> None:
    """Has onnxruntime's own optimiser write `optimized_model_filepath`."""
    package = _package()
    theirs = package.SessionOptions()
    theirs.optimized_model_filepath = options.optimized_model_filepath
    theirs.graph_optimization_level = package.GraphOptimizationLevel(int(options.graph_optimization_level))
    theirs.log_severity_level = options.log_severity_level
    for key, value in options._entries.items():
        theirs.add_session_config_entry(key, value)
    # The options do not keep these alive.
    values = [package.OrtValue.ortvalue_from_numpy(it.numpy()) for it in options._external_values.values()]
    theirs.add_external_initializers(list(options._external_values), values)
    package.InferenceSession(model, theirs, providers, **keywords)
