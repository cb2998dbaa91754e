"""Estimates, with llvm-mca, how near the register tiles come to a Neoverse N1's multiply-add peak.

    python3 bench/neoverse.py target/release/vitric MODEL.onnx [flags for `vitric compile`, such as --shape]

It needs no Arm machine, but llvm-mca 17 or later, since older ones model an N1 as a Cortex-A57.
`LLVM_MCA` names it.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

# Each of the two vector pipes starts one `fmla` or `sdot` in a cycle.
PEAK = 2
TRIPS = 100
LOOP = re.compile(
    r"^block\d+:  ; innermost loop\n((?:    .*\n)*?)    branch .*\nblock\d+:  ; innermost loop\n(.*\n)", re.M
)
MULTIPLY_ADD = re.compile(r"^\s*(fmla|sdot) (v\d+).*, (v\d+)\.\w+\[\d\]$", re.M)
EDIT = re.compile(r"^\s*(spill|reload|copy) ", re.M)


@dataclass(frozen=True, order=True)
class Shape:
    instruction: str
    sums: int
    # How many multiply-adds each sum gets on a trip.
    steps: int


def tile_loops(listing: str) -> Iterator[tuple[Shape, str]]:
    """The innermost loops that multiply by lane and store nothing, each with what follows its branch."""
    for body, way_back in LOOP.findall(listing):
        products = MULTIPLY_ADD.findall(body)
        if products and not re.search(r"^\s*st", body, re.M):
            sums = len({total for _, total, _ in products})
            yield Shape(products[0][0], sums, len(products) // sums), body + way_back


def share_of_peak(loop: str) -> float:
    assembly = "again:\n" + re.sub(r"jump block\d+", "b.lt again", loop)
    command = [os.environ.get("LLVM_MCA", "llvm-mca"), "-mtriple=aarch64", "-mcpu=neoverse-n1", f"-iterations={TRIPS}"]
    report = subprocess.run(command, input=assembly, stdout=subprocess.PIPE, text=True, check=True).stdout
    if "N1Unit" not in report:
        sys.exit("this llvm-mca has no model of the Neoverse N1")
    cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])
    return len(MULTIPLY_ADD.findall(loop)) * TRIPS / (PEAK * cycles)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--target=aarch64", "--print-after=schedule-after-allocation", "-o", f"{folder}/model.so"]
        command = [sys.argv[1], "compile", *sys.argv[2:], *flags]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loops = defaultdict(set)
    for shape, loop in tile_loops(listing):
        loops[shape].add(loop)
    print("| Instruction | Sums | Steps | Loops | Spills and moves | Share of the peak |\n| --- |" + " ---: |" * 5)
    for shape, alike in sorted(loops.items(), reverse=True):
        edits = sum(len(EDIT.findall(loop)) for loop in alike)
        shares = [share_of_peak(loop) for loop in alike if not EDIT.search(loop)] or [0.0]
        row = [shape.instruction, shape.sums, shape.steps, len(alike), edits, f"{min(shares):.1%} to {max(shares):.1%}"]
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
