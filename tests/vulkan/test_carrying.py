"""A state stays on the device, and behaves as it does on the CPU."""

import functools

import numpy as np
import pytest
import test_state
import vitric
from chat.tiny_model import CACHES, caches, decoder, feeds, make, outputs_of_onnxruntime
from harness import assert_same
from harness import vitric as command
from offloading import VULKAN, floats
from sessions import session
from test_state import *  # noqa: F403

TRAFFIC = ["device.uploaded_bytes", "device.downloaded_bytes", "device.submissions"]


@pytest.fixture(autouse=True)
def _every_session_is_offloaded(monkeypatch):
    """So that the tests of states on the CPU run here too."""
    monkeypatch.setattr(vitric, "InferenceSession", functools.partial(vitric.InferenceSession, target="vulkan"))


def traffic(model, action):
    before = model.stats()
    action()
    return [model.stats()[name] - before[name] for name in TRAFFIC]


@pytest.mark.parametrize("form", ["genai", "optimum"])
def test_a_step_of_a_decoder_transfers_no_cache(form):
    model, tokens = vitric.InferenceSession(decoder(form).SerializeToString(), symbolic=True), test_state.TOKENS[:1]
    state = vitric.State(model)
    for past, empty in caches().items():
        state.carry(past, CACHES[past], empty)
    state.run(None, feeds(form, tokens[:, :200], 0))
    state.run(None, feeds(form, tokens[:, 200:201], 200))
    step, results = feeds(form, tokens[:, 201:202], 201), []
    uploaded, downloaded, submissions = traffic(model, lambda: results.extend(state.run(None, step)))
    assert_same(results, [outputs_of_onnxruntime(form, tokens[:, :202])[0][:, -1:]], 1e-4, 1e-4)
    assert uploaded <= 2 * sum(it.nbytes for it in step.values())
    assert (downloaded, submissions) == (results[0].nbytes, 1)


def test_a_state_that_is_replaced_stays_too():
    graph = """(float[300] past, float x) => (float[300] present, float[] y) {
        a = Mul(past, x)  present = Sin(a)  y = ReduceSum(present) }"""
    model, memory, x = session(graph), floats(300), np.array(1.5, np.float32)
    state = test_state.carrying(model, memory)
    state.run(None, {"x": x})
    assert traffic(model, lambda: [state.run(None, {"x": x}) for _ in range(9)]) == [9 * 4, 9 * 4, 9]
    for _ in range(10):
        memory = np.sin(memory * x)
    assert_same(state["present"], memory, 1e-4, 1e-4)
    assert model.stats()["device.recordings"] <= 5


def test_a_language_model_says_the_same(tmp_path):
    arguments = ["generate", make(tmp_path, "genai"), "--raw", "--prompt=Once", "--max-tokens=20", "--temperature=0"]
    assert command(*arguments, VULKAN).stdout == command(*arguments).stdout != ""
