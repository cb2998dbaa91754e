"""Races single operators and short idioms against onnxruntime on one thread, with fixed sizes and with open ones.

The cases are in idioms.txt. A result that differs from onnxruntime's ends the race.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

TYPES = {"f": np.float32, "d": np.float64, "h": np.float16, "l": np.int64, "i": np.int32, "b": np.bool_, "u": np.uint8}
RANDOM = np.random.default_rng(0)


def array_of(text: str) -> Any:
    drawn = re.fullmatch(r"([a-z])(?:<(\d+))?(\[.*\])", text)
    if not drawn:
        return np.array(json.loads(text), np.float32 if "." in text else np.int64)
    letter, end, shape = drawn[1], int(drawn[2] or 2), json.loads(drawn[3])
    return (RANDOM.standard_normal(shape) if letter in "fdh" else RANDOM.integers(0, end, shape)).astype(TYPES[letter])


def build(ports: str, nodes: str) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """A model whose inputs have open sizes, and values for them."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> idiom () => (y) {{ {nodes} }}')
    feeds = {}
    for name, sign, text in re.findall(r"(\w+)([:=])(\S+)", ports):
        array = array_of(text)
        if sign == "=":
            # Large weights would make a recurrent layer chaotic.
            model.graph.initializer.append(numpy_helper.from_array(array / 32 if text[0] == "f" else array, name))
            continue
        # Few channels or coordinates are a part of the model.
        sizes = [size if size < 8 else None for size in array.shape]
        model.graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), sizes)
        )
        feeds[name] = array
    return model, feeds


def in_onnxruntime(path: Path, feeds: dict[str, Any], seconds: float) -> tuple[Any, float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, times = onnxruntime.InferenceSession(path, options), list[float]()
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        [result] = session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return result, 1e3 * statistics.median(times[2:])


def in_vitric(folder: Path, expected: Any, seconds: float, *flags: str) -> float:
    vitric = os.environ["VITRIC"]
    common: list[str | Path] = [folder / "model.onnx", "--inputs", folder / "inputs.npz", "--threads=1", *flags]
    subprocess.run([vitric, "run", *common, "--outputs", folder], check=True, stdout=subprocess.DEVNULL)
    actual = np.load(folder / "output_0.npy")
    tolerance = 1e-3 if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(np.float64(actual), np.float64(expected), tolerance, tolerance)
    figures = json.loads(subprocess.check_output([vitric, "bench", *common, f"--seconds={seconds}", "--json"]))
    return float(figures["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run idioms", description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=float, default=0.05)
    arguments, ratios = parser.parse_args(), list[list[float]]()
    lines = [it for it in Path(__file__).with_suffix(".txt").read_text().splitlines() if not it.startswith("#")]
    print("| Idiom | onnxruntime, ms | Ratio, fixed sizes | Ratio, open sizes |\n| --- | ---: | ---: | ---: |")
    for name, ports, nodes in (line.split(" | ") for line in lines):
        if arguments.names and name not in arguments.names:
            continue
        with tempfile.TemporaryDirectory(prefix=name) as scratch:
            folder, (model, feeds) = Path(scratch), build(ports, nodes)
            onnx.save(model, folder / "model.onnx")
            np.savez(folder / "inputs.npz", **feeds)
            expected, theirs = in_onnxruntime(folder / "model.onnx", feeds, arguments.seconds)
            ratios.append([theirs / in_vitric(folder, expected, arguments.seconds, *it) for it in ([], ["--symbolic"])])
        print(f"| {name} | {theirs:.3g} | {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} |", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"| Geometric mean of {len(ratios)} | | {means[0]:.2f} | {means[1]:.2f} |")


if __name__ == "__main__":
    main()
