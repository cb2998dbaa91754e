"""`OrtValue`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from vitric._devices import OrtDevice, OrtMemoryInfo, require_cpu
from vitric._errors import InvalidArgument
from vitric._types import ELEMENTS, Array, dtype_of, tensor_type


class OrtValue:
    """A tensor, a sequence or an empty optional. A tensor shares its memory with a NumPy array."""

    def __init__(self, content: Array | list[Array] | None) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str | OrtDevice = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, dtype_of(numpy_obj.dtype), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        """Reads the array's bits as another type of the same size."""
        wanted = dtype_of(onnx_element_type)
        if wanted.itemsize != data.itemsize:
            raise InvalidArgument(f"{data.dtype} cannot be read as {wanted}, which has another size")
        return cls(cls.ortvalue_from_numpy(data).numpy().view(wanted))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: npt.DTypeLike | int,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        require_cpu(memory_info.name if memory_info else device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self._content, np.ndarray):
            raise InvalidArgument("the value is not a tensor")
        return self._content

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        own, new = self.numpy(), np.asarray(data)
        if (own.dtype.name, own.shape) != (new.dtype.name, new.shape):
            raise InvalidArgument(f"{new.dtype}{list(new.shape)} does not fit a value of {own.dtype}{list(own.shape)}")
        own[...] = new

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        if self._has_maps():
            keys = next(iter(self._content or []))
            return f"seq(map({'string' if any(isinstance(it, str) for it in keys) else 'int64'},tensor(float)))"
        if isinstance(self._content, list):
            return f"seq({tensor_type(self._content[0].dtype.name if self._content else None)})"
        return tensor_type(self.numpy().dtype.name)

    def element_type(self) -> int:
        return ELEMENTS[self.numpy().dtype.name].number

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list) and not self._has_maps()

    def _has_maps(self) -> bool:
        content: object = self._content
        return isinstance(content, list) and any(isinstance(it, dict) for it in content[:1])

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise InvalidArgument(f"there are {len(src)} values to copy, and {len(dst)} to copy them into")
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
