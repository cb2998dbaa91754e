"""Where onnxruntime defines its classes."""

from vitric._binding import IOBinding
from vitric._session import InferenceSession
from vitric._values import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
