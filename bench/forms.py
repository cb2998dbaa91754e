"""The forms in which models are published, made from a plain one by onnxruntime's own tools."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model

from cases import Feeds

# It is given the plain model and its data sets.
Form = Callable[[onnx.ModelProto, list[Feeds]], onnx.ModelProto]


def fused(model: onnx.ModelProto, _: list[Feeds]) -> onnx.ModelProto:
    optimised = _sorted(optimize_model(model, "bert", opt_level=0))
    optimised.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return optimised


def float16(model: onnx.ModelProto, _: list[Feeds]) -> onnx.ModelProto:
    wrapped = OnnxModel(model)
    wrapped.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    return _sorted(wrapped)


def q4(model: onnx.ModelProto, _: list[Feeds]) -> onnx.ModelProto:
    return _processed(MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True))


def nf4(model: onnx.ModelProto, _: list[Feeds]) -> onnx.ModelProto:
    return _processed(MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, block_size=64))


def int8(form: QuantFormat) -> Form:
    """The weights take 7 bits, as onnxruntime advises for processors without VNNI, where its sums would saturate."""

    def calibrated(model: onnx.ModelProto, data_sets: list[Feeds]) -> onnx.ModelProto:
        left = list(data_sets)
        reader = SimpleNamespace(get_next=lambda: left.pop(0) if left else None)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            quantize_static(
                model, path, reader, form, per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8
            )
            return onnx.load(path)

    return calibrated


qdq, qoperator = int8(QuantFormat.QDQ), int8(QuantFormat.QOperator)


def _processed(quantizer: MatMulNBitsQuantizer | MatMulBnb4Quantizer) -> onnx.ModelProto:
    quantizer.process()
    return _sorted(quantizer.model)


def _sorted(wrapped: OnnxModel) -> onnx.ModelProto:
    wrapped.topological_sort()
    model: onnx.ModelProto = wrapped.model
    return model
