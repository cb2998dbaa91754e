"""Builds small models, runs them through the command line, and compares the results."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

ROOT = Path(__file__).parent.parent
BINARY = Path(
    os.environ.get("VITRIC") or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/vitric"
).resolve()

CODECS = {
    "tensor_type": (onnx.TensorProto, lambda value: numpy_helper.from_array(np.asarray(value)), numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.from_list, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.from_optional, numpy_helper.to_optional),
}


class Refusal(Exception):
    """vitric ended with status 1, and this message."""


def vitric(*arguments, cwd=None):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=300)
    if done.returncode == 1:
        raise Refusal(done.stderr)
    assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
    return done


def parse(graph, opset=21, **weights):
    """A model from a graph in ONNX's text form, without the graph's name."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> test {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    return model


def save(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def fed_inputs(model):
    defaults = {tensor.name for tensor in model.graph.initializer}
    return [port for port in model.graph.input if port.name not in defaults]


def codec(port):
    return CODECS[port.type.WhichOneof("value") or "tensor_type"]


def write(path, port, value):
    message, encode, _ = codec(port)
    path.write_bytes((value if isinstance(value, message) else encode(value)).SerializeToString())


def read(path, port):
    message, _, decode = codec(port)
    return decode(message.FromString(path.read_bytes()))


def run(model, calls, folder, *flags):
    """Makes the calls in one session, and returns each one's outputs."""
    places = [folder / f"call_{number}" for number in range(len(calls))]
    for place, values in zip(places, calls, strict=True):
        place.mkdir(exist_ok=True)
        for index, (port, value) in enumerate(zip(fed_inputs(model), values, strict=True)):
            write(place / f"input_{index}.pb", port, value)
    vitric("run", save(model, folder), *flags, *(it for at in places for it in ("--inputs", at, "--outputs", at)))
    ports = list(enumerate(model.graph.output))
    return [[read(place / f"output_{index}.pb", port) for index, port in ports] for place in places]


def assert_same(actual, expected, rtol, atol):
    """Types, shapes and integers must match exactly."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list | tuple):
        assert isinstance(actual, list)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, rtol, atol)
    else:
        expected = numpy_helper.to_array(expected) if isinstance(expected, onnx.TensorProto) else np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" not in expected.dtype.name:
            np.testing.assert_array_equal(actual, expected)
            return
        # The standard's own runner allows bfloat16 two units in its last place.
        rtol = max(rtol, 2**-6) if expected.dtype.name == "bfloat16" else rtol
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=atol)


def run_counting(model, calls, folder, *flags):
    """As `run`, and also returns the compiler's counters."""
    results = run(model, calls, folder, "--stats-json", folder / "stats.json", *flags)
    return results, json.loads((folder / "stats.json").read_text())
