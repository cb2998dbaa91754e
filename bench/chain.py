"""Prints how the time to a first result grows with the length of a chain of nodes. The argument is a vitric binary."""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from options import count

WIDTH = 8
# Each link is an operator and its inputs. "." is the link before, and "+" a weight of the link's own.
CHAINS = {
    "one map": [("Tanh", ".")],
    "maps with constants": [("Add", ". +"), ("Relu", "."), ("Mul", ". +"), ("Sigmoid", ".")],
    "maps that read the input": [("Add", ". x"), ("Neg", ".")],
    "values read twice": [("Mul", ". ."), ("Sin", ".")],
    "views": [("Transpose", "."), ("Identity", "."), ("Flatten", "."), ("Abs", ".")],
    "products": [("MatMul", ". w")],
    "layers": [("MatMul", ". +"), ("Add", ". +"), ("Relu", ".")],
    "softmax": [("Softmax", ".")],
    "scans": [("CumSum", ". axis")],
}


def chain(links: list[tuple[str, str]], length: int) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    weights = {"w": np.eye(WIDTH, dtype=np.float32), "axis": np.array(1)}
    nodes = []
    for at in range(length):
        operator, inputs = links[at % len(links)]
        names = {".": f"v{at - 1}" if at else "x", "+": f"w{at}"}
        if "+" in inputs:
            weights[names["+"]] = random.random((WIDTH, WIDTH), np.float32) / WIDTH
        nodes.append(helper.make_node(operator, [names.get(it, it) for it in inputs.split()], [f"v{at}"]))
    x, y = (helper.make_tensor_value_info(name, 1, [WIDTH, WIDTH]) for name in ("x", f"v{length - 1}"))
    graph = helper.make_graph(nodes, "chain", [x], [y], [numpy_helper.from_array(it, n) for n, it in weights.items()])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def seconds(binary: str, model: Path) -> float:
    """Processor time, on one thread, so that other work on the machine matters little."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([binary, "run", model, "--threads=1"], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("chains", nargs="*", default=list(CHAINS))
    parser.add_argument("--nodes", type=int, default=100_000, help="of the long chain; the short one has a tenth")
    parser.add_argument("--rounds", type=count, default=3)
    arguments = parser.parse_args()
    lengths = [arguments.nodes // 10, arguments.nodes]
    print(f"| Chain | {lengths[0]:,} nodes, s | {lengths[1]:,} nodes, s | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.chains:
            times = []
            for length in lengths:
                onnx.save(chain(CHAINS[name], length), model := Path(scratch) / "chain.onnx")
                times.append(min(seconds(arguments.binary, model) for _ in range(arguments.rounds)))
            print(f"| {name} | {times[0]:.2f} | {times[1]:.2f} | {times[1] / times[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
