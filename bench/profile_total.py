"""Prints how far the total of a profile's report lies from the median of runs without probes.

    python3 bench/profile_total.py target/release/vitric models/resnet50

Each folder is in ONNX's test layout: `model.onnx`, and its inputs in `test_data_set_0`.
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import options


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def milliseconds(vitric: Path, folder: Path, seconds: float) -> tuple[float, float]:
    """The median without probes, and the report's total."""
    model: list[str | Path] = [folder / "model.onnx", "--inputs", folder / "test_data_set_0"]
    bench = [vitric, "bench", *model, f"--seconds={seconds}", "--json"]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        output(*bench, f"--profile={log}")
        total = float(output(vitric, "report", "-w2", "-ums", "-r", log).split()[-1])
    return json.loads(output(*bench))["median_ms"], total


def main() -> None:
    args = options.arguments(__doc__, seconds=1)
    for folder in args.folders:
        rounds = [milliseconds(args.vitric, folder, args.seconds) for _ in range(args.rounds)]
        plain, total = (statistics.median(figures) for figures in zip(*rounds, strict=True))
        print(f"{folder.name}: {plain:.4g} ms without probes, {total:.4g} ms in the report, {total / plain - 1:+.1%}")


if __name__ == "__main__":
    main()
