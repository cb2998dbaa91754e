"""Prints the most that 16 and 64 cores could gain over one: a bound, and no timing.

    python3 bench/bound.py target/release/vitric models/resnet50

Each step's time on one thread is shared out as its tasks allow, when it is scheduled for so many threads. Memory,
caches and the cost of waking threads are left out. For a target that this machine cannot run, the cost model's cycles
stand in for the times. Each folder is in ONNX's test layout. The model must have no branch or loop.
"""

import math
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import options

TARGETS = ("x86-64-v3", "x86-64-v4")
CORES = (16, 64)


class Step(NamedTuple):
    cycles: int
    units: int
    tasks: int

    def share(self, cores: int) -> float:
        """Of its work, what the busiest core does at least. Some tasks have one unit more than the others."""
        each, rounds = self.units // self.tasks, math.ceil(self.tasks / cores)
        return max(rounds * each, math.ceil(self.units / cores), math.ceil(self.units / self.tasks)) / self.units


def command(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, capture_output=True, text=True)


def steps(vitric: Path, plan: Path, target: str, threads: int) -> list[Step]:
    done = command(vitric, "opt", plan, "--passes=schedule-steps", f"--target={target}", f"--threads={threads}")
    done.check_returncode()
    found = re.findall(r"^(schedule\d+) of k\d+: cycles\((\d+)\) units\((\d+)\) tasks\((\d+)\)", done.stdout, re.M)
    schedules = {name: Step(*map(int, numbers)) for name, *numbers in found}
    return [schedules[name] for name in re.findall(r" by (schedule\d+)", done.stdout.split("\nbody {")[1])]


def times(log: Path) -> list[float]:
    runs = [re.findall(r", after, ([\d.]+)", run) for run in log.read_text().split("==START-REPORT==")[3:]]
    return [statistics.median(map(float, samples)) for samples in zip(*runs, strict=True)]


def bounds(vitric: Path, folder: Path, target: str, seconds: float, scratch: Path) -> str:
    model, inputs, log, plan = folder / "model.onnx", folder / "test_data_set_0", scratch / "log", scratch / "plan"
    flags = [f"--target={target}", "--print-after=plan-memory"]
    done = command(
        vitric, "bench", model, "--inputs", inputs, "--threads=1", f"--seconds={seconds}", f"--profile={log}", *flags
    )
    is_timed = done.returncode == 0
    if not is_timed:
        graph = command(vitric, "run", model, "--inputs", inputs, "--print-after=fuse").stderr
        shapes = re.findall(r"^b\d+: \w+\[(.*)\] input\(\d+\)", graph, re.M)
        names = re.findall(r"^  (.+): \w+\[", command(vitric, "inspect", model).stdout, re.M)
        sizes = [f"--shape={name}={shape.replace(', ', 'x')}" for name, shape in zip(names, shapes, strict=False)]
        done = command(vitric, "compile", model, "-o", scratch / "model.so", *sizes, *flags)
        done.check_returncode()
    plan.write_text(done.stderr.partition("\nnote: ")[0] + "\n")
    gains = []
    for cores in CORES:
        scheduled = steps(vitric, plan, target, cores)
        weights = times(log) if is_timed else [float(step.cycles) for step in scheduled]
        gains.append(sum(weights) / sum(it * step.share(cores) for it, step in zip(weights, scheduled, strict=True)))
    return f"{'Times' if is_timed else 'Cycles'} | {' | '.join(f'{it:.1f}' for it in gains)}"


def main() -> None:
    arguments = options.arguments(__doc__, seconds=1)
    print("| Model | Target | From | 16 cores | 64 cores |\n| --- | --- | --- | ---: | ---: |")
    for folder in arguments.folders:
        for target in TARGETS:
            with tempfile.TemporaryDirectory() as scratch:
                cells = bounds(arguments.vitric, folder, target, arguments.seconds, Path(scratch))
            print(f"| {folder.name} | {target} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
