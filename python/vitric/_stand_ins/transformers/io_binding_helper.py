"""Translates between the element types of onnxruntime, ONNX, NumPy and PyTorch."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy.typing as npt

from vitric._errors import InvalidArgument
from vitric._session import InferenceSession
from vitric._types import ELEMENTS, NodeArg, dtype, dtype_of, tensor_type

T = TypeVar("T")

_NAMES = {tensor_type(name): name for name in ELEMENTS}


def _name(ort_type: str) -> str:
    """NumPy's name for an element type, which is PyTorch's too."""
    if ort_type not in _NAMES:
        raise InvalidArgument(f"the type {ort_type} is not supported")
    return _NAMES[ort_type]


def _numpy_type(name: str) -> type:
    # onnxruntime gives Python's own `bool`.
    return bool if name == "bool" else dtype(name).type


def _torch_type(name: str) -> Any:
    import torch

    if not hasattr(torch, name):
        raise InvalidArgument(f"PyTorch has no type {name}")
    return getattr(torch, name)


def _type_of(ports: list[NodeArg], kind: str, name: str) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise InvalidArgument(f'the model has no {kind} "{name}"')


def _by_port(session: InferenceSession, translate: Callable[[str], T]) -> dict[str, T]:
    return {port.name: translate(port.type) for port in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    """An "ort type" is a string such as `tensor(float)`."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_inputs(), "input", name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_outputs(), "output", name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        return _numpy_type(_name(ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(_name(ort_type))

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return ELEMENTS[_name(ort_type)].number

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: npt.DTypeLike) -> Any:
        return _torch_type(dtype_of(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> type:
        name = str(torch_type).removeprefix("torch.")
        if name not in ELEMENTS:
            raise InvalidArgument(f"the type {torch_type} is not supported")
        return _numpy_type(name)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, type]:
        return _by_port(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _by_port(ort_session, TypeHelper.ort_type_to_torch_type)

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return _by_port(ort_session, TypeHelper.ort_type_to_onnx_type)
