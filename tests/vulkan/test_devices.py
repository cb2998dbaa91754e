"""Choosing a device, and what users are told when there is none, or when it fails."""

import json
import os
import pickle
import re
import subprocess

import numpy as np
import pytest
import vitric
from harness import BINARY, Refusal, parse, run
from harness import vitric as command
from offloading import VULKAN, need
from sessions import DIGITS, NEGATE, PI, PI_DIGITS, script, session

GPU, CPU = "VulkanExecutionProvider", "CPUExecutionProvider"


def test_devices_are_listed_by_the_numbers_that_choose_them(device):
    assert re.fullmatch(r"0  .+ \(\w+, [\d.]+ GiB\): .*subgroups of \d+.*", device)
    command("run", DIGITS, VULKAN, "--device=0")
    with pytest.raises(Refusal, match='there is no device 99: 0 is "'):
        command("run", DIGITS, VULKAN, "--device=99")
    with pytest.raises(Refusal, match="device 0 is chosen, but the target is not vulkan"):
        command("run", DIGITS, "--device=0")


def test_the_validation_layer_is_watching():
    loader = subprocess.run([BINARY, "devices"], env=os.environ | {"VK_LOADER_DEBUG": "layer"}, capture_output=True)
    need(b'Insert instance layer "VK_LAYER_KHRONOS_validation"' in loader.stderr, "validation layer")


@pytest.mark.parametrize("arguments", [["devices"], ["run", DIGITS, VULKAN]], ids=["devices", "run"])
def test_without_a_driver_the_error_says_so(tmp_path, monkeypatch, arguments):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    with pytest.raises(Refusal, match="there is no Vulkan driver"):
        command(*arguments)
    command("run", DIGITS)


def test_the_native_target_never_opens_the_loader():
    assert script("""
        vitric.InferenceSession(DIGITS).run(None, PI)
        print("libvulkan" in open("/proc/self/maps").read())
    """).split() == ["False"]


def test_only_a_session_can_use_a_gpu(tmp_path):
    library = tmp_path / "digits.so"
    with pytest.raises(Refusal, match="only a session can run on a GPU"):
        command("compile", DIGITS, "-o", library, VULKAN)
    assert not list(tmp_path.iterdir())
    command("compile", DIGITS, "-o", library)
    with pytest.raises(Refusal, match="run on a GPU"):
        command("run", library, VULKAN)
    with pytest.raises(Refusal, match="layouts are recovered only from a processor's code"):
        command("layout", DIGITS, VULKAN)


def test_too_little_memory_is_an_error_that_the_session_outlives():
    graph = """(float[n] x, float[m] y) => (float[] z) {
        a = Unsqueeze(x, one)  b = Add(a, y)  c = MatMul(b, y)  z = Mul(c, x) }"""
    model = session(graph, weights={"one": np.int64([1])}, target="vulkan", symbolic=True)
    huge, small = np.ones(1 << 18, np.float32), np.ones(3, np.float32)
    with pytest.raises(vitric.OutOfMemory, match="there is not enough memory: .*device"):
        model.run(None, {"x": huge, "y": huge})
    assert model.run(None, {"x": small, "y": small})[0].tolist() == [6, 6, 6]


def test_a_lost_device_is_an_error_and_a_new_session_recovers():
    printed = script("""
        import os
        model = vitric.InferenceSession(DIGITS, target="vulkan")
        model.run(None, PI)
        for is_lost in (True, False):
            os.environ.update(VITRIC_LOSE_DEVICE="1") if is_lost else os.environ.pop("VITRIC_LOSE_DEVICE")
            try:
                model.run(None, PI)
            except vitric.EPFail as error:
                print(error)
        print(vitric.InferenceSession(DIGITS, target="vulkan").run(None, PI)[0].tolist())
    """).splitlines()
    assert [line.startswith("the GPU has failed: the device was lost") for line in printed] == [True, True, False]
    assert json.loads(printed[2]) == PI_DIGITS


def test_a_forked_process_is_told_that_it_cannot_use_the_device():
    assert "was forked" in script("""
        import os
        model = vitric.InferenceSession(DIGITS, target="vulkan")
        model.run(None, PI)
        if os.fork() == 0:
            try:
                model.run(None, PI)
            except vitric.EPFail as error:
                print(error, flush=True)
            del model
            os._exit(0)
        assert os.wait()[1] == 0 and model.run(None, PI)[0].tolist() == PI_DIGITS
    """)


def submissions(model):
    assert model.run(None, PI)[0].tolist() == PI_DIGITS
    return model.stats().get("device.submissions", 0)


def test_the_first_provider_decides():
    assert vitric.get_available_providers() == [CPU, GPU]
    assert submissions(vitric.InferenceSession(DIGITS, providers=vitric.get_available_providers())) == 0
    model = vitric.InferenceSession(DIGITS, providers=[(GPU, {"device_id": "0"}), CPU])
    assert (submissions(model), model.get_providers()) == (1, [GPU, CPU])
    assert model.get_provider_options() == {GPU: {"device_id": "0"}, CPU: {}}
    assert submissions(pickle.loads(pickle.dumps(model))) == 1
    model.set_providers([CPU])
    assert (submissions(model), model.get_providers()) == (0, [CPU])
    model.set_providers([GPU])
    assert submissions(model) == 1

    options = vitric.SessionOptions()
    options.add_provider(GPU, {})
    assert submissions(vitric.InferenceSession(DIGITS, options)) == 1


def test_the_cpu_stands_in_only_if_it_is_listed():
    absent = (GPU, {"device_id": 99})
    with pytest.warns(RuntimeWarning, match="there is no device 99.*runs on the CPU"):
        assert vitric.InferenceSession(DIGITS, providers=[absent, CPU]).get_providers() == [CPU]
    for keywords in ({"providers": [absent]}, {"target": "vulkan", "device": 99}):
        with pytest.raises(vitric.Unsupported, match="there is no device 99"):
            vitric.InferenceSession(DIGITS, **keywords)
    with pytest.raises(vitric.InvalidArgument, match="takes only a device_id"):
        vitric.InferenceSession(DIGITS, providers=[(GPU, {"device_id": "first"})])
    assert session(NEGATE, device="cuda:0").get_providers() == [CPU]


def test_an_empty_tensor_needs_no_device(tmp_path):
    [[result]] = run(parse(NEGATE), [[np.zeros((0, 3), np.float32)]], tmp_path, VULKAN, "--symbolic")
    assert result.shape == (0, 3)
