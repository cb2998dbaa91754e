"""What other packages find after `replace_onnxruntime()`. Each swap is made in a process of its own."""

import importlib
import pickle
import subprocess
import sys
import types
from pathlib import Path

import harness
import numpy as np
import onnx
import onnxruntime
import pytest
import vitric
from numpy.testing import assert_allclose, assert_array_equal
from sessions import DIGITS, NEGATE, PI, PI_DIGITS, script, session
from vitric._stand_ins.transformers.io_binding_helper import TypeHelper
from vitric.capi import _pybind_state as extension

# Its constants give onnxruntime's optimiser something to fold.
LAYER = """(float[N, 64] x) => (float[N, 32] y) {
    doubled = Add(bias, bias)
    product = MatMul(x, w)
    sum = Add(product, doubled)
    y = Relu(sum)
}"""

TOOL_CALLS = {
    "quantize_dynamic": """
        from onnxruntime import quantization
        quantization.quantize_dynamic(source, result)
    """,
    "quant_pre_process": """
        import onnxruntime.quantization
        onnxruntime.quantization.quant_pre_process(source, result, skip_symbolic_shape=True)
    """,
    "quant_pre_process_from_memory": """
        from onnxruntime.quantization import quant_pre_process
        quant_pre_process(onnx.load(source), result, skip_symbolic_shape=True)
    """,
    "quantize_in_native_code": """
        from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
        quantizer = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, 32)
        quantizer.process()
        quantizer.model.save_model_to_file(str(result))
    """,
    "convert_float_to_float16": """
        from onnxruntime.transformers.float16 import convert_float_to_float16
        onnx.save(convert_float_to_float16(onnx.load(source)), result)
    """,
    "optimize_model": """
        import onnxruntime
        from onnxruntime.tools.onnx_model_utils import optimize_model
        optimize_model(source, result, onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    """,
}


@pytest.fixture
def layer(tmp_path):
    noise = np.random.default_rng(0).standard_normal
    return harness.save(harness.parse(LAYER, w=noise((64, 32), np.float32), bias=noise(32, np.float32)), tmp_path)


def run_tool(call, source, swapped):
    """The model that `call` writes to `result`."""
    result = source.with_name(f"swapped_{swapped}.onnx")
    script(f"""
        import onnx, pathlib
        source, result = pathlib.Path("{source}"), pathlib.Path("{result}")
        if {swapped}:
            vitric.replace_onnxruntime()
        {call}
        assert (sys.modules["onnxruntime"] is vitric) == {swapped}
    """)
    return onnx.load(result)


@pytest.mark.parametrize("tool", TOOL_CALLS)
def test_an_installed_tool_writes_what_it_did_before(layer, tool):
    before, after = (run_tool(TOOL_CALLS[tool], layer, swapped) for swapped in (False, True))
    assert after == before != onnx.load(layer)


def test_static_quantisation_is_calibrated_by_vitric(layer):
    call = """
        from onnxruntime.quantization import CalibrationDataReader, quantize_static
        batches = iter(np.random.default_rng(1).standard_normal((3, 5, 64), np.float32))
        class Reader(CalibrationDataReader):
            def get_next(self):
                return next(({"x": x} for x in batches), None)
        quantize_static(source, result, Reader())
        is_loaded = "onnxruntime_pybind11_state" in pathlib.Path("/proc/self/maps").read_text()
        assert is_loaded == (sys.modules["onnxruntime"] is not vitric)
    """
    before, after = (run_tool(call, layer, swapped).graph for swapped in (False, True))
    assert after.node == before.node
    assert "QuantizeLinear" in [node.op_type for node in after.node]
    for ours, theirs in zip(after.initializer, before.initializer, strict=True):
        assert_allclose(onnx.numpy_helper.to_array(ours), onnx.numpy_helper.to_array(theirs), rtol=1e-5)


def test_the_swap_may_come_late_and_twice(layer):
    result = layer.with_name("result.onnx")
    script(f"""
        import onnxruntime.quantization
        vitric.replace_onnxruntime()
        from onnxruntime import quantization
        vitric.replace_onnxruntime()
        assert quantization.calibrate.onnxruntime is vitric
        quantization.quant_pre_process("{layer}", "{result}", skip_symbolic_shape=True)
    """)
    assert len(onnx.load(result).graph.node) < len(onnx.load(layer).graph.node)


