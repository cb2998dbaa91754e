"""onnxruntime's other name for its extension module."""

from .onnxruntime_pybind11_state import *  # noqa: F403
