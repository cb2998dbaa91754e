"""Element types, and what a model declares."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from vitric._errors import InvalidArgument, Unsupported

Array = npt.NDArray[Any]
Size = int | str | None


class Element(NamedTuple):
    """As ONNX's `TensorProto.DataType` has it."""

    name: str
    number: int


_IN_NUMPY = {
    "float32": Element("float", 1),
    "uint8": Element("uint8", 2),
    "int8": Element("int8", 3),
    "uint16": Element("uint16", 4),
    "int16": Element("int16", 5),
    "int32": Element("int32", 6),
    "int64": Element("int64", 7),
    "object": Element("string", 8),
    "bool": Element("bool", 9),
    "float16": Element("float16", 10),
    "float64": Element("double", 11),
    "uint32": Element("uint32", 12),
    "uint64": Element("uint64", 13),
}
ELEMENTS = _IN_NUMPY | {
    "bfloat16": Element("bfloat16", 16),
    "float8_e4m3fn": Element("float8e4m3fn", 17),
    "float8_e4m3fnuz": Element("float8e4m3fnuz", 18),
    "float8_e5m2": Element("float8e5m2", 19),
    "float8_e5m2fnuz": Element("float8e5m2fnuz", 20),
    "uint4": Element("uint4", 21),
    "int4": Element("int4", 22),
    "float4_e2m1fn": Element("float4e2m1", 23),
    "float8_e8m0fnu": Element("float8e8m0", 24),
    "uint2": Element("uint2", 25),
    "int2": Element("int2", 26),
}
_BY_NUMBER = {element.number: name for name, element in ELEMENTS.items()}


def dtype(name: str) -> np.dtype[Any]:
    if name in _IN_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Unsupported(f"NumPy has no type {name}; install the package ml_dtypes, which adds it") from None
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def dtype_of(element_type: npt.DTypeLike | int) -> np.dtype[Any]:
    """From a NumPy type, or from ONNX's number for one."""
    name = _BY_NUMBER.get(element_type) if isinstance(element_type, int) else np.dtype(element_type).name
    if name not in ELEMENTS:
        raise InvalidArgument(f"the element type {element_type!r} is not supported")
    return dtype(name)


def tensor_type(name: str | None) -> str:
    return f"tensor({ELEMENTS[name].name if name else 'undefined'})"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. An open size is its name, or `None`; an undeclared shape is empty."""

    name: str
    type: str
    shape: list[Any]


class Port(NamedTuple):
    """An input or an output, as the extension describes it. What is `None` is not declared. A map has a `key` type."""

    name: str
    element: str | None
    shape: list[Size] | None
    is_sequence: bool
    is_optional: bool
    has_default: bool
    key: str | None

    def node_arg(self, named_sizes: dict[str, int]) -> NodeArg:
        kind = tensor_type(self.element)
        kind = f"map({ELEMENTS[self.key].name},{kind})" if self.key else kind
        kind = f"seq({kind})" if self.is_sequence else kind
        kind = f"optional({kind})" if self.is_optional else kind
        sizes = [] if self.is_sequence else self.shape or []
        return NodeArg(self.name, kind, [named_sizes.get(it, it) if isinstance(it, str) else it for it in sizes])


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about itself."""

    ir_version: int
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]
