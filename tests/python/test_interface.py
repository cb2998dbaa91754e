"""onnxruntime's interface."""

import json
import mmap
import queue
import subprocess
import sys

import harness
import numpy as np
import onnx
import pytest
import vitric
from numpy.testing import assert_array_equal
from sessions import DIGITS, NEGATE, PI, PI_DIGITS, script, session
from vitric import NodeArg, OrtValue

X = np.arange(6, dtype=np.float32).reshape(2, 3)
SHIFT = "(float[N] x, float[1] w) => (float[N] y) { y = Add(x, w) }"


@pytest.mark.parametrize("source", [DIGITS, str(DIGITS), DIGITS.read_bytes()], ids=["path", "text", "bytes"])
def test_a_model_comes_from_a_path_or_from_bytes(source):
    model = vitric.InferenceSession(source, providers=[("CPUExecutionProvider", {"any": 1})])
    assert model.get_inputs() == [NodeArg("images", "tensor(uint8)", ["batch", 8, 8])]
    confidence, digits = model.run(["confidence", "digits"], PI)
    assert (digits.tolist(), confidence.dtype) == (PI_DIGITS, np.float32)
    assert len(model.run([], PI)) == 2


def test_metadata():
    model = harness.parse(NEGATE)
    model.producer_name, model.domain, model.model_version, model.doc_string = "hand", "org.example", 7, "négation"
    model.graph.doc_string = "one node"
    onnx.helper.set_model_props(model, {"labels": "a\nb"})
    expected = vitric.ModelMetadata(10, "hand", "org.example", 7, "négation", "test", "one node", {"labels": "a\nb"})
    assert vitric.InferenceSession(model.SerializeToString()).get_modelmeta() == expected


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = session(SHIFT, weights={"w": np.float32([1])})
    assert [[it.name for it in ports] for ports in (model.get_inputs(), model.get_overridable_initializers())] == [
        ["x"],
        ["w"],
    ]
    assert [model.run(None, {"x": [0]} | more)[0].item() for more in ({}, {"w": [5]}, {})] == [1, 5, 1]


def test_a_provider_that_we_lack_warns():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        model = vitric.InferenceSession(DIGITS, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert model.get_providers() == vitric.get_available_providers()[:1] == ["CPUExecutionProvider"]


def test_options_are_accepted_unless_they_would_change_the_results():
    options = vitric.SessionOptions()
    options.execution_mode, options.enable_cpu_mem_arena = vitric.ExecutionMode.ORT_PARALLEL, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("N", 2)
    model = session(NEGATE, options)
    assert model.get_inputs()[0].shape == [2, "M"]
    assert model.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(NotImplementedError, match="set_denormal_as_zero"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(vitric.Unsupported):
        options.add_initializer("w", OrtValue.ortvalue_from_numpy(X))
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.raises(vitric.InvalidArgument, match="between 0 and 1024"):
        session(NEGATE, vitric.SessionOptions(intra_op_num_threads=10**9))


def test_errors_are_typed_and_have_the_commands_messages(tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    harness.save(harness.parse("(float[1] x) => (float[1] y) { y = Unheard(x) }"), tmp_path)
    kinds = {"absent": vitric.NoSuchFile, "page": vitric.InvalidProtobuf, "model": vitric.Unsupported}
    for name, kind in kinds.items():
        with pytest.raises(kind) as ours:
            vitric.InferenceSession(tmp_path / f"{name}.onnx")
        with pytest.raises(harness.Refusal) as commands:
            harness.vitric("run", tmp_path / f"{name}.onnx")
        assert str(commands.value).partition("hint: ")[0] == f"error: {ours.value}\n"


def test_a_session_works_after_a_failed_check():
    model = session("(float[N] x, int64[K] i) => (float[K] y) { y = Gather(x, i) }")
    with pytest.raises(vitric.RuntimeException, match='node "y"'):
        model.run(None, {"x": [1, 2], "i": [0, 9]})
    with pytest.raises(vitric.InvalidArgument, match='the model has no output "z"; it has "y"'):
        model.run(["z"], {"x": [1, 2], "i": [0, 1]})
    assert model.run(None, {"x": [1, 2], "i": [1, 0]})[0].tolist() == [2, 1]


def test_a_binding_reads_and_writes_the_callers_memory():
    model, x, y = session(NEGATE), X.copy(), np.empty_like(X)
    binding = model.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x += 1
    model.run_with_iobinding(binding)
    assert_array_equal(y, -x)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data
    assert not np.shares_memory(binding.copy_outputs_to_cpu()[0], y)

    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(vitric.InvalidArgument, match=r'output "y": float32\[1, 3\] does not fit'):
        model.run_with_iobinding(binding)
    binding.bind_output("y")
    model.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu()[0], -X[:1])


def test_an_output_may_be_bound_over_its_input():
    model, state = session(NEGATE), OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    state.update_inplace(X)
    binding = model.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    model.run_with_iobinding(binding)
    assert_array_equal(state.numpy(), -X)


@pytest.mark.parametrize("address", [0, -1, mmap.PAGESIZE, 2**70])
def test_an_address_without_memory_is_refused(address):
    with pytest.raises(vitric.InvalidArgument, match="there is no memory"):
        session(NEGATE).io_binding().bind_input("x", "cpu", 0, np.float32, [2, 3], address)


def test_values():
    [y] = session(NEGATE).run_with_ort_values(["y"], {"x": OrtValue.from_dlpack(X)})
    assert (y.shape(), y.data_type(), y.element_type(), y.device_name()) == ([2, 3], "tensor(float)", 1, "cpu")
    assert_array_equal(np.from_dlpack(y), -X)
    with pytest.raises(vitric.Unsupported, match="cuda"):
        OrtValue.ortvalue_from_numpy(X, "cuda")


def test_an_asynchronous_run_calls_back():
    model, answers = session(NEGATE), queue.Queue()
    model.run_async(None, {"x": [[1]]}, lambda *answer: answers.put(answer), "tag")
    assert answers.get(timeout=100) == ([-1], "tag", "")
    model.run_async(None, {}, lambda *answer: answers.put(answer), None)
    assert "is missing" in answers.get(timeout=100)[2]


def test_profiling_writes_onnxruntimes_events(tmp_path):
    options = vitric.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "it"))
    model = session(NEGATE, options)
    model.run(None, {"x": X})
    model.run(None, {"x": X})
    with open(model.end_profiling()) as file:
        assert [(it["cat"], it["name"]) for it in json.load(file)] == [
            ("Session", "model_run"),
            ("Node", "y_kernel_time"),
        ] * 2
    assert model.end_profiling() == ""
    assert_array_equal(model.run(None, {"x": X})[0], -X)


def test_vitric_stands_in_for_onnxruntime():
    script("""
        import importlib.metadata, importlib.util
        own_version = vitric.__version__
        vitric.replace_onnxruntime()
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi._pybind_state import get_available_providers
        assert (onnxruntime, NoSuchFile, InferenceSession) == (vitric, vitric.NoSuchFile, vitric.InferenceSession)
        assert importlib.util.find_spec("onnxruntime")
        assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__ != own_version
    """)


def test_the_package_holds_the_command():
    command = [sys.executable, "-m", "vitric"]
    assert subprocess.check_output([*command, "--version"], text=True) == f"vitric {vitric.__version__}\n"
    assert subprocess.run([*command, "inspect", "absent.onnx"], capture_output=True).returncode == 1
