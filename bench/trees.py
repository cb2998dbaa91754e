"""Races tabular models from Python, beside onnxruntime, the library that trained each, and a tree compiler.

A single row runs on one thread, and is another in each call, so that the processor cannot learn its branches.
"""

import argparse
import contextlib
import importlib
import itertools
import multiprocessing
import os
import pickle
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tl2cgen
import treelite

import tabular
from results import digits
from table import shown_ratio

ENGINES = ["vitric", "onnxruntime", "its library", "tl2cgen"]
# tl2cgen takes only trees, and over five minutes for the forest.
COMPILED = ["lightgbm", "xgboost"]
SINGLE_ROWS = 1000

# One function turns rows into an argument, and the other takes that and gives the probabilities.
Predictor = tuple[Callable[[Any], Any], Callable[[Any], Any]]


class Figures(NamedTuple):
    latency_ms: float
    first_ms: float
    probabilities: Any


def session(package: Any, folder: Path, threads: int) -> Predictor:
    options = package.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    opened = package.InferenceSession(str(folder / "model.onnx"), options)
    names = [port.name for port in opened.get_inputs()]

    def feeds(rows: Any) -> dict[str, Any]:
        return {it: rows[[it]].to_numpy() for it in names} if isinstance(rows, pd.DataFrame) else {names[0]: rows}

    return feeds, lambda feeds: opened.run(None, feeds)[1]


def library(folder: Path, threads: int) -> Predictor:
    """By the boosters' own calls, which leave out scikit-learn's checks."""
    model = pickle.loads((folder / "trained.pickle").read_bytes())
    if hasattr(model, "booster_"):
        return np.asarray, lambda rows: model.booster_.predict(rows, num_threads=threads)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=threads)
    return lambda rows: rows, model.get_booster().inplace_predict if hasattr(
        model, "get_booster"
    ) else model.predict_proba


def compiled(folder: Path, threads: int) -> Predictor:
    model, frontend = pickle.loads((folder / "trained.pickle").read_bytes()), treelite.frontend
    is_light = hasattr(model, "booster_")
    trees = frontend.from_lightgbm(model.booster_) if is_light else frontend.from_xgboost(model.get_booster())
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        tl2cgen.export_lib(trees, "gcc", f"{scratch}/trees.so", {"parallel_comp": 32, "quantize": 1})
        predictor = tl2cgen.Predictor(f"{scratch}/trees.so", nthread=threads)
    dtype = predictor.threshold_type
    return lambda rows: rows.astype(dtype), lambda rows: predictor.predict(tl2cgen.DMatrix(rows, dtype=dtype))


def measure(engine: str, folder: Path, count: int, threads: int, seconds: float) -> Figures:
    rows = pickle.loads((folder / "rows.pickle").read_bytes())
    package = importlib.import_module(engine) if engine in ENGINES[:2] else None
    start = time.perf_counter()
    load = compiled if engine == "tl2cgen" else library
    prepare, predict = session(package, folder, threads) if package else load(folder, threads)
    loading = time.perf_counter() - start
    calls = [prepare(rows[at : at + count]) for at in range(SINGLE_ROWS if count == 1 else 1)]
    times, spent = [], 0.0
    for call in itertools.cycle(calls):
        start = time.perf_counter()
        predict(call)
        times.append(time.perf_counter() - start)
        if (spent := spent + times[-1]) > seconds and len(times) > 4:
            break
    answer = predict(calls[0])
    answer = pd.DataFrame(answer).to_numpy() if isinstance(answer, list) else answer
    # Of two classes, a booster gives only the second.
    return Figures(1e3 * statistics.median(times[1:]), 1e3 * (loading + times[0]), answer.reshape(count, -1)[:, -1])


def race(folder: Path, count: int, arguments: argparse.Namespace) -> dict[str, Figures]:
    figures = {}
    for engine in ENGINES if folder.name in COMPILED else ENGINES[:-1]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            threads = 1 if count == 1 else arguments.threads
            figures[engine] = fresh.submit(measure, engine, folder, count, threads, arguments.seconds).result()
    np.testing.assert_allclose(figures["vitric"].probabilities, figures["onnxruntime"].probabilities, atol=1e-4)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run trees", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of {', '.join(tabular.MODELS)}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.0)
    arguments, ratios = parser.parse_args(), []
    if unknown := set(arguments.names) - tabular.MODELS.keys():
        parser.error(f"there is no model {unknown.pop()}")
    print("| Model | Rows | Latency, ms | Ratio | First result, ms |\n| --- | ---: | ---: | ---: | ---: |")
    for name, count in itertools.product(arguments.names or tabular.MODELS, [1, tabular.TIMED]):
        folder = Path(os.environ["VITRIC_BENCH"], "tabular", name)
        tabular.build(folder)
        latencies, firsts, _ = zip(*race(folder, count, arguments).values(), strict=True)
        ratios.append(min(latencies[1:]) / latencies[0])
        latency, first = (" / ".join(map(digits, it)) for it in (latencies, firsts))
        print(f"| {name} | {count:,} | {latency} | {shown_ratio(ratios[-1])} | {first} |", flush=True)
    print(f"| Geometric mean of {len(ratios)} | | | {statistics.geometric_mean(ratios):.2f} | |")
    print(f"\nCells are {' / '.join(ENGINES)}.")


if __name__ == "__main__":
    main()