def test_without_onnxruntime_there_is_still_a_type_helper(tmp_path):
    for package in np, vitric:
        folder = Path(package.__file__).parent
        for part in folder.parent.glob(f"{folder.name}*"):
            (tmp_path / part.name).symlink_to(part)
    text = """if True:
        import importlib.metadata, importlib.util, numpy, vitric
        assert not importlib.util.find_spec("onnxruntime")
        vitric.replace_onnxruntime()
        from onnxruntime.transformers.io_binding_helper import TypeHelper
        assert TypeHelper.ort_type_to_numpy_type("tensor(float)") is numpy.float32
        assert importlib.metadata.version("onnxruntime") == vitric.__version__
        assert not importlib.util.find_spec("onnxruntime.quantization") and not hasattr(vitric, "tools")
        vitric.capi._pybind_state.quantize_matmul_4bits()
    """
    # Without site-packages, only the links can be imported.
    done = subprocess.run([sys.executable, "-ESc", text], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.endswith("quantize_matmul_4bits belongs to onnxruntime's tools; install onnxruntime to use it\n")


def test_the_type_helper_translates_a_sessions_types(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(float64="torch.float64", bool="torch.bool"))
    model = session("(double[N] x) => (bool[N] y) { y = IsNaN(x) }")
    assert TypeHelper.get_input_type(model, "x") == "tensor(double)"
    assert TypeHelper.get_output_type(model, "y") == "tensor(bool)"
    assert TypeHelper.get_io_numpy_type_map(model) == {"x": np.float64, "y": bool}
    assert TypeHelper.get_io_onnx_type_map(model) == {"x": onnx.TensorProto.DOUBLE, "y": onnx.TensorProto.BOOL}
    assert TypeHelper.get_io_torch_type_map(model) == {"x": "torch.float64", "y": "torch.bool"}
    assert TypeHelper.torch_type_to_numpy_type(TypeHelper.numpy_type_to_torch_type(np.float64)) is np.float64
    with pytest.raises(ValueError, match='no input "y"'):
        TypeHelper.get_input_type(model, "y")
    with pytest.raises(ValueError, match=r"seq\(tensor\(float\)\) is not supported"):
        TypeHelper.ort_type_to_numpy_type("seq(tensor(float))")
    with pytest.raises(ValueError, match="PyTorch has no type int2"):
        TypeHelper.ort_type_to_torch_type("tensor(int2)")


def test_every_name_of_onnxruntimes_extension_is_there():
    theirs = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")
    names = [name for name in dir(theirs) if not name.startswith("_")]
    assert [name for name in names if not hasattr(extension, name)] == []
    assert [name for name in names if hasattr(onnxruntime, name) and not hasattr(vitric, name)] == []

    def numbers(enum):
        return {name: int(member) for name, member in enum.__members__.items()}

    enums = [name for name in names if hasattr(getattr(extension, name), "__members__")]
    assert "OrtMemType" in enums
    for name in enums:
        assert numbers(getattr(extension, name)) == numbers(getattr(theirs, name))


def test_a_feature_that_we_lack_is_named_when_it_is_used():
    assert not isinstance(np.zeros(1), vitric.SparseTensor)
    with pytest.raises(vitric.Unsupported, match="LoraAdapter: vitric does not support LoRA adapters"):
        vitric.LoraAdapter()
    options = vitric.SessionOptions()
    options.add_external_initializers(["w"], [vitric.OrtValue.ortvalue_from_numpy(np.zeros(1))])
    with pytest.raises(vitric.Unsupported, match="replacing initializers"):
        session(NEGATE, options)


def test_the_cpu_may_be_chosen_as_a_device():
    memory = vitric.OrtMemoryInfo("Cpu", vitric.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, vitric.OrtMemType.DEFAULT)
    vitric.create_and_register_allocator(memory, vitric.OrtArenaCfg({"max_mem": 0}))
    options, devices = vitric.SessionOptions(), vitric.get_ep_devices()
    assert [it.device.type for it in devices] == [vitric.OrtHardwareDeviceType.CPU]
    options.add_provider_for_devices(devices, {})
    assert options.has_providers()

    x = vitric.OrtValue.ortvalue_from_numpy(np.float32([[1, 2]]), vitric.OrtDevice.make("cpu", 0))
    y = vitric.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32, memory_info=memory)
    vitric.copy_tensors(session(NEGATE, options).run_with_ort_values(None, {"x": x}), [y])
    assert_array_equal(y.numpy(), [[-1, -2]])

    gpu = extension.OrtDevice(extension.OrtDevice.cuda(), extension.OrtDevice.default_memory(), 0)
    with pytest.raises(vitric.Unsupported, match="there is no device"):
        extension.OrtValue.ortvalue_from_numpy(x.numpy(), gpu)


def test_options_from_an_older_pickle_still_open_a_session():
    options = vitric.SessionOptions(intra_op_num_threads=1)
    del options._external_values, options._has_providers
    model = vitric.InferenceSession(DIGITS, pickle.loads(pickle.dumps(options)))
    assert model.get_session_options().intra_op_num_threads == 1


def test_a_client_can_load_the_optimised_model_that_it_asked_for(tmp_path):
    options = vitric.SessionOptions(optimized_model_filepath=str(tmp_path / "cached.onnx"))
    with pytest.warns(UserWarning, match="writes the model unchanged"):
        vitric.InferenceSession(DIGITS, options)
    with pytest.warns(UserWarning, match="writes nothing"):
        model = vitric.InferenceSession(tmp_path / "cached.onnx", options)
    assert model.run(["digits"], PI)[0].tolist() == PI_DIGITS


@pytest.mark.parametrize(("name", "external"), [("cached.ort", False), ("cached.onnx", True)])
def test_no_optimised_model_is_written_that_could_not_be_loaded(layer, name, external):
    onnx.save(onnx.load(layer), layer, save_as_external_data=external)
    with pytest.warns(UserWarning, match="writes nothing"):
        vitric.InferenceSession(layer, vitric.SessionOptions(optimized_model_filepath=str(layer.with_name(name))))
    assert not layer.with_name(name).exists()
