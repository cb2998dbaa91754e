"""Where onnxruntime defines its exceptions and options."""

from vitric._environment import get_all_providers, get_available_providers, get_device, set_default_logger_severity
from vitric._errors import (
    EPFail,
    Fail,
    InternalError,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    RuntimeException,
    Unsupported,
)
from vitric._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from vitric._types import ModelMetadata, NodeArg

NotImplemented = Unsupported
EngineError = InternalError
NoModel = NoSuchFile

__all__ = [
    "EPFail",
    "EngineError",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
