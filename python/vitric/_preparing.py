"""What `prepare` compiles for: the shapes that a caller gives, or made-up feeds of those shapes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from vitric._errors import InvalidArgument
from vitric._types import Array, Port, Size, dtype

Shapes = Mapping[str, Sequence[Size] | Array]

# Stand-ins for an open first axis, and for the other open axes. A size becomes a symbol once it has changed, but a
# batch of 1 keeps a program of its own. The larger sizes suit networks that halve an image five times.
_STAND_INS = [(2, 64), (3, 96), (1, 128)]


def outlines(
    ports: list[Port], shapes: Shapes, named_sizes: dict[str, int]
) -> tuple[dict[str, list[Size]], dict[str, Array]]:
    """The shapes that say more than the model's declarations do, and the arrays."""
    declared = {port.name: port.shape or [] for port in ports if port.name in shapes or not port.has_default}
    arrays = {name: given for name, given in shapes.items() if isinstance(given, np.ndarray)}
    sized = {name: shape for name, shape in declared.items() if any(size in named_sizes for size in shape)}
    outlined: dict[str, list[Size]] = {}
    for name, given in {**sized, **shapes}.items():
        if name not in arrays:
            own = declared.get(name, [])
            sizes = [own[axis] if size is None and axis < len(own) else size for axis, size in enumerate(given)]
            if any(_is_fixed(size) and size < 0 for size in sizes):
                raise InvalidArgument(f'input "{name}" cannot have the shape {given}')
            outlined[name] = [named_sizes.get(size, size) if isinstance(size, str) else size for size in sizes]
    return outlined, arrays


def examples(ports: list[Port], shapes: Shapes, named_sizes: dict[str, int]) -> Iterator[dict[str, Any]]:
    """For a model that only calls can prepare: enough feeds that their programs serve each size that is left open."""
    by_name = {port.name: port for port in ports}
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
    if port.key and port.element and not port.is_sequence:
        return {"" if port.key == "object" else 0: 1}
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
