"""`IOBinding`: inputs and outputs that are named once, and used by many runs."""

import copy
import ctypes
import math
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from vitric import _native
from vitric._devices import require_cpu
from vitric._errors import Fail, InvalidArgument
from vitric._options import RunOptions
from vitric._types import Array, dtype_of
from vitric._values import OrtValue

if TYPE_CHECKING:
    from vitric._session import InferenceSession


class _Address:
    """Memory that the caller owns, and names by its address."""

    def __init__(self, element_type: npt.DTypeLike | int, shape: Sequence[int], address: int) -> None:
        self.dtype, self.shape = dtype_of(element_type), [operator.index(size) for size in shape]
        self.address, self.length = operator.index(address), math.prod(self.shape) * self.dtype.itemsize
        self.value()

    def value(self) -> OrtValue:
        if self.length == 0:
            return OrtValue(np.empty(self.shape, self.dtype))
        if not self._is_mapped():
            raise InvalidArgument(f"there is no memory for {self.dtype}{self.shape} at the address {self.address:#x}")
        memory = (ctypes.c_char * self.length).from_address(self.address)
        return OrtValue(np.ndarray(self.shape, self.dtype, memoryview(memory)))

    def _is_mapped(self) -> bool:
        start, end = self.address, self.address + self.length
        return 0 < start < end < 2**63 and _native.may_be_mapped(start, end)


def _current(bound: Any) -> Any:
    return bound.value() if isinstance(bound, _Address) else bound


def _arrays(values: Mapping[str, Any]) -> dict[str, Array]:
    contents = {name: it._content if isinstance(it, OrtValue) else it for name, it in values.items()}
    return {name: it for name, it in contents.items() if isinstance(it, np.ndarray) and it.size}


def _shared(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> list[tuple[str, str, Array]]:
    """The inputs and outputs that are one array, which nothing else that is bound overlaps."""
    sides = [_arrays(inputs), _arrays(outputs)]
    if not sides[1]:
        return []
    spans = sorted((_span(it), side, name) for side in (0, 1) for name, it in sides[side].items())
    clusters: list[list[tuple[int, str]]] = []
    reached = 0
    for (start, end), side, name in spans:
        if start >= reached:
            clusters.append([])
        clusters[-1].append((side, name))
        reached = max(reached, end)
    pairs = []
    for cluster in clusters:
        if [side for side, _ in cluster] == [0, 1]:
            (_, input_name), (_, output_name) = cluster
            past, present = sides[0][input_name], sides[1][output_name]
            is_one = (past.ctypes.data, past.dtype, past.shape) == (present.ctypes.data, present.dtype, present.shape)
            if is_one and past.flags.c_contiguous and present.flags.carray and present.dtype.isnative:
                pairs.append((input_name, output_name, present))
    return pairs


def _span(array: Array) -> tuple[int, int]:
    """The addresses of its lowest byte, and of the one after its highest."""
    start = array.ctypes.data
    if array.flags.c_contiguous:
        return start, start + array.nbytes
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    return start + sum(min(it, 0) for it in reaches), start + sum(max(it, 0) for it in reaches) + array.itemsize


class IOBinding:
    """Inputs are read where they lie, at each run. An output that has memory bound to it is copied there.

    Where that memory is also an input's, as with a key-value cache, a run writes only what changes.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | _Address | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: npt.DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The caller keeps the memory alive for as long as it is bound."""
        require_cpu(device_type)
        self._inputs[name] = _Address(element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: npt.DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output anew."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._bind_output(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument("with buffer_ptr, give element_type and shape too")
        else:
            self._bind_output(name, _Address(element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def _bind_output(self, name: str, place: OrtValue | _Address | None) -> None:
        self._outputs[name] = place
        self._results.pop(name, None)

    def get_outputs(self) -> list[OrtValue]:
        """In the order of their binding."""
        return [_current(place) or self._results.get(name, OrtValue(None)) for name, place in self._outputs.items()]

    def copy_outputs_to_cpu(self) -> list[Array | list[Array] | None]:
        return [copy.deepcopy(value._content) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """On the CPU there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """On the CPU there is nothing to wait for."""

    def _run(self, options: RunOptions | None) -> None:
        if not self._outputs:
            raise Fail("no output is bound")
        feeds = {name: _current(bound) for name, bound in self._inputs.items()}
        shared = _shared(feeds, {name: _current(place) for name, place in self._outputs.items()})
        others = dict(self._outputs)
        for input_name, output_name, _ in shared:
            del feeds[input_name], others[output_name]
        if shared:
            self._session._check_files()
            results = self._session._sess.run_sharing(list(others), feeds, shared, options)
        else:
            results = self._session._run(list(others), feeds, options)
        for (name, place), result in zip(others.items(), results, strict=True):
            if place is None:
                self._results[name] = OrtValue(result)
                continue
            try:
                _current(place).update_inplace(result)
            except ValueError as error:
                raise InvalidArgument(f'output "{name}": {error}') from None
