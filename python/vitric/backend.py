"""ONNX's standard backend interface. This module alone needs the package `onnx`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from vitric._devices import require_cpu
from vitric._errors import InvalidArgument, InvalidGraph, Unsupported
from vitric._session import InferenceSession

__all__ = ["VitricBackend", "VitricRep", "is_compatible", "prepare", "run", "run_model", "run_node", "supports_device"]

ModelLike = onnx.ModelProto | str | bytes | os.PathLike[str]


class VitricRep(BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._outputs = namedtupledict("Outputs", [output.name for output in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, or as a list in the model's order. The outputs can be indexed in both ways too."""
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self.session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                raise InvalidArgument(f"the model takes {len(names)} inputs, not {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        return self._outputs(*self.session.run(None, inputs))


class VitricBackend(Backend):
    """Keywords go to `InferenceSession`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except (Unsupported, InvalidGraph):
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> VitricRep:
        require_cpu(device.partition(":")[0])
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return VitricRep(InferenceSession(source, **kwargs))

    @classmethod
    def run_model(cls, model: ModelLike, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node, in the opset `opset_version`, or else in the newest."""
        names = [name for name in node.input if name]
        feeds = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        declared = [_declaration(name, value) for name, value in feeds.items()]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = onnx.helper.make_opsetid(node.domain, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", declared, outputs), opset_imports=[opset])
        return cls.run_model(model, feeds, device, **kwargs)


def _declaration(name: str, value: Any) -> onnx.ValueInfoProto:
    is_sequence = isinstance(value, list) and all(isinstance(item, np.ndarray) for item in value)
    declare = onnx.helper.make_tensor_sequence_value_info if is_sequence else onnx.helper.make_tensor_value_info
    return declare(name, onnx.TensorProto.UNDEFINED, None)


is_compatible = VitricBackend.is_compatible
prepare = VitricBackend.prepare
run = run_model = VitricBackend.run_model
run_node = VitricBackend.run_node
supports_device = VitricBackend.supports_device
