"""Checks each model's outputs, then times vitric and its peers in turn. Exits with 1 if vitric failed on a model."""

import argparse
import sys
from pathlib import Path

import cases
import engines
from options import count
from results import ENGINES, FIGURES, OURS, Race, Sample
from table import table


def enter(race: Race, case: Path) -> None:
    samples: dict[str, list[Sample]] = {engine: [] for engine in ENGINES}
    failures: dict[str, str] = {}
    try:
        engines.check(case, race.threads)
    except engines.Failure as why:
        samples, failures = {}, {OURS: str(why)}
    for _ in range(race.rounds):
        for engine in list(samples):
            try:
                sample = engines.measure(engine, case, race.threads, race.seconds)
                samples[engine].append({figure: sample[figure] for figure in FIGURES})
            except engines.Failure as why:
                failures[engine] = str(why)
                del samples[engine]
    race.samples[case.name] = samples
    if failures:
        race.failures[case.name] = failures


def show_progress(race: Race, model: str) -> None:
    ratios = {title: race.ratios(figure).get(model) for figure, (title, _) in FIGURES.items()}
    notes = [f"{title.lower()} {ratio:.2f}" for title, ratio in ratios.items() if ratio]
    notes += [f"{engine} fails: {why}" for engine, why in race.failures.get(model, {}).items()]
    print(f"{model}: {', '.join(notes)}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run race", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"folders in {cases.MODELS}; all by default")
    parser.add_argument("--published", action="store_true", help=f"race those in {cases.PUBLISHED} instead")
    parser.add_argument("--threads", type=count, default=engines.CORES, help="default: %(default)s")
    parser.add_argument("--rounds", type=count, default=3, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=0.5, help="of timed calls in a round; default: %(default)s")
    parser.add_argument("--json", type=Path, default=Path("target/race.json"), help="default: %(default)s")
    args = parser.parse_intermixed_args()

    suite = cases.PUBLISHED if args.published else cases.MODELS
    names = args.models or sorted(model.parent.name for model in suite.glob("*/model.onnx"))
    if not names:
        sys.exit(f"there are no models in {suite}: run `bench/run setup` first")
    race = Race(engines.processor(), args.threads, args.rounds, args.seconds, engines.versions())
    for case in [cases.find(name) for name in names]:
        enter(race, case)
        race.save(args.json)
        show_progress(race, case.name)
    print(table(race))
    return int(any(OURS in failures for failures in race.failures.values()))


if __name__ == "__main__":
    sys.exit(main())
