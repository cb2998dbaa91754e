"""The inner modules of onnxruntime that its clients import from.

Under the name `onnxruntime.capi` they are loaded a second time, so they must hold nothing of their own.
"""

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
