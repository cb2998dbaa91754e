"""What a race measured, as it is saved, and the ratios that follow from it."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

# One process's figures, by their keys in `vitric bench --json`.
Sample = dict[str, float]

OURS = "vitric"
PEERS = {"onnxruntime": "onnxruntime", "openvino": "OpenVINO"}
ENGINES = {OURS: OURS} | PEERS
FIGURES = {
    "median_ms": ("Latency", "ms"),
    "first_result_ms": ("First result", "ms"),
    "peak_memory_mb": ("Peak memory", "MiB"),
}


@dataclass
class Race:
    processor: str
    threads: int
    rounds: int
    seconds: float
    versions: dict[str, str]
    # By model and then by engine: a sample for each round, or why there is none.
    samples: dict[str, dict[str, list[Sample]]] = field(default_factory=dict)
    failures: dict[str, dict[str, str]] = field(default_factory=dict)

    @staticmethod
    def load(path: str) -> "Race":
        try:
            return Race(**json.loads(Path(path).read_text()))
        except (OSError, ValueError, TypeError) as error:
            raise SystemExit(f"cannot read a race from {path}: {error}") from None

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def value(self, model: str, engine: str, figure: str) -> float | None:
        """The median over the rounds."""
        samples = self.samples[model].get(engine)
        return statistics.median(sample[figure] for sample in samples) if samples else None

    def ratios(self, figure: str) -> dict[str, float]:
        """The better peer's figure over ours, for each model that has both."""
        ratios = {}
        for model in self.samples:
            ours = self.value(model, OURS, figure)
            theirs = [value for peer in PEERS if (value := self.value(model, peer, figure))]
            if ours and theirs:
                ratios[model] = min(theirs) / ours
        return ratios

    def geomean(self, figure: str, without: str = "") -> float | None:
        ratios = [ratio for model, ratio in self.ratios(figure).items() if model != without]
        return statistics.geometric_mean(ratios) if ratios else None

    def setting(self) -> str:
        return f"{self.processor}, {self.threads} thread{'s' * (self.threads != 1)}"


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
