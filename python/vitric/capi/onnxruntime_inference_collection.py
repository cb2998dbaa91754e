"""Where onnxruntime defines its classes."""

from vitric._binding import IOBinding
from vitric._devices import OrtDevice
from vitric._session import InferenceSession
from vitric._values import OrtValue, copy_tensors

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "copy_tensors"]
