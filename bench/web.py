"""Races each model's WebAssembly against onnxruntime-web, under the same Node, on one thread and on two.

Every figure is from a new process. A first result counts from before the engine's JavaScript is imported.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import cases
from results import digits
from table import shown_ratio

PEER = "onnxruntime-web@1.31.1"
FIGURES = ["median_ms", "first_result_ms"]
ARRAYS = {"bool": "Uint8Array", "int64": "BigInt64Array", "uint64": "BigUint64Array"}


def prepare(case: Path, folder: Path) -> dict[str, Any]:
    """Compiles the model, and gives what web.mjs must know of it."""
    command = [os.environ["VITRIC"], "compile", str(case / "model.onnx"), "-o", str(folder / "model.wasm")]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    inputs = []
    for number, (name, array) in enumerate(cases.feeds(case)[0].items()):
        array.tofile(file := folder / f"input_{number}")
        kind = ARRAYS.get(array.dtype.name, f"{array.dtype.name.title()}Array")
        inputs.append({"name": name, "type": array.dtype.name, "array": kind, "shape": array.shape, "file": str(file)})
    weights = [{"path": it.name, "file": str(it)} for it in case.glob("*.data")]
    return {"model": {"file": str(case / "model.onnx"), "weights": weights}, "folder": str(folder), "inputs": inputs}


def measure(job: dict[str, Any], **settings: object) -> dict[str, float]:
    command = ["node", str(Path(__file__).with_suffix(".mjs")), json.dumps(job | settings)]
    return dict(json.loads(subprocess.check_output(command)))


def check(case: Path, folder: Path) -> None:
    expected = cases.read(case / cases.TIMED, "output")
    outputs = [np.fromfile(folder / f"vitric_{at}", it.dtype).reshape(it.shape) for at, it in enumerate(expected)]
    if why := cases.mismatch(case / cases.TIMED, outputs):
        raise SystemExit(f"{case.name}: {why}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run web", description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=float, default=3, help="of warming up, and then of timing")
    arguments, packages, ratios = parser.parse_args(), cases.HOME / "web", []
    subprocess.run(["npm", "install", "--silent", "--prefix", packages, PEER], check=True)
    titles = [f"{what} on {threads}, ms | Ratio" for threads in ("one", "two") for what in ("Latency", "First result")]
    print(f"| Model | {' | '.join(titles)} |\n| --- |{' ---: |' * 8}")
    for case in map(cases.find, arguments.names or sorted(it.name for it in cases.MODELS.iterdir())):
        with tempfile.TemporaryDirectory() as scratch:
            job, pairs = prepare(case, Path(scratch)) | {"packages": str(packages), "seconds": arguments.seconds}, []
            for threads in (1, 2):
                ours, theirs = (measure(job, engine=it, threads=threads) for it in ("vitric", "onnxruntime"))
                check(case, Path(scratch))
                pairs += [(ours[figure], theirs[figure]) for figure in FIGURES]
        ratios.append([theirs / ours for ours, theirs in pairs])
        cells = (f"{digits(ours)} / {digits(theirs)} | {shown_ratio(theirs / ours)}" for ours, theirs in pairs)
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
    for title, summary in ((f"Geometric mean of {len(ratios)}", statistics.geometric_mean), ("Worst", min)):
        print(f"| {title} |{''.join(f' | {shown_ratio(summary(it))} |' for it in zip(*ratios, strict=True))}")


if __name__ == "__main__":
    main()
