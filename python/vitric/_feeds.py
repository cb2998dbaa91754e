"""Turns what a caller may feed into the plain arrays that the extension reads in place."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vitric._errors import InvalidArgument
from vitric._types import ELEMENTS, Array, Port, dtype
from vitric._values import OrtValue

# Bits of a byte that the narrow types use. NumPy ignores the others, and the compiler requires them to be 0.
_MASKS = {"int4": 15, "uint4": 15, "float4_e2m1fn": 15, "int2": 3, "uint2": 3}


def convert(port: Port, value: Any) -> Array | list[Array] | tuple[Array, Array] | None:
    """A tensor, a sequence of them, or the keys and the values of maps."""
    if isinstance(value, OrtValue):
        value = value._content
    if value is None:
        return None
    if port.key:
        return _maps(port, value)
    if not port.is_sequence:
        array = _array(port, value)
        # onnxruntime does not check a scalar's rank, and callers have come to rely on that.
        return array.reshape(()) if port.shape == [] and array.size == 1 else array
    if not isinstance(value, list | tuple):
        raise InvalidArgument(f'input "{port.name}" must be a list of arrays, but it is a {type(value).__name__}')
    return [_array(port, item) for item in value]


def _maps(port: Port, value: Any) -> tuple[Array, Array]:
    maps = value if isinstance(value, list | tuple | np.ndarray) else [value]
    if not all(isinstance(it, Mapping) for it in maps) or not (port.is_sequence or len(maps) == 1):
        wanted = "a list of dictionaries" if port.is_sequence else "one dictionary"
        raise InvalidArgument(f'input "{port.name}" must be {wanted}')
    keys = list(maps[0]) if len(maps) else []
    if any(it.keys() != maps[0].keys() for it in maps):
        raise InvalidArgument(f'the dictionaries of input "{port.name}" must all have the same keys')
    values = _array(port, [it[key] for it in maps for key in keys])
    return _array(port._replace(element=port.key), keys), values.reshape(
        len(maps), len(keys)
    ) if port.is_sequence else values


def _array(port: Port, value: Any) -> Array:
    """Python's own numbers take the declared type. An array's type is never changed."""
    untyped = isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic)
    try:
        array = np.asarray(value, dtype(port.element) if untyped and port.element else None)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f'input "{port.name}" cannot be made an array: {error}') from error
    if array.dtype.kind in "OUST" and port.element in ("object", None):
        return np.asarray(array, object, order="C")
    name = "string" if array.dtype.kind in "UST" else array.dtype.name
    if name not in ELEMENTS or name == "object":
        raise InvalidArgument(f'input "{port.name}" has elements of the type {name}, which is not supported there')
    array = np.asarray(array, dtype(name), order="C")
    if name == "bool":
        # Pillow, for one, stores true as 255.
        return np.asarray(array.view(np.uint8) != 0)
    return np.asarray(array.view(np.uint8) & np.uint8(_MASKS[name])).view(array.dtype) if name in _MASKS else array
