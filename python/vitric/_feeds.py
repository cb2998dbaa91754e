"""Turns what a caller may feed into the plain arrays that the extension reads in place."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from vitric._errors import InvalidArgument
from vitric._types import ELEMENTS, Array, Port, Size, dtype
from vitric._values import OrtValue

Shapes = Mapping[str, Sequence[Size] | Array]

# Bits of a byte that the narrow types use. NumPy ignores the others, and the compiler requires them to be 0.
_MASKS = {"int4": 15, "uint4": 15, "float4_e2m1fn": 15, "int2": 3, "uint2": 3}

# Stand-ins for an open first axis, and for the other open axes. A size becomes a symbol once it has changed, but a
# batch of 1 keeps a program of its own. The larger sizes suit networks that halve an image five times.
_STAND_INS = [(2, 64), (3, 96), (1, 128)]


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


def examples(ports: list[Port], shapes: Shapes, named_sizes: dict[str, int]) -> Iterator[dict[str, Any]]:
    """Feeds of these shapes, and enough of them that their programs serve each size that is left open."""
    by_name = {port.name: port for port in ports}
    if unknown := [name for name in shapes if name not in by_name]:
        raise InvalidArgument(f'the model has no input "{unknown[0]}"')
    known = dict(named_sizes)
    for name, given in shapes.items():
        sizes = zip(by_name[name].shape or [], given.shape if isinstance(given, np.ndarray) else given, strict=False)
        known |= {label: int(size) for label, size in sizes if isinstance(label, str) and _is_fixed(size)}
    fed = [port for port in ports if port.name in shapes or not (port.has_default or port.is_optional)]
    for first, other in _STAND_INS:
        sizes_now = dict(known)
        yield {port.name: _example(port, shapes.get(port.name), sizes_now, first, other) for port in fed}


def _example(port: Port, given: Sequence[Size] | Array | None, known: dict[str, int], first: int, other: int) -> Any:
    if isinstance(given, np.ndarray):
        return given
    shape = port.shape if given is None else given
    if shape is None or port.element is None or port.is_sequence:
        raise InvalidArgument(f'input "{port.name}" cannot be made up from its declaration; run the session once')
    sizes = []
    for axis, size in enumerate(shape):
        stand_in = other if axis else first
        sizes.append(
            known.setdefault(size, stand_in) if isinstance(size, str) else size if _is_fixed(size) else stand_in
        )
    return np.ones(sizes, dtype(port.element))


def _is_fixed(size: object) -> TypeGuard[int]:
    return not (size is None or isinstance(size, str))
