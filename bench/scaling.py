"""Prints Markdown tables of how vitric's figures change with sizes, batches and crowded cores."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

import cases
import engines
from engines import CORES
from inputs import noise
from options import count
from results import Sample, digits

Trial = Callable[[], Sample]
Rows = Iterator[list[str]]

SIDE = 1024
BATCH = 32
HEADS, HEAD_SIZE, TOKENS = 2, 64, 1024
ATTENTION = {
    "Attention operator": "y = Attention(q, k, v)",
    "MatMul, Softmax, MatMul": f"""
        keys = Transpose <perm = [0, 1, 3, 2]> (k)
        products = MatMul(q, keys)
        scale = Constant <value_float = {HEAD_SIZE**-0.5}> ()
        scores = Mul(products, scale)
        weights = Softmax(scores)
        y = MatMul(weights, v)""",
}


@dataclass
class Setting:
    rounds: int
    seconds: float
    peak: float | None
    scratch: Path

    def trial(self, name: str, *flags: object, inputs: Path | None = None) -> Trial:
        case = cases.find(name)
        inputs = inputs or case / cases.TIMED
        return partial(engines.bench, case / "model.onnx", self.seconds, "--inputs", inputs, *flags)

    def in_turn(self, *trials: Trial) -> list[Sample]:
        """Each trial's medians over the rounds. They take turns, so that a slow spell falls on all of them."""
        rounds = [[trial() for trial in trials] for _ in range(self.rounds)]
        return [
            {figure: statistics.median(sample[figure] for sample in samples) for figure in samples[0]}
            for samples in zip(*rounds, strict=True)
        ]

    def model(self, graph: str, *weights: onnx.TensorProto) -> Path:
        model = parser.parse_model(f'<ir_version: 11, opset_import: ["" : 23]> main {graph}')
        model.graph.initializer.extend(weights)
        onnx.save(model, self.scratch / "model.onnx")
        return self.scratch / "model.onnx"


def product(setting: Setting) -> Rows:
    matrix = f"float[{SIDE}, {SIDE}]"
    weights = numpy_helper.from_array(noise(SIDE, SIDE), "w")
    model = setting.model(f"({matrix} x) => ({matrix} y) {{ y = MatMul(x, w) }}", weights)
    [sample] = setting.in_turn(partial(engines.bench, model, setting.seconds, "--threads", 1))
    speed = 2 * SIDE**3 / sample["median_ms"] / 1e6
    share = f"{speed / setting.peak:.1%} of {setting.peak:g}" if setting.peak else "-"
    yield ["Product on one thread", "Latency, ms", "GFLOP/s", "Share of the peak"]
    yield [f"{SIDE}×{SIDE}×{SIDE}, float32", digits(sample["median_ms"]), digits(speed), share]


def symbolic(setting: Setting) -> Rows:
    yield ["Model", "Exact sizes, ms", "`--symbolic`, ms", "Growth"]
    for name in ["minilm", "gpt2-decode", "ppocr-rec"]:
        exact, general = setting.in_turn(setting.trial(name), setting.trial(name, "--symbolic"))
        yield [name, *growth(exact["median_ms"], general["median_ms"])]


def batch(setting: Setting) -> Rows:
    yield ["Model", "Batch 1, ms", f"Batch {BATCH}, ms a row", "Growth"]
    for name in ["resnet18", "minilm"]:
        row = cases.read(cases.find(name) / cases.TIMED, "input")
        cases.write(setting.scratch / name, "input", (np.repeat(value, BATCH, axis=0) for value in row))
        one, many = setting.in_turn(setting.trial(name), setting.trial(name, inputs=setting.scratch / name))
        yield [name, *growth(one["median_ms"], many["median_ms"] / BATCH)]


def attention(setting: Setting) -> Rows:
    lengths = [TOKENS, 10 * TOKENS]
    yield [f"Peak memory, {HEADS} heads of {HEAD_SIZE}", *(f"{tokens} tokens, MiB" for tokens in lengths), "Growth"]
    for name, body in ATTENTION.items():
        peaks = []
        for tokens in lengths:
            heads = f"float[1, {HEADS}, {tokens}, {HEAD_SIZE}]"
            model = setting.model(f"({heads} q, {heads} k, {heads} v) => ({heads} y) {{ {body} }}")
            # Memory does not depend on how busy the machine is, so one short round will do.
            peaks.append(engines.bench(model, 0.01)["peak_memory_mb"])
        yield [name, *growth(*peaks)]
    yield ["The scores alone, were they stored", *growth(*(4 * HEADS * tokens**2 / 2**20 for tokens in lengths))]


def crowding(setting: Setting) -> Rows:
    yield [f"On {CORES} cores", f"{CORES} threads alone, ms", "Crowded, ms", "Growth", "Growth of the 90th percentile"]
    for name in ["resnet18", "minilm"]:
        crowds = {f"{threads} threads": setting.trial(name, "--threads", threads) for threads in (2 * CORES, 4 * CORES)}
        usual = setting.trial(name, "--threads", CORES)
        crowds["two processes"] = partial(slower_of_two, usual)
        alone, *crowded = setting.in_turn(usual, *crowds.values())
        for crowd, sample in zip(crowds, crowded, strict=True):
            tail = sample["p90_ms"] / alone["p90_ms"]
            yield [f"{name}, {crowd}", *growth(alone["median_ms"], sample["median_ms"]), f"{tail:.2f}"]


def slower_of_two(trial: Trial) -> Sample:
    with ThreadPoolExecutor(2) as pool:
        both = [pool.submit(trial), pool.submit(trial)]
    return max((future.result() for future in both), key=lambda sample: sample["median_ms"])


def growth(before: float, after: float) -> list[str]:
    return [digits(before), digits(after), f"{after / before:.2f}"]


PARTS = {part.__name__: part for part in (product, symbolic, batch, attention, crowding)}


def print_table(rows: Rows) -> None:
    header = next(rows)
    print(f"\n| {' | '.join(header)} |\n| --- |{' ---: |' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> int:
    options = argparse.ArgumentParser(prog="bench/run scaling", description=__doc__)
    options.add_argument("parts", nargs="*", default=list(PARTS), help=f"of {', '.join(PARTS)}; all by default")
    options.add_argument("--peak", type=float, metavar="GFLOPS", help="one core's multiply-add peak")
    options.add_argument("--rounds", type=count, default=3, help="default: %(default)s")
    options.add_argument("--seconds", type=float, default=1.0, help="of timed calls in a round; default: %(default)s")
    args = options.parse_intermixed_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        options.error(f"no part is called {', '.join(unknown)}; there are {', '.join(PARTS)}")

    print(f"{engines.processor()}, {CORES} cores.")
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts:
            try:
                print_table(PARTS[name](Setting(args.rounds, args.seconds, args.peak, Path(scratch))))
            except engines.Failure as why:
                print(f"{name} failed: {why}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
