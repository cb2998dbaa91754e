"""A compiler for ONNX models, with onnxruntime's interface: `import vitric as ort`."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

from vitric import _swap, capi
from vitric._binding import IOBinding
from vitric._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from vitric._errors import (
    Cancelled,
    Error,
    Fail,
    InternalError,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    OutOfMemory,
    RuntimeException,
    Unsupported,
)
from vitric._language import LanguageModel
from vitric._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from vitric._profiles import Explanation, Finding, NodeTime, ProfileRow
from vitric._providers import get_all_providers, get_available_providers
from vitric._session import InferenceSession
from vitric._state import State
from vitric._swap import get_version_string, replace_onnxruntime
from vitric._types import ModelMetadata, NodeArg
from vitric._values import OrtValue
from vitric.capi import onnxruntime_pybind11_state as _extension

__all__ = [
    "Cancelled",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Explanation",
    "Finding",
    "NodeTime",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "LanguageModel",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtValue",
    "OutOfMemory",
    "ProfileRow",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "State",
    "Unsupported",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

__version__: str


# A type checker would take this to mean that every name exists.
if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return get_version_string()
        if name in _extension.__all__:
            return getattr(_extension, name)
        # Otherwise `from onnxruntime import tools` would look for `vitric.tools`.
        tool = f"onnxruntime.{name}"
        if tool in _swap.TOOLS and _swap.stands_in() and _find_spec(tool):
            return _import_module(tool)
        raise AttributeError(f"module 'vitric' has no attribute {name!r}")
