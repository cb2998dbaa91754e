"""Prints a saved race as a Markdown table."""

import argparse
import re

from results import ENGINES, FIGURES, Race, digits

# Its ratio is mostly what a call from Python costs the peers.
MOSTLY_OVERHEAD = "silero-vad"


def table(race: Race) -> str:
    header = ["Model"] + [cell for title, unit in FIGURES.values() for cell in (f"{title}, {unit}", "Ratio")]
    rows = [header, ["---"] + ["---:"] * (len(header) - 1)]
    for model in race.samples:
        name = re.sub(r"[\\`*_|<\[&]", r"\\\g<0>", model)
        rows.append([name] + [cell for figure in FIGURES for cell in _cells(race, model, figure)])
    means = {figure: race.geomean(figure) for figure in FIGURES}
    worst = {figure: min(race.ratios(figure).values(), default=None) for figure in FIGURES}
    timed = len(race.ratios("median_ms"))
    summaries = [(f"Geometric mean of {timed}", means), ("Worst", worst)]
    if MOSTLY_OVERHEAD in race.samples:
        others = {figure: race.geomean(figure, without=MOSTLY_OVERHEAD) for figure in FIGURES}
        summaries.insert(1, (f"The same without {MOSTLY_OVERHEAD}", others))
    for label, ratios in summaries:
        rows.append([label] + [cell for ratio in ratios.values() for cell in ("", shown_ratio(ratio))])

    engines = " / ".join(f"{title} {race.versions[engine]}" for engine, title in ENGINES.items())
    caption = f"{race.setting()}. Rounds: {race.rounds} of {race.seconds:g} s.\nCells are {engines}. Losses are bold."
    return "\n".join([caption, "", *(f"| {' | '.join(row)} |" for row in rows)])


def _cells(race: Race, model: str, figure: str) -> tuple[str, str]:
    def show(engine: str) -> str:
        value = race.value(model, engine, figure)
        if value is None:
            return "fails" if engine in race.failures[model] else "-"
        return digits(value)

    return " / ".join(map(show, ENGINES)), shown_ratio(race.ratios(figure).get(model))


def shown_ratio(ratio: float | None) -> str:
    if ratio is None:
        return "-"
    return f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bench/run table", description=__doc__)
    parser.add_argument("race", type=Race.load, help="a file that `bench/run race` saved")
    print(table(parser.parse_args().race))
