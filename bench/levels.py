"""Prints Markdown tables of what each -O level, and the machine scheduler, cost and gain.

    python3 bench/levels.py target/release/vitric models/resnet18 models/bert

Each folder is in ONNX's test layout: `model.onnx`, and its inputs in `test_data_set_0`. Compile time is the sum of
the passes' times on one thread. The exit status is 1 if a simplification at -O2 did not reach its fixed point.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import options

SCHEDULERS = ["schedule-before-allocation", "schedule-after-allocation"]
LEVELS = ["-O0", "-O1", "-O2"]
UNSCHEDULED = "unscheduled"
SETTINGS = {level: [level] for level in LEVELS} | {UNSCHEDULED: [f"--disable-pass={name}" for name in SCHEDULERS]}

# A row of --time-passes: milliseconds first, and the pass last.
PASS_TIME = re.compile(r"^ *([\d.]+) +[\d.]+% .* (\S+)$", re.MULTILINE)


@dataclass
class Sample:
    counters: dict[str, int]
    compile_ms: float
    scheduler_ms: float
    run_ms: float


# For each model, the figures of each setting.
Results = dict[str, dict[str, Sample]]


def measure(vitric: Path, folder: Path, flags: list[str], seconds: float) -> Sample:
    with tempfile.TemporaryDirectory() as scratch:
        counters = Path(scratch, "counters.json")
        model: list[str | Path] = [folder / "model.onnx", "--inputs", folder / "test_data_set_0"]
        reports = ["--json", "--time-passes", f"--stats-json={counters}"]
        command = [vitric, "bench", *model, "--threads=1", f"--seconds={seconds}", *reports, *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{folder} failed with {' '.join(flags)}:\n{done.stderr}")
        times = {name: float(ms) for ms, name in PASS_TIME.findall(done.stderr)}
        scheduler_ms = sum(times.get(name, 0) for name in SCHEDULERS)
        run_ms = json.loads(done.stdout)["median_ms"]
        return Sample(json.loads(counters.read_text()), times["total"], scheduler_ms, run_ms)


def median(samples: list[Sample]) -> Sample:
    return Sample(
        samples[0].counters,
        statistics.median(sample.compile_ms for sample in samples),
        statistics.median(sample.scheduler_ms for sample in samples),
        statistics.median(sample.run_ms for sample in samples),
    )


def measure_settings(vitric: Path, folder: Path, rounds: int, seconds: float) -> dict[str, Sample]:
    """The settings take turns, so that a slow spell of the machine falls on all of them."""
    samples: dict[str, list[Sample]] = {setting: [] for setting in SETTINGS}
    for _ in range(rounds):
        for setting, flags in SETTINGS.items():
            samples[setting].append(measure(vitric, folder, flags, seconds))
    return {setting: median(taken) for setting, taken in samples.items()}


def figure(ms: float) -> str:
    """With three digits, and never an exponent."""
    return f"{ms:,.0f}" if ms >= 99.95 else f"{ms:#.3g}" if ms >= 0.001 else f"{ms:.6f}"


def print_table(headings: list[str], rows: Iterable[list[str]]) -> None:
    for cells in [headings, ["---"] + ["---:"] * (len(headings) - 1), *rows]:
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    print()


def level_row(model: str, level: str, sample: Sample) -> list[str]:
    statements = sample.counters.get("codegen.statements", 0)
    return [model, level, f"{statements:,}", figure(sample.compile_ms), figure(sample.run_ms)]


def scheduler_row(model: str, off: Sample, on: Sample) -> list[str]:
    def count(name: str) -> int:
        return sum(on.counters.get(f"machine-scheduler.{stage}_{name}", 0) for stage in ["pre_ra", "post_ra"])

    moved = count("scheduled") - count("longest_unchanged_order")
    times = [off.compile_ms, on.compile_ms, on.scheduler_ms, off.run_ms, on.run_ms]
    return [model, str(moved), *map(figure, times), f"{on.run_ms / off.run_ms - 1:+.1%}"]


def print_tables(results: Results) -> None:
    print_table(
        ["Model", "Level", "Statements", "Compile, ms", "Run, ms"],
        (level_row(model, level, samples[level]) for model, samples in results.items() for level in LEVELS),
    )
    compiling = ["Compile without, ms", "Compile with, ms", "In the scheduler, ms"]
    print_table(
        ["Model", "Instructions moved", *compiling, "Run without, ms", "Run with, ms", "Change"],
        (scheduler_row(model, samples[UNSCHEDULED], samples["-O2"]) for model, samples in results.items()),
    )


def unsettled_passes(results: Results) -> list[str]:
    """A fixed point ends with a whole round that changes nothing, unless its passes are counted as unsettled."""
    counted = ((model, key) for model, samples in results.items() for key in samples["-O2"].counters)
    return [f"{model}: {key}" for model, key in counted if key.endswith(".unsettled")]


def main() -> None:
    args = options.arguments(__doc__, seconds=0.3)
    results = {it.name: measure_settings(args.vitric, it, args.rounds, args.seconds) for it in args.folders}
    print_tables(results)
    if unsettled := unsettled_passes(results):
        sys.exit("\n".join(["At -O2, a second simplification would still change something:", *unsettled]))
    print("At -O2, every simplification ended with a round that changed nothing.")


if __name__ == "__main__":
    main()
