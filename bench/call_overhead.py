"""What a call costs from Python, beside the same call from Rust. It fails past 5 µs more.

Both sides use the installed package, whose `vitric bench` is the Rust caller. So they run the very same code.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import vitric

MOST_MICROSECONDS = 5
ROUNDS, SECONDS = 5, 0.2
DIGITS = Path(__file__).parent.parent / "examples/digits"


def from_rust(model: Path, feeds: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for index, array in enumerate(feeds.values()):
            np.save(Path(folder, f"input_{index}.npy"), array)
        flags = ["--inputs", folder, "--threads=1", f"--seconds={SECONDS}", "--json"]
        figures = subprocess.check_output([sys.executable, "-m", "vitric", "bench", str(model), *flags])
    return float(json.loads(figures)["median_ms"]) * 1e3


def from_python(model: Path, feeds: dict[str, Any]) -> float:
    session = vitric.InferenceSession(model, vitric.SessionOptions(intra_op_num_threads=1))
    session.run(None, feeds)
    times, end = [], time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def read_case(folder: Path) -> tuple[Path, dict[str, Any]]:
    # Only cases need this package.
    import onnx

    model, feeds = folder / "model.onnx", {}
    for index, port in enumerate(vitric.InferenceSession(model).get_inputs()):
        feeds[port.name] = onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb"))
    return model, feeds


def main() -> None:
    subjects = [(DIGITS / "model.onnx", {"images": np.load(DIGITS / "pi.npy")[:1]})]
    subjects += [read_case(Path(folder)) for folder in sys.argv[1:]]
    print("| Model | From Rust, µs | From Python, µs | More |\n| --- | --: | --: | --: |")
    worst = 0.0
    for model, feeds in subjects:
        rounds = [(from_rust(model, feeds), from_python(model, feeds)) for _ in range(ROUNDS)]
        rust, python = map(min, zip(*rounds, strict=True))
        print(f"| {model.parent.name} | {rust:.2f} | {python:.2f} | {python - rust:.2f} |")
        worst = max(worst, python - rust)
    if worst > MOST_MICROSECONDS:
        sys.exit(f"a call from Python costs {worst:.2f} µs more, which is over {MOST_MICROSECONDS}")


if __name__ == "__main__":
    main()
