"""The names of onnxruntime's extension that vitric has nothing behind. They can be imported, but not used."""

import functools
from typing import Any, NoReturn

from vitric import _installed
from vitric._errors import Unsupported

_BY_FEATURE = {
    "LoRA adapters": ["AdapterFormat", "LoraAdapter"],
    "sparse tensors": ["OrtSparseFormat", "SparseBlockSparseView", "SparseCooView", "SparseCsrView", "SparseTensor"],
    "onnxruntime's compiled models; use `vitric compile`": [
        "ModelCompiler",
        "OrtCompileApiFlags",
        "OrtCompiledModelCompatibility",
        "OrtEpContextData",
        "OrtEpContextDataBuffer",
        "OrtExternalInitializerInfo",
        "get_compatibility_info_from_model",
        "get_compatibility_info_from_model_bytes",
        "get_model_compatibility_for_ep_devices",
    ],
    "model packages": [
        "ModelPackage",
        "ModelPackageComponentContext",
        "ModelPackageContext",
        "ModelPackageOptions",
        "ModelPackageWriteMode",
    ],
    "providers other than the CPU": [
        "OrtDeviceEpIncompatibilityReason",
        "OrtDeviceVendorId",
        "OrtEpAssignedNode",
        "OrtEpAssignedSubgraph",
        "OrtSyncStream",
        "get_hardware_device_ep_incompatibility_details",
        "register_execution_provider_library",
        "unregister_execution_provider_library",
    ],
    "lists of kernels, since it generates them": ["get_all_opkernel_def", "get_registered_ep_kernel_defs", "opkernel"],
    "onnxruntime's inner classes": [
        "OrtValueVector",
        "SessionObjectInitializer",
        "get_session_initializer",
        "schemadef",
    ],
}

# These run no model. An installed onnxruntime still serves them to its tools.
_OF_TOOLS = [
    "get_all_operator_schema",
    "pack_fp4_weights_for_cuda_moe_gemm",
    "quantize_matmul_2bits",
    "quantize_matmul_4bits",
    "quantize_matmul_8bits",
    "quantize_matmul_bnb4",
    "quantize_qdq_matmul_2bits",
    "quantize_qdq_matmul_4bits",
]


def _refusing(name: str, feature: str) -> type:
    """A class, so that it serves in annotations and `isinstance` too."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise Unsupported(f"{name}: vitric does not support {feature}")

    return type(name, (), {"__new__": refuse})


NAMES: dict[str, object] = {
    **{name: _refusing(name, feature) for feature, names in _BY_FEATURE.items() for name in names},
    **{name: functools.partial(_installed.call_extension, name) for name in _OF_TOOLS},
}
