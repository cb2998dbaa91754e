"""Compares many random models: `python tests/differential/search.py FIRST COUNT FOLDER [KIND]`.

Each fault is shrunk, and saved under FOLDER as a model with the calls that show it, in ONNX's test layout.
"""

import argparse
import collections
import faulthandler
import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path

# onnxruntime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("", "web")]

import compare
import onnx
import under_node
from onnx import numpy_helper

import models

PROBE = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> g (float x) => (float y) { y = Neg(x) }')


def shrink(d, outputs, way):
    """Finds the earliest value that is wrong, and then makes inputs of as many values before it as can be."""

    def fails(outputs, given):
        return compare.fault(d, outputs, given, [replace(way, threads=1), way], collections.Counter())

    values = [d.values[name] for node in d.nodes for name in node.output]
    outputs, given = next(([it] for it in values if fails([it], [])), outputs), []
    for value in outputs[:]:
        fewer = [it for it in outputs if it is not value]
        outputs = fewer if fewer and fails(fewer, []) else outputs
    for value in reversed(values):
        can_be_fed = value.survives_narrowing or not d.is_half
        if value not in outputs and can_be_fed and fails(outputs, [*given, value]):
            given.append(value)
    return compare.as_run(d, d.model(outputs, given)[0]), fails(outputs, given)


def save(folder, model, calls):
    for number, call in enumerate(calls):
        place = folder / f"test_data_set_{number}"
        place.mkdir(parents=True, exist_ok=True)
        for kind, arrays in (("input", call.feeds.values()), ("output", call.expected or [])):
            for index, array in enumerate(call.converted(arrays)):
                onnx.save_tensor(numpy_helper.from_array(array), place / f"{kind}_{index}.pb")
    onnx.save(model, folder / "model.onnx")


def search(seeds, folder, tally, is_large=False, moves=models.WEIGHTS, ways=None):
    """Yields a report of each fault."""
    ways = ways or compare.ways(compare.targets_that_run(PROBE.SerializeToString()), is_large)
    for seed in seeds:
        # A crash takes the process with it, so the seed is left where it can be found.
        (folder / "seed").write_text(f"{seed}\n")
        with warnings.catch_warnings(action="ignore"):
            d, outputs = models.draw(seed, is_large, moves)
            if found := compare.fault(d, outputs, [], ways, tally):
                model, shrunk = shrink(d, outputs, found[0])
                way, calls, message = shrunk or found
                save(folder / str(seed), model, calls)
                yield f"{folder / str(seed)}, {way}: {message}\n{onnx.printer.to_text(model.graph)[:3000]}"
        tally["models"] += 1
        tally["in float16"] += d.is_half
        tally["ensembles"] += sum(node.op_type.startswith("Tree") for node in d.nodes)
        tally["nodes"] += len(d.nodes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="30 to 150 nodes, at sizes that reach the tiled kernels")
    parser.add_argument("--published", action="store_true", help="mostly quantised and fused operators")
    parser.add_argument("--trees", action="store_true", help="many tree ensembles")
    parser.add_argument("--vulkan", action="store_true", help="on a GPU, in place of the targets of this processor")
    parser.add_argument("--web", action="store_true", help="as WebAssembly under Node, in place of those too")
    arguments, tally = parser.parse_args(), collections.Counter()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    faulthandler.enable()
    seeds = range(arguments.first, arguments.first + arguments.count)
    moves = models.PUBLISHED if arguments.published else models.TREES if arguments.trees else models.WEIGHTS
    ways = compare.ON_A_GPU if arguments.vulkan else under_node.WAYS if arguments.web else None
    for report in search(seeds, arguments.folder, tally, arguments.large, moves, ways):
        print(report, flush=True)
        tally["faults"] += 1
    print(", ".join(f"{count} {what}" for what, count in tally.items()))
    return bool(tally["faults"])


if __name__ == "__main__":
    sys.exit(main())
