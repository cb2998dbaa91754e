"""A compiler for ONNX models, with onnxruntime's interface: `import vitric as ort`."""

import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

from vitric import _native, _swap, capi
from vitric._binding import IOBinding
from vitric._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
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
from vitric._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from vitric._profiles import Explanation, ProfileRow
from vitric._session import InferenceSession
from vitric._swap import replace_onnxruntime
from vitric._types import ModelMetadata, NodeArg
from vitric._values import OrtValue

__all__ = [
    "Cancelled",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Explanation",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtValue",
    "OutOfMemory",
    "ProfileRow",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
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


def get_version_string() -> str:
    """vitric's version. While it stands in for onnxruntime, whose clients compare versions, that of the interface."""
    stands_in = _sys.modules.get("onnxruntime") is _sys.modules["vitric"]
    return _swap.INTERFACE_VERSION if stands_in else _native.VERSION


# A type checker would take this to mean that every name exists.
if not _TYPE_CHECKING:

    def __getattr__(name: str) -> str:
        if name == "__version__":
            return get_version_string()
        raise AttributeError(f"module 'vitric' has no attribute {name!r}")
