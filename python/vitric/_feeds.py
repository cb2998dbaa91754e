"""Turns what a caller may feed into the plain arrays that the extension reads in place."""

from typing import Any

import numpy as np

from vitric._errors import InvalidArgument
from vitric._types import ELEMENTS, Array, Port, dtype
from vitric._values import OrtValue

# Bits of a byte that the narrow types use. NumPy ignores the others, and the compiler requires them to be 0.
_MASKS = {"int4": 15, "uint4": 15, "float4_e2m1fn": 15, "int2": 3, "uint2": 3}


def convert(port: Port, value: Any) -> Array | list[Array] | None:
    if isinstance(value, OrtValue):
        value = value._content
    if value is None:
        return None
    if not port.is_sequence:
        array = _array(port, value)
        # onnxruntime does not check a scalar's rank, and callers have come to rely on that.
        return array.reshape(()) if port.shape == [] and array.size == 1 else array
    if not isinstance(value, list | tuple):
        raise InvalidArgument(f'input "{port.name}" must be a list of arrays, but it is a {type(value).__name__}')
    return [_array(port, item) for item in value]


def _array(port: Port, value: Any) -> Array:
    """Python's own numbers take the declared type. An array's type is never changed."""
    untyped = isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic)
    try:
        array = np.asarray(value, dtype(port.element) if untyped and port.element else None)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f'input "{port.name}" cannot be made an array: {error}') from error
    name = array.dtype.name
    if name not in ELEMENTS:
        raise InvalidArgument(f'input "{port.name}" has elements of the type {name}, which is not supported')
    array = np.asarray(array, dtype(name), order="C")
    if name == "bool":
        # Pillow, for one, stores true as 255.
        return np.asarray(array.view(np.uint8) != 0)
    return np.asarray(array.view(np.uint8) & np.uint8(_MASKS[name])).view(array.dtype) if name in _MASKS else array
